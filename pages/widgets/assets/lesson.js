import { mount as mountBench } from "./bench.js";
import { createHints } from "./hints.js";

export function mount(element, rerun) {
  const hints = createHints();
  const bench = mountBench(element, rerun, { tools: hints.button, task: hints.element });
  return { update: (data) => (hints.update(data.hints), bench.update(data.bench)), destroy: bench.destroy };
}
