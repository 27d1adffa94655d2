// The grids' cells. React makes text of every value, and every href comes from address.py.
(() => {
  const h = (...parts) => window.React.createElement(...parts);
  const badge = ({ text, tone }, key) => h("span", { className: `badge ${tone ?? ""}`, key }, text);
  const lines = (first, detail) =>
    h("div", { className: "lines" }, first, detail ? h("div", { className: "muted", title: detail }, detail) : null);
  const percent = (share) => (share > 0.99 && share < 1 ? "99%" : share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);
  const spellings = {
    count: (value) => Math.round(value).toLocaleString("en"),
    decimal: (value) => value.toFixed(2),
    percent,
    bar: (value, row) =>
      h("span", { className: "share" }, h("span", { className: "bar calm" }, h("span", { style: { width: `${100 * row.bar}%` } })), value.toFixed(2)),
    findings: (value, row) => (value ? h("a", { href: row.blamed, className: "badge drifted" }, value.toLocaleString("en")) : "0"),
  };

  window.dashAgGridComponentFunctions = {
    Badge: ({ value }) => (value.detail ? lines(h("div", null, badge(value)), value.detail) : badge(value)),
    Badges: ({ value }) => value.map(badge),
    Lines: ({ value }) => value && lines(h("div", { title: value.text }, value.text), value.detail),
    Link: ({ value }) => value && lines(h("a", { href: value.href, title: value.text }, value.text), value.detail),
    Key: ({ value, data }) =>
      h("span", { title: value }, h(data.href ? "a" : "code", { href: data.href, className: "key" }, value), data.mark && badge(data.mark)),
    Tool: ({ value, data }) =>
      h("span", { title: value }, h("a", { href: data.href, className: "key" }, value),
        data.noise && badge({ text: "noise", tone: "warning" }), data.writes && badge({ text: "acts" })),
    Figure: ({ value, data, spelled }) =>
      value === null ? h("span", { className: "muted", title: "No data" }, "–") : spellings[spelled](value, data),
  };
  // The server has sorted the rows already.
  window.dashAgGridFunctions = { asGiven: () => 0 };
})();
