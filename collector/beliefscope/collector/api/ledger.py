"""The routes by which agents read a subject's lasting beliefs, and by which claims are made without a run."""

import asyncio
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue, TypeAdapter

from beliefscope.collector.access.rights import acts_as, check_agent
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.api.parameters import AsOf, Caller, OneProject, Subject
from beliefscope.collector.pipeline import Staging
from beliefscope.collector.subjects.claims import claim_id
from beliefscope.collector.subjects.ledgers import Revision
from beliefscope.collector.subjects.state import State
from beliefscope.collector.times import moment
from beliefscope.schemas.access import Key
from beliefscope.schemas.belief import Belief, BeliefKind, kind_of
from beliefscope.schemas.ledger import Claim, LedgerEntry, Moves, Recalled, Receipt
from beliefscope.schemas.masking import Masker, PartMasker
from beliefscope.schemas.ontology import Ontology, oversize
from beliefscope.schemas.text import tamed
from beliefscope.schemas.wire import MAX_NAME_LENGTH

T = TypeVar("T")

MAX_CLAIMS_A_REQUEST = 1000

_RECALLED = TypeAdapter(Recalled)
# Not the shared pool, which slow queries can fill. Most of their time is spent waiting for the pipeline.
_readers = ThreadPoolExecutor(32, "beliefscope-recall")

_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


async def _asker(
    caller: Caller,
    agent: Annotated[
        str | None, Query(max_length=MAX_NAME_LENGTH, description="Who asks. With none, scoped beliefs are left out.")
    ] = None,
) -> str | None:
    check_agent(caller, agent)
    return agent


_Asker = Annotated[str | None, Depends(_asker)]


class NewClaim(BaseModel):
    """A claim under an `id` that the subject's ledger has already is not added again."""

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    key: _Name
    value: JsonValue
    id: _Name | None = None
    agent: _Name | None = Field(None, description="If left out, the first that the key is tied to, or else `api`.")
    source: Literal["user", "system", "tool", "agent"] = "system"
    kind: BeliefKind | None = None
    confidence: float | None = Field(None, ge=0, le=1)
    at: AwareDatetime | None = None
    expires_at: AwareDatetime | None = None
    scope: list[_Name] | None = Field(None, min_length=1, max_length=1000)
    critical: bool = False

    def claim(self, now: datetime, number: int, agent: str) -> Claim:
        at = min(self.at or now, now)
        return Claim(
            # Of claims made at the same time, the later id counts as the later one.
            id=f"given:{self.id or f'{now:%Y%m%d%H%M%S%f}-{number:04}-{uuid.uuid4().hex[:12]}'}",
            key=self.key,
            value=tamed(self.value),
            at=at,
            voice=self.source,
            agent=self.agent or agent,
            kind=self.kind or kind_of(self.key),
            confidence=self.confidence,
            expires_at=self.expires_at,
            scope=None if self.scope is None else tuple(self.scope),
            critical=self.critical,
            said_at=at if self.source == "user" else None,
        )


class Stated(BaseModel):
    """What a run has stated in a step."""

    run_id: _Name
    step: int
    agent: _Name
    key: _Name
    value: JsonValue = None
    retracts: bool = False


def now() -> datetime:
    return moment(time.time_ns())


def _secrecy(claim: Claim) -> str | None:
    """As for a claim that is made in a run."""
    belief = Belief(claim.key, claim.value)
    return None if PartMasker(Masker()).belief(belief) == belief else "it holds a secret, and those are never stored"


