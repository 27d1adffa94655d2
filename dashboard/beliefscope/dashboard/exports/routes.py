"""The addresses under /export."""

import re
from collections.abc import Iterable

from flask import Blueprint, Response, request

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import ApiError, CurrentApi
from beliefscope.dashboard.exports.run_page import run_page
from beliefscope.dashboard.exports.tables import reviews_csv, runs_csv, tools_csv


def export_routes(current_api: CurrentApi) -> Blueprint:
    routes = Blueprint("export", __name__, url_prefix="/export")

    @routes.get("/runs.csv")
    def runs() -> Response:
        return _file("runs.csv", runs_csv(current_api(), _asked()), "text/csv")

    @routes.get("/tools.csv")
    def tools() -> Response:
        return _file("tools.csv", tools_csv(current_api(), _asked()), "text/csv")

    @routes.get("/reviews.csv")
    def reviews() -> Response:
        return _file("reviews.csv", reviews_csv(current_api(), _asked()), "text/csv")

    @routes.get("/run.html")
    def run() -> Response:
        asked = _asked()
        return _file(f"run-{_file_name(asked.run_id)}.html", [run_page(current_api(), asked)], "text/html")

    @routes.get("/subject.json")
    def subject() -> Response:
        """A browser can't ask the API's own route for a subject that is named `..`."""
        asked = _asked()
        exported = current_api().subjects.export(asked.subject, asked.project)
        return _file(f"subject-{_file_name(asked.subject)}.json", [exported], "application/json")

    @routes.get("/observation.txt")
    def observation() -> Response:
        asked = _asked()
        heard = current_api().run(asked.run_id, asked.get("project")).step(asked.number("step") or 0).observations
        if not (found := heard[asked.number("observation") or 0 :]):
            raise ApiError("The step has no such observation.", 404)
        return Response(found[0].text, mimetype="text/plain")

    @routes.errorhandler(ApiError)
    def refused(error: ApiError) -> Response:
        return Response(str(error), error.status or 503, mimetype="text/plain")

    return routes


def _asked() -> Address:
    return Address("", request.args.to_dict())


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name)[:64]


def _file(name: str, content: Iterable[str] | Iterable[bytes], kind: str) -> Response:
    return Response(content, mimetype=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})
