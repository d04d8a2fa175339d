// What our front end needs of a running server.

import { loadPlotly } from "../../../engine/render/workbench/plotly.js";

export const plotly = () => loadPlotly(() => new URL("../../../plotly.js", import.meta.url).href);

/** Changes the address. Streamlit answers as it does the Back button: it reruns, and nothing is reloaded. */
export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const parameter = (name) => new URLSearchParams(location.search).getAll(name);

/** The present address, with `{name: [values]}` in place of those parameters. */
export function address(changes) {
  const url = new URL(location.href);
  for (const [name, values] of Object.entries(changes)) {
    url.searchParams.delete(name);
    for (const value of values) url.searchParams.append(name, value);
  }
  return url.href;
}

export async function* train({ id }, signal) {
  const socket = new WebSocket(new URL(`../../../../train/${id}`, import.meta.url).href.replace(/^http/, "ws"));
  signal.addEventListener("abort", () => socket.close());
  const messages = new ReadableStream({
    start(queue) {
      socket.onmessage = ({ data }) => queue.enqueue(JSON.parse(data));
      socket.onclose = () => queue.close();
    },
  }).getReader();
  for (let next; !(next = await messages.read()).done;) yield next.value;
}
