"""The parameters that several routes take."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Path, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from beliefscope.collector.access.rights import project_for
from beliefscope.collector.api.gate import key_of
from beliefscope.collector.api.reader import OpenRun, Reader
from beliefscope.collector.runs.digest import searchable
from beliefscope.collector.store import SubjectKey
from beliefscope.collector.store.filters import MAX_SEARCH_WORDS, RunFilter
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.access import Key
from beliefscope.schemas.judging import UnjudgedReason
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.statistics import NO_CAUSE, NO_VERSION
from beliefscope.schemas.wire import MAX_NAME_LENGTH

# A derived key joins a tool's name and an argument's.
MAX_KEY_LENGTH = 4 * MAX_NAME_LENGTH


class _AnyText(PathConvertor):
    """As `path`, which stops at a line break."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())


def _name(description: str, length: int = MAX_NAME_LENGTH) -> object:
    return Query(max_length=length, description=description)


RunId = Annotated[str, Path(max_length=MAX_NAME_LENGTH)]
Agent = Annotated[str | None, _name("All agents if left out.")]
Offset = Annotated[int, Query(ge=0, le=2**40)]


# These are async so that a recall needs no thread of the shared pool.
async def _caller(request: Request) -> Key:
    return key_of(request)


Caller = Annotated[Key, Depends(_caller)]


async def _project(
    caller: Caller, project: Annotated[str | None, _name("If left out, the key's project, or else all.")] = None
) -> str | None:
    return project_for(caller, project)


async def _one_project(
    caller: Caller,
    project: Annotated[str | None, _name(f"If left out, the key's project, or else `{DEFAULT_PROJECT}`.")] = None,
) -> str:
    return project_for(caller, project) or DEFAULT_PROJECT


# A route that takes its project from one of these can't be asked about another than its key's.
Project = Annotated[str | None, Depends(_project)]
OneProject = Annotated[str, Depends(_one_project)]


async def _subject(
    subject: Annotated[str, Path(min_length=1, max_length=MAX_NAME_LENGTH)], project: OneProject
) -> SubjectKey:
    return SubjectKey(project, subject)


async def _as_of(
    as_of: Annotated[datetime | None, Query(description="Now if left out. UTC unless it has a zone.")] = None,
) -> datetime | None:
    return as_of and moment(_nanoseconds(as_of) or 0)


Subject = Annotated[SubjectKey, Depends(_subject)]
AsOf = Annotated[datetime | None, Depends(_as_of)]


def _run_filter(
    project: Project = None,
    agent: Agent = None,
    version: Annotated[str | None, _name(f"The agent's version, or `{NO_VERSION}`.")] = None,
    subject: Annotated[str | None, _name("Who the run is about.")] = None,
    since: Annotated[datetime | None, Query(description="Started then or later. UTC unless it has a zone.")] = None,
    until: Annotated[datetime | None, Query(description="Started before then.")] = None,
    drifted: Annotated[bool | None, Query(description="Itself, or in a hand-over.")] = None,
    unchecked: Annotated[bool | None, Query(description="Has no finding, and can't be called clean.")] = None,
    failed: Annotated[bool | None, Query(description="By its outcome or, with none, by an exception.")] = None,
    judge: Annotated[
        Literal["judged", "unjudged", UnjudgedReason] | None,
        Query(description="The judge has read it in full, or hasn't, or hasn't for this reason."),
    ] = None,
    kind: Annotated[str | None, _name("Has a finding of this kind.")] = None,
    cause: Annotated[str | None, _name(f"That finding blames this tool, or with `{NO_CAUSE}` none.")] = None,
    belief: Annotated[str | None, _name("That finding is about this key.", MAX_KEY_LENGTH)] = None,
    tool: Annotated[str | None, _name("Called this tool, or has a finding that blames it.")] = None,
    search: Annotated[str | None, _name("Words that one belief's key and value hold, in any case.")] = None,
) -> RunFilter:
    words = tuple(dict.fromkeys(searchable(search or "").split()))
    if len(words) > MAX_SEARCH_WORDS:
        raise HTTPException(422, f"A search has at most {MAX_SEARCH_WORDS} different words.")
    return RunFilter(
        project=project or None,
        agent=agent or None,
        version="" if version == NO_VERSION else version or None,
        subject=subject or None,
        since=_nanoseconds(since),
        until=_nanoseconds(until),
        drifted=drifted,
        unchecked=unchecked,
        failed=failed,
        judge=judge,
        kind=kind or None,
        cause=cause or None,
        belief=belief or None,
        tool=tool or None,
        words=words,
    )


Among = Annotated[RunFilter, Depends(_run_filter)]


def opened(reader: Reader, run_id: str, project: str | None) -> OpenRun:
    if run := reader.open(run_id, project):
        return run
    raise HTTPException(404, f"There is no run {run_id!r}.")


def stored(run: OpenRun) -> OpenRun:
    """For what would bring a trial into the statistics."""
    if run.trial:
        raise HTTPException(409, f"This is a replay's trial; use the run that was replayed, {run.trial.of.run_id!r}.")
    return run


def _nanoseconds(time: datetime | None) -> int | None:
    return None if time is None else max(0, min(nanoseconds(time), 2**63 - 1))
