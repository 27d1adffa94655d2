"""The HTML document that the pages appear in, and the scripts that it loads, all from installed packages."""

import re
from importlib.metadata import version
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from dash import Dash
from dash._dash_renderer import _set_react_version
from flask import Response

PLOTLY = files("plotly") / "package_data" / "plotly.min.js"

_PLOTLY_PATH = f"/libraries/plotly-{version('plotly')}.min.js"
_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 20 20">
<circle cx="10" cy="10" r="8" fill="none" stroke="#1F7EC2" stroke-width="3"/>
<circle cx="12" cy="8" r="3" fill="#D55E00"/>
</svg>"""
# Whatever an agent's text might get into a page, it could neither run nor reach another host.
_POLICY = "default-src 'self' data:; script-src 'self' {}; style-src 'self' 'unsafe-inline'"


class Document(Dash):
    def __init__(self) -> None:
        _set_react_version("19.2.4")  # type: ignore[no-untyped-call]  # which the Mantine components need
        super().__init__(__package__, title="Beliefscope", update_title="", suppress_callback_exceptions=True)
        self.server.get(_PLOTLY_PATH)(_plotly)
        self.server.after_request(self._guarded)

    def interpolate_index(self, **parts: Any) -> str:  # type: ignore[override]
        # The polyfill is for browsers that can't run these pages anyway, and it slows the others.
        parts["scripts"] = re.sub(r'<script src="[^"]*/polyfill@[^"]*"></script>', "", parts["scripts"])
        parts["favicon"] = f'<link rel="icon" href="data:image/svg+xml,{quote(_ICON)}">'
        parts["metas"] += f'<meta name="plotly" content="{_PLOTLY_PATH}">'
        document: str = super().interpolate_index(**parts)  # type: ignore[no-untyped-call]
        return document.replace("<html>", '<html lang="en">', 1)

    def _guarded(self, response: Response) -> Response:
        if response.mimetype == "text/html" and "Content-Disposition" not in response.headers:
            response.headers["Content-Security-Policy"] = _POLICY.format(" ".join(self.csp_hashes()))
        return response


def _plotly() -> Response:
    forever = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(PLOTLY.read_bytes(), mimetype="text/javascript", headers=forever)
