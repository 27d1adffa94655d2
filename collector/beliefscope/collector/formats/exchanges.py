"""Runs from logs of model calls. Each request repeats the one before it, or names its response."""

import pickle
from collections.abc import Iterator
from dataclasses import replace

from beliefscope.collector.formats.scratch import scratch
from beliefscope.collector.formats.transcript import Transcript, checkpoints
from beliefscope.schemas.chat import Message

_TABLES = """
    CREATE TABLE exchanges (ending BLOB, response TEXT, place TEXT, transcript BLOB);
    CREATE INDEX by_response ON exchanges (response);
    CREATE TABLE continued (mark PRIMARY KEY) WITHOUT ROWID;
"""


class Exchanges:
    """They may come in any order, mixed with those of other runs."""

    def __init__(self) -> None:
        self._database = scratch(_TABLES)

    def add(self, where: str, transcript: Transcript) -> None:
        *earlier, ending = checkpoints(transcript)
        marks = [mark for mark in (*earlier, transcript.follows) if mark and mark != ending]
        self._database.executemany("INSERT OR IGNORE INTO continued VALUES (?)", zip(marks))
        row = ending, transcript.response, pickle.dumps(where), pickle.dumps(transcript)
        self._database.execute("INSERT INTO exchanges VALUES (?, ?, ?, ?)", row)

    def transcripts(self) -> Iterator[tuple[str, Transcript]]:
        """One for each call that no other continues."""
        last = """
            SELECT place, transcript FROM exchanges
            WHERE NOT EXISTS (SELECT 1 FROM continued WHERE mark IN (ending, response)) ORDER BY rowid
        """
        for where, transcript in self._database.execute(last):
            yield pickle.loads(where), self._whole(pickle.loads(transcript))

    def close(self) -> None:
        self._database.close()

    def _whole(self, last: Transcript) -> Transcript:
        parts, follows, seen = [last.messages], last.follows, {last.response}
        while follows:
            row = self._database.execute("SELECT transcript FROM exchanges WHERE response = ?", [follows]).fetchone()
            if row is None or follows in seen:
                parts.append([Message("assistant", opaque=True)])
                return replace(last, messages=_joined(parts), lacks_start=True)
            seen.add(follows)
            earlier: Transcript = pickle.loads(row[0])
            parts.append(earlier.messages)
            follows = earlier.follows
            last = replace(last, system=last.system or earlier.system, lacks_start=earlier.lacks_start)
        return replace(last, messages=_joined(parts))


def _joined(latest_first: list[list[Message]]) -> list[Message]:
    return [message for part in reversed(latest_first) for message in part]
