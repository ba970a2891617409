import { get, send } from "../../api.js";
import { h, note } from "../../ui/dom.js";
import { button } from "../../ui/form.js";

/** Puts a model in service, after naming the sections that would lose their watch. */
export function serveButton(label, modelId, version, type) {
  let unwatched;
  async function confirm() {
    ({ unwatched } = await get(`/models/${modelId}/promotion`));
    return [
      h("p", `Version ${version} will judge every machine of type “${type}”, fitted to today's healthy clips.`),
      unwatched.length > 0 && note(`It cannot watch ${unwatched.join(", ").replaceAll("/", " / ")}. No alarm is raised there until the type is trained again.`, "bad"),
    ];
  }
  async function promote() {
    await send("POST", `/admin/models/${modelId}/promote`, undefined, { force: unwatched.length > 0 });
    return `Version ${version} serves as soon as it is fitted.`;
  }
  return button(label, promote, { confirm });
}
