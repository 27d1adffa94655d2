"""The collector's JSON as the schemas' records."""

from dataclasses import fields
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import Claim, Evidence, LastingBelief, Move, Quarantine
from beliefscope.schemas.ontology import Ontology, Term
from beliefscope.schemas.report import Cause, Contamination, Finding, Recovery

T = TypeVar("T")


def finding_of(data: dict[str, Json]) -> Finding:
    finding = _made(Finding, data)
    finding.cause = data["cause"] and _made(Cause, data["cause"])
    finding.recovered = data["recovered"] and _made(Recovery, data["recovered"])
    finding.candidates = [_made(Cause, each) for each in data["candidates"]]
    finding.contaminated = [_made(Contamination, each) for each in data["contaminated"]]
    return finding


def belief_of(data: dict[str, Json]) -> LastingBelief:
    evidence = [_made(Evidence, each, "at") for each in data["evidence"]]
    source = data.get("source") and _made(Evidence, data["source"], "at")
    details = {"evidence": evidence, "source": source, "scope": data["scope"] and tuple(data["scope"])}
    return _made(LastingBelief, data | details, "valid_from", "confirmed_at", "expires_at")


def move_of(data: dict[str, Json]) -> Move:
    claim = data["claim"]
    claim["cause"] = claim["cause"] and _made(Cause, claim["cause"])
    claim["quarantine"] = claim["quarantine"] and _made(Quarantine, claim["quarantine"])
    claim["scope"] = claim["scope"] and tuple(claim["scope"])
    return _made(Move, data | {"claim": _made(Claim, claim, "at", "expires_at", "said_at", "stated_at")}, "at")


def ontology_of(data: dict[str, Json]) -> Ontology:
    return _made(Ontology, data | {"keys": {key: _made(Term, term) for key, term in data["keys"].items()}})


def _made(of: type[T], data: dict[str, Json], *times: str) -> T:
    """A newer collector may send more fields."""
    record: Any = of
    known = {name: data[name] for name in _names(record) if name in data}
    for name in times:
        known[name] = known.get(name) and datetime.fromisoformat(known[name])
    return of(**known)


@cache
def _names(record: Any) -> list[str]:
    return [field.name for field in fields(record)]
