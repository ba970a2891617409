// A section's heading and troubles, above one of its tabs. Each tab's `refresh` is given the section.

import { get, sectionPath, session } from "../../api.js";
import { age, time } from "../../format.js";
import { logTab } from "../../parts/log.js";
import { compose, h, heading, live, route, tabs } from "../../ui/dom.js";
import { isMuted, stateBadges } from "../../words.js";
import { clips } from "./clips.js";
import { overview } from "./overview.js";
import { settings } from "./settings.js";

const TABS = { clips: ["Clips", clips], settings: ["Settings", settings, "operator"], log: ["Log", logTab] };

export async function section(view, machine, name, tab) {
  const path = sectionPath(machine, name);
  const allowed = Object.entries(TABS).filter(([, [, , role = "viewer"]]) => session.may(role));
  if (tab && !allowed.some(([key]) => key === tab)) throw new Error("There is no such page for your key.");
  const found = await get(path);

  const head = live((current, subtitle) =>
    heading(
      [h("a.quiet", { href: route(["machine", current.machine]) }, current.machine), ` / ${current.name} `, stateBadges(current)],
      subtitle,
      session.may("operator") && h("a.button", { href: route(["setup"], { machine: current.machine, section: current.name }) }, "Add or judge clips"),
    ),
  );
  const links = [["History", route(["section", machine, name])], ...allowed.map(([key, [text]]) => [text, route(["section", machine, name, key])])];
  const page = compose(`${machine} / ${name}`, [head, tabs(links), await (TABS[tab]?.[1] ?? overview)(path, found, view)]);
  return {
    ...page,
    async refresh() {
      const current = await get(path);
      const { state, troubles, muted_until: until } = current;
      const facts = [current.machine_type, current.area, `last clip ${age(current.latest?.recorded_at)}`, isMuted(current) && `nobody is notified until ${time(until)}`];
      head.show({ machine: current.machine, name: current.name, state, troubles, muted_until: until }, facts.filter(Boolean).join(" · "));
      await page.refresh(current);
    },
  };
}
