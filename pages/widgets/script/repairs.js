import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";
import { redraw, saveFile } from "../common/controls.js";
import { excerpt } from "../common/excerpt.js";

/** @import { Host } from "../../../engine/render/workbench/host.js" */
/** @import { RepairedFile, ScriptResults, SearchView, Tried } from "../payloads.js" */

/**
 * The search for repairs: `status` goes under the toggles, `actions` in the verdict, and `list` under the pictures.
 * @param {Host} host
 * @param {(source: string) => unknown} toEditor
 */
export function createRepairs(host, toEditor) {
  const status = h(".gc-search", { role: "status" });
  const actions = h(".gc-actions");
  const list = h("section.gc-debrief.gc-repairs", { "aria-label": "Edits that were tried", tabindex: -1 });
  /** @type {ScriptResults} */
  let data;

  /** @type {(id: string, use: (file: RepairedFile) => unknown) => Promise<void>} */
  async function fetchScript(id, use) {
    try {
      use(await host.call(data.fetch, id));
    } catch (error) {
      fill(status, h("p.gc-failed", messageOf(error)));
    }
  }

  /** @param {RepairedFile} file */
  const save = ({ name, content }) =>
    saveFile(
      name,
      Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0)),
    );
  /** @type {(tried: Tried, classes: string) => HTMLElement} */
  const saver = ({ id }, classes) =>
    button(classes, { onclick: () => fetchScript(id, save) }, icon("down"), "Download the repaired script");
  /** @param {Tried} one */
  const repair = (one) =>
    h(
      "li",
      h("h3", one.title),
      excerpt(one.changes),
      h("p", one.words),
      h(
        ".gc-start",
        saver(one, ""),
        button("", { onclick: () => fetchScript(one.id, ({ source }) => toEditor(source)) }, "Put it in the editor"),
      ),
    );
  /** @param {Tried} one */
  const rejection = (one) => h("li", h("h3", one.title), excerpt(one.changes), h("p", one.words));

  function showList() {
    list.scrollIntoView();
    list.focus();
  }

  /** @param {SearchView} found */
  function summary({ repairs, rejected, guidance, problem, out_of_time }) {
    if (problem) return h("p", problem);
    const count =
      ["No repair held.", "One repair held."][repairs.length] ?? `${repairs.length} repairs held. The best is first.`;
    const held = out_of_time ? `The time ran out before every edit had been tried. ${count}` : count;
    const compare = button(".gc-quiet", { onclick: showList }, "Compare the edits");
    return [
      repairs.length + rejected.length > 0 ? h("p", held, compare) : !guidance.length && h("p", held),
      guidance.map((words) => h("p.gc-notice", { "data-tone": "origin" }, icon("question"), h("span", words))),
    ];
  }

  /** @param {SearchView | null} found */
  function drawList(found) {
    const { repairs = [], rejected = [], notes = [] } = found ?? {};
    list.hidden = !(repairs.length + rejected.length);
    fill(
      list,
      repairs.length > 0 && h("section", h("h2", "Repairs that held"), h("ul", repairs.map(repair))),
      rejected.length > 0 && h("section", h("h2", "Tempting, but rejected"), h("ul", rejected.map(rejection))),
      h("p.gc-muted", notes.join(" ")),
    );
    dispatchEvent(new Event("resize")); // The workbench takes the height that is left.
  }

  return {
    status,
    actions,
    list,
    /** @param {ScriptResults} next */
    update(next) {
      data = next;
      const { searching, found, workbench } = data;
      const progress = () =>
        searching ? h("p", icon("wait"), `Looking for repairs. ${searching}`) : found && summary(found);
      if (redraw(status, [searching, found], progress)) drawList(found);
      const on = found?.repairs.find(({ id }) => id === workbench.chosen.at(-1));
      redraw(actions, on?.id, () => on && saver(on, ".gc-primary"));
    },
  };
}
