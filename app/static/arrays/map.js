// Where sound comes from, seen from above, with an arrow that aims the beam.

import { fill, h } from "../ui/dom.js";

const [RIM, HUB] = [100, 26]; // radii

const at = (degrees, radius) => [radius * Math.cos((degrees * Math.PI) / 180), -radius * Math.sin((degrees * Math.PI) / 180)];

function outline(shares) {
  const highest = Math.max(...shares);
  return shares.length ? `M${shares.map((share, step) => at((360 * step) / shares.length, HUB + ((RIM - HUB) * share) / highest)).join("L")}Z` : "";
}

const label = (text, [x, y], kind) => h(`text.${kind}`, { x, y }, text);

function microphones(positions) {
  const placed = positions.flatMap((position, index) => (position ? [[index + 1, ...position]] : []));
  const [midX, midY] = [1, 2].map((axis) => placed.reduce((sum, row) => sum + row[axis], 0) / placed.length);
  const scale = (HUB - 6) / Math.max(...placed.map(([, x, y]) => Math.hypot(x - midX, y - midY)));
  return placed.map(([channel, x, y]) => label(String(channel), [(x - midX) * scale, (midY - y) * scale], "channel"));
}

/** `onAim` is given the degrees while the arrow is dragged, or moved with the arrow keys. */
export function directionMap(onAim) {
  let aim = 0;
  function turn(event) {
    const { x, y, width, height } = node.getBoundingClientRect();
    onAim((Math.round((Math.atan2(y + height / 2 - event.clientY, event.clientX - x - width / 2) * 180) / Math.PI) + 360) % 360);
  }
  function onkeydown(event) {
    const step = { ArrowUp: 5, ArrowRight: 5, ArrowDown: -5, ArrowLeft: -5 }[event.key];
    if (!step) return;
    event.preventDefault();
    onAim((aim + step + 360) % 360);
  }
  const node = h("svg.directions", {
    viewBox: "-128 -128 256 256",
    role: "slider",
    tabindex: 0,
    "aria-label": "Direction of the machine",
    "aria-valuemin": 0,
    "aria-valuemax": 359,
    onkeydown,
    onpointerdown: (event) => node.setPointerCapture(event.pointerId) ?? turn(event),
    onpointermove: (event) => node.hasPointerCapture(event.pointerId) && turn(event),
  });
  node.show = ({ positions, healthy, noise, azimuth }) => {
    aim = azimuth ?? 0;
    node.setAttribute("aria-valuenow", aim);
    fill(
      node,
      h("circle.rim", { r: RIM }),
      h("path.healthy", { d: outline(healthy) }),
      h("path.noise", { d: outline(noise) }),
      h("circle.board", { r: HUB }),
      microphones(positions),
      [0, 90, 180, 270].map((degrees) => label(`${degrees}°`, at(degrees, RIM + 15), "degrees")),
      azimuth != null && h("path.arrow", { d: `M${HUB} 0H${RIM}m-12 -7l12 7l-12 7`, transform: `rotate(${-aim})` }),
    );
  };
  return node;
}
