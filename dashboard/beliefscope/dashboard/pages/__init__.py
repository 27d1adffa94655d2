"""The pages. A new one is a module and a line here."""

from beliefscope.dashboard.pages import alerts, compare, overview, review, run, runs, subjects, tools

PAGES = (overview.PAGE, runs.PAGE, run.PAGE, *subjects.PAGES, compare.PAGE, tools.PAGE, review.PAGE, *alerts.PAGES)
