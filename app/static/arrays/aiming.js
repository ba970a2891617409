// Aiming an array: the map, a noise made at the machine, and the beam to listen to.

import { get, latest, send } from "../api.js";
import { player } from "../parts/player.js";
import { h, live, muted, note } from "../ui/dom.js";
import { button, field, numeric } from "../ui/form.js";
import { dropZone } from "../ui/upload.js";
import { directionMap } from "./map.js";

const degrees = (azimuth) => `${Math.round(azimuth)}°`;

export function aiming(path) {
  let [array, found, healthy, noise, chosen, clip, mappedFor, players] = [null, [], { shares: [], sources: [] }, [], null, null, null, []];
  const azimuth = () => chosen ?? array.azimuth ?? found[0] ?? healthy.sources[0];

  function choose(value) {
    chosen = value;
    draw();
  }
  async function save(value) {
    await send("PATCH", path, { array: { ...array, azimuth: value } });
    chosen = null;
    return value == null ? "The healthy clips will give the direction." : `It is aimed at ${degrees(value)}.`;
  }
  const locate = () => async (file) => {
    const { shares, sources } = await send("POST", `${path}/directions`, file);
    if (!sources.length) return { state: "refused", text: "No sound in it comes from one direction. Clap a few times at the machine." };
    noise = shares;
    choose(sources[0]);
    return { state: "found", text: `The noise comes from ${degrees(sources[0])}.` };
  };

  const map = directionMap(choose);
  const typed = numeric("azimuth", { max: 360, oninput: ({ target }) => target.value && choose(Number(target.value)) });
  const status = live((aimed, sources) => {
    if (aimed != null) return muted(`It listens towards ${degrees(aimed)}.`);
    if (sources.length > 1) return note(`The machine may be at ${sources.map(degrees).join(" or at ")}. Listen to each, and aim at the right one.`, "warn");
    return muted(sources.length ? `The healthy clips put the machine at ${degrees(sources[0])}. Aim it yourself if that is wrong.` : "Aim it, or let the healthy clips give the direction.");
  });
  const listening = live((id, towards, channel) => {
    players.forEach((node) => node.close());
    players = id ? [player({ id }, { azimuth: towards, label: "Play the beam" }), player({ id }, { channel, label: "Play one microphone" })] : [];
    return players;
  });
  const automatic = button("Find it from the clips", () => save(null));

  function draw() {
    map.show({ positions: array.positions, healthy: healthy.shares, noise, azimuth: azimuth() });
    if (document.activeElement !== typed) typed.value = azimuth() ?? "";
    automatic.hidden = array.azimuth == null;
    status.show(array.azimuth, found.length ? found : healthy.sources);
    listening.show(clip?.id, azimuth(), array.positions.findIndex(Boolean) + 1);
  }

  return {
    node: h(
      "div",
      h("h3", "Aim"),
      h(
        "div.aiming",
        h("figure", map, h("small", "From above. The shape shows where the healthy clips' sound comes from, and the numbers are the channels. Drag the arrow to the machine.")),
        h("div", status, field("Direction, degrees", typed), h("p.row", button("Aim here", () => save(azimuth() ?? 0), { kind: "primary" }), automatic), listening),
      ),
      dropZone("Or give a recording of claps at the machine", locate),
    ),
    async refresh(section) {
      [array, found] = [section.array, section.found_azimuths];
      const clips = JSON.stringify([array.positions, section.counts, section.latest]);
      if (mappedFor !== clips) {
        let newest;
        [healthy, newest] = await Promise.all([get(`${path}/directions`), latest(`${path}/clips`, 20)]);
        if (!clip || clip.channels !== array.positions.length) clip = newest.find((row) => row.has_audio && !row.defect && row.channels === array.positions.length);
        mappedFor = clips;
      }
      draw();
    },
    close: () => players.forEach((node) => node.close()),
  };
}
