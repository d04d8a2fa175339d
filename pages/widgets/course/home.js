import { afterPaint, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { noticeList } from "../../../engine/render/workbench/workbench.js";
import { createProgress } from "./progress.js";

/** @import { IconName } from "../../../engine/render/workbench/dom.js" */
/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Home, LessonCard } from "../payloads.js" */

/** @type {[tone: string, symbol: IconName, title: string, text: string][]} */
const STEPS = [
  [
    "failure",
    "cross",
    "See the damage",
    "The line that saved a tensor, the line that changed or freed it, and the graph that really ran.",
  ],
  [
    "cause",
    "unequal",
    "Try the usual advice",
    "Each toggle edits the script and runs it. Some fixes stop the crash and leave the gradients wrong.",
  ],
  ["ok", "check", "Get it right", "A fix passes when its gradients match a correct run’s. Then watch it learn."],
];

/** @type {(lesson: LessonCard, number: number) => HTMLElement} */
function card({ title, summary, href, solved, passed, drafted }, number) {
  return h(
    "li",
    h(
      "a.gc-card",
      { href, "data-tone": solved ? "ok" : "plain" },
      h("span.gc-count", solved ? [icon("check"), h("span.gc-unseen", "Solved:")] : String(number)),
      h(
        "span",
        h("b", title),
        h("span", summary),
        (passed || drafted) &&
          h("span.gc-pill", { "data-tone": passed ? "ok" : "plain" }, passed ? "Exercise passed" : "Exercise begun"),
      ),
    ),
  );
}

/** @param {LessonCard[]} lessons */
function nextStep(lessons) {
  const next = lessons.find(({ solved }) => !solved);
  if (!next)
    return h(
      "a.gc-button.gc-primary",
      { href: "./script" },
      "Every lesson is solved. Check your own script",
      icon("right"),
    );
  return [
    h(
      "a.gc-button.gc-primary",
      { href: next.href },
      `${lessons.some(({ solved }) => solved) ? "Continue" : "Start"}: ${next.title}`,
      icon("right"),
    ),
    h("a.gc-button", { href: "./script" }, "Check your own script"),
  ];
}

/** @type {Mount<Home>} */
export function mount(element, host) {
  const progress = createProgress(host);
  const [start, warnings, course] = [h(".gc-start"), h(".gc-notices"), h(".gc-course")];
  element.append(
    h(
      ".gc.gc-home",
      h(
        "header.gc-hero",
        h(
          "div",
          h("h1", "Find the line that broke your gradients."),
          h(
            "p",
            "PyTorch tells you where backward() failed. gradclinic shows you the line that did the damage, ",
            "and judges a fix by its gradients, not by whether it runs. Every lesson is a real script with one bug.",
          ),
          start,
        ),
        h(
          "ol",
          STEPS.map(([tone, symbol, title, text]) =>
            h("li", { "data-tone": tone }, h(".gc-seal", icon(symbol)), h("span", h("b", title), h("span", text))),
          ),
        ),
      ),
      warnings,
      progress.element,
      course,
    ),
  );
  return {
    update({ chapters, notices, progress: actions }) {
      const lessons = chapters.flatMap(([, own]) => own);
      fill(start, nextStep(lessons));
      fill(warnings, noticeList(notices));
      progress.update(actions, lessons);
      fill(
        course,
        chapters.map(([title, own]) =>
          h(
            "section.gc-lessons",
            h("h2", title),
            h(
              "ol",
              own.map((lesson) => card(lesson, lessons.indexOf(lesson) + 1)),
            ),
          ),
        ),
      );
      afterPaint().then(host.plotly); // While the learner reads, so that the first lesson does not wait for it.
    },
  };
}
