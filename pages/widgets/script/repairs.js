import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { saveFile } from "../common/controls.js";
import { excerpt } from "../common/excerpt.js";
import { post } from "../server/post.js";

/** The search for repairs: `status` goes under the toggles, `actions` in the verdict, and `list` under the pictures. */
export function createRepairs(toEditor) {
  const status = h(".gc-search", { role: "status" });
  const actions = h(".gc-actions");
  const list = h("section.gc-debrief.gc-repairs", { "aria-label": "Edits that were tried", tabindex: -1 });
  let inbox = "", drawn = "", acting = "";

  async function fetchScript(id, use) {
    try {
      use(await post(() => inbox, "fetch", id));
    } catch (error) {
      fill(status, h("p.gc-failed", error.message));
    }
  }

  const save = ({ name, content }) => saveFile(name, Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0)));
  const saver = ({ id }, classes) => button(classes, { onclick: () => fetchScript(id, save) }, icon("down"), "Download the repaired script");
  const repair = (one) => h("li", h("h3", one.title), excerpt(one.changes), h("p", one.words),
    h(".gc-start", saver(one, ""), button("", { onclick: () => fetchScript(one.id, ({ source }) => toEditor(source)) }, "Put it in the editor")));
  const rejection = (one) => h("li", h("h3", one.title), excerpt(one.changes), h("p", one.words));

  function summary({ repairs, rejected, guidance, problem }) {
    if (problem) return h("p", problem);
    const held = ["No repair held.", "Each edit was tried, and one held."][repairs.length] ?? `Each edit was tried, and ${repairs.length} held. The best is first.`;
    const compare = button(".gc-quiet", { onclick: () => (list.scrollIntoView(), list.focus()) }, "Compare the edits");
    return [
      repairs.length + rejected.length > 0 ? h("p", held, compare) : !guidance.length && h("p", held),
      guidance.map((words) => h("p.gc-notice", { "data-tone": "origin" }, icon("question"), h("span", words)))];
  }

  function draw({ status: running, found }) {
    fill(status, running ? h("p", icon("wait"), `Looking for repairs. ${running}`) : found && summary(found));
    const { repairs = [], rejected = [], notes = [] } = found ?? {};
    list.hidden = !(repairs.length + rejected.length);
    fill(list,
      repairs.length > 0 && h("section", h("h2", "Repairs that held"), h("ul", repairs.map(repair))),
      rejected.length > 0 && h("section", h("h2", "Tempting, but rejected"), h("ul", rejected.map(rejection))),
      h("p.gc-muted", notes.join(" ")));
    dispatchEvent(new Event("resize")); // The workbench takes the height that is left.
  }

  return {
    status, actions, list,
    update(data, chosen) {
      inbox = data.inbox;
      if (drawn !== (drawn = JSON.stringify(data))) draw(data);
      const on = data.found?.repairs?.find(({ id }) => id === chosen);
      if (acting !== (acting = on?.id)) fill(actions, on && saver(on, ".gc-primary"));
    },
  };
}
