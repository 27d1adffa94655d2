"""The dashboard's own addresses."""

from urllib.parse import quote, urlencode


def run_list(**filters: str | None) -> str:
    return "/" + _query(filters)


def run(run_id: str, project: str | None, step: int | None = None) -> str:
    return f"/runs/{quote(run_id, safe='')}" + _query({"project": project, "step": None if step is None else str(step)})


def _query(values: dict[str, str | None]) -> str:
    given = urlencode({name: value for name, value in values.items() if value})
    return f"?{given}" if given else ""
