import { mountWorkbench } from "../../../engine/render/workbench/workbench.js";
import { address, go, parameter, plotly, train } from "../server/host.js";

const ASK_AGAIN = 150; // Milliseconds. The server holds each request until the run ends, or for most of a second.

export function mount(element, rerun, extras = {}) {
  let latest = null, timer = 0;
  const bench = mountWorkbench(element, {
    ...extras,
    plotly,
    train,
    choose(ids) {
      go(address({ fix: ids }), { replace: true });
      update(latest); // After a toggle and its undoing, the server has nothing new to send.
    },
  });

  function update(view) {
    latest = view;
    clearTimeout(timer);
    if (view.chosen.join() !== parameter("fix").join()) return; // An answer to an earlier toggle.
    bench.update(view);
    if (view.waiting) timer = setTimeout(rerun, ASK_AGAIN);
  }

  return { update, destroy: () => (clearTimeout(timer), bench.destroy()) };
}
