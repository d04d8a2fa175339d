// The lecturer's view. All of its state is in the address.

import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { onKeys } from "../../../engine/render/workbench/stepper.js";
import { noticeList } from "../../../engine/render/workbench/workbench.js";
import { showDialog } from "../common/controls.js";
import { address, go, parameter } from "../server/host.js";
import { createSide } from "./side.js";

const PICTURES = { code: "Code", graph: "Graph", versions: "Versions", evidence: "Evidence", curves: "Curves" };
// Each side's parameters in the address, and the key for its menu.
const SIDES = [
  { fixes: "fix", step: "step", key: "F", label: "First set of fixes" },
  { fixes: "versus", step: "versus-step", key: "V", label: "Second set of fixes" },
];
const KEYS = {
  "→": "The next event. After the last one, the verdict",
  "←": "The previous event. Hides a verdict that was just revealed",
  "Home, End": "The first or the last event",
  R: "Reveal or hide the verdict",
  "1 to 5": "Code, graph, versions, evidence, curves",
  C: "Compare two sets of fixes",
  "F, V": "Open the first or the second set. Then 1 to 9 toggle its fixes, and Esc closes it",
};
const ASK_AGAIN = 500;

const revealed = () => parameter("reveal").length > 0;
const comparing = () => parameter("versus").length > 0;
const picture = () => parameter("picture").find((name) => Object.hasOwn(PICTURES, name)) ?? (comparing() ? "code" : "graph");
const note = (changes) => history.replaceState(null, "", address(changes)); // The server need not hear of these.

export function mount(parent, rerun) {
  let view = null, timer = 0;
  let revealedAt = null; // The sides' events when the verdict was shown.
  let opened = -1; // The side whose menu is open.
  const sides = [];
  const place = () => sides.map((side) => side.at()).join();
  const show = (changes) => (note(changes), update(view));
  /** Other fixes are a new question, so the verdict is hidden and both sides start again. */
  const change = (changes) => (go(address({ ...changes, reveal: [], step: [], "versus-step": [] }), { replace: true }), update(view));

  function reveal() {
    revealedAt = place();
    show({ reveal: revealed() ? [] : [1], ...Object.fromEntries(sides.map((side, i) => [SIDES[i].step, [side.at() + 1]])) });
  }

  function openMenu(index) {
    if (index === 1 && !comparing()) toggleCompare();
    opened = index;
    sides.forEach(({ menu }, i) => (menu.open = i === opened));
  }

  function toggleCompare() {
    opened = -1;
    if (!comparing()) return change({ versus: [""] });
    go(address({ versus: [], "versus-step": [] }), { replace: true });
    update(view);
  }

  function addSide({ fixes, step, key, label }, index) {
    const choose = (ids) => change({ [fixes]: ids.length || !index ? ids : [""] });
    const side = createSide({ label, key, choose, reveal, stepped: (at) => note({ [step]: [at + 1] }) });
    side.menu.open = index === opened;
    side.menu.firstChild.onclick = (event) => (event.preventDefault(), openMenu(opened === index ? -1 : index));
    stage.append(side.element);
    return side;
  }

  const showKeys = () => showDialog(element, "Keys", h("dl.gc-shortcuts", Object.entries(KEYS).map(([key, job]) => [h("dt", key), h("dd", job)])));
  const choices = Object.entries(PICTURES).map(([id, label], i) =>
    button("", { value: id, title: `Key ${i + 1}`, onclick: () => show({ picture: [id] }) }, label));
  const compare = button("", { title: "Key C", onclick: toggleCompare }, "Compare");
  const warm = button("", { title: "Run every set of fixes now, so that no click waits", onclick: () => go(address({ warm: [1] }), { replace: true }) });
  const [title, exit, notices, stage] = [h("h1"), h("a.gc-button", "Exit"), h(".gc-notices"), h(".gc-sides")];
  const element = parent.appendChild(h(".gc.gc-present",
    h("header", title, h(".gc-tabs", { role: "group", "aria-label": "Picture" }, choices), compare, warm, button("", { title: "Key ?", onclick: showKeys }, "Keys"), exit),
    notices, stage));

  function update(next) {
    view = next;
    clearTimeout(timer);
    const wanted = SIDES.slice(0, comparing() ? 2 : 1);
    if (wanted.map(({ fixes }) => parameter(fixes)).join(";") !== view.sides.map(({ asked }) => asked).join(";")) return; // An earlier answer.
    const { warmth } = view;
    title.textContent = view.title;
    exit.setAttribute("href", view.exit);
    warm.textContent = !warmth ? "Warm up" : warmth.done < warmth.total ? `Warming ${warmth.done}/${warmth.total}`
      : `${warmth.total - warmth.failed} of ${warmth.total} warm`;
    compare.setAttribute("aria-pressed", String(comparing()));
    for (const choice of choices) choice.setAttribute("aria-pressed", String(choice.value === picture()));
    Object.assign(element.dataset, { picture: picture(), sides: wanted.length });
    fill(notices, noticeList(view.notices));
    for (const side of sides.splice(wanted.length)) side.destroy();
    wanted.forEach((side, i) => {
      sides[i] ??= addSide(side, i);
      sides[i].update(view.toggles, view.sides[i], { picture: picture(), revealed: revealed(), step: Number(parameter(side.step)[0]) - 1 });
    });
    if (view.waiting) timer = setTimeout(rerun, ASK_AGAIN);
  }

  const atEnd = () => sides.every(({ stepper }) => stepper.atEnd());
  const step = (by) => sides.forEach(({ stepper }) => stepper.by(by));
  // A clicker has two buttons, so one more press after the last event reveals the verdict, and the other takes that back.
  const onward = () => (atEnd() ? revealed() || reveal() : step(1));
  const back = () => (revealed() && (atEnd() || place() === revealedAt) ? reveal() : step(-1));
  const number = (i) => () => (opened < 0 ? choices[i] : sides[opened]?.menu.querySelectorAll("input")[i])?.click();
  const closing = (action) => () => (openMenu(-1), action());
  const letters = {
    r: closing(reveal),
    c: closing(toggleCompare),
    ...Object.fromEntries(SIDES.map(({ key }, i) => [key.toLowerCase(), () => openMenu(opened === i ? -1 : i)])),
  };
  const keys = {
    ArrowLeft: closing(back), PageUp: closing(back), ArrowRight: closing(onward), PageDown: closing(onward),
    Home: () => sides.forEach(({ stepper }) => stepper.go(0)),
    End: () => sides.forEach((side) => side.stepper.go(side.last())),
    "?": showKeys,
    ...letters,
    ...Object.fromEntries(Object.entries(letters).map(([key, action]) => [key.toUpperCase(), action])),
    ...Object.fromEntries([..."123456789"].map((digit, i) => [digit, number(i)])),
  };

  document.body.classList.add("gc-presenting");
  const listening = new AbortController();
  const { signal } = listening;
  addEventListener("keydown", onKeys(keys), { signal, capture: true });
  addEventListener("keydown", ({ key }) => key === "Escape" && openMenu(-1), { signal });
  addEventListener("click", ({ target }) => target.closest(".gc-menu") || openMenu(-1), { signal });

  return {
    update,
    destroy() {
      document.body.classList.remove("gc-presenting");
      listening.abort();
      clearTimeout(timer);
      for (const side of sides) side.destroy();
    },
  };
}
