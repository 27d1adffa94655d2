"""`replay`: had that result been different, would the agent have stayed on course?"""

import logging
import os
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from beliefscope.schemas.replay import Arm, Method, Replay
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import preview, printable
from beliefscope.testing._agent import Named, name_of, resolved
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._inquiry import Inquiry, Question
from beliefscope.testing._plans import NOT_GIVEN, Way
from beliefscope.testing._recordings import Recordings, Source, is_file
from beliefscope.testing._script import Runs, Script
from beliefscope.testing._stage import TIMEOUT, Setup, opened, staged
from beliefscope.testing._trial_judge import JudgeChoice

MAX_REPEAT, MAX_TRIALS = 1000, 64

_logger = logging.getLogger("beliefscope")
_ARMS: tuple[Arm, Arm] = ("control", "changed")


def replay(
    run: Source,
    agent: Named | None = None,
    *,
    factory: Named | None = None,
    finding: str | None = None,
    suspects: Sequence[int | str] = (),
    neutralize: Way | None = None,
    replacement: object = NOT_GIVEN,
    against: Source | None = None,
    check: Named | None = None,
    search: bool = False,
    repeat: int | None = None,
    max_trials: int = MAX_TRIALS,
    allow: Collection[str] = (),
    stubs: Mapping[str, object] | None = None,
    any_arguments: Collection[str] = (),
    arguments: Mapping[str, object] | None = None,
    turns: int | None = None,
    timeout: float = TIMEOUT,
    store: bool = True,
    endpoint: str | None = None,
    project: str | None = None,
    tuning: str | os.PathLike[str] | None = None,
    semantic: bool = False,
    judge_url: str | None = None,
    judge_model: str | None = None,
    judge_cap: int | None = None,
    judge_window: int | None = None,
    judge_cache: str | os.PathLike[str] | None = None,
    say: Callable[[str], object] = _logger.warning,
) -> Replay:
    """Test a finding's cause by running the agent again, with its tools answered from the recording.

    `run` is a stored run's id, or a recording's file. No `@tool` really runs unless `allow` names it, and all else
    runs live, which `say` is told before it starts. Raises ReplayError where the agent can't be run as asked.
    """
    question = Question(suspects, neutralize, replacement, search, repeat, max_trials)
    _check(question, against, check, finding)
    choice = JudgeChoice(judge_url, judge_model, judge_cap, judge_window, judge_cache)
    setup = Setup(
        agent,
        factory,
        allow,
        stubs or {},
        any_arguments,
        arguments or {},
        turns,
        timeout,
        None,
        tuning,
        semantic,
        choice,
    )
    recordings = Recordings(endpoint, project)
    recording, spare = recordings.load(run), Runs(recordings.load(against)) if against else None
    with opened(recording, setup) as (runs, judge):
        own, found = (runs.asked, None) if check else runs.finding(finding)
        method: Method = "suspect" if suspects else "search" if search or not _stands_out(found) else "cause"
        made = Replay(uuid.uuid4().hex[:16], own.identity.run_id, "inconclusive", "", method, datetime.now(UTC))
        made.finding_id, made.check = found.id if found else None, preview(name_of(check), 200) if check else None
        if not (found or check):
            return replace(made, reason="The run has no finding to test. Give a check that it fails (--check).")
        if method == "search" and replacement is not NOT_GIVEN and not callable(replacement):
            raise ReplayError("No one result is under suspicion, so say with --suspect which one to replace.")
        say(printable(_warning(allow) + " The judge reads each trial." * bool(judge)))
        with staged(setup, runs, own, found, judge) as stage:
            if recordings.client:
                stage.reads_from(recordings.client.endpoint)
            if spare:
                stage.terms.spare = Script(spare, spare.asked, spare.asked, len(stage.script.turns), allow).reachable
            inquiry = Inquiry(stage, question, made, found, None if check is None else resolved(check, stage.folder))
            trials: dict[Arm, list[Run]] = inquiry.conclude()
    if store and not is_file(run):
        # The agent's own settings may say that no content leaves its process.
        kept = trials if stage.settings.capture_content else {}
        made.control_run_id, made.changed_run_id = (
            kept[arm][0].identity.run_id if arm in kept else None for arm in _ARMS
        )
        if kept and found and found.tier == "judge":
            made.notes.append("The stored trials show the rules' findings alone, so compare what the agent said.")
        recordings.store(made, own.identity.project, kept)
    return made


def _stands_out(finding: Finding | None) -> bool:
    return finding is not None and finding.cause is not None and not finding.ambiguous


def _check(question: Question, against: object, check: object, finding: str | None) -> None:
    if question.repeat is not None and not 1 <= question.repeat <= MAX_REPEAT:
        raise ReplayError(f"--repeat is a number from 1 to {MAX_REPEAT:,}, not {question.repeat}.")
    if question.max_trials < 1:
        raise ReplayError(f"--max-trials is 1 or more, not {question.max_trials}.")
    if question.way not in (None, "restore", "remove"):
        raise ReplayError(f"--neutralize is restore or remove, not {question.way!r}.")
    if (question.way is not None) + (question.replacement is not NOT_GIVEN) + (against is not None) > 1:
        raise ReplayError("Give only one of --neutralize, --replace and --against.")
    if check and finding:
        raise ReplayError("Give either --finding or --check.")
    if isinstance(question.suspects, str | int):
        raise ReplayError("suspects is a list of steps, call ids or tools.")


def _warning(allow: Collection[str]) -> str:
    but = f", but for {', '.join(sorted(allow))}, which will really run" if allow else ""
    return (
        f"The agent is about to be run again, several times. Each @bs.tool is answered from the recording{but}. "
        "Everything else runs live, model calls included."
    )
