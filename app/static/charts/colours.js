// Canvases cannot read CSS variables, so the theme's colours are resolved here.

export function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

/** From 0 to 1 along evenly spaced RGB stops. */
export function ramp(stops, share) {
  const place = Math.min(1, Math.max(0, share)) * (stops.length - 1);
  const index = Math.min(stops.length - 2, Math.floor(place));
  return stops[index].map((value, channel) => Math.round(value + (stops[index + 1][channel] - value) * (place - index)));
}

/** Blue below 0 and orange above, fading out in between. `share` runs from -1 to 1. */
export const signed = (share) => `rgba(${share < 0 ? "44, 123, 214" : "226, 96, 20"}, ${Math.min(1, Math.abs(share))})`;
