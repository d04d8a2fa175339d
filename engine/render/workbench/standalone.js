// The Host in an exported file or a notebook's frame. Its parameters follow the "#" of the address.

import { changedQuery } from "./host.js";
import { loadPlotly } from "./plotly.js";
import { recordedView, unpack } from "./recorded.js";
import { mountWorkbench } from "./workbench.js";

/** @param {string} id */
const embedded = (id) => unpack(document.getElementById(id)?.textContent ?? "");
const recording = await embedded("page").json();
let query = new URLSearchParams();

function noServer() {
  throw new Error("This page is a recording, and has no server.");
}

/** @type {import("./host.js").Host} */
const host = {
  query: () => query,
  setQuery(changes) {
    query = changedQuery(query, changes);
    if (location.protocol !== "about:") history.replaceState(null, "", `#${query}`); // A frame's cannot be changed.
    host.refresh();
  },
  go: (href) => location.assign(href),
  refresh: () => workbench.update(recordedView(recording, query.getAll("fix"))),
  call: /** @type {() => never} */ (noServer),
  listen: /** @type {() => never} */ (noServer),
  plotly: () =>
    loadPlotly(async () =>
      URL.createObjectURL(new Blob([await embedded("plotly").text()], { type: "text/javascript" })),
    ),
};
const workbench = mountWorkbench(document.querySelector("main") ?? document.body, host);

function showAddress() {
  query = new URLSearchParams(location.hash.slice(1));
  host.refresh();
}
addEventListener("hashchange", showAddress);
showAddress();
