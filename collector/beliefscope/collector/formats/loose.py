"""Runs from a file that has one message a line."""

import pickle
from collections.abc import Iterator
from itertools import groupby

from beliefscope.collector.formats.records import MAX_RECORD, Problem
from beliefscope.collector.formats.scratch import scratch
from beliefscope.collector.formats.transcript import Transcript
from beliefscope.schemas.chat import Message

_TABLES = """
    CREATE TABLE runs (number INTEGER PRIMARY KEY, session TEXT UNIQUE, place BLOB);
    CREATE TABLE lines (run INTEGER, messages BLOB);
    CREATE INDEX by_run ON lines (run);
"""


class LooseMessages:
    """Those that name no session are one run, until the system prompt that it began with comes again."""

    def __init__(self) -> None:
        self._database = scratch(_TABLES)
        self._run: int | None = None
        self._first: Message | None = None

    def add(self, where: str, session: str | None, messages: list[Message]) -> None:
        if session is not None:
            known = self._database.execute("SELECT number FROM runs WHERE session = ?", [session]).fetchone()
            self._run, self._first = known[0] if known else self._open(where, session), None
        elif self._run is None or (self._first and self._first.role == "system" and messages[:1] == [self._first]):
            self._run, self._first = self._open(where, None), next(iter(messages), None)
        self._database.execute("INSERT INTO lines VALUES (?, ?)", [self._run, pickle.dumps(messages)])

    def note_gap(self) -> None:
        """What a lost line held must not be taken for the agent's invention."""
        if self._run is not None:
            self.add("", None, [Message("assistant", opaque=True)])

    def transcripts(self) -> Iterator[tuple[str, Transcript | Problem]]:
        every = "SELECT number, session, place, messages FROM runs JOIN lines ON run = number ORDER BY run, lines.rowid"
        for (_, session, place), rows in groupby(self._database.execute(every), lambda row: row[:3]):
            where, size, messages = pickle.loads(place), 0, list[Message]()
            for *_, held in rows:
                if (size := size + len(held)) > MAX_RECORD:
                    yield where, Problem(where, f"the run that starts here is over {MAX_RECORD >> 20} MiB")
                    break
                messages += pickle.loads(held)
            else:
                yield where, Transcript({"id": session} if session else {}, [], messages)

    def close(self) -> None:
        self._database.close()

    def _open(self, where: str, session: str | None) -> int | None:
        return self._database.execute("INSERT INTO runs VALUES (NULL, ?, ?)", [session, pickle.dumps(where)]).lastrowid
