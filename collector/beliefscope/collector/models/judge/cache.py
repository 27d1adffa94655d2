"""Where the commands that have no server keep the judge's answers, and what they have spent."""

import json
import os
import sqlite3
import threading
from pathlib import Path
from typing import Any

from beliefscope.collector.errors import Refusal
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.records import from_data, to_data

_TABLES = """
CREATE TABLE IF NOT EXISTS judgements (run_id TEXT, model TEXT, id TEXT, body TEXT, UNIQUE (run_id, model, id));
CREATE TABLE IF NOT EXISTS spending (day INTEGER, request_id TEXT, tokens INTEGER, PRIMARY KEY (day, request_id));
"""


def default_cache() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BELIEFSCOPE_JUDGE_CACHE") or folder / "beliefscope" / "judge.sqlite")


class JudgeCache:
    """Threads and processes may share it. Only its owner can read the file, since answers tell of the runs."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._lock = (path or default_cache()).expanduser(), threading.Lock()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
            self._database = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
            self._database.executescript(_TABLES)
        except (OSError, sqlite3.Error) as error:
            raise self._refusal(error) from None

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def judgements(self, run_id: str, model: str) -> list[Judgement]:
        """Return them oldest first. Those about another run of the same id won't be in force."""
        query = "SELECT body FROM judgements WHERE run_id = ? AND model = ? ORDER BY rowid"
        return [from_data(Judgement, json.loads(body)) for (body,) in self._execute(query, ascii(run_id), model)]

    def add(self, run_id: str, judgement: Judgement) -> None:
        body = json.dumps(judgement, default=to_data)
        self._execute("REPLACE INTO judgements VALUES (?, ?, ?, ?)", ascii(run_id), judgement.model, judgement.id, body)

    def spent(self, day: int) -> int:
        return int(self._execute("SELECT total(tokens) FROM spending WHERE day = ?", day)[0][0])

    def spend(self, day: int, request_id: str, tokens: int, is_settled: bool) -> None:
        self._execute("REPLACE INTO spending VALUES (?, ?, ?)", day, request_id, tokens)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Exception) -> Refusal:
        reason = getattr(error, "strerror", None) or error
        return Refusal(f"The judge's answers can't be kept in {self.path} ({reason}); give another --judge-cache.")
