// Moves the selected step of the run page, by key or by click, and keeps the charts' cursors on it.
(() => {
  const { change, isCommand, page, redraw } = window.beliefscope;
  const parameter = (name) => new URLSearchParams(location.search).get(name);
  const plots = () => [...document.querySelectorAll(".by-step .js-plotly-plot")].filter((plot) => plot.layout);
  let asked = null;

  function selection() {
    const text = page() && document.querySelector("[data-run]")?.dataset.run;
    if (!text) return null;
    const run = JSON.parse(text);
    const finding = run.findings.find(([, id]) => id === parameter("finding"));
    const step = /^\d{1,9}$/.test(parameter("step")) ? Number(parameter("step")) : (finding?.[0] ?? run.step);
    return { ...run, finding: finding?.[1] ?? run.finding, step: Math.min(step, run.steps - 1) };
  }

  function select(step, more = {}) {
    const last = selection().steps - 1;
    change({ step: Math.max(0, Math.min(step, last)), ...more }, { replace: true });
  }

  // The next finding by step, going round at the end.
  function jump(way) {
    const { findings, finding, step } = selection();
    const ordered = way > 0 ? findings : [...findings].reverse();
    const at = ordered.findIndex(([where, id]) => id === finding && where === step);
    const next = (at >= 0 ? ordered[at + 1] : ordered.find(([where]) => (where - step) * way > 0)) ?? ordered[0];
    if (next) select(next[0], { finding: next[1], key: "", origin: "" });
  }

  const moves = {
    back: (far) => select(selection().step - (far ? 10 : 1)),
    on: (far) => select(selection().step + (far ? 10 : 1)),
    first: () => select(0),
    last: () => select(Infinity),
    finding: () => jump(1),
    earlier: () => jump(-1),
  };
  const KEYS = { ArrowLeft: "back", ArrowRight: "on", Home: "first", End: "last", n: "finding", p: "earlier" };

  document.addEventListener("keydown", (event) => {
    if (!(event.key in KEYS) || !isCommand(event) || !selection()) return;
    event.preventDefault();
    moves[KEYS[event.key]](event.shiftKey);
    reveal();
  });
  document.addEventListener("click", (event) => {
    const move = event.target.closest("[data-move]")?.dataset.move;
    if (move && selection()) moves[move](event.shiftKey);
    else if (event.target.closest(".verdict a[href*='step='], .panel a[href*='quote='], .fold a[href*='tab=']")) reveal();
  });

  // Plotly reports a click only on a point that it has seen hovered. Here the whole column counts.
  function pick(event) {
    const plot = plots().find((each) => each.contains(event.target));
    const area = plot?.querySelector(".nsewdrag")?.getBoundingClientRect();
    if (!area || event.button || !selection()) return;
    const { xaxis, yaxis, meta } = plot.layout;
    const along = ([from, to], share) => Math.round(from + (to - from) * share);
    const lane = meta?.lanes[along(yaxis.range, (area.bottom - event.clientY) / area.height) - 1];
    if (event.clientX >= area.left) {
      const step = along(xaxis.range, (event.clientX - area.left) / area.width);
      // Where steps are narrow, a click a few pixels beside a point still means it.
      const reach = (6 * (xaxis.range[1] - xaxis.range[0])) / area.width;
      const near = (lane?.[2] ?? []).filter((each) => Math.abs(each - step) <= reach);
      const [point] = near.sort((one, other) => Math.abs(one - step) - Math.abs(other - step));
      if (point === undefined) return select(step);
      select(point, { tab: "", key: lane[0], origin: lane[1] });
      reveal();
    } else if (lane) {
      change({ tab: "history", key: lane[0], origin: lane[1] });
      reveal();
    }
  }
  // A finger may come down only to scroll, and then it never comes up.
  document.addEventListener("pointerdown", (event) => event.pointerType !== "touch" && pick(event), true);
  document.addEventListener("pointerup", (event) => event.pointerType === "touch" && pick(event), true);

  // Where the panel is under the timeline, bring its top into view.
  function reveal() {
    const top = document.querySelector(".panel")?.getBoundingClientRect().top;
    const short = top + 320 - innerHeight;
    if (short > 0 || top < 0) scrollBy({ top: top < 0 ? top : short, behavior: "smooth" });
  }

  function follow() {
    const step = selection()?.step;
    if (step === undefined) return;
    for (const plot of plots()) {
      const { xaxis, margin, width, height, meta } = plot.layout;
      const across = (width - margin.l - margin.r) / (xaxis.range[1] - xaxis.range[0]);
      const isOutside = step < xaxis.range[0] || step > xaxis.range[1];
      Object.assign(plot.nextElementSibling.style, {
        display: isOutside ? "none" : "block",
        top: `${margin.t}px`,
        left: `${margin.l + (step - 0.5 - xaxis.range[0]) * across}px`,
        width: `${across}px`,
        height: `${height - margin.t - margin.b}px`,
      });
      if (meta && isOutside && asked !== meta) redraw((view) => view === "run-timeline");
      if (isOutside) asked = meta;
    }
  }

  let due = false;
  function followSoon() {
    if (!due) requestAnimationFrame(() => ((due = false), follow()));
    due = true;
  }
  addEventListener("address", followSoon);
  addEventListener("drawn", followSoon);
  new MutationObserver(followSoon).observe(document.body, { childList: true, subtree: true });
})();
