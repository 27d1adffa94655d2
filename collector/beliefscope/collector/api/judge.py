"""The routes about the judge. What it made of a run is in the run's report."""

from collections import Counter
from typing import cast

from fastapi import APIRouter, HTTPException, Response

from beliefscope.collector.api.parameters import Among, Project, RunId, opened, stored
from beliefscope.collector.api.reader import Reader
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.store import Store
from beliefscope.schemas.judging import NOTHING_TO_READ, JudgeOverview, UnjudgedReason
from beliefscope.schemas.report import JudgeReport


def judge_router(store: Store, reader: Reader, judge: JudgeService | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["judge"])

    @router.get("/judge")
    def get_judge(among: Among, counts: bool = True) -> JudgeOverview:
        """The model, today's spending, what holds it up, and how many runs are unjudged for each reason.

        `counts=false` counts no run, which is quicker.
        """
        if not store.judgements.setups():
            return JudgeOverview()
        overview, dropped = JudgeOverview(in_use=True, holdup="off"), Counter[str]()
        if judge:
            overview.model, overview.host = judge.settings.model, judge.host
            overview.cap, overview.spent = judge.budget.tokens_a_day, judge.budget.spent()
            overview.holdup, overview.trouble = judge.holdup, judge.trouble
        for reason, runs, tokens, its_dropped in store.judgements.tally(among) if counts else ():
            overview.tokens += tokens
            dropped.update(its_dropped)
            if reason:
                overview.unjudged[cast(UnjudgedReason, reason)] = runs
            else:
                overview.judged = runs
        overview.waiting, overview.dropped = overview.unjudged.get("waiting", 0), dict(dropped)
        return overview

    @router.post("/runs/{run_id:text}/judge", status_code=202)
    def judge_run(response: Response, run_id: RunId, project: Project = None) -> JudgeReport:
        """Have the judge read a run next, whether or not it is in the sample. The daily cap still holds.

        The answer is 200, and nothing is asked, if the run is already judged in full.
        """
        run = stored(opened(reader, run_id, project))
        if judge is None:
            raise HTTPException(409, "No judge is set up; start the server with --judge-url and --judge-model.")
        report = run.timeline().report.judge or JudgeReport("unjudged")
        if report.reason in NOTHING_TO_READ:
            raise HTTPException(409, f"This run can't be judged, because {report.reason}.")
        if report.status == "judged":
            response.status_code = 200
            return report
        judge.request(run.head.key)
        return opened(reader, run_id, run.head.project).timeline().report.judge or report

    return router
