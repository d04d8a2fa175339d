import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";
import { chooseFile, readUpload, saveFile, showDialog } from "../common/controls.js";

/** @import { Host } from "../../../engine/render/workbench/host.js" */
/** @import { LessonCard, ProgressActions } from "../payloads.js" */

/**
 * How far the learner has come, with Export, Import and Reset.
 * @param {Host} host
 */
export function createProgress(host) {
  const [count, steps, said] = [h("p"), h(".gc-steps", { "aria-hidden": "true" }), h("p.gc-said", { role: "status" })];
  const [importer, input] = chooseFile("Import", ".json", (file) =>
    attempt(async () => host.call(actions.import_file, await readUpload(file), { refresh: true })),
  );
  const element = h(
    "section.gc-progress",
    { "aria-label": "Your progress" },
    h("h2.gc-caption", "Your progress"),
    steps,
    count,
    h(
      ".gc-actions",
      button("", { onclick: () => attempt(save) }, "Export"),
      importer,
      input,
      button("", { onclick: confirmReset }, "Reset"),
    ),
    said,
  );
  /** @type {ProgressActions} */
  let actions;

  /** @param {() => Promise<string>} action */
  async function attempt(action) {
    try {
      fill(said, await action()).classList.remove("gc-failed");
    } catch (error) {
      fill(said, messageOf(error)).classList.add("gc-failed");
    }
  }

  async function save() {
    saveFile("gradclinic-progress.json", await host.call(actions.export, null));
    return "Exported as gradclinic-progress.json, with your drafts.";
  }

  function confirmReset() {
    function reset() {
      dialog.close();
      attempt(() => host.call(actions.reset, null, { refresh: true }).then(() => "Your progress was reset."));
    }
    const dialog = showDialog(
      element,
      "Reset your progress?",
      h(
        "p",
        "This erases your ticks, predictions, hints and drafts, and the text of Your script. It cannot be undone.",
      ),
      h(
        ".gc-onward",
        button("", { onclick: () => attempt(save) }, "Export first"),
        button(".gc-danger", { onclick: reset }, "Erase everything"),
      ),
    );
  }

  return {
    element,
    /** @type {(given: ProgressActions, cards: LessonCard[]) => void} */
    update(given, cards) {
      actions = given;
      const [lessons, challenges] = [false, true].map((wanted) => cards.filter((card) => card.challenge === wanted));
      /** @param {LessonCard[]} own */
      const tally = (own) => h("b", `${own.filter(({ solved }) => solved).length} of ${own.length}`);
      const passed = cards.filter((card) => card.passed).length;
      fill(
        count,
        tally(lessons),
        " lessons solved, ",
        challenges.length > 0 && [tally(challenges), " challenges, "],
        h("b", String(passed)),
        ` ${passed === 1 ? "exercise" : "exercises"} passed`,
      );
      fill(
        steps,
        cards.map((card) => h("i", { "data-state": card.passed ? "passed" : card.solved && "solved" })),
      );
    },
  };
}
