// The subject page: chooses a key and brings its moves into view, and hands on what a button asks for.
(() => {
  const { change } = window.beliefscope;
  let isDue = false;

  function reveal() {
    const card = document.querySelector("#subject-moves:not([data-dash-is-loading]) .card");
    if (!isDue || !card) return;
    isDue = false;
    card.scrollIntoView({ block: card.offsetHeight > innerHeight ? "start" : "nearest", behavior: "smooth" });
  }

  // Captured, since Plotly covers the page while a button is down.
  document.addEventListener(
    "pointerdown",
    (event) => {
      const plot = event.target.closest("#trajectories");
      const area = plot?.querySelector(".nsewdrag")?.getBoundingClientRect();
      if (!area || event.button) return;
      const { yaxis, meta } = plot.layout;
      const [from, to] = yaxis.range;
      const key = meta.keys[Math.floor(from + ((to - from) * (area.bottom - event.clientY)) / area.height)];
      if (key !== undefined) choose(key);
    },
    true,
  );
  document.addEventListener(
    "click",
    (event) => {
      const href = event.target.closest(".subject a.key")?.getAttribute("href");
      if (href && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
        event.preventDefault();
        event.stopPropagation();
        choose(new URLSearchParams(href.slice(2)).get("key"));
      }
    },
    true,
  );

  function choose(key) {
    isDue = true;
    if (new URLSearchParams(location.search).get("key") === key) reveal();
    else change({ key, moves: "" });
  }
  addEventListener("drawn", (event) => event.target.id === "trajectory" && reveal());

  document.addEventListener("click", (event) => {
    const deed = event.target.closest("[data-deed]")?.dataset.deed;
    // The second half of a double click could land on the next claim.
    if (!deed || event.detail > 1 || document.querySelector("#subject-said[data-dash-is-loading]")) return;
    window.dash_clientside.set_props("subject-deed", { data: { ...JSON.parse(deed), at: Date.now() } });
  });

  window.dash_clientside.subject = { before: (time) => void (time && change({ as_of: time })) };
})();
