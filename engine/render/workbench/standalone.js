// The workbench's host in a file: every run was recorded, and the toggles live after the "#" of the address.

import { loadPlotly } from "./plotly.js";
import { mountWorkbench } from "./workbench.js";

function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const { heading, toggles, notices, states, runs, trainings, pictures } = await unpack("page").json();

const bench = mountWorkbench(document.querySelector("main"), {
  choose(ids) {
    show(ids);
    // In a notebook's frame, the address is not ours to change.
    if (location.protocol !== "about:") history.replaceState(null, "", `#${new URLSearchParams(ids.map((id) => ["fix", id]))}`);
  },
  plotly: () => loadPlotly(async () => URL.createObjectURL(new Blob([await unpack("plotly").text()], { type: "text/javascript" }))),
});

function show(ids) {
  const known = toggles.map(({ id }) => id);
  let chosen = known.filter((id) => ids.includes(id));
  const refused = ids.some((id) => !known.includes(id)) || !Object.hasOwn(states, chosen.join(" "));
  if (refused) chosen = [];
  const [run, training] = states[chosen.join(" ")];
  const refusal = `There is no run with the fixes ${ids.join(", ")}. The fixes are: ${known.join(", ")}.`;
  bench.update({
    heading, toggles, chosen, training: trainings[training] ?? null,
    notices: refused ? [refusal, ...notices] : notices,
    run: pictures ? { ...runs[run], pictures: pictures[runs[run].pictures] } : runs[run],
  });
}

const showAddress = () => show(new URLSearchParams(location.hash.slice(1)).getAll("fix"));
addEventListener("hashchange", showAddress);
showAddress();
