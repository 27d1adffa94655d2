"""The route about extraction as a whole. A run's own is in its timeline."""

from fastapi import APIRouter

from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.schemas.views import ExtractionStatus


def extraction_router(extractor: Extractor | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["extraction"])

    @router.get("/extraction")
    def get_extraction() -> ExtractionStatus:
        """The model, today's spending, and what holds it up. `model` is null while extraction is off."""
        return extractor.status() if extractor else ExtractionStatus()

    return router
