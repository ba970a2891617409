// The last step: how a section's recordings come from then on.

import { h, live, muted } from "../../ui/dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Its `show` takes the section. */
export function recorderStep() {
  const shown = live((machine, name, files, channels) => {
    const source = files ? "watch FOLDER" : `listen default${channels ? ` --channels ${channels}` : ""}`;
    return [
      muted(`Make a device key under Settings, then start the gateway on the computer that ${files ? "the recordings are saved to" : "has the microphone"}:`),
      h("pre", `export STETHOS_URL=${location.origin} STETHOS_KEY=the-device-key\nstethos-gateway ${source} --machine ${quoted(machine)} --section ${quoted(name)}`),
    ];
  });
  return { node: shown, show: ({ machine, name, sensor, array }) => shown.show(machine, name, sensor.kind !== "microphone" || sensor.handheld, array?.positions.length) };
}
