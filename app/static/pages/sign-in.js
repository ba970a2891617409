import { session, SignedOut } from "../api.js";
import { card, h, note } from "../ui/dom.js";
import { field, form } from "../ui/form.js";

export function signIn(done, message) {
  async function submit({ key }) {
    await session.open(key).catch((error) => {
      throw error instanceof SignedOut || error instanceof TypeError ? new Error("That key is not known. Check it and try again.") : error;
    });
    done();
  }
  const input = h("input", { name: "key", type: "password", autocomplete: "current-password", required: true });
  const hint = "An admin makes keys under Settings. The first one is in admin.key, in the data folder that the server names when it starts.";
  return { title: "Sign in", node: h("div.narrow", card("Sign in", note(message, "warn"), form("Sign in", submit, field("Key", input, hint)))) };
}
