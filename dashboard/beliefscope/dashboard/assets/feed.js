// Asks the server whether there is anything new, and has the page drawn again if so.
(() => {
  function showLag(seconds) {
    const behind = seconds < 120 ? `${seconds} seconds` : `${Math.round(seconds / 60)} minutes`;
    const said = seconds ? `Analysis is ${behind} behind, so some verdicts and alerts are late.` : "";
    const banner = document.querySelector(".lag");
    if (banner && banner.textContent !== said) banner.textContent = said;
  }

  async function poll() {
    const { page, redraw } = window.beliefscope;
    const feed = page()?.feed;
    const isBusy = () => document.querySelector("[data-dash-is-loading], .dragcover") || !getSelection().isCollapsed;
    const isWanted = feed && (!feed.only_if_empty || document.querySelector(".instead:not(:empty), .passing"));
    if (isWanted && !document.hidden && !isBusy()) {
      try {
        const answer = await fetch(feed.url);
        if (answer.status === 404 && page()?.feed === feed) return location.reload(); // the run has been erased
        const { revision, lag } = await answer.json();
        showLag(lag);
        document.body.classList.toggle("away", answer.status >= 500);
        const isDue = revision !== feed.revision || document.querySelector(".passing");
        if (answer.ok && isDue && page()?.feed === feed && !isBusy()) {
          feed.revision = revision;
          redraw();
        }
      } catch {
        document.body.classList.add("away");
      }
    }
    if (!isWanted) showLag(0);
    setTimeout(poll, 1000 * (feed?.seconds ?? 1));
  }
  setTimeout(poll, 1500);
})();
