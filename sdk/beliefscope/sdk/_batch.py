"""Masked and encoded spans that are sent, kept and dropped together."""

import gzip
import time
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import digest_of
from beliefscope.sdk._losses import Tally
from beliefscope.sdk._spans import spans_between

BATCH_SPANS = 2048
BATCH_BYTES = 2 * 2**20


class Contents(NamedTuple):
    """A gzipped request, whose spans are in the order of the tallies."""

    body: bytes
    tallies: list[Tally]


@dataclass(slots=True, eq=False)
class Batch:
    """Its contents are in memory or in a `file`. `size` is the request's, before compression."""

    spans: int
    size: int
    contexts: frozenset[str]
    agents: frozenset[str]
    is_notice: bool = False
    made: int = field(default_factory=time.time_ns)
    contents: Contents | None = None
    file: Path | None = None
    file_size: int = 0
    # How many spans the exporter had been given before these. None for what another process left.
    after: int | None = None
    claimed_subjects: frozenset[str] = frozenset()
    # It may be what a request was refused for, so it shares none.
    alone: bool = False
    strikes: int = 0
    # False while the spool has no room for it.
    fits: bool = True


def context_key(identity: Identity) -> str:
    return digest_of(repr(identity.context))


def batch_of(request: bytes, tallies: list[Tally]) -> Batch:
    return Batch(
        sum(each.spans for each in tallies),
        len(request),
        frozenset(context_key(each.identity) for each in tallies),
        frozenset(each.identity.agent for each in tallies),
        contents=Contents(gzip.compress(request, 1), tallies),
    )


def halves(batch: Batch, contents: Contents) -> list[Batch]:
    """Parted between agents if it has several, or else between runs, or else within its run."""
    tallies = contents.tallies
    if len(tallies) == 1:
        whole, half = tallies[0], batch.spans // 2
        tallies = [replace(whole, spans=half, end=None), replace(whole, spans=whole.spans - half)]
    agents = [each.identity.agent for each in tallies]
    cut = next((at for at, agent in enumerate(agents) if agent != agents[0]), len(tallies) // 2)
    request, before = gzip.decompress(contents.body), [0, *accumulate(each.spans for each in tallies)]
    parts = [
        batch_of(spans_between(request, before[start], before[end]), tallies[start:end])
        for start, end in ((0, cut), (cut, len(tallies)))
    ]
    for at, part in enumerate(parts):
        part.is_notice, part.made, part.after = batch.is_notice, batch.made + at, batch.after
        part.claimed_subjects, part.alone, part.strikes = batch.claimed_subjects, True, batch.strikes
    return parts


def joined(bodies: list[bytes]) -> bytes:
    """Requests in protobuf that follow each other are one request."""
    return bodies[0] if len(bodies) == 1 else gzip.compress(b"".join(map(gzip.decompress, bodies)), 1)
