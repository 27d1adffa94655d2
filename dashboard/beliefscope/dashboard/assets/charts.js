// Draws each element that has a Plotly figure in data-figure. dcc.Graph would draw it three times over.
(() => {
  const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
  // Under this width, a figure's `narrow` changes its layout, and its points lose their labels.
  const NARROW = 640;
  const drawn = new WeakMap();
  let plotly = window.Plotly && Promise.resolve();

  function load() {
    return (plotly ??= new Promise((onload, failed) => {
      const src = document.querySelector("meta[name=plotly]").content;
      const onerror = (error) => ((plotly = null), failed(error));
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    }));
  }

  async function draw(chart) {
    await load();
    const [text, width, last] = [chart.dataset.figure, chart.clientWidth, drawn.get(chart)];
    if (!text || !width || (last?.text === text && last.width === width)) return;
    drawn.set(chart, { text, width });
    const { data, layout, narrow } = JSON.parse(text);
    if (narrow && width < NARROW) {
      for (const [name, value] of Object.entries(narrow)) {
        layout[name] = typeof value === "object" ? { ...layout[name], ...value } : value;
      }
      for (const trace of data) delete trace.text;
    }
    chart.style.height = `${layout.height}px`;
    await Plotly.react(chart, data, { ...layout, width }, CONFIG);
    const tell = (name) => (detail) => chart.dispatchEvent(new CustomEvent(name, { bubbles: true, detail }));
    if (!last) chart.on("plotly_relayout", tell("zoomed"));
    tell("drawn")();
  }

  const charts = new Set();
  const sizes = new ResizeObserver((entries) => entries.forEach((entry) => draw(entry.target)));
  function scan() {
    for (const chart of charts) {
      if (chart.isConnected) continue;
      charts.delete(chart);
      sizes.unobserve(chart);
      if (drawn.has(chart)) Plotly.purge(chart);
    }
    for (const chart of document.querySelectorAll(".chart")) {
      if (!charts.has(chart)) sizes.observe(chart);
      else if (chart.dataset.figure !== drawn.get(chart)?.text) draw(chart);
      charts.add(chart);
    }
  }
  new MutationObserver(scan).observe(document.body, { childList: true, subtree: true, attributeFilter: ["data-figure"] });
  scan();
  // So that the first chart needn't wait for it.
  setTimeout(() => load().catch(() => {}), 3000);
})();
