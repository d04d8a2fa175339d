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
 * Undoes SharedParts in engine/render/recorded.py. The result is a copy, which its user may change.
 * @type {(value: any, parts: any[]) => any}
 */
function expanded(value, parts) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((each) => expanded(each, parts));
  if (typeof value.$ === "number") return expanded(parts[value.$], parts);
  const copy = { ...value };
  for (const key in copy) copy[key] = expanded(copy[key], parts);
  return copy;
}

/**
 * The run with these fixes. If there is none, the run with no fix, and a notice.
 * @type {(recording: Recording, ids: string[]) => View & {training: RecordedTraining | null}}
 */
export function recordedView({ heading, toggles, notices, states, parts, trainings, reference }, ids) {
  const known = toggles.map(({ id }) => id);
  const wanted = known.filter((id) => ids.includes(id));
  const refused = ids.some((id) => !known.includes(id)) || !Object.hasOwn(states, wanted.join(" "));
  const chosen = refused ? [] : wanted;
  const [run, training] = states[chosen.join(" ")];
  const refusal = `There is no run with the fixes ${ids.join(", ")}. The fixes are: ${known.join(", ")}.`;
  return {
    heading,
    toggles,
    chosen,
    notices: refused ? [refusal, ...notices] : notices,
    run: expanded(run, parts),
    training: training === null ? null : { ...trainings[training], reference },
  };
}
