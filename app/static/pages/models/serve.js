import { get, send } from "../../api.js";
import { h, note } from "../../ui/dom.js";
import { button } from "../../ui/form.js";

/** Puts a model in service, after naming the sections that would lose their watch. */
export function serveButton(label, modelId, version, type) {
  async function confirm() {
    const { unwatched } = await get(`/models/${modelId}/promotion`);
    return [
      h("p", `Version ${version} will judge every machine of type “${type}”, fitted to today's healthy clips.`),
      unwatched.length > 0 && note(`It cannot watch ${unwatched.join(", ").replaceAll("/", " / ")}. No alarm is raised there until the type is trained again.`, "bad"),
    ];
  }
  return button(label, async () => (await send("POST", `/admin/models/${modelId}/promote`)) && `Version ${version} serves as soon as it is fitted.`, { confirm });
}
