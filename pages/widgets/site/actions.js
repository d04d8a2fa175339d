// A page's actions, which on a site are functions in the browser.

/** @type {Map<string, (value: any) => any>} */
const handlers = new Map();

/** @type {<In, Out>(id: string, handler: (value: In) => Out) => import("../payloads.js").Action<In, Out>} */
export function action(id, handler) {
  handlers.set(id, handler);
  return { id };
}

/** @type {(id: string, value: unknown) => any} */
export const runAction = (id, value) => handlers.get(id)?.(value);
