"""The dashboard's own addresses."""

from urllib.parse import quote, urlencode

from dash import html


def run_list(**filters: str | None) -> str:
    return "/" + _query(filters)


def to_run(text: str, run_id: str, project: str | None, step: int | None = None, class_name: str = "") -> html.A:
    """It loads a new page. Within one, a late answer for the run or step before could be drawn over this one."""
    query = _query({"project": project, "step": None if step is None else str(step)})
    return html.A(text, href=f"/runs/{quote(run_id, safe='')}{query}", className=class_name)


def _query(values: dict[str, str | None]) -> str:
    given = urlencode({name: value for name, value in values.items() if value})
    return f"?{given}" if given else ""
