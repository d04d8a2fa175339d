// Streamlit sends this file with every rerun, so it only fetches the real code, which the browser keeps.

/** @type {WeakMap<Element, ReturnType<typeof import("./host.js").connect>>} */
const connections = new WeakMap();
/** @type {Promise<unknown>} */
let styled;

/** @param {{data: Uint8Array, parentElement: Element, setTriggerValue(name: string, value: number): void}} component */
export default async function ({ data, parentElement, setTriggerValue }) {
  /** @type {import("../payloads.js").Envelope} */
  const envelope = JSON.parse(new TextDecoder().decode(data));
  const base = new URL(envelope.files, location.href);
  styled ??= new Promise((done) => {
    const sheet = { rel: "stylesheet", href: `${base}styles.css`, onload: done, onerror: done };
    document.head.append(Object.assign(document.createElement("link"), sheet));
  });
  const modules = ["server/host", envelope.module].map((name) => import(`${base}pages/widgets/${name}.js`));
  const [{ connect }, { mount }] = await Promise.all([...modules, styled]);
  const connection =
    connections.get(parentElement) ?? connect(mount, parentElement, () => setTriggerValue("rerun", Date.now()));
  connections.set(parentElement, connection);
  connection.receive(envelope);
  // Streamlit also cleans up after a call that a newer one overtook, while the widget is still on the page.
  return () =>
    setTimeout(() => parentElement.isConnected || (connections.delete(parentElement) && connection.destroy()));
}
