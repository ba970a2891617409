import { get, send } from "../../api.js";
import { card, h, live, muted, note } from "../../ui/dom.js";
import { button, field, settingsForm } from "../../ui/form.js";
import { badge, plain } from "../../words.js";

export function mqtt() {
  let current;
  const save = (edits) => send("PUT", "/admin/mqtt", { url: current.url, username: current.username, ...edits });
  const stop = () => button("Stop publishing", () => send("PUT", "/admin/mqtt", { url: null }), { kind: "danger", confirm: "The plant's systems get no more states from Stethos." });
  const state = live(({ state, url, error, from_environment: fixed }) => [
    h("p.row.spread", h("span", badge(state), url && ` ${url}`), url && !fixed && stop()),
    note(plain(error), "bad"),
    fixed && note("The broker was set when the server was started, so it cannot be changed here."),
  ]);
  const broker = settingsForm(
    save,
    field("Broker", h("input", { name: "url", required: true, placeholder: "mqtt://broker.local:1883", autocomplete: "off" }), "Begin with mqtts:// for an encrypted connection."),
    h(
      "div.fields.pair",
      field("User name", h("input", { name: "username", autocomplete: "off" })),
      field("Password", h("input", { name: "password", type: "password", autocomplete: "new-password" }), "It is kept until the broker or the user changes."),
    ),
  );
  return {
    node: h("div.columns", card("MQTT", muted("Stethos publishes each section's state, score and diagnosis to the plant's broker. Home Assistant finds them by itself."), state, broker), h("div")),
    async refresh() {
      current = await get("/admin/mqtt");
      state.show(current);
      broker.show(current);
      broker.hidden = current.from_environment;
    },
  };
}
