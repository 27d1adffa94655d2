"""A database on disk for what has to wait until all files are read. It is gone once it is closed."""

import sqlite3


def scratch(tables: str) -> sqlite3.Connection:
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; {tables}")
    return database
