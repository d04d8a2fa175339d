// Runs that were recorded beforehand, for the pages that have no server.

/** @import { RecordedTraining, Recording } from "../payloads.js" */
/** @import { View } from "./workbench.js" */

/**
 * Base64 of gzip, as engine.render.standalone packs it.
 * @param {string} packed
 */
export function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/**
 * The run with these fixes. If there is none, the run with no fix, and a notice.
 * @type {(recording: Recording, ids: string[]) => View & {training: RecordedTraining | null}}
 */
export function recordedView({ heading, toggles, notices, states, runs, pictures, trainings, reference }, ids) {
  const known = toggles.map(({ id }) => id);
  const wanted = known.filter((id) => ids.includes(id));
  const refused = ids.some((id) => !known.includes(id)) || !Object.hasOwn(states, wanted.join(" "));
  const chosen = refused ? [] : wanted;
  const [run, picture, training] = states[chosen.join(" ")];
  const refusal = `There is no run with the fixes ${ids.join(", ")}. The fixes are: ${known.join(", ")}.`;
  return {
    heading,
    toggles,
    chosen,
    notices: refused ? [refusal, ...notices] : notices,
    run: { ...runs[run], pictures: pictures[picture] },
    training: training === null ? null : { ...trainings[training], reference },
  };
}
