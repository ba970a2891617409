import { session, SignedOut } from "../api.js";
import { card, h, muted, note } from "../ui/dom.js";
import { field, form } from "../ui/form.js";

const REFUSALS = new Map([
  ["no-role", "You signed in, but none of your groups has a role in Stethos. Ask an admin, who can see your groups under Settings."],
  ["blocked", "An admin has blocked your account in Stethos."],
  ["denied", "The sign-in was cancelled, or your account may not use Stethos."],
  ["expired", "That sign-in took too long, or began in another browser. Try again."],
  ["failed", "The sign-in could not be completed. Try again; the server's log says why."],
]);

export function signIn(done, message) {
  async function submit({ key }) {
    await session.open(key).catch((error) => {
      throw error instanceof SignedOut || error instanceof TypeError ? new Error("That key is not known. Check it and try again.") : error;
    });
    done();
  }
  const input = h("input", { name: "key", type: "password", autocomplete: "current-password", required: true });
  const hint = "An admin makes keys under Settings. The first one is in admin.key, in the data folder that the server names when it starts.";
  const byKey = form("Sign in", submit, field("Key", input, hint));

  const { login } = session;
  const refusal = REFUSALS.get(new URLSearchParams(location.hash.split("?")[1]).get("refused"));
  const onclick = () => refusal || session.returnTo(location.hash);
  const content = login
    ? [
        note(refusal ?? (message && "Your sign-in has ended. Sign in again."), "warn"),
        h("p", h("a.button.primary", { href: login, onclick }, "Sign in with your work account")),
        muted("On a shared computer? ", h("a", { href: `${login}?another`, onclick }, "Use another account")),
        h("details", h("summary", "Use a key instead"), byKey),
      ]
    : [note(message, "warn"), byKey];
  return { title: "Sign in", node: h("div.narrow", card("Sign in", content)) };
}
