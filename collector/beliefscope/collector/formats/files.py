"""Reads runs from files, whatever shape their records have."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from beliefscope.collector.formats import shapes
from beliefscope.collector.formats.exchanges import Exchanges
from beliefscope.collector.formats.loose import LooseMessages
from beliefscope.collector.formats.messages import messages_of
from beliefscope.collector.formats.records import Problem, Record, records_of
from beliefscope.collector.formats.sources import Source, sources_of
from beliefscope.collector.formats.transcript import Transcript, transcript_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import ROLES
from beliefscope.schemas.run import Run

_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
# How many records of a folder's file are looked at for a run, if its name says that it is JSON and if not.
_PROBED = {True: 100, False: 2}

_Found = tuple[str, Transcript | Problem]


def read_runs(
    path: Path, progress: Callable[[int], object] = int, keep_spans: Callable[[Json], None] | None = None
) -> Iterator[tuple[Run, str] | Problem]:
    """Each run of a file or folder, with a fingerprint of its content. The options are those of Reader."""
    return (item if isinstance(item, Problem) else item[1:] for item in Reader(progress, keep_spans).runs([path]))


class Reader:
    """`progress` is told how many bytes have been read. OTLP records go to `keep_spans`, which may raise ValueError."""

    def __init__(
        self, progress: Callable[[int], object] = int, keep_spans: Callable[[Json], None] | None = None
    ) -> None:
        self.skipped = 0
        self.first_skipped: Source | None = None
        self._progress, self._keep_spans, self._bytes = progress, keep_spans, 0

    def runs(self, paths: Iterable[Path]) -> Iterator[tuple[str, Run, str] | Problem]:
        """Each with where it stands, and a fingerprint."""
        for where, found in self._transcripts(paths):
            try:
                yield found if isinstance(found, Problem) else (where, found.run(), found.fingerprint)
            except ValueError as error:
                yield Problem(where, str(error))

    def _transcripts(self, paths: Iterable[Path]) -> Iterator[_Found]:
        with closing(Exchanges()) as exchanges:
            for path in paths:
                is_empty = True
                for where, found in chain.from_iterable(map(self._read, sources_of(path))):
                    is_empty = False
                    if isinstance(found, Transcript) and found.is_exchange:
                        exchanges.add(where, found)
                    elif found:
                        yield where, found
                if is_empty:
                    yield str(path), Problem(str(Source(path)), "it holds no runs")
            yield from exchanges.transcripts()

    def _read(self, source: Source) -> Iterator[tuple[str, Transcript | Problem | None]]:
        """None stands for a record that was kept for later."""
        done = self._bytes + source.size()
        records = _paired(each for record in records_of(source, self._count) for each in _unpacked(*record))
        with closing(LooseMessages()) as loose:
            in_messages = False
            for where, record in self._if_related(source, records) if source.found else records:
                try:
                    if isinstance(record, Problem):
                        loose.note_gap()
                        yield where, record
                    elif self._keep_spans and shapes.is_otlp(record):
                        self._keep_spans(record)
                        yield where, None
                    elif shapes.message_in(record) is not None or (in_messages and _is_lone_response(record)):
                        in_messages = True
                        loose.add(where, shapes.session_of(record), messages_of(record))
                    else:
                        yield where, transcript_of(record)
                except ValueError as error:
                    loose.note_gap()
                    yield where, Problem(where, str(error))
            yield from loose.transcripts()
        self._count(max(done - self._bytes, 0))

    def _if_related(self, source: Source, records: Iterator[Record]) -> Iterator[Record]:
        """A folder's file is left out if it shows no run, unless it is meant to be JSON and is broken."""
        is_json, first = bool(_JSON_NAME.search(source.path.name)), list[Record]()
        for where, record in islice(records, _PROBED[is_json]):
            if shapes.is_judges(record):
                break
            first.append((where, record))
            is_lost = isinstance(record, Problem) and (is_json or where == str(source))
            if is_lost or _shows_a_run(record):
                return chain(first, records)
        self.skipped += 1
        self.first_skipped = self.first_skipped or source
        return iter(())

    def _count(self, size: int) -> None:
        self._bytes += size
        self._progress(self._bytes)


def _shows_a_run(record: Json) -> bool:
    """A list of people has roles too."""
    first = record[0] if isinstance(record, list) and record else record
    role = (shapes.message_in(first) or {}).get("role", "assistant")
    return shapes.is_record(record) and str(role).strip().lower() in ROLES


def _unpacked(where: str, record: Json) -> Iterator[Record]:
    record = shapes.opened(record)
    if (held := shapes.records_in(record)) is None:
        yield where, record
        return
    for number, each in enumerate(held, 1):
        yield from _unpacked(f"{where}, run {number}" if held[1:] else where, each)


def _paired(records: Iterable[Record]) -> Iterator[Record]:
    """A request and the response on the next line are one record."""
    waiting: Record | None = None
    for where, record in records:
        is_reply = isinstance(record, dict) and record.get("role") == "assistant"
        if waiting and (is_reply or _is_lone_response(record)):
            yield waiting[0], waiting[1] | {"response": record}
            waiting = None
            continue
        if waiting:
            yield waiting
        is_request = isinstance(record, dict) and not record.keys().isdisjoint(("model", "request", "body"))
        waiting = (
            (where, record) if is_request and shapes.request_in(record) and not shapes.response_in(record) else None
        )
        if not waiting:
            yield where, record
    if waiting:
        yield waiting


def _is_lone_response(record: Json) -> bool:
    return bool(shapes.response_in(record)) and not shapes.request_in(record)
