"""The routes about many runs at once. They count the runs that have been analysed."""

from typing import Annotated

from fastapi import APIRouter, Query

from beliefscope.collector.access.rights import reaches
from beliefscope.collector.api.parameters import Agent, Among, Caller, Project
from beliefscope.collector.runs.views import trends
from beliefscope.collector.store import RunFilter, Store
from beliefscope.schemas.statistics import Causes, Choices, ToolFigures, Trends


def statistics_router(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["statistics"])

    @router.get("/trends")
    def get_trends(among: Among) -> Trends:
        """The drift rate and the five measures: in all, over time, and by agent and version."""
        return trends.trends(store.statistics, among)

    @router.get("/causes")
    def list_causes(among: Among, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Causes:
        """Findings grouped by kind, tool and belief. As `kind`, `cause` and `belief`, those list its runs."""
        return trends.causes(store.statistics, among, limit)

    @router.get("/tools")
    def list_tools(among: Among) -> list[ToolFigures]:
        """Each tool's calls, information gain and findings, most called first."""
        return trends.tools(store.statistics, among)

    @router.get("/choices")
    def list_choices(caller: Caller, project: Project = None, agent: Agent = None) -> Choices:
        """The values to filter by."""
        found = store.statistics.choices(RunFilter(project or None, agent or None))
        found["projects"] = [name for name in found["projects"] if reaches(caller, name)]
        return Choices(*(found[name] for name in ("projects", "agents", "versions", "kinds", "tools")))

    return router
