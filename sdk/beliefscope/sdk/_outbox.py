"""The batches that wait for the collector: in what order they leave, where they are kept, and which give way."""

import gzip
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice

from beliefscope.sdk._batch import BATCH_BYTES, BATCH_SPANS, Batch, Contents, batch_of, halves
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._losses import Losses, Tally
from beliefscope.sdk._packing import Packer
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spool import Spool, on_disk
from beliefscope.sdk._spool_file import Damaged, file_bytes, read_body, read_tallies

MAX_UNSENT_BYTES = 64 * 2**20

_ADOPTED_AT_ONCE = 1000
_SMALL_NOTICE = 256
_DISK_RETRY = 5.0


class Outbox:
    """The backlog takes turns with live batches, so that neither starves the other.

    Runs that share evidence stay in order, since a turn that came without the one before it would look unsupported.

    `changed` guards the lanes and is never held during I/O, because the agent's thread takes it.
    """

    def __init__(self, settings: Settings, changed: threading.Condition, packer: Packer, losses: Losses) -> None:
        self._changed, self._packer, self._losses = changed, packer, losses
        self._spool = Spool(settings.folder, settings) if settings.folder and settings.spool_bytes else None
        self._moving = threading.RLock()
        self._live: deque[Batch] = deque()
        self._backlog: deque[Batch] = deque()
        self._behind: Counter[str] = Counter()
        self._in_memory: dict[Batch, int] = {}
        self._sending: list[Batch] = []
        self._was_live_turn = self._is_telling = False
        self._disk_fails_until = 0.0

    def __bool__(self) -> bool:
        return bool(self._live or self._backlog)

    def __iter__(self) -> Iterator[Batch]:
        """Under `changed`."""
        return chain(self._backlog, self._live)

    @property
    def can_spool(self) -> bool:
        return self._spool is not None and time.monotonic() >= self._disk_fails_until

    @property
    def stranded(self) -> bool:
        """Whether the last look at the spool found spans that it should answer for and may not send."""
        return bool(self._spool and self._spool.stranded)

    @property
    def has_untold_losses(self) -> bool:
        return bool(self._losses) or self._is_telling

    def in_memory(self) -> list[Batch]:
        with self._changed:
            return list(self._in_memory)

    def is_behind(self, context: str) -> bool:
        return context in self._behind

    def add(self, batch: Batch) -> None:
        with self._changed:
            if batch.contents:
                self._in_memory[batch] = len(batch.contents.body)
            if batch.is_notice or batch.after is None or not self._behind.keys().isdisjoint(batch.contexts):
                self._add_to_backlog(batch)
            else:
                self._live.append(batch)

    def fall_behind(self) -> None:
        with self._changed:
            for batch in self._live:
                self._behind.update(batch.contexts)
            self._backlog += self._live
            self._live.clear()

    @contextmanager
    def next_request(self) -> Iterator[dict[Batch, bytes]]:
        """Small batches share a request. Until the block ends, none of them is dropped for want of room."""
        with self._moving:
            self._tell_of_losses()
            with self._changed:
                self._was_live_turn = bool(self._live) and not (self._was_live_turn and self._backlog)
                self._sending = _leading(self._live if self._was_live_turn else self._backlog)
        try:
            yield {batch: body for batch in self._sending if (body := self._body_or_drop(batch))}
        finally:
            self._sending = []

    def body(self, batch: Batch) -> bytes | None:
        """None if it has gone meanwhile, or can't be read."""
        with suppress(Damaged, OSError):
            return self._body(batch)
        return None

    def tallies(self, batch: Batch) -> list[Tally]:
        if contents := batch.contents:
            return contents.tallies
        with suppress(Damaged, OSError):
            return read_tallies(batch.file) if batch.file else []
        return []

    def remove(self, batch: Batch, in_its_place: Iterable[Batch] = ()) -> None:
        with self._moving:
            with self._changed:
                if batch not in self._backlog and batch not in self._live:  # `leave` gave it up while it was being sent
                    return
            if self._spool:
                self._spool.remove(batch)
            with self._changed:
                self._in_memory.pop(batch, None)
                lane = self._live if batch in self._live else self._backlog
                del lane[at := lane.index(batch)]
                for part in reversed(list(in_its_place)):
                    lane.insert(at, part)
                    self._in_memory[part] = len(part.contents.body) if part.contents else 0
                    self._behind.update(part.contexts if lane is self._backlog else ())
                for context in batch.contexts if lane is self._backlog else ():
                    self._behind[context] -= 1
                    if not self._behind[context]:
                        del self._behind[context]
                self._changed.notify_all()

    def split(self, batch: Batch, body: bytes) -> None:
        if tallies := self.tallies(batch):
            self.remove(batch, halves(batch, Contents(body, tallies)))
        else:
            self.drop(batch, "damaged")

    def drop(self, batch: Batch, reason: str, detail: str = "", spans: int | None = None) -> None:
        """`spans` is for a batch of one run, of which the rest was stored. No notice tells of a lost notice."""
        if not batch.is_notice:
            tallies = self.tallies(batch)
            if spans:
                tallies[0].spans = spans
            self._losses.count(tallies, reason, detail, of_no_run=0 if tallies else batch.spans)
        self.remove(batch)

    def keep(self, made_before: float) -> None:
        """Moves the batches that are older to the spool, and keeps what stays in memory within its bound."""
        self._tell_of_losses()
        for batch in self.in_memory():
            with self._moving:
                if batch.made <= made_before and self.can_spool:
                    with self._disk():
                        self._write(batch)
                    # At once, since the spans that it has made room with are gone.
                    for notice in self._tell_of_losses():
                        with self._disk():
                            self._write(notice)
        with self._moving:
            with self._changed:
                held = {batch: size for batch, size in self._in_memory.items() if batch not in self._sending}
            if (excess := sum(held.values()) - MAX_UNSENT_BYTES) > 0:
                for batch in _giving_way(held, excess, MAX_UNSENT_BYTES):
                    self.drop(batch, "spool", f"the limit in memory is {MAX_UNSENT_BYTES >> 20} MiB")

    def leave(self) -> None:
        """At exit. What is still in memory goes to the spool, or else a notice of its loss does."""
        with self._moving:
            if self.can_spool and self._in_memory:
                self._sending = []  # no answer is waited for, so those can give way too
                for batch in self.in_memory():
                    with self._disk():
                        if not batch.fits:
                            self._write(batch)
                    if batch.contents and not batch.is_notice:
                        self.drop(batch, "exit" if batch.fits else "spool", "" if batch.fits else self._limit)
                self.keep(math.inf)

    def adopt(self, agents: frozenset[str]) -> bool:
        """Takes on what other processes have left. False if there is more."""
        taken = 0
        if self._spool and self.can_spool:
            with self._moving, self._disk():
                for batch in islice(self._spool.left_behind(agents), _ADOPTED_AT_ONCE):
                    if batch:
                        self.add(batch)
                    else:
                        self._losses.count([], "damaged", of_no_run=1)
                    taken += 1
        return taken < _ADOPTED_AT_ONCE

    def note_refusal(self, is_refused: bool) -> None:
        if self._spool:
            with self._moving, suppress(OSError):
                self._spool.note_refusal(is_refused)

    def use_key(self, settings: Settings) -> None:
        if self._spool:
            with self._moving:
                self._spool.use_key(settings)

    def release(self) -> None:
        if self._spool:
            with self._moving, suppress(OSError):
                self._spool.release()

    def _tell_of_losses(self) -> list[Batch]:
        notices = list[Batch]()
        if not self._losses:
            return notices
        with self._moving:
            self._is_telling = True
            try:
                untold = self._losses.take()
                while runs := list(islice(untold, BATCH_SPANS // 2)):
                    notices.append(self._with_last_notice(self._packer.notices(runs)))
                    self.add(notices[-1])
            finally:
                with self._changed:
                    self._is_telling = False
                    self._changed.notify_all()
        return notices

    def _with_last_notice(self, notice: Batch) -> Batch:
        """Small ones are put together, since even the smallest file takes a whole block."""
        last = self._backlog[0] if self._backlog else None
        if last and last.is_notice and last.spans < _SMALL_NOTICE and last not in self._sending and notice.contents:
            body, tallies = self.body(last), self.tallies(last)
            if body and tallies:
                request = gzip.decompress(body + notice.contents.body)
                notice = replace(batch_of(request, tallies + notice.contents.tallies), is_notice=True, after=0)
                self.remove(last)
        return notice

    def _add_to_backlog(self, batch: Batch) -> None:
        if any(not each.contexts.isdisjoint(batch.contexts) for each in self._live):
            self.fall_behind()
        self._behind.update(batch.contexts)
        # A notice goes before the spans that follow the dropped ones, and another process's before any later.
        at = 0 if batch.is_notice else len(self._backlog)
        while at and batch.after is None and self._backlog[at - 1].made > batch.made:
            at -= 1
        self._backlog.insert(at, batch)

    def _body(self, batch: Batch) -> bytes:
        if contents := batch.contents:
            return contents.body
        assert batch.file
        return read_body(batch.file, batch.size)

    def _body_or_drop(self, batch: Batch) -> bytes | None:
        try:
            return self._body(batch)
        except (Damaged, FileNotFoundError, PermissionError):
            self.drop(batch, "damaged")
            return None

    @property
    def _limit(self) -> str:
        assert self._spool
        return f"the limit of the spool is {round(self._spool.bound / 2**20, 3):g} MiB"

    def _write(self, batch: Batch) -> None:
        if not (self._spool and batch.contents and batch in self._in_memory):
            return
        spool, data = self._spool, file_bytes(batch, batch.contents)
        # Spans leave some room, so that a process which finds the spool full can still tell of its losses.
        room = spool.bound if batch.is_notice else spool.bound - on_disk(spool.bound // 16)
        if (excess := spool.used() + on_disk(len(data)) - room) > 0:
            with self._changed:
                held = {each: each.file_size for each in self if each.file and each not in self._sending}
            if not (going := _giving_way(held, excess, spool.bound)):
                batch.fits = False  # other processes fill it, or the batch alone would
                return
            for each in going:
                self.drop(each, "spool", self._limit)
        spool.write(batch, data)
        with self._changed:
            batch.contents = None
            del self._in_memory[batch]
            self._changed.notify_all()

    @contextmanager
    def _disk(self) -> Iterator[None]:
        assert self._spool
        try:
            yield
        except OSError as error:
            warn_once(
                "spool",
                f"the spool in {self._spool.root} can't be used ({error.strerror or error}), so spans wait in memory "
                "and are lost at exit. Set BELIEFSCOPE_SPOOL_DIR to another folder.",
            )
            with self._changed:
                self._disk_fails_until = time.monotonic() + _DISK_RETRY
                self._changed.notify_all()


def _leading(lane: deque[Batch]) -> list[Batch]:
    group, spans, size = list[Batch](), 0, 0
    for batch in lane:
        spans, size = spans + batch.spans, size + batch.size
        if group and (batch.alone or group[0].alone or spans > BATCH_SPANS or size > BATCH_BYTES):
            break
        group.append(batch)
    return group


def _giving_way(sizes: dict[Batch, int], excess: int, bound: int) -> list[Batch]:
    """Oldest first, and a tenth of the bound at a time. None, if all of them together wouldn't make room.

    Notices stay for as long as they take no more than a quarter of it.
    """
    chosen, freed = [], 0
    of_notices = sum(size for batch, size in sizes.items() if batch.is_notice)
    for batch in sorted(sizes, key=lambda batch: batch.made):
        if freed < excess + bound // 10 and not (batch.is_notice and of_notices <= bound // 4):
            of_notices -= sizes[batch] * batch.is_notice
            freed += sizes[batch]
            chosen.append(batch)
    return chosen if freed >= excess else []
