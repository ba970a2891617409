// What the plant's control system last said of a machine.

import { get, machinePath, send, session } from "../api.js";
import { age, speed } from "../format.js";
import { card, facts, h, live, muted, note } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { badge } from "../words.js";

export function plantSpeed(machine) {
  const path = `${machinePath(machine)}/speed`;
  const fact = (name, reading, worded) => reading && [name, [`${worded(reading.value)}, ${reading.age} `, badge(reading.stale ? "stale" : "fresh")]];
  const forget = () => button("Forget these values", () => send("DELETE", path), { confirm: "Do this if the plant no longer sends them. Clips keep the speeds that they got." });
  const node = live((rpm, running) => {
    const stale = rpm?.stale || running?.stale;
    const shown = [
      facts([fact("Speed", rpm, speed), fact("Running", running, (value) => (value ? "Yes" : "No"))]),
      stale ? note("A stale value is not used. Clips get their section’s set speed until a fresh one comes.", "warn") : muted("Each clip gets the value of its moment."),
      stale && session.may("operator") && h("div.row", forget()),
    ];
    return (rpm || running) && card("From the plant", shown);
  });
  return {
    node,
    async refresh() {
      const { rpm, running } = await get(path);
      node.show(...[rpm, running].map((reading) => reading && { value: reading.value, stale: reading.stale, age: age(reading.time) }));
    },
  };
}
