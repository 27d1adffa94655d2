// A key presses the visible element that names it in data-key.
window.beliefscope.isCommand = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, [role=dialog], .ag-header"));

document.addEventListener("keydown", (event) => {
  if (["Escape", "Enter"].includes(event.key) && event.target.id === "review-note") return event.target.blur();
  if (event.repeat || !window.beliefscope.isCommand(event)) return;
  const element = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!element?.offsetParent) return;
  event.preventDefault();
  element.click();
});

// An answer given while the next item loads would go to the one before.
addEventListener(
  "click",
  (event) => {
    if (!event.target.closest(".review [data-key]") || !document.querySelector(".review [data-dash-is-loading]")) return;
    event.preventDefault();
    event.stopPropagation();
    document.querySelector(".too-soon").animate({ opacity: [1, 1, 0] }, 1500);
  },
  true,
);

// A button with data-confirm asks its question first.
addEventListener(
  "click",
  (event) => {
    const question = event.target.closest("[data-confirm]")?.dataset.confirm;
    if (question && !confirm(question)) event.stopPropagation();
  },
  true,
);
