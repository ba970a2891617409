const notice = document.querySelector("#notice");
const form = document.querySelector("#sign-in");
const plots = new Map();

async function call(path, method = "GET", key = localStorage.getItem("key")) {
  const response = await fetch(`/api/v1${path}`, { method, headers: { Authorization: `Bearer ${key}` } });
  const body = await response.json();
  if (response.status === 401) form.hidden = false;
  if (!response.ok) throw new Error(body.detail);
  return body;
}

async function signIn(key) {
  localStorage.setItem("key", (await call("/session", "POST", key)).key);
  form.hidden = true;
}

async function draw({ id, machine, name }) {
  const buckets = await call(`/machines/${encodeURIComponent(machine)}/sections/${encodeURIComponent(name)}/history`);
  if (!plots.has(id)) {
    const main = document.querySelector("main");
    const series = [{}, { label: "Score", stroke: "#0f6b6b" }, { label: "Threshold", stroke: "#b3261e", dash: [6, 4] }];
    plots.set(id, new uPlot({ title: `${machine} / ${name}`, width: main.clientWidth, height: 200, series }, [], main));
  }
  const column = (read) => buckets.map(read);
  plots.get(id).setData([column((b) => Date.parse(b.end) / 1000), column((b) => b.score), column((b) => b.threshold)]);
}

async function poll() {
  try {
    if (localStorage.getItem("key")) for (const section of (await call("/sections")).items) await draw(section);
    else form.hidden = false;
    notice.textContent = "";
  } catch (error) {
    notice.textContent = error.message;
  }
  setTimeout(poll, 2000);
}

const report = (error) => (notice.textContent = error.message);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.key.value.trim()).catch(report);
});
const link = new URLSearchParams(location.hash.slice(1)).get("link");
history.replaceState(null, "", "/");
if (link) await signIn(link).catch(report);
poll();
