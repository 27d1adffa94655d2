"""What was checked in a run, under its verdict."""

from dash import html

from beliefscope.schemas.coverage import Coverage


def what_was_checked(coverage: Coverage, is_open: bool) -> html.Div:
    """`is_open` shows the kinds that couldn't be looked for, which matter most where nothing was found."""
    skipped = html.Ul([html.Li(each.sentence) for each in coverage.skipped])
    if not coverage.skipped:
        return html.Div(coverage.sentence, id="coverage", className="coverage")
    details = html.Details([html.Summary(coverage.sentence), skipped], open=is_open)
    return html.Div(details, id="coverage", className="coverage")
