import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { chooseFile, saveFile, showDialog } from "../common/controls.js";
import { contents, post } from "../server/post.js";

/** How far the learner has come, with Export, Import and Reset. */
export function createProgress(rerun) {
  const [count, steps, said] = [h("p"), h(".gc-steps", { "aria-hidden": "true" }), h("p.gc-said", { role: "status" })];
  const [importer, input] = chooseFile("Import", ".json", (file) => attempt(async () => post(() => inbox, "import", await contents(file))));
  const element = h("section.gc-progress", { "aria-label": "Your progress" },
    h("h2.gc-caption", "Your progress"), steps, count,
    h(".gc-actions", button("", { onclick: () => attempt(save) }, "Export"), importer, input, button("", { onclick: confirmReset }, "Reset")), said);
  let inbox = "";

  async function attempt(action) {
    const { words, failed } = await action().then((done) => ({ words: done }), (error) => ({ words: error.message, failed: true }));
    said.textContent = words;
    said.classList.toggle("gc-failed", Boolean(failed));
    rerun();
  }

  async function save() {
    saveFile("gradclinic-progress.json", await post(() => inbox, "export"));
    return "Exported as gradclinic-progress.json, with your drafts.";
  }

  function confirmReset() {
    const reset = () => (dialog.close(), attempt(() => post(() => inbox, "reset").then(() => "Your progress was reset.")));
    const dialog = showDialog(element, "Reset your progress?",
      h("p", "This erases your ticks, predictions, hints and drafts, and the text of Your script. It cannot be undone."),
      h(".gc-onward", button("", { onclick: () => attempt(save) }, "Export first"), button(".gc-danger", { onclick: reset }, "Erase everything")));
  }

  return {
    element,
    update(given, lessons) {
      inbox = given;
      const [solved, passed] = ["solved", "passed"].map((state) => lessons.filter((lesson) => lesson[state]).length);
      fill(count, h("b", `${solved} of ${lessons.length}`), " lessons solved, ", h("b", String(passed)), ` ${passed === 1 ? "exercise" : "exercises"} passed`);
      fill(steps, lessons.map((lesson) => h("i", { "data-state": lesson.passed ? "passed" : lesson.solved && "solved" })));
    },
  };
}
