"""What follows from a ledger. It is a pure function of the entries, in whatever order, and of the ontology."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from beliefscope.collector.subjects.decisions import Decisions
from beliefscope.collector.subjects.spelling import is_alike
from beliefscope.collector.subjects.weighing import Scope, Support, Track
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import (
    TRUSTED_VOICES,
    Claim,
    Evidence,
    LastingBelief,
    LedgerEntry,
    Move,
    Receipt,
    Settlement,
)
from beliefscope.schemas.ontology import Ontology, same_value
from beliefscope.schemas.subjects import Dispute
from beliefscope.schemas.text import preview

END_OF_TIME = datetime.max.replace(tzinfo=UTC)

_LATEST_EVIDENCE = 4
_QUOTE = 160
_REJECTED_BEFORE = "a person has rejected it before, and the user hasn't been seen to say it since"


class State:
    """Of the entries made up to `as_of`. The times given to its methods must be no earlier than the last of those."""

    def __init__(self, entries: Iterable[LedgerEntry], ontology: Ontology, as_of: datetime = END_OF_TIME) -> None:
        self.ontology = ontology
        ordered = sorted((each for each in entries if each.at <= as_of), key=_order)
        struck: dict[str, Settlement] = {}
        while revived := self._weigh(ordered, struck):
            struck |= revived

    def recall(self, agent: str | None, at: datetime) -> list[LastingBelief]:
        """One for each key that the agent may see."""
        return _described(filter(None, (self.track_for(key, agent, at) for key in self.tracks)), at)

    def beliefs(self, at: datetime) -> list[LastingBelief]:
        """In every scope."""
        return _described(self.all_tracks(), at)

    def all_tracks(self) -> Iterator[Track]:
        return (track for tracks in self.tracks.values() for track in tracks.values())

    def track_for(self, key: str, agent: str | None, at: datetime) -> Track | None:
        """Where an agent is in several of a key's scopes: the user's word, then a critical value, then the newest."""
        shown = [track for track in self.tracks.get(key, {}).values() if track.shows(agent)]
        if len(shown) <= 1:
            return shown[0] if shown else None

        def rank(track: Track) -> tuple[bool, bool, bool, datetime]:
            if held := track.in_force(at):
                return True, held.is_trusted, track.critical, held.claims[-1].at
            return False, False, False, track.moves[-1].at if track.moves else at

        return max(shown, key=rank)

    def keys(self) -> list[str]:
        return list(self.tracks)

    def moves(self, key: str, agent: str | None, until: datetime = END_OF_TIME) -> list[Move]:
        track = self.track_for(self.ontology.resolve(key)[0], agent, until)
        return [*track.moves, *track.expiries(until)] if track else []

    def disputes(self, at: datetime) -> list[Dispute]:
        """The latest first."""
        found: list[Dispute] = []
        for track in self.all_tracks():
            held, of_value = track.in_force(at), dict[tuple[str, str], Dispute]()
            waiting = {claim.id for rival in track.rivals.values() for claim in rival.claims}
            for move in track.moves:
                claim = move.claim
                is_open = claim.id not in self.decisions.of_claim and (claim.expires_at or END_OF_TIME) > at
                # One that a rejection kept out waits no longer once its value has been let in.
                is_open &= not (move.settlement and is_alike(claim.value, held and held.value))
                if is_open and (move.fate == "quarantined" or (move.fate == "conflict" and claim.id in waiting)):
                    blank = Dispute(track.key, claim.value, move.fate, "", [], held and held.value)
                    dispute = of_value.setdefault((move.fate, repr(claim.value)), blank)
                    dispute.reason = move.reason
                    dispute.claims.append(claim)
            found += of_value.values()
        return sorted(found, key=lambda each: each.claims[-1].at, reverse=True)

    def receipt(self, claim: Claim | None, key: str, value: Json, agent: str, at: datetime) -> Receipt:
        """For the value that an agent has stated, or None where it retracted. An echo of a recall makes no `claim`."""
        if refused := next((move for move in self.refused if move.claim is claim), None):
            return Receipt(False, refused.reason)
        own = [self.track_for(self.ontology.resolve(key)[0], agent, at)] if claim is None else self.tracks_of(claim)
        for track in filter(None, own):
            move = next((each for each in reversed(track.moves) if each.claim is claim), None)
            if move and move.fate in ("conflict", "quarantined", "rejected"):
                return Receipt(False, f"it waits for a person, because {move.reason}")
            if claim and claim.expires_at and claim.expires_at <= at:
                return Receipt(False, "it was taken, and has expired since", has_expired=True)
            held = track.in_force(at)
            if not same_value(held and held.value, value):
                why = "it only repeats a recall" if claim is None else "a later claim or an exception is in force"
                return Receipt(False, f"{why}, so the value is {preview(held and held.value, 60)}")
            if others := self._see_otherwise(track, at):
                return Receipt(False, f"{preview(others[0])} still sees the value of another scope")
        return Receipt(True, "it is in force") if value is None or any(own) else Receipt(False, "it never arrived")

    def tracks_of(self, claim: Claim) -> list[Track]:
        return self._track_of.get(claim.id, [])

    def _see_otherwise(self, track: Track, at: datetime) -> list[str]:
        """The agents that a track is for, and to whom another scope of its key gives another value."""
        named = {agent for each in self.tracks[track.key].values() for agent in each.scope or () if track.shows(agent)}
        own, seen = track.in_force(at), {agent: self.track_for(track.key, agent, at) for agent in sorted(named)}
        held = {agent: each and each.in_force(at) for agent, each in seen.items()}
        return [agent for agent, each in held.items() if own and each and not same_value(each.value, own.value)]

    def _weigh(self, ordered: list[LedgerEntry], struck: dict[str, Settlement]) -> dict[str, Settlement]:
        """Weigh all but the `struck` claims. Returns the further ones that must go, each with its rejection."""
        self.tracks: dict[str, dict[Scope, Track]] = {}
        self.refused: list[Move] = []
        self.claims: dict[str, Claim] = {}
        self._track_of: dict[str, list[Track]] = {}
        self.decisions = Decisions(ordered, self.ontology)
        self.decisions.of_claim |= struck
        revived: dict[str, Settlement] = {}
        for entry in ordered:
            if isinstance(entry, Claim) and not entry.withdrawn:
                self._stage(entry)
            elif isinstance(entry, Settlement) and entry.id in self.decisions.in_force:
                self._settle(entry)
                revived |= {each.id: entry for each in self._revived(entry) if each.id not in struck}
        return revived

    def _revived(self, rejection: Settlement) -> Iterator[Claim]:
        """Earlier claims of a rejected value, which are in force again since what replaced them has gone."""
        latest = self.decisions.of_claim
        spared = {name for name in rejection.spares or () if name not in latest or latest[name].at < rejection.at}
        rejected = (self.claims[name] for name in rejection.claims if name in self.claims and latest[name] is rejection)
        for claim in rejected if spared else ():
            for held in (each for track in self.tracks_of(claim) for each in track.supports(rejection.at)):
                # The user's word doesn't go with a tool's claim of it, nor with one that was part of a finding.
                may_go = held.voice not in ("user", "system") or claim.voice in TRUSTED_VOICES
                is_earlier = (held.since or claim.at) < claim.at and not (held.is_trusted and claim.quarantine)
                if may_go and is_earlier and is_alike(held.value, claim.value):
                    yield from (each for each in held.claims if each.id in spared)

    def _stage(self, claim: Claim) -> None:
        key, term = self.ontology.resolve(claim.key)
        claim = replace(claim, value=self.ontology.spelled(key, claim.value)) if term.values else claim
        self.claims[claim.id] = claim
        if reason := claim.fault or (None if claim.retracts else self._refusal(claim)):
            self.refused.append(Move(claim.at, key, "refused", reason, claim, 0.0, None, None, 0.0, claim.kind))
            return
        settled, rejection = self.decisions.of_claim.get(claim.id), self.decisions.against(claim)
        self._track_of[claim.id] = self._retracted(claim, key) if claim.retracts else [self._track(claim)]
        for track in self._track_of[claim.id]:
            if settled and not settled.accepts:
                track.set_aside(claim, "rejected", settled.note or "a person rejected it", settled)
            elif claim.quarantine:
                track.set_aside(claim, "quarantined", f"it is part of a finding: {claim.quarantine.summary}")
            elif rejection and not any(is_alike(each.value, claim.value) for each in track.supports(claim.at)):
                track.set_aside(claim, "quarantined", _REJECTED_BEFORE, rejection)
            else:
                track.weigh(claim)
                self.decisions.weighed(claim, is_new_value=track.moves[-1].fate == "replaced")
                if track.scope and claim.scope and (public := self.tracks[track.key].get(None)):
                    public.narrow(claim)

    def _refusal(self, claim: Claim) -> str | None:
        if claim.expires_at and claim.expires_at <= claim.at:
            return "it had expired before it was made"
        return "its scope names no agent" if claim.scope == () else self.ontology.refusal(claim.key, claim.value)

    def _track(self, claim: Claim) -> Track:
        """A claim that names no scope keeps that of the belief which its agent sees."""
        key, term = self.ontology.resolve(claim.key)
        scope = term.scope if term.scope is not None else claim.scope
        if scope is None and (seen := self.track_for(key, claim.agent, claim.at)) and seen.in_force(claim.at):
            return seen
        scope, tracks = scope and tuple(sorted(set(scope))), self.tracks.setdefault(key, {})
        if scope not in tracks:
            tracks[scope] = Track(key, scope, term, self.ontology.half_life)
        return tracks[scope]

    def _retracted(self, claim: Claim, key: str) -> list[Track]:
        """The key's and those under it, that the agent sees or has written."""
        named = (each for each in self.all_tracks() if each.key == key or each.key.startswith(f"{key}."))
        return [
            track
            for track in named
            if (held := track.in_force(claim.at))
            and (track.shows(claim.agent) or any(each.agent == claim.agent for each in held.claims))
        ]

    def _settle(self, settlement: Settlement) -> None:
        """To reject one of the claims that were accepted together takes the acceptance back."""
        latest = self.decisions.of_claim
        own = {
            name: self.claims[name] for name in settlement.claims if name in self.claims and latest[name] is settlement
        }
        for claim in (own[name] for name in settlement.ends if name in own):
            for track in self.tracks_of(claim):
                track.strike_out(claim, settlement)
        if own and all(latest[name].accepts for name in settlement.claims) and settlement.accepts:
            claims = sorted(own.values(), key=lambda each: each.at)
            self.decisions.accepted(claims[-1], settlement)
            for track in self.tracks_of(claims[-1]):
                track.accept(claims, settlement)


