// Shows the page that the address names, and keeps it fresh. A page is { title, node, refresh?, close? }.

import { get, session, SignedOut, Unreachable } from "./api.js";
import { card, fill, h } from "./dom.js";
import { alarms } from "./pages/alarms.js";
import { clip, score } from "./pages/clip.js";
import { fleet } from "./pages/fleet.js";
import { models } from "./pages/models.js";
import { section } from "./pages/section.js";
import { settings } from "./pages/settings.js";
import { setup } from "./pages/setup.js";
import { signIn } from "./pages/sign-in.js";

const PAGES = new Map(Object.entries({ fleet, section, score, clip, alarms, setup, models, settings }));
const EVERY = 2000; // ms

const main = document.querySelector("main");
const banner = document.querySelector("#banner");
const nav = document.querySelector("nav");

let page = null; // null until the address has been shown
let turn = 0; // a slow answer must not draw over a later one
let timer;
let freshAt = null;

function mount(shown, name) {
  page = shown;
  document.title = `${shown.title} · Stethos`;
  nav.hidden = !session.role;
  for (const link of nav.children) link.ariaCurrent = link.dataset.pages.split(" ").includes(name) ? "page" : null;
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
  session.role ??= (await get("/session")).role;
  const [path, values] = location.hash.slice(2).split("?");
  const [name, ...parts] = path.split("/").map(decodeURIComponent);
  if (!PAGES.has(name || "fleet")) throw new Error("There is no such page.");
  const shown = await PAGES.get(name || "fleet")(Object.fromEntries(new URLSearchParams(values)), ...parts);
  await shown.refresh?.();
  if (mine === turn) mount(shown, name || "fleet");
}

async function showStatus() {
  const { open_alarms: open, storage } = await get("/status");
  fill(document.querySelector("#open-alarms"), open).hidden = !open;
  if (!storage.keeps_routine_audio) return "The disk is nearly full. Monitoring goes on, but routine audio is no longer kept.";
  return storage.days_left != null && storage.days_left < 14 && `The disk is full in ${Math.floor(storage.days_left)} days. See Settings.`;
}

async function update() {
  clearTimeout(timer);
  const mine = ++turn;
  let notice = null;
  let stale = false;
  try {
    await (page ? page.refresh?.() : load(mine));
    notice = session.role && (await showStatus());
    freshAt = new Date();
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof SignedOut) {
      session.forget();
      mount(signIn(navigate, "That sign-in has expired or was used. Enter a key, or run `stethos link`."));
    } else if (error instanceof Unreachable) {
      stale = true;
      notice = `${error.message} ${freshAt ? `What you see is from ${freshAt.toLocaleString()}.` : ""} Trying again…`;
    } else {
      mount({ title: "Not available", node: card("Not available", h("p", error.message), h("a", { href: "#/" }, "Go to the fleet")) });
    }
  }
  if (mine !== turn) return;
  if (banner.textContent !== (notice || "")) fill(banner, notice).hidden = !notice;
  main.classList.toggle("stale", stale);
  timer = setTimeout(update, EVERY);
}

function navigate() {
  page?.close?.();
  page = null;
  update();
}

document.documentElement.dataset.theme = localStorage.getItem("stethos-theme") ?? "system";
addEventListener("hashchange", navigate);
addEventListener("stale", () => page && update());
document.addEventListener("visibilitychange", () => !document.hidden && update());
update();
