"""Addresses in the dashboard, which alerts link to as well, and in the API."""

from urllib.parse import quote, urlencode


def link(path: str, /, **parameters: object) -> str:
    given = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def run_route(run_id: str) -> str:
    """Under /api/v1."""
    return f"/runs/{quote(run_id, safe='', errors='replace')}"


def run_link(run_id: str, project: str | None, **parameters: object) -> str:
    if run_id in (".", ".."):  # a browser would take these for steps in the path
        return link("/runs/-", id=run_id, project=project, **parameters)
    return link(f"/runs/{quote(run_id, safe='')}", project=project, **parameters)


def subject_link(subject: str, project: str | None, **parameters: object) -> str:
    if subject in (".", ".."):
        return link("/subjects/-", id=subject, project=project, **parameters)
    return link(f"/subjects/{quote(subject, safe='')}", project=project, **parameters)
