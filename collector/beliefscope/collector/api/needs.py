"""What each route needs of a key. A route that isn't listed needs the admin of all projects."""

from beliefscope.collector.access.rights import ADMIN, ADMIN_ALL, READ, READ_ALL, RECALL, WRITE, Need

_RUN, _SUBJECT, _ALERTS = "/api/v1/runs/{run_id}", "/api/v1/subjects/{subject}", "/api/v1/alerts"
_OF_ALL_RUNS = ("runs", "agents", "revision", "trends", "causes", "tools", "choices", "comparison", "reanalysis")
_OF_A_RUN = (
    *("report", "timeline", "revision", "measures", "context", "history", "peers", "reviews", "decision"),
    *("steps", "steps/{number}", "steps/{number}/beliefs", "recording", "replays"),
)

# None is for what is open to all, and * stands for any method.
_ROUTES: dict[Need | None, tuple[str, ...]] = {
    None: ("GET /healthz", "GET /readyz", "GET /login", "POST /login", "POST /logout", "* /v1/{signal}"),
    WRITE: (
        "POST /v1/traces",
        "POST /v1/logs",
        "POST /api/v1/guard",
        f"POST {_RUN}/outcome",
        f"POST {_SUBJECT}/claims",
    ),
    RECALL: (
        "GET /api/v1/ontology",
        f"GET {_SUBJECT}/beliefs",
        f"GET {_SUBJECT}/moves",
        f"POST {_SUBJECT}/receipts",
        "GET /api/v1/keys/self",
        "* /api/{_}",
    ),
    READ: (
        *(f"GET /api/v1/{name}" for name in _OF_ALL_RUNS),
        *(f"GET {_RUN}/{name}" for name in _OF_A_RUN),
        *(f"GET /api/v1/reviews{name}" for name in ("", "/queue", "/labels", "/runs")),
        "GET /api/v1/judge",
        "GET /api/v1/subjects",
        *(f"GET {_SUBJECT}/{name}" for name in ("overview", "trajectory", "export", "erasure")),
        *(f"GET /api/v1/erasures{name}" for name in ("", "/{erasure_id}")),
        *(f"GET {_ALERTS}{name}" for name in ("", "/{alert_id}", "/silences", "/rules", "/rules/{rule_id}")),
        f"POST {_ALERTS}/rules/preview",
        *(f"* {name}" for name in ("/docs", "/docs/oauth2-redirect", "/openapi.json", "/static-offline-docs/{path}")),
    ),
    ADMIN: (
        f"POST {_RUN}/reviews",
        f"POST {_RUN}/replays",
        f"POST {_RUN}/judge",
        f"POST {_SUBJECT}/settlements",
        f"POST {_SUBJECT}/settlements/undo",
        f"DELETE {_SUBJECT}",
        *(f"POST {_ALERTS}/{name}" for name in ("{alert_id}/acknowledge", "{alert_id}/resolve", "silences")),
        *(f"POST {_ALERTS}/rules{name}" for name in ("", "/test", "/{rule_id}/test")),
        f"PUT {_ALERTS}/rules/{{rule_id}}",
        f"DELETE {_ALERTS}/rules/{{rule_id}}",
        f"DELETE {_ALERTS}/silences/{{silence_id}}",
        "POST /api/v1/reanalysis",
        "GET /api/v1/keys",
        "POST /api/v1/keys",
        "DELETE /api/v1/keys/{key_id}",
    ),
    READ_ALL: ("GET /metrics", "GET /api/v1/extraction"),
    ADMIN_ALL: (f"POST {_ALERTS}/rules/reload", "GET /api/v1/doctor", "GET /api/v1/backup"),
}
NEEDS = {route: need for need, routes in _ROUTES.items() for route in routes}

# What is mounted at the root: the dashboard, or in another process than the leader what passes requests on to that.
THE_REST = "* /{path}"