def _order(entry: LedgerEntry) -> tuple[datetime, datetime, int, str]:
    """Claims that are dated by one arrival, or by one tick of a clock, stay in the order in which they were made."""
    stated_at, step = (entry.stated_at, entry.step) if isinstance(entry, Claim) else (None, None)
    return entry.at, stated_at or entry.at, step or 0, entry.id


def _described(tracks: Iterable[Track], at: datetime) -> list[LastingBelief]:
    held = sorted(((track, now) for track in tracks if (now := track.in_force(at))), key=lambda pair: pair[0].key)
    goals = {track.key for track, _ in held if track.kind == "goal"}
    return [_belief(track, support, at, goals) for track, support in held]


def _belief(track: Track, held: Support, at: datetime, goals: set[str]) -> LastingBelief:
    claims, standing = held.claims, track.standing if held is not track.standing else None
    waiting = (claim for rival in track.rivals.values() for claim in rival.claims)
    return LastingBelief(
        key=track.key,
        value=held.value,
        kind=track.kind,
        confidence=round(track.confidence(held, at), 4),
        voice=held.voice,
        origin="declared" if any(each.origin == "declared" for each in claims) else "extracted",
        valid_from=held.since or claims[0].at,
        confirmed_at=max(claims[-1].at, held.since or claims[0].at),
        evidence=[_evidence(each) for each in (claims[0], *claims[1:][-_LATEST_EVIDENCE:])],
        expires_at=held.expires_at,
        standing=standing and standing.value,
        scope=track.scope,
        critical=track.critical,
        contested=any((claim.expires_at or END_OF_TIME) > at for claim in waiting),
        parent=_parent(track.key, goals) if track.kind == "goal" else None,
        source=_evidence(held.source),
    )


def _evidence(claim: Claim) -> Evidence:
    quote = claim.cause.quote[:_QUOTE] if claim.cause else None
    return Evidence(claim.id, claim.at, claim.source, claim.agent, claim.run_id, claim.step, quote)


def _parent(key: str, goals: set[str]) -> str | None:
    while key := key.rpartition(".")[0]:
        if key in goals:
            return key
    return None
