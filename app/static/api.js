// The HTTP API. The browser keeps only a session key, never the key that signed in.

/** Nothing is wrong with the request: it may work later. */
export class Unreachable extends Error {}
export class SignedOut extends Error {}

function unreachable() {
  throw new Unreachable("The server cannot be reached.");
}

const TIMEOUT = 15_000; // ms; a poll that hangs must not pass for fresh data
const ROLES = ["viewer", "operator", "admin"];

export const session = {
  role: null,
  name: null,
  /** Where people sign in through the provider, if the server has one. */
  login: document.querySelector("meta[name=single-sign-on]")?.content,
  /** The page to show once the provider has sent the browser back. */
  returnTo: (address) => sessionStorage.setItem("stethos-return", address),
  get key() {
    return localStorage.getItem("stethos-session");
  },
  may: (role) => ROLES.indexOf(session.role) >= ROLES.indexOf(role),
  async open(key) {
    const opened = await (await request("POST", "/session", { key })).json();
    localStorage.setItem("stethos-session", opened.key);
    session.role = null; // to be asked for, with the name
    const address = sessionStorage.getItem("stethos-return");
    sessionStorage.removeItem("stethos-return");
    if (address?.startsWith("#/")) history.replaceState(null, "", address);
  },
  forget() {
    localStorage.removeItem("stethos-session");
    session.role = null;
  },
};

export function query(values) {
  const pairs = Object.entries(values ?? {}).filter(([, value]) => value != null && value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export async function request(method, path, { params, body, key = session.key, signal, headers: more } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = new Headers({ ...more, Authorization: `Bearer ${key}`, ...(isJson && { "Content-Type": "application/json" }) });
  const response = await fetch(`/api/v1${path}${query(params)}`, {
    method,
    headers,
    signal,
    body: isJson ? JSON.stringify(body) : body,
  }).catch(unreachable);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  const Kind = response.status === 401 ? SignedOut : response.status >= 500 || [408, 429].includes(response.status) ? Unreachable : Error;
  throw Object.assign(new Kind(problem.detail), { problem: { ...problem, status: response.status } });
}

export async function get(path, params) {
  return (await request("GET", path, { params, signal: AbortSignal.timeout(TIMEOUT) })).json().catch(unreachable);
}

export async function send(method, path, body, params) {
  const response = await request(method, path, { body, params });
  return response.status === 204 ? null : response.json().catch(unreachable);
}

/** The server counts one `key` once, so a file may be sent again. */
export async function scoreFile(path, file, key, params) {
  const options = { body: file, params: { name: file.name, ...params }, headers: { "Idempotency-Key": key } };
  return (await request("POST", `${path}/scores`, options)).json();
}

/** For `catch`: an answer of that status gives null. */
export const ignoring = (status) => (error) => (error.problem?.status === status ? null : Promise.reject(error));

export async function all(path, params) {
  const items = [];
  for (let after = 0; ; ) {
    const page = await get(path, { ...params, after, limit: 1000 });
    items.push(...page.items);
    if (page.items.length < 1000) return items;
    after = page.next;
  }
}

export const latest = async (path, limit, params) => (await get(path, { ...params, limit, newest: true })).items.reverse();

/** Saves a file under the name that the server gives it. */
export async function download(path, params) {
  const response = await request("GET", path, { params });
  const [, name = ""] = response.headers.get("Content-Disposition")?.match(/filename\*=UTF-8''([^;]+)/i) ?? [];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const machinePath = (machine) => `/machines/${encodeURIComponent(machine)}`;

export const sectionPath = (machine, section) => `${machinePath(machine)}/sections/${encodeURIComponent(section)}`;
