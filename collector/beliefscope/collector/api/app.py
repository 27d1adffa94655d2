"""Ingest, the query API and the dashboard, as one application."""

import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.routing import Route
from starlette.types import ASGIApp

from beliefscope.collector.access.authentication import Authentication
from beliefscope.collector.access.key_sender import RunAgents, sender_for
from beliefscope.collector.access.rights import READ, RECALL
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.alerts.rules import InvalidRule
from beliefscope.collector.api.alert_rules import rules_router
from beliefscope.collector.api.alerts import alerts_router
from beliefscope.collector.api.erasure import erasure_router
from beliefscope.collector.api.extraction import extraction_router
from beliefscope.collector.api.forwarding import to_owner
from beliefscope.collector.api.gate import Gate, key_of
from beliefscope.collector.api.guard import guard_router
from beliefscope.collector.api.judge import judge_router
from beliefscope.collector.api.keys import keys_router
from beliefscope.collector.api.ledger import ledger_router
from beliefscope.collector.api.login import login_router
from beliefscope.collector.api.needs import NEEDS, THE_REST
from beliefscope.collector.api.operations import operations_router
from beliefscope.collector.api.origin import OriginGuard
from beliefscope.collector.api.reanalysis import reanalysis_router
from beliefscope.collector.api.replays import replays_router
from beliefscope.collector.api.review import review_router
from beliefscope.collector.api.run import run_router
from beliefscope.collector.api.run_list import list_router
from beliefscope.collector.api.statistics import statistics_router
from beliefscope.collector.api.subjects import subjects_router
from beliefscope.collector.erasure.export import Exporter
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.endpoint import ingest_router, otlp_error
from beliefscope.collector.ingest.grpc_listener import GrpcListener
from beliefscope.collector.service.collector import Collector, Owned
from beliefscope.schemas import __version__

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def create_app(
    collector: Collector,
    authentication: Authentication,
    allowed_hosts: Collection[str],
    dashboard: ASGIApp,
    grpc: GrpcListener | None = None,
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        collector.start()
        authentication.keyring.start()
        if grpc:
            grpc.start(collector.writer, authentication.grpc_sender)
        yield
        if grpc:
            grpc.stop()
        authentication.keyring.stop()
        collector.stop()

    app = FastAPIOffline(
        title="Beliefscope",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        # With OTEL_* variables pointing here, the collector would trace its own ingest without end.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # What is passed on to the owner needs some key here, and the right one there.
    needs = NEEDS | {THE_REST: READ if collector.owned else RECALL}
    app.add_middleware(Gate, authentication=authentication, routes=app.router.routes, needs=needs)
    app.add_middleware(OriginGuard, names=allowed_hosts)
    app.include_router(
        ingest_router(collector.writer, lambda request: sender_for(key_of(request), authentication.runs))
    )
    app.include_router(operations_router(collector))

    @app.api_route("/v1/{signal:path}", methods=_METHODS, include_in_schema=False)
    async def other_signal(request: Request, signal: str) -> Response:
        status = 405 if signal in ("traces", "logs") else 404
        return otlp_error(request, status, "Only POST /v1/traces and /v1/logs are served.")

    @app.exception_handler(StoreUnavailable)
    async def unavailable(_: Request, error: StoreUnavailable) -> Response:
        return JSONResponse({"detail": f"The store is unavailable: {error}"}, 503, {"Retry-After": "2"})

    @app.exception_handler(Denied)
    async def denied(_: Request, error: Denied) -> Response:
        return JSONResponse({"detail": str(error)}, error.status)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The default reply repeats the input, and fails where that is NaN.
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        return JSONResponse({"detail": faults}, 422)

    @app.exception_handler(InvalidRule)
    async def invalid_rule(_: Request, error: InvalidRule) -> Response:
        where = [int(part) if part.isdecimal() else part for part in re.findall(r"\w+", error.field)]
        return JSONResponse({"detail": [{"loc": ["body", *where], "msg": error.reason, "type": "value_error"}]}, 422)

    if collector.owned:
        app.include_router(login_router(authentication))
        app.include_router(keys_router(authentication))
        _add_query_api(app, collector, collector.owned, authentication.runs)
        app.mount("/", dashboard)
    else:
        # A browser with no key is sent to the login, and there hears where the dashboard is.
        app.router.routes.append(Route("/login", forwarder := to_owner(collector.settings)))
        app.mount("/", forwarder)
    return app


def _add_query_api(app: FastAPI, collector: Collector, owned: Owned, runs: RunAgents) -> None:
    store, engine, reader, staging = collector.store, collector.engine, owned.reader, owned.staging
    app.include_router(list_router(store, engine, owned.judge))
    app.include_router(run_router(store, reader, collector.writer, engine))
    app.include_router(statistics_router(store))
    app.include_router(review_router(store, reader))
    app.include_router(replays_router(store, reader))
    app.include_router(rules_router(store, owned.alerting))
    app.include_router(alerts_router(store, owned.alerting))
    app.include_router(guard_router(store.masking.spans, owned.recent, engine, staging, runs, owned.guard_checks))
    app.include_router(ledger_router(staging, engine.priority))
    app.include_router(subjects_router(store, staging))
    app.include_router(erasure_router(owned.eraser, Exporter(store, engine, staging), store.erasure_jobs))
    app.include_router(reanalysis_router(store, engine, owned.reanalysis))
    app.include_router(extraction_router(owned.extractor))
    app.include_router(judge_router(store, reader, owned.judge))

    @app.api_route("/api/{_:path}", methods=_METHODS, include_in_schema=False)
    async def other_route() -> Response:
        return JSONResponse({"detail": "There is no such route; /docs lists them."}, 404)
