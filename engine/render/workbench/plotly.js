let loading = null;

/** Plotly is 5 MB of script, so it is loaded once, and only after the verdict is shown. */
export function loadPlotly(address) {
  loading ??= Promise.resolve(address()).then((src) => new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("Plotly could not be loaded."));
    };
    document.head.append(Object.assign(document.createElement("script"), { src, onload: () => resolve(window.Plotly), onerror }));
  }));
  return loading;
}
