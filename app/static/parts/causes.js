import { get } from "../api.js";
import { suggested } from "../ui/form.js";

/** Offers the causes found before on this machine's type, and takes a new one. They are only a help, so it works without them. */
export function causeInput(machine, value) {
  const input = suggested({ name: "cause", value, maxlength: 2000, placeholder: "Such as: worn bearing" });
  input.addEventListener("focusin", () => get("/causes", { machine }).then(input.offer, () => {}), { once: true });
  return input;
}
