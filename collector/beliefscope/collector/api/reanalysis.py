"""The routes behind `beliefscope reanalyze`."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException

from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.api.parameters import Agent, Caller, Project
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.pipeline import WorkQueue
from beliefscope.collector.store import RunFilter, Store
from beliefscope.schemas.views import Reanalysis, ReanalysisStart


def reanalysis_router(store: Store, engine: Engine, analysis: WorkQueue, reload: Callable[[], None]) -> APIRouter:
    router = APIRouter(prefix="/api/v1/reanalysis", tags=["analysis"])

    @router.post("", status_code=202)
    def start_reanalysis(caller: Caller, project: Project = None, agent: Agent = None) -> ReanalysisStart:
        """Read the tuning file again, and work out the verdicts of the stored runs anew, in the background.

        The file is about every project, so it is read only for a key of all projects.
        """
        try:
            if not caller.project:
                reload()
        except Refusal as refusal:
            raise HTTPException(422, f"{refusal} The old tuning stays in force.") from None
        runs, drifted = store.keys(project, agent), store.count_drifted(project, agent)
        # The file may also have changed the tuning of runs that weren't asked for.
        others = [] if caller.project else store.unanalyzed(*engine.versions(), MEASURES_VERSION)
        analysis.redo([*runs, *others])
        return ReanalysisStart(len(runs), drifted)

    @router.get("")
    def get_reanalysis(caller: Caller, project: Project = None, agent: Agent = None) -> Reanalysis:
        """How many runs are still waiting, and how many of those asked about have drifted by now."""
        waiting = analysis.waiting()
        if waiting and caller.project:  # the queue is shared, and its length tells of other projects
            waiting = min(waiting, store.listing.count(RunFilter(project, agent or None)))
        return Reanalysis(waiting, store.count_drifted(project, agent))

    return router
