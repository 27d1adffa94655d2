"""Ingest, the query API and the dashboard, as one application."""

import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send

from beliefscope.collector.access.authentication import Authentication
from beliefscope.collector.access.key_sender import sender_for
from beliefscope.collector.access.rights import READ
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.alerts.rules import InvalidRule
from beliefscope.collector.api.alert_rules import rules_router
from beliefscope.collector.api.alerts import alerts_router
from beliefscope.collector.api.erasure import erasure_router
from beliefscope.collector.api.extraction import extraction_router
from beliefscope.collector.api.forwarding import Forwarder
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
from beliefscope.collector.service.collector import Collector
from beliefscope.collector.service.leader import Leader
from beliefscope.collector.service.parts import Parts
from beliefscope.collector.upkeep.filling import refuse_if_half_filled
from beliefscope.schemas import __version__

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


class App:
    """The routes that a process serves change when it takes or loses the lead.

    Raises Refusal if the store is not fit to be served.
    """

    def __init__(
        self,
        collector: Collector,
        authentication: Authentication,
        allowed_hosts: Collection[str],
        dashboard: ASGIApp,
        grpc: GrpcListener | None = None,
    ) -> None:
        refuse_if_half_filled(collector.store)
        self._collector, self._authentication, self._grpc = collector, authentication, grpc
        operations = operations_router(collector)
        self._make = partial(
            _create_app, collector, authentication, allowed_hosts, dashboard, operations, self._lifespan
        )
        self._leader = collector.leader
        self.current = self._make(self._leader)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (leader := self._collector.leader) is not self._leader:
            self.current, self._leader = self._make(leader), leader
            self._authentication.sessions.end_all()  # or one that was ended at another leader would live again
        await self.current(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        collector, authentication, grpc = self._collector, self._authentication, self._grpc
        collector.start()
        authentication.keyring.start()
        if grpc:
            grpc.start(collector.parts.writer, authentication.grpc_sender)
        yield
        if grpc:
            grpc.stop()
        authentication.keyring.stop()
        collector.stop()


def _create_app(
    collector: Collector,
    authentication: Authentication,
    allowed_hosts: Collection[str],
    dashboard: ASGIApp,
    operations: APIRouter,
    lifespan: Lifespan[FastAPI],
    leader: Leader | None,
) -> FastAPI:
    # Only the leader has every route, so the others pass on requests for the docs too.
    make = FastAPIOffline if leader else partial(FastAPI, openapi_url=None)
    app: FastAPI = make(
        title="Beliefscope",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        # With OTEL_* variables pointing here, the collector would trace its own ingest without end.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # The key of a request that is passed on is checked where it is answered.
    parts, needs = collector.parts, NEEDS | {THE_REST: READ if leader else None}
    app.add_middleware(Gate, authentication=authentication, routes=app.router.routes, needs=needs)
    app.add_middleware(OriginGuard, names=allowed_hosts)
    app.include_router(ingest_router(parts.writer, lambda request: sender_for(key_of(request), authentication.runs)))
    app.include_router(operations)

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

    if collector.settings.role != "ingest":
        masker, tally = parts.store.masking.spans, collector.guard_checks
        app.include_router(guard_router(masker, parts.guard, authentication.runs, tally))
        app.include_router(ledger_router(parts.staging, is_leader=leader is not None))
    if leader:
        app.include_router(login_router(authentication))
        app.include_router(keys_router(authentication))
        _add_query_api(app, parts, leader)
        app.mount("/", dashboard)
    elif collector.fleet:
        app.mount("/", Forwarder(collector.fleet.next_hops, collector.fleet.is_there))
    return app


def _add_query_api(app: FastAPI, parts: Parts, leader: Leader) -> None:
    store, engine, reader, staging = parts.store, parts.engine, leader.reader, parts.staging
    app.include_router(list_router(store, engine, parts.queue, leader.judge))
    app.include_router(run_router(store, reader, parts.writer, engine))
    app.include_router(statistics_router(store))
    app.include_router(review_router(store, reader))
    app.include_router(replays_router(store, reader))
    app.include_router(rules_router(store, leader.alerting))
    app.include_router(alerts_router(store, leader.alerting))
    app.include_router(subjects_router(store, staging))
    app.include_router(erasure_router(leader.eraser, Exporter(store, parts.results, staging), store.erasure_jobs))
    app.include_router(reanalysis_router(store, engine, parts.queue, leader.reload))
    app.include_router(extraction_router(leader.extractor))
    app.include_router(judge_router(store, reader, leader.judge))

    @app.api_route("/api/{_:path}", methods=_METHODS, include_in_schema=False)
    async def other_route() -> Response:
        return JSONResponse({"detail": "There is no such route; /docs lists them."}, 404)
