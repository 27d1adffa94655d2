"""The parts of runs that wait to be masked and encoded."""

import math
import threading
import time
from collections import defaultdict, deque
from itertools import islice

from beliefscope.schemas.run import Identity
from beliefscope.sdk._batch import BATCH_BYTES, BATCH_SPANS, context_key
from beliefscope.sdk._losses import Losses, tally_of
from beliefscope.sdk._outbox import Outbox
from beliefscope.sdk._packing import Packer, Spans
from beliefscope.sdk._spans import Envelope

MAX_QUEUED_BYTES = 128 * 2**20

_SPAN_SIZE = 600


class Queue:
    """Parts are packed in the order in which they came, so counts tell how far it has got."""

    def __init__(self, changed: threading.Condition, packer: Packer, losses: Losses, outbox: Outbox) -> None:
        self._changed, self._packer, self._losses, self._outbox = changed, packer, losses, outbox
        self.submitted = self.packed = 0
        # At exit, the time from which there is none left for packing.
        self.pack_until = math.inf
        # By subject, the count of spans up to the last one with a claim, until that is packed.
        self.claims: dict[str, int] = {}
        self.waiting: deque[Envelope] = deque()
        self._packing: list[Envelope] = []
        self._bytes = 0
        self._agents: set[str] = set()

    def add(self, envelope: Envelope, has_claims: bool) -> bool:
        """Under `changed`. False if there is no room."""
        if has_room := self._bytes < MAX_QUEUED_BYTES:
            self._bytes += envelope.size + _SPAN_SIZE
            self.submitted += 1
            self.waiting.append(envelope)  # last, since a signal's handler may raise after any call
        if has_claims and envelope.identity.subject:
            self.claims[envelope.identity.subject] = self.submitted
        return has_room

    def turn_away(self, envelope: Envelope) -> None:
        self._losses.count([tally_of([envelope])], "queue", f"the limit is {MAX_QUEUED_BYTES >> 20} MiB")

    def agents(self) -> frozenset[str]:
        """Those that it has had spans of."""
        with self._changed:
            self._agents.update(each.identity.agent for each in islice(self.waiting, BATCH_SPANS))
            return frozenset(self._agents)

    def sharing_evidence(self, identity: Identity) -> list[Envelope]:
        """Under `changed`."""
        context, held = identity.context, [*self._packing, *self.waiting]
        return [each for each in held if each.identity is identity or each.identity.context == context]

    def pack_some(self) -> None:
        """The runs that have spans in the backlog get a batch apart, so that they don't hold up the rest."""
        if time.monotonic() >= self.pack_until:
            return self._give_up()
        lanes = defaultdict[bool, list[Spans]](list)
        for spans in self._take():
            lanes[self._outbox.is_behind(context_key(spans[0][0].identity))].append(spans)
        batches = [(batch, runs) for runs in lanes.values() if (batch := self._packer.batch(runs))]
        with self._changed:
            for batch, runs in batches:
                subjects = (spans[0][0].identity.subject for spans in runs)
                batch.claimed_subjects = frozenset(each for each in subjects if each and each in self.claims)
                batch.after = self.packed
                self._agents |= batch.agents
                self._outbox.add(batch)
            return self._finish()

    def _take(self) -> list[Spans]:
        taken, size, runs = self._packing, 0, defaultdict[str, Spans](list)
        while self.waiting and len(taken) < BATCH_SPANS and size < BATCH_BYTES and time.monotonic() < self.pack_until:
            with self._changed:
                taken.append(envelope := self.waiting.popleft())
                self._bytes -= envelope.size + _SPAN_SIZE
            if sized := self._packer.content(envelope):
                runs[envelope.identity.run_id].append((envelope, sized[0]))
                size += sized[1]
        return list(runs.values())

    def _give_up(self) -> None:
        with self._changed:
            self._packing, self.waiting, self._bytes = list(self.waiting), deque(), 0
        runs = defaultdict[str, list[Envelope]](list)
        for envelope in self._packing:
            runs[envelope.identity.run_id].append(envelope)
        self._losses.count(map(tally_of, runs.values()), "exit")
        with self._changed:
            self._finish()

    def _finish(self) -> None:
        self.packed += len(self._packing)
        self._packing = []
        self.claims = {subject: count for subject, count in self.claims.items() if count > self.packed}
        self._changed.notify_all()
