/** @type {Promise<any> | null} */
let loading = null;

/**
 * Plotly is 5 MB of script, so it is loaded once, and only after the verdict is shown.
 * @param {() => string | Promise<string>} address
 */
export function loadPlotly(address) {
  loading ??= load(address);
  return loading;
}

/** @param {() => string | Promise<string>} address */
async function load(address) {
  const src = await address();
  return new Promise((resolve, reject) => {
    const onload = () => resolve(Reflect.get(window, "Plotly"));
    const onerror = () => {
      loading = null;
      reject(new Error("Plotly could not be loaded."));
    };
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}
