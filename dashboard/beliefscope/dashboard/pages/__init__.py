"""The pages. A new one is a module and a line here."""

from beliefscope.dashboard.pages import alerts, compare, overview, review, run, runs, tools

PAGES = (overview.PAGE, runs.PAGE, run.PAGE, compare.PAGE, tools.PAGE, review.PAGE, *alerts.PAGES)
