// The lecturer's view. All of its state is in the address.

import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { onKeys } from "../../../engine/render/workbench/stepper.js";
import { noticeList } from "../../../engine/render/workbench/workbench.js";
import { showDialog } from "../common/controls.js";
import { createSide } from "./side.js";

/** @import { Changes, Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Presentation } from "../payloads.js" */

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

/** @type {Mount<Presentation>} */
export function mount(parent, host) {
  const revealed = () => host.query().has("reveal");
  const comparing = () => host.query().has("versus");
  const picture = () =>
    [host.query().get("picture") ?? ""].find((name) => Object.hasOwn(PICTURES, name)) ??
    (comparing() ? "code" : "graph");
  let spoiled = ""; // The action that last reported a shown answer.
  let revealedAt = ""; // The sides' events when the verdict was shown.
  let opened = -1; // The side whose menu is open.
  const sides = /** @type {ReturnType<typeof createSide>[]} */ ([]);
  const place = () => sides.map((side) => side.at()).join();
  /** @param {Changes} changes */
  const show = (changes) => host.setQuery(changes, { local: true });

  /**
   * Other fixes are a new question, so the verdict is hidden and both sides start again.
   * @param {Changes} changes
   */
  function change(changes) {
    show({ reveal: [], step: [], "versus-step": [] });
    host.setQuery(changes);
  }

  function reveal() {
    revealedAt = place();
    show({
      reveal: revealed() ? [] : ["1"],
      ...Object.fromEntries(sides.map((side, i) => [SIDES[i].step, [String(side.at() + 1)]])),
    });
  }

  /** @param {number} index */
  function openMenu(index) {
    if (index === 1 && !comparing()) toggleCompare();
    opened = index;
    for (const [i, { menu }] of sides.entries()) menu.open = i === opened;
  }

  function toggleCompare() {
    opened = -1;
    if (!comparing()) return change({ versus: [""] });
    show({ "versus-step": [] });
    host.setQuery({ versus: [] });
  }

  /** @param {number} index */
  function addSide(index) {
    const { fixes, step, key, label } = SIDES[index];
    /** @param {string[]} ids */
    const choose = (ids) => change({ [fixes]: ids.length || !index ? ids : [""] });
    const side = createSide(host, { label, key, choose, reveal, stepped: (at) => show({ [step]: [String(at + 1)] }) });
    side.menu.open = index === opened;
    side.summary.onclick = (event) => {
      event.preventDefault();
      openMenu(opened === index ? -1 : index);
    };
    stage.append(side.element);
    return side;
  }

  /** @type {() => unknown} */
  const showKeys = () =>
    showDialog(
      element,
      "Keys",
      h(
        "dl.gc-shortcuts",
        Object.entries(KEYS).map(([key, job]) => [h("dt", key), h("dd", job)]),
      ),
    );
  const choices = Object.entries(PICTURES).map(([id, label], i) =>
    button("", { value: id, title: `Key ${i + 1}`, onclick: () => show({ picture: [id] }) }, label),
  );
  const compare = button("", { title: "Key C", onclick: toggleCompare }, "Compare");
  const warm = button("", {
    title: "Run every set of fixes now, so that no click waits",
    onclick: () => host.setQuery({ warm: ["1"] }),
  });
  const recorded = h("span.gc-caption", "Recorded");
  const [title, exit, notices, stage] = [h("h1"), h("a.gc-button", "Exit"), h(".gc-notices"), h(".gc-sides")];
  const element = parent.appendChild(
    h(
      ".gc.gc-present",
      h(
        "header",
        title,
        h(".gc-tabs", { role: "group", "aria-label": "Picture" }, choices),
        compare,
        warm,
        recorded,
        button("", { title: "Key ?", onclick: showKeys }, "Keys"),
        exit,
      ),
      notices,
      stage,
    ),
  );

  /**
   * A workshop closes its vote once the room has seen a fix or the verdict.
   * @param {Presentation["on_spoiler"]} action
   */
  function reportSpoiler(action) {
    const shown = ["reveal", "fix", "versus"].some((name) => host.query().getAll(name).some(Boolean));
    if (!shown || !action) spoiled = "";
    else if (spoiled !== action.id) {
      spoiled = action.id;
      host.call(action, null).catch(() => (spoiled = ""));
    }
  }

  /** @param {Presentation} view */
  function update(view) {
    const warmth = view.warm_up;
    reportSpoiler(view.on_spoiler);
    title.textContent = view.title;
    exit.setAttribute("href", view.exit);
    [warm.hidden, recorded.hidden] = [view.recorded, !view.recorded];
    warm.textContent = !warmth
      ? "Warm up"
      : warmth.done < warmth.total
        ? `Warming ${warmth.done}/${warmth.total}`
        : `${warmth.total - warmth.failed} of ${warmth.total} warm`;
    compare.setAttribute("aria-pressed", String(comparing()));
    for (const choice of choices) choice.setAttribute("aria-pressed", String(choice.value === picture()));
    Object.assign(element.dataset, { picture: picture(), sides: view.sides.length });
    fill(notices, noticeList(view.notices));
    for (const side of sides.splice(view.sides.length)) side.destroy();
    for (const [i, side] of view.sides.entries()) {
      sides[i] ??= addSide(i);
      const step = Number(host.query().get(SIDES[i].step)) - 1;
      sides[i].update(view.toggles, side, { picture: picture(), revealed: revealed(), step });
    }
  }

  const atEnd = () => sides.every(({ stepper }) => stepper.atEnd());
  /** @param {number} by */
  const step = (by) => sides.map(({ stepper }) => stepper.by(by));
  // A clicker has two buttons, so one more press after the last event reveals the verdict, and the other takes that back.
  const onward = () => (atEnd() ? revealed() || reveal() : step(1));
  const back = () => (revealed() && (atEnd() || place() === revealedAt) ? reveal() : step(-1));
  /** @param {number} i */
  const number = (i) => () => (opened < 0 ? choices[i] : sides[opened]?.menu.querySelectorAll("input")[i])?.click();
  /** @param {() => unknown} action */
  const closing = (action) => () => {
    openMenu(-1);
    action();
  };
  const letters = {
    r: closing(reveal),
    c: closing(toggleCompare),
    ...Object.fromEntries(SIDES.map(({ key }, i) => [key.toLowerCase(), () => openMenu(opened === i ? -1 : i)])),
  };
  const keys = {
    ArrowLeft: closing(back),
    PageUp: closing(back),
    ArrowRight: closing(onward),
    PageDown: closing(onward),
    Home: () => sides.map(({ stepper }) => stepper.go(0)),
    End: () => sides.map((side) => side.stepper.go(side.last())),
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
  addEventListener("click", ({ target }) => (target instanceof Element && target.closest(".gc-menu")) || openMenu(-1), {
    signal,
  });

  return {
    update,
    destroy() {
      document.body.classList.remove("gc-presenting");
      listening.abort();
      for (const side of sides) side.destroy();
    },
  };
}
