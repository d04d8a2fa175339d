import { fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { redraw } from "../common/controls.js";

/** @import { Symptom } from "../../../engine/render/payloads.js" */
/** @import { Host } from "../../../engine/render/workbench/host.js" */

const UNKNOWN = "That is not an error or a symptom that has a lesson. Pick the nearest one from the list.";

/**
 * The error that comes last in the text, as in a chain of exceptions, or else the labels that have all its words.
 * @type {(symptoms: Symptom[], text: string) => Symptom[]}
 */
function matching(symptoms, text) {
  const words = text.toLowerCase().match(/\S+/g) ?? [];
  const flat = words.join(" ");
  const places = symptoms.map(({ phrases }) =>
    Math.max(-1, ...phrases.map((phrase) => flat.lastIndexOf(phrase.toLowerCase()))),
  );
  const last = Math.max(...places);
  if (last >= 0) return [symptoms[places.indexOf(last)]];
  return flat.length < 3 ? [] : symptoms.filter(({ label }) => words.every((w) => label.toLowerCase().includes(w)));
}

/** @param {Symptom} symptom */
const named = ({ label, phrases }) => (phrases.length ? h("code", `… ${label} …`) : label);

/**
 * Takes a visitor from their error, pasted or picked, to its lesson. The text never leaves the page.
 * @param {Host} host
 */
export function createErrorFinder(host) {
  let symptoms = /** @type {Symptom[]} */ ([]);
  const input = h("textarea", {
    rows: 1,
    spellcheck: "false",
    placeholder: "Paste PyTorch’s error message",
    "aria-label": "Your error message",
    oninput: suggest,
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      submit(event);
    },
  });
  const [found, lists] = [h(".gc-found", { "aria-live": "polite" }), h(".gc-symptoms")];
  const picker = h("details", h("summary", "Or pick it from the list"), lists);
  const element = h(
    "section.gc-finder",
    h("h2", "Came with an error?"),
    h("form", { onsubmit: submit }, input, h("button.gc-button", "Open its lesson", icon("right"))),
    found,
    picker,
  );

  function suggest() {
    const matches = matching(symptoms, input.value);
    fill(
      found,
      matches.map((symptom) =>
        h(
          "p",
          h("b", named(symptom)),
          matches.length === 1 && h("span", symptom.meaning),
          symptom.lesson
            ? h("a", { href: symptom.lesson.href }, `Lesson: ${symptom.lesson.label}`)
            : h("span", "It has no lesson. To find the line, run ", h("code", "gradclinic check train.py"), "."),
        ),
      ),
    );
    return matches;
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const matches = suggest();
    if (matches.length === 1 && matches[0].lesson) host.go(matches[0].lesson.href);
    if (matches.length) return;
    fill(found, input.value.trim() && h("p", UNKNOWN));
    picker.open = true;
  }

  /** @type {(title: string, own: Symptom[]) => HTMLElement | false} */
  const list = (title, own) =>
    own.length > 0 &&
    h(
      "div",
      h("h3.gc-caption", title),
      h(
        "ul",
        own.map((symptom) => symptom.lesson && h("li", h("a", { href: symptom.lesson.href }, named(symptom)))),
      ),
    );

  return {
    element,
    /** @param {Symptom[]} next */
    update(next) {
      symptoms = next;
      const errors = next.filter(({ phrases }) => phrases.length);
      const silent = next.filter(({ phrases }) => !phrases.length);
      redraw(lists, next, () => [list("PyTorch says", errors), list("There is no error", silent)]);
    },
  };
}
