// Streamlit sends this file with every rerun, so it only fetches the real code, which the browser keeps.
const mounted = new WeakMap();
let styled = null;

export default async function ({ data: bytes, parentElement, setTriggerValue }) {
  const { files, module, data } = JSON.parse(new TextDecoder().decode(bytes));
  const base = new URL(files, location.href);
  styled ??= new Promise((done) => document.head.append(
    Object.assign(document.createElement("link"), { rel: "stylesheet", href: `${base}styles.css`, onload: done, onerror: done })));
  const [{ mount }] = await Promise.all([import(`${base}pages/widgets/${module}.js`), styled]);
  if (!mounted.has(parentElement)) mounted.set(parentElement, mount(parentElement, () => setTriggerValue("rerun", Date.now())));
  const widget = mounted.get(parentElement);
  widget.update(data);
  // Streamlit also cleans up after a call that a newer one overtook, while the widget is still on the page.
  return () => setTimeout(() => parentElement.isConnected || (mounted.delete(parentElement) && widget.destroy()));
}
