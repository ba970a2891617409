import { request } from "../api.js";
import { number } from "../format.js";
import { fill, h } from "../ui/dom.js";
import { button } from "../ui/form.js";

// One at a time, so that pressing the other player compares the two.
addEventListener("play", ({ target }) => document.querySelectorAll("audio").forEach((audio) => audio !== target && audio.pause()), true);

/**
 * The sound is fetched on request, since each listening is logged. Two players that name each other as `beside` share one gain,
 * so that the louder clip sounds louder.
 */
export function player(clip, { beside, channel, azimuth, label = "Play" } = {}) {
  let url;
  async function play() {
    const response = await request("GET", `/clips/${clip.id}/playable`, { params: { beside: beside?.id, channel, azimuth } });
    const silenced = Number(response.headers.get("X-Speech-Silenced"));
    url = URL.createObjectURL(await response.blob());
    const audio = h("audio", { controls: true, autoplay: true, src: url, "aria-label": label });
    fill(node, audio, silenced > 0 && h("small", `${number(silenced, 1)} s of speech is silenced.`));
    audio.focus();
  }
  const node = h("div.player", button(`▶ ${label}`, play));
  return Object.assign(node, { close: () => url && URL.revokeObjectURL(url) });
}
