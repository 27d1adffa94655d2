// A long result scrolls inside its box, so bring each highlighted quote into view there.
const shownQuotes = new WeakMap();
new MutationObserver(() => {
  for (const box of document.querySelectorAll(".observation pre")) {
    const quote = box.querySelector("mark");
    if (quote && shownQuotes.get(quote) !== quote.textContent) {
      shownQuotes.set(quote, quote.textContent);
      box.scrollTop = quote.offsetTop - box.clientHeight / 3;
    }
  }
}).observe(document.body, { childList: true, subtree: true, characterData: true });
