"""Ingest, the query API and the background threads, as one application."""

import re
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from beliefscope.collector.alerts.alerting import Alerting, AlertSettings
from beliefscope.collector.alerts.rules import InvalidRule
from beliefscope.collector.api.alert_rules import rules_router
from beliefscope.collector.api.alerts import alerts_router
from beliefscope.collector.api.erasure import erasure_router
from beliefscope.collector.api.extraction import extraction_router
from beliefscope.collector.api.guard import guard_router
from beliefscope.collector.api.ledger import ledger_router
from beliefscope.collector.api.origin import OriginGuard
from beliefscope.collector.api.reanalysis import reanalysis_router
from beliefscope.collector.api.replays import replays_router
from beliefscope.collector.api.review import review_router
from beliefscope.collector.api.run import run_router
from beliefscope.collector.api.run_list import list_router
from beliefscope.collector.api.statistics import statistics_router
from beliefscope.collector.api.subjects import subjects_router
from beliefscope.collector.engine import Engine
from beliefscope.collector.erasure.claims import ScreenedLedgers
from beliefscope.collector.erasure.eraser import Eraser, Holders
from beliefscope.collector.erasure.export import Exporter
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.extraction.extractor import Extractor
from beliefscope.collector.extraction.settings import ExtractionSettings
from beliefscope.collector.foreign.translator import Translator
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.ingest.endpoint import ingest_router, otlp_error
from beliefscope.collector.ingest.grpc_listener import GrpcListener
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.runs.analysis import Analysis
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.store import Store
from beliefscope.collector.subjects.ontology_file import Ontologies
from beliefscope.collector.subjects.staging import Staging
from beliefscope.schemas import __version__

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def create_app(
    store: Store,
    engine: Engine,
    alerts: AlertSettings,
    allowed_hosts: Collection[str],
    dashboard: ASGIApp,
    clear_dashboard: Callable[[], None],
    grpc: GrpcListener | None = None,
    extraction: ExtractionSettings | None = None,
    ontologies: Ontologies | None = None,
) -> FastAPI:
    ledgers = ScreenedLedgers(store.subjects, ontologies or Ontologies())
    staging = Staging(store, engine, ledgers, extracts=extraction is not None)
    alerting, recent = Alerting(store, alerts, engine.kinds), RecentSpans(store)
    extractor = Extractor(store, extraction, engine.priority, ledgers.ontologies.of) if extraction else None
    analysis = Analysis(store, engine, staging, alerting, extractor.runs_grew if extractor else list)
    staging.judge_again = analysis.reconsider
    if extractor:
        extractor.has_claims = analysis.reconsider
    translator = Translator(store)
    writer = Writer(store, recent.add, staging.unstaged.spans_stored, analysis.spans_stored, translator.spans_stored)
    reader = Reader(store, engine, staging, extractor)
    caches = [clear_dashboard, *([engine.models.forget] if engine.models else [])]
    eraser = Eraser(
        store, Holders(writer, analysis, staging, ledgers, translator, alerting.forgetting, reader, recent, caches)
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        for worker in (writer, analysis, alerting):
            worker.start()
        if extractor:
            extractor.start()
        translator.start(lambda rows: writer.write(rows).result())
        eraser.start()
        if grpc:
            grpc.start(writer)
        yield
        # These three write, so they stop before the writer does.
        if grpc:
            grpc.stop()
        translator.stop()
        eraser.stop()
        for worker in (writer, analysis, alerting):
            worker.stop()
        if extractor:
            extractor.stop()

    app = FastAPIOffline(
        title="Beliefscope",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        # With OTEL_* variables pointing here, the collector would trace its own ingest without end.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(OriginGuard, names=allowed_hosts)
    app.include_router(ingest_router(writer))
    app.include_router(list_router(store, engine))
    app.include_router(run_router(store, reader, writer, engine))
    app.include_router(statistics_router(store))
    app.include_router(review_router(store, reader))
    app.include_router(replays_router(store, reader))
    app.include_router(rules_router(store, alerting))
    app.include_router(alerts_router(store, alerting))
    app.include_router(guard_router(recent, engine, staging))
    app.include_router(ledger_router(staging, engine.priority))
    app.include_router(subjects_router(store, staging))
    app.include_router(erasure_router(eraser, Exporter(store, engine, staging)))
    app.include_router(reanalysis_router(store, engine, analysis))
    app.include_router(extraction_router(extractor))

    @app.get("/healthz", tags=["health"])
    def healthz() -> dict[str, str]:
        """200 once the store answers."""
        store.ping()
        return {"status": "ok", "version": __version__}

    @app.api_route("/v1/{signal:path}", methods=_METHODS, include_in_schema=False)
    async def other_signal(request: Request, signal: str) -> Response:
        status = 405 if signal in ("traces", "logs") else 404
        return otlp_error(request, status, "Only POST /v1/traces and /v1/logs are served.")

    @app.api_route("/api/{_:path}", methods=_METHODS, include_in_schema=False)
    async def other_route() -> Response:
        return JSONResponse({"detail": "There is no such route; /docs lists them."}, 404)

    @app.exception_handler(StoreUnavailable)
    async def unavailable(_: Request, error: StoreUnavailable) -> Response:
        return JSONResponse({"detail": f"The store is unavailable: {error}"}, 503, {"Retry-After": "2"})

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The default reply repeats the input, and fails where that is NaN.
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        return JSONResponse({"detail": faults}, 422)

    @app.exception_handler(InvalidRule)
    async def invalid_rule(_: Request, error: InvalidRule) -> Response:
        where = [int(part) if part.isdecimal() else part for part in re.findall(r"\w+", error.field)]
        return JSONResponse({"detail": [{"loc": ["body", *where], "msg": error.reason, "type": "value_error"}]}, 422)

    app.mount("/", dashboard)
    return app
