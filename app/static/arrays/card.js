// How a section's microphones are used: each by itself, as an array, or against one that hears the hall.

import { get, send } from "../api.js";
import { card, h, live, muted } from "../ui/dom.js";
import { field, form, numeric, select } from "../ui/form.js";
import { aiming } from "./aiming.js";

const WAYS = { single: "One microphone, or each channel by itself", reference: "A second microphone hears the hall", own: "An array of my own" };

function parsed(text) {
  return (text ?? "").split("\n").map((line, index) => {
    const numbers = line.trim().split(/[\s;]+/).map((part) => Number(part.replace(/,$/, "").replace(",", ".")));
    if (line.trim() === "-") return null;
    if (numbers.length < 2 || numbers.length > 3 || numbers.some(Number.isNaN)) throw new Error(`Line ${index + 1} is no position. Write x and y with a space between, or a dash.`);
    return numbers.map((millimetres) => millimetres / 1000);
  });
}

const written = (positions) => positions.map((position) => position?.map((metres) => Math.round(metres * 1e5) / 100).join(" ") ?? "-").join("\n");

function choice(path, presets, array, reference) {
  async function save({ way, positions, reference_channel: hall }) {
    const chosen = way === "own" ? { positions: parsed(positions) } : way in WAYS ? null : { preset: way };
    const settings = chosen ? { array: { ...chosen, azimuth: array?.azimuth }, channel: null } : { array: null };
    await send("PATCH", path, { ...settings, reference_channel: way === "reference" ? hall : null });
    return "Saved.";
  }
  const details = live((way) => {
    if (way === "own") return field("Positions", h("textarea", { name: "positions", rows: 4, required: true, placeholder: "32 0\n0 32" }, written(array?.positions ?? [])), "A line for each channel: x and y in millimetres, or a dash if it is no microphone.");
    if (way === "reference") return field("Its channel", numeric("reference_channel", { min: 1, step: 1, required: true, value: reference ?? 2 }), "Put it a few metres from the machine. It is never judged itself.");
    return muted(presets.find(({ name }) => name === way)?.firmware ?? "In a loud hall, an array finds far more faults than one microphone.");
  });
  const current = array ? (array.preset ?? "own") : reference ? "reference" : "single";
  const options = [...Object.entries(WAYS), ...presets.map(({ name, title }) => [name, title])];
  details.show(current);
  return form("Use it", save, field("It listens with", select({ name: "way", onchange: ({ target }) => details.show(target.value) }, options, current)), details);
}

export function arrayCard(path) {
  let presets;
  const [chooser, aim] = [live((array, reference) => choice(path, presets, array, reference)), aiming(path)];
  aim.node.hidden = true;
  return {
    node: card("Microphones", chooser, aim.node),
    async refresh(section) {
      presets ??= (await get("/array-presets")).items;
      chooser.show(section.array, section.reference_channel);
      aim.node.hidden = !section.array;
      if (section.array) await aim.refresh(section);
    },
    close: aim.close,
  };
}
