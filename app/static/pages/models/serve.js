import { get, ignoring, send } from "../../api.js";
import { h, note } from "../../ui/dom.js";
import { button, check } from "../../ui/form.js";

/** A training that has ended meanwhile replaces nothing. */
const unlessEnded = ignoring(409);

/** Puts a model in service, after naming the sections that would lose their watch, and the trainings that would replace it. */
export function serveButton(label, modelId, version, type) {
  let unwatched, replacing, stop;
  async function confirm() {
    ({ unwatched, replaced_by: replacing } = await get(`/models/${modelId}/promotion`));
    const one = replacing.length === 1;
    stop = check(one ? "Cancel that training" : "Cancel those trainings");
    return [
      h("p", `Version ${version} will judge every machine of type “${type}”, fitted to today's healthy clips.`),
      unwatched.length > 0 && note(`It cannot watch ${unwatched.join(", ").replaceAll("/", " / ")}. No alarm is raised there until the type is trained again.`, "bad"),
      replacing.length > 0 && [note(`${one ? "A training of this type is" : "Trainings of this type are"} under way, and will replace version ${version} when done.`, "warn"), stop],
    ];
  }
  async function promote() {
    for (const id of stop.control.checked ? replacing : []) await send("POST", `/admin/trainings/${id}/cancel`).catch(unlessEnded);
    await send("POST", `/admin/models/${modelId}/promote`, undefined, { force: unwatched.length > 0 });
    return `Version ${version} serves as soon as it is fitted.`;
  }
  return button(label, promote, { confirm });
}
