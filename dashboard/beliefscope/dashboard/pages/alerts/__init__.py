"""Alerts, their history, rules and silences."""

from beliefscope.dashboard.pages.alerts import history, lists, rule_form

PAGES = (lists.PAGE, rule_form.PAGE, history.PAGE)