def ledger_router(staging: Staging, is_leader: bool) -> APIRouter:
    """Only the leader adds claims, since it checks them against the ledger under a lock."""
    router = APIRouter(prefix="/api/v1", tags=["lasting beliefs"])

    async def at_once(work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(_readers.submit(work))

    @router.get("/ontology")
    async def get_ontology(project: OneProject) -> Ontology:
        """The project's keys. It is empty unless the server was given a file."""
        return staging.ledgers.ontologies.of(project)

    @router.get("/subjects/{subject:text}/beliefs", response_model=Recalled)
    async def recall(
        key: Subject,
        as_of: AsOf,
        agent: _Asker = None,
        min_confidence: Annotated[float, Query(ge=0, le=1, description="Critical beliefs pass anyway.")] = 0,
        kind: BeliefKind | None = None,
    ) -> Response:
        """What is in force, from every span that has been acknowledged. An unknown subject has no beliefs."""

        def read() -> bytes:
            held = staging.current(key).as_of(as_of).recall(agent, as_of or now())
            sure = (each for each in held if each.confidence >= min_confidence or each.critical)
            return _RECALLED.dump_json(Recalled([each for each in sure if kind in (None, each.kind)]))

        return Response(await at_once(read), media_type="application/json")

    @router.get("/subjects/{subject:text}/moves")
    async def get_moves(
        subject: Subject, key: Annotated[str, Query(max_length=MAX_NAME_LENGTH)], as_of: AsOf, agent: _Asker = None
    ) -> Moves:
        """One belief's trajectory, less the claims that are quarantined or rejected, which no agent is to read."""
        moves = await at_once(lambda: staging.current(subject).as_of(as_of).moves(key, agent, as_of or now()))
        return Moves([move for move in moves if move.fate not in ("quarantined", "rejected")])

    @router.post("/subjects/{subject:text}/receipts")
    async def get_receipt(caller: Caller, key: Subject, stated: Stated) -> Receipt:
        """Ask once the step's span has been acknowledged. The claim is then on disk, and has been weighed."""
        check_agent(caller, stated.agent)

        def read() -> Receipt:
            state, how = staging.current(key).state, "retracted" if stated.retracts else "declared"
            claim = state.claims.get(claim_id(stated.run_id, stated.step, stated.key, how))
            return _receipt(caller, state, claim, stated)

        return await at_once(read)

    if not is_leader:
        return router

    @router.post("/subjects/{subject:text}/claims")
    async def add_claims(
        caller: Caller,
        key: Subject,
        given: Annotated[list[NewClaim], Body(min_length=1, max_length=MAX_CLAIMS_A_REQUEST)],
    ) -> list[Receipt]:
        """Add claims, and answer once they are on disk. If one is invalid, none is added."""
        ontology, claims = (
            staging.ledgers.ontologies.of(key.project),
            [each.claim(now(), at, next(iter(caller.agents), "api")) for at, each in enumerate(given)],
        )
        for number, claim in enumerate(claims):
            check_agent(caller, claim.agent)
            lapsed = claim.expires_at and claim.expires_at <= claim.at and "it expires before it is made"
            if reason := lapsed or oversize(claim.value) or _secrecy(claim) or ontology.refusal(claim.key, claim.value):
                raise HTTPException(422, f"Claim {number + 1} is refused, because {reason}. None was added.")

        def add() -> list[Receipt]:
            staging.current(key)
            with staging.lock:
                known = staging.ledgers.of(key).latest
                for earlier in (known[each.id].entry for each in claims if each.id in known):
                    _check_own(caller, earlier)
                new = {each.id: Revision(each, time.time_ns()) for each in claims[::-1] if each.id not in known}
                staging.add(key, list(new.values()))
            state = staging.ledgers.of(key).state
            return [_receipt(caller, state, state.claims.get(each.id), each) for each in claims]

        return await at_once(add)

    return router


def _check_own(caller: Key, entry: LedgerEntry | None) -> None:
    if isinstance(entry, Claim) and not acts_as(caller, entry.agent):
        raise Denied(403, "That claim is another agent's, and this key is tied to its own.")


def _receipt(caller: Key, state: State, claim: Claim | None, said: Stated | Claim) -> Receipt:
    """An agent may write for others, but a reason would quote what those hold."""
    _check_own(caller, claim)
    receipt = state.receipt(claim, said.key, said.value, said.agent, now())
    tracks = state.tracks_of(claim) if claim and caller.agents and not (receipt.in_force or receipt.has_expired) else []
    if all(any(map(track.shows, caller.agents)) for track in tracks):
        return receipt
    return Receipt(False, "another value is in force in a scope that this key can't read")
