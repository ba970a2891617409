// Every page but the first, by the first part of its address.

export { alarms } from "./alarms.js";
export { clip, score } from "./clip.js";
export { fleet } from "./fleet.js";
export { machine } from "./machine.js";
export { models } from "./models/index.js";
export { section } from "./section/index.js";
export { settings } from "./settings/index.js";
export { setup } from "./setup/index.js";
export { assets } from "../work/assets.js";
export { failure } from "../work/failure.js";
export { report } from "../work/report.js";
