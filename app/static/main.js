// Shows the page that the address names, and keeps it fresh. A page is { title, node, refresh?, look?, close? }.
// A page with `look` stays when only the part after "?" changes, so that Back undoes a zoom or a filter.

import { get, session, SignedOut, Unreachable } from "./api.js";
import { moment, plural } from "./format.js";
import { signIn } from "./pages/sign-in.js";
import { card, fill, h, live } from "./ui/dom.js";
import { explain } from "./ui/problem.js";
import { plain } from "./words.js";
import { today } from "./work/today.js";

const EVERY = 2000; // ms
const NOTICE = 14; // days before the disk is full

const main = document.querySelector("main");
const banner = live((notices) => notices.map(([text, href]) => h("p", text, " ", href && session.may("admin") && h("a", { href }, "See Settings"))));
document.querySelector("#banner").append(banner);
const nav = document.querySelector("header nav");

let page = null; // null until the address has been shown
let turn = 0; // counts updates; one that has been overtaken shows nothing
let timer;
let freshAt = null;

/** They are most of the code, so the first page is drawn without waiting for them. */
const otherPages = () => import("./pages/index.js");

async function pageNamed(name) {
  if (name === "today") return today;
  const pages = await otherPages().catch(() => {
    throw new Error("This page could not be fetched from the server. Reload it.");
  });
  if (!pages[name]) throw new Error("There is no such page.");
  return pages[name];
}

function address() {
  const [path, values] = location.hash.slice(2).split("?");
  return { path, values: Object.fromEntries(new URLSearchParams(values)) };
}

function mount(shown, name) {
  page?.close?.();
  page = { ...shown, path: address().path };
  document.title = `${shown.title} · Stethos`;
  nav.hidden = !session.role;
  for (const link of nav.children) {
    link.ariaCurrent = link.dataset.pages.split(" ").includes(name) ? "page" : null;
    link.hidden = !session.may(link.dataset.role ?? "viewer");
  }
  main.inert = false;
  fill(main, shown.node).focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function load(mine) {
  const link = location.hash.match(/^#link=(.+)/)?.[1];
  if (link) {
    history.replaceState(null, "", "#/");
    await session.open(link).catch((error) => {
      if (!session.key) throw error;
    });
  }
  if (!session.key) return mount(signIn(navigate));
  if (!session.role) Object.assign(session, await get("/session"));
  const { path, values } = address();
  const [name, ...parts] = path.split("/").map(decodeURIComponent);
  const shown = await (await pageNamed(name || "today"))(values, ...parts);
  await shown.refresh?.();
  if (mine === turn) mount(shown, name || "today");
  else shown.close?.();
}

/** One at a time, or a slow answer would draw over a later one. */
const refresh = (mine) => (page.refreshed = Promise.allSettled([page.refreshed]).then(() => mine === turn && page.refresh?.()));

/** Counts the open alarms, and gives the service's own troubles, which every page shows. */
async function showStatus() {
  const { open_alarms: open, storage, failing_recipients: failing, notices = [] } = await get("/status");
  fill(document.querySelector("#open-alarms"), open).hidden = !open;
  const full = !storage.keeps_routine_audio && "The disk is nearly full. Monitoring goes on, but routine audio is no longer kept.";
  const filling = storage.days_left != null && storage.days_left < NOTICE && `The disk is full in ${plural(Math.floor(storage.days_left), "day")}.`;
  const disk = plain(storage.fault) || full || filling;
  const unheard = failing > 0 && `${plural(failing, "recipient")} cannot be reached, and ${failing === 1 ? "hears" : "hear"} of no alarm.`;
  return [...notices.map(({ text, page }) => [plain(text), page]), disk && [disk, "#/settings"], unheard && [unheard, "#/settings/notifications"]].filter(Boolean);
}

async function update() {
  clearTimeout(timer);
  const mine = ++turn;
  let notices = [];
  let stale = false;
  try {
    await (page ? refresh(mine) : load(mine));
    if (session.role) notices = await showStatus();
    if (!freshAt) otherPages().catch(() => {});
    freshAt = new Date();
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof SignedOut) {
      session.forget();
      mount(signIn(navigate, "That sign-in has expired or was used. Enter a key, or ask for a new link."));
    } else if (error instanceof Unreachable) {
      stale = true;
      notices = [[`${explain(error)} ${freshAt ? `What you see is from ${moment(freshAt)}.` : ""} Trying again…`]];
    } else {
      mount({ title: "Not available", node: card("Not available", h("p", explain(error)), h("a", { href: "#/" }, "Go to the first page")) });
    }
  }
  if (mine !== turn) return;
  banner.show(notices);
  main.classList.toggle("stale", stale);
  timer = setTimeout(update, EVERY);
}

function navigate() {
  const { path, values } = address();
  if (page?.look && page.path === path) page.look(values);
  else {
    page?.close?.();
    page = null;
    main.inert = true; // it stays in view until the next has loaded, but what was typed into it would be lost
  }
  update();
}

document.documentElement.dataset.theme = localStorage.getItem("stethos-theme") ?? "system";
addEventListener("hashchange", navigate);
addEventListener("stale", () => page && update());
document.addEventListener("visibilitychange", () => page && !document.hidden && update());
update();
