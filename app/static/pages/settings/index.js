import { session } from "../../api.js";
import { logTab } from "../../parts/log.js";
import { compose, heading, route, tabs } from "../../ui/dom.js";
import { general } from "./general.js";
import { keys } from "./keys.js";
import { mqtt } from "./mqtt.js";
import { recipients } from "./recipients.js";

const TABS = { notifications: ["Notifications", recipients], mqtt: ["MQTT", mqtt], keys: ["People and keys", keys], log: ["Log", logTab] };

export async function settings(_, tab) {
  const admin = session.may("admin");
  if (tab && !Object.hasOwn(TABS, tab)) throw new Error("There is no such page.");
  if (tab && !admin) throw new Error("Only an admin can see this.");
  const links = [["General", route(["settings"])], ...Object.entries(TABS).map(([name, [text]]) => [text, route(["settings", name])])];
  return compose("Settings", [heading("Settings"), admin && tabs(links), await (TABS[tab]?.[1] ?? general)()]);
}
