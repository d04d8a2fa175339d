import { button, fill, h, icon, rendered } from "../../../engine/render/workbench/dom.js";
import { createSource } from "../../../engine/render/workbench/source.js";
import { noticeList } from "../../../engine/render/workbench/workbench.js";
import { go, plotly } from "../server/host.js";
import { post } from "../server/post.js";

export function mount(element, rerun) {
  const source = createSource();
  const [head, notices, story] = [h(".gc-head"), h(".gc-notices"), h(".gc-story")];
  const [question, outcome] = [h(".gc-question"), h(".gc-outcome", { "aria-live": "polite" })];
  const onward = h(".gc-onward");
  element.append(h(".gc.gc-predict", head, notices,
    h(".gc-pair", h(".gc-reading", story, h("section.gc-quiz", { "aria-label": "Prediction" }, question, outcome, onward)), source.element)));
  let data = null, drawn = "", script = "", answering = false;

  async function answer(choice) {
    try {
      await post(() => data.inbox, "answer", choice);
      answering = true;
      rerun();
    } catch (error) {
      fill(outcome, noticeList([error.message]));
    }
  }

  async function skip() {
    await post(() => data.inbox, "answer", 0).catch(() => {}); // At worst the question is asked again.
    go(data.onward);
  }

  function choice(html, i) {
    const [own, right] = [data.chosen === i + 1, data.answer?.choice === i + 1];
    const tone = right ? "ok" : own ? (data.answer ? "failure" : "origin") : "plain";
    const parts = [h("span.gc-count", right ? icon("check") : own && data.answer ? icon("cross") : String.fromCharCode(65 + i)), rendered("span.gc-prose", html),
      (own || right) && h("b", own ? "Your answer" : "The answer")];
    return data.answer || (data.closed && !data.onward) ? h(".gc-choice", { "data-tone": tone }, parts)
      : h("button.gc-choice", { type: "button", "data-tone": tone, onclick: () => answer(i + 1) }, parts);
  }

  function standing() {
    if (!data.closed) return data.chosen > 0 && "Your answer is in. You can change it until the answer is shown.";
    if (data.onward) return "The vote is closed, so your answer is for you alone.";
    return data.chosen ? "The vote is closed. Your answer was counted." : "The vote is closed.";
  }

  function draw() {
    const { chapter, title, links, chosen, answer: revealed } = data;
    fill(head, h("span.gc-chapter", chapter), h("h1", title), h(".gc-spacer"), links.map(({ label, href }) => h("a.gc-button", { href }, label)));
    fill(notices, noticeList(data.notices));
    fill(story, rendered(".gc-prose", data.story));
    fill(question, h("h2.gc-caption", "Predict, before it runs"), rendered(".gc-prose.gc-asked", data.question), data.choices.map(choice));
    fill(outcome, revealed ? [h("b", chosen === revealed.choice ? "Right." : "Not quite."), rendered(".gc-prose", revealed.why)]
      : standing() && h("p", standing()));
    fill(onward, data.onward && (revealed ? h("a.gc-button.gc-primary", { href: data.onward }, "See it run", icon("right"))
      : button("", { onclick: skip }, "Skip the question")));
    if (answering) (onward.firstChild ?? question.querySelector('[data-tone="origin"]'))?.focus();
    answering = false;
  }

  plotly(); // While the learner reads.
  return {
    update(next) {
      data = next;
      if (drawn !== (drawn = JSON.stringify(data))) draw();
      source.element.style.setProperty("--lines", data.script.lines.length);
      if (script === (script = data.script.text)) return;
      source.update([data.script], []);
      source.showEnd();
    },
    destroy() {},
  };
}
