// The one way between a page and whatever shows it. The app, an exported file and a notebook each supply a Host.

/**
 * @typedef {object} Host
 * @property {() => URLSearchParams} query The parameters of the page's address.
 * @property {(changes: Changes, options?: {local?: boolean}) => void} setQuery Replaces some of them, and updates the
 *   widget. A `local` change is one that its data does not depend on.
 * @property {(href: string) => void} go Opens another page, such as "./?lesson=ID".
 * @property {() => void} refresh Asks for the widget's data again.
 * @property {<In, Out>(action: {id: string, types?: [In, Out]}, value: In, options?: CallOptions) => Promise<Out>} call
 *   Runs an action from the widget's data. Rejects with a sentence for the user.
 * @property {<Out>(stream: {id: string, types?: [Out]}, signal: AbortSignal) => AsyncIterable<Out>} listen
 * @property {() => Promise<any>} plotly Loads that library.
 */
/** @typedef {Record<string, string[]>} Changes */
/**
 * @typedef {object} CallOptions
 * @property {boolean} [refresh] The action changes the widget's data, so no older data is delivered after this call.
 * @property {boolean} [parting] Send it even if the tab closes.
 */
/**
 * What a widget's module exports as `mount`.
 * @template Data
 * @typedef {(element: Element, host: Host) => {update(data: Data): unknown, destroy?(): unknown}} Mount
 */

/** @type {(query: URLSearchParams, changes: Changes) => URLSearchParams} */
export function changedQuery(query, changes) {
  const changed = new URLSearchParams(query);
  for (const [name, values] of Object.entries(changes)) {
    changed.delete(name);
    for (const value of values) changed.append(name, value);
  }
  return changed;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
