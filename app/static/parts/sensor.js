// The choice of a section's sensor.

import { select } from "../ui/form.js";

const SENSORS = { microphone: "A fixed microphone, or several", handheld: "A microphone or phone in a hand", accelerometer: "An accelerometer", velocity: "A velocity sensor" };

export const sensorMenu = (name, chosen) => select({ name }, Object.entries(SENSORS), chosen);

/** The choice that a section has. */
export const sensorOf = ({ sensor }) => (sensor.handheld ? "handheld" : sensor.kind);

/** A choice as the API's `sensor`. */
export const sensorSetting = (choice) => (choice === "handheld" ? { handheld: true } : { kind: choice });
