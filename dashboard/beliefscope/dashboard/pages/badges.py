"""A run's verdict and status, in a word or two."""

from dash import html

from beliefscope.schemas.views import RunSummary


def verdict_badge(run: RunSummary) -> html.Span:
    if run.drifted:
        return html.Span(run.kind, className="badge drifted")
    if run.status == "running":
        return html.Span("running", className="badge live")
    if run.drifted is None:
        return html.Span("not analysed yet", className="badge")
    if run.gap_count or run.status == "abandoned":
        return html.Span("incomplete", className="badge warning")
    return html.Span("no drift", className="badge healthy")


def status_label(run: RunSummary) -> html.Span:
    return html.Span(run.status, className=f"status status-{run.status}")


def started(run: RunSummary) -> str:
    return f"{run.started_at:%Y-%m-%d %H:%M:%S}"
