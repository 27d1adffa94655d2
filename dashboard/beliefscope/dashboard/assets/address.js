// The address is the dashboard's only state. Links, controls and keys change it, and views follow it. See page.py.
(() => {
  const FILTERS_KEPT = ["project", "agent", "version", "judge", "last", "since", "until"];
  const PAGES = /^\/(?:$|(?:runs|subjects|alerts)(?:\/|$)|(?:compare|tools|review)$)/;
  const set = (id, props) => window.dash_clientside.set_props(id, props);
  const here = () => location.pathname + location.search;
  let shown = here();
  let counter = 0;
  let building = true;
  let known = { text: null, page: null };

  // What the page on screen says about itself, or null while another is on its way.
  function page() {
    const text = document.querySelector("[data-page]")?.dataset.page;
    if (text !== known.text) known = { text, page: text ? JSON.parse(text) : null };
    return building ? null : known.page;
  }

  function redraw(wanted = () => true) {
    const { views, feed } = page() ?? { views: {} };
    for (const [view, reads] of Object.entries(views)) {
      if (wanted(view, reads)) set(view, { data: { href: here(), revision: feed?.revision ?? "", asked: ++counter } });
    }
  }

  function show(byControl) {
    const [before, after] = [new URL(shown, location), new URL(location)];
    const names = new Set([...before.searchParams.keys(), ...after.searchParams.keys()]);
    const changed = [...names].filter((name) => before.searchParams.get(name) !== after.searchParams.get(name));
    const current = before.pathname === after.pathname && page();
    shown = here();
    if (current && (byControl || changed.every((name) => current.linked.includes(name)))) {
      redraw((_, reads) => !reads || reads.some((name) => changed.includes(name)));
    } else {
      building = true;
      document.body.classList.add("building");
      set("visit", { data: { href: shown, asked: ++counter } });
    }
    markNavigation();
    dispatchEvent(new Event("address"));
  }

  function go(href, { replace = false, byControl = false } = {}) {
    const url = new URL(href, location);
    history[replace || url.href === location.href ? "replaceState" : "pushState"](null, "", url);
    show(byControl);
  }

  // An empty value takes its parameter away.
  function withParameters(values) {
    const url = new URL(location);
    for (const [name, value] of Object.entries(values)) {
      if (value === null || value === "") url.searchParams.delete(name);
      else url.searchParams.set(name, value);
    }
    return url;
  }

  function change(values, options) {
    const url = withParameters(values);
    if (url.search !== withParameters({}).search) go(url, options);
  }

  const turnToFirstPage = () => set({ default: "1", page: location.pathname.split("/")[1], parameter: "page" }, { value: 1 });

  function markNavigation() {
    const query = new URLSearchParams(location.search);
    const kept = new URLSearchParams([...query].filter(([name]) => FILTERS_KEPT.includes(name)));
    const section = "/" + location.pathname.split("/")[1];
    for (const link of document.querySelectorAll("header nav a")) {
      const isUnfiltered = ["/compare", "/alerts"].includes(link.pathname) || /^\/(runs|subjects)\/./.test(location.pathname);
      link.search = isUnfiltered ? "" : kept;
      link.toggleAttribute("data-current", link.pathname === section);
    }
  }

  // Dash has no event for "the page is there".
  new MutationObserver(() => {
    const built = document.querySelector("[data-visit]")?.dataset.visit;
    if (!building || built !== String(counter)) return;
    building = false;
    document.body.classList.remove("building");
    document.title = `${page()?.title ?? "Not shown"} · Beliefscope`;
    markNavigation();
    scrollTo(0, 0);
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["data-visit"] });

  addEventListener("popstate", () => show(false));
  document.addEventListener("click", (event) => {
    const row = getSelection().isCollapsed && event.target.closest(".leads, .cause-row");
    const link = event.target.closest("a[href]") ?? (row && row.querySelector("a[href]"));
    if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    // A link such as #?step=7 changes those parameters and keeps the others.
    const href = link.getAttribute("href");
    const url = href.startsWith("#?") ? withParameters(Object.fromEntries(new URLSearchParams(href.slice(2)))) : link;
    if (link.target || url.origin !== location.origin || !PAGES.test(url.pathname)) return;
    event.preventDefault();
    go(url.href);
  });

  document.addEventListener("zoomed", ({ detail: range }) => {
    if (typeof range["xaxis.range[0]"] !== "string") return;
    // Plotly leaves out the zeros at the end of a time.
    const time = (text) => Date.parse(`${(text + "0000-01-01 00:00:00".slice(text.length)).replace(" ", "T")}Z`);
    const spelled = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");
    const [since, until] = [time(range["xaxis.range[0]"]), time(range["xaxis.range[1]"]) + 999].map(spelled);
    change({ since, until, last: "", page: "" });
  });

  window.beliefscope = { change, page, redraw };
  const triggered = () => {
    const { triggered, triggered_id: id } = window.dash_clientside.callback_context;
    return page() && id ? triggered.map((each) => [JSON.parse(each.prop_id.replace(/\.\w+$/, "")), each.value]) : [];
  };
  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    address: {
      first: () => ({ href: here(), asked: counter }),
      control() {
        const query = new URLSearchParams(location.search);
        const values = {};
        for (const [id, value] of triggered()) {
          const text = String(value ?? "") === id.default ? "" : String(value ?? "");
          const was = query.get(id.parameter) ?? "";
          // A picker holds only the day.
          const isDay = ["since", "until"].includes(id.parameter);
          if (text !== (isDay ? was.slice(0, 10) : was)) values[id.parameter] = text;
        }
        if (!Object.keys(values).length) return;
        const chosen = location.pathname === "/compare" && !query.has(Object.keys(values)[0]);
        const reset = "page" in values ? {} : { page: "", run: "", item: "", of: "" };
        change({ ...reset, ...values }, { byControl: true, replace: chosen || ("search" in values && query.has("search")) });
        if (query.has("page") && !("page" in values)) turnToFirstPage();
      },
      sort() {
        for (const [grid, columns] of triggered()) {
          const by = columns?.find((column) => column.sort);
          if (!by) continue;
          const usual = by.colId === grid.by && by.sort === "desc";
          const values = { sort: usual ? "" : by.colId, order: by.sort === "asc" ? "asc" : "" };
          const query = new URLSearchParams(location.search);
          if (values.sort === (query.get("sort") ?? "") && values.order === (query.get("order") ?? "")) continue;
          change({ ...values, page: "" }, { byControl: true });
          if (query.has("page")) turnToFirstPage();
        }
      },
      onward(next) {
        if (next?.revision && page()?.feed) page().feed.revision = next.revision;
        if (next?.href && next.href !== here()) go(next.href, { replace: true });
        else redraw();
      },
    },
  });
})();
