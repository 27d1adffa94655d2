"""Fills an empty store from a backup or another store, so that nobody takes half of the rows for all of them."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Protocol

from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.store import Store
from beliefscope.collector.store.copying import Copying, Table, being_filled_since


class Source(Protocol):
    def tables(self) -> list[Table]: ...

    def pieces(self, table: Table) -> Generator[bytes]: ...

    def count(self, table: str) -> int: ...


def fill(target: Copying, source: Source, advance: Callable[[int], object] = int) -> None:
    """`advance` hears how many more rows are done. Raises Refusal, after which it can be called again."""
    tables = source.tables()
    if lacking := [name for table in tables for name in target.lacks(table)]:
        raise Refusal(f"Nothing was copied, because this version has no place for {', '.join(lacking[:5])}.")
    if in_use := target.in_use():
        raise Refusal(
            f"Nothing was copied, because the store is not empty: it has rows in {', '.join(in_use)}. "
            "Name a new folder or database."
        )
    if hosts := target.hosts_serving():
        raise Refusal(f"Nothing was copied, because a server on {hosts[0]} is using the store; stop it first.")
    try:
        target.begin()
        for table in tables:
            with closing(source.pieces(table)) as pieces:
                for piece in pieces:
                    target.add(table, piece)
                    advance(piece.count(b"\n"))
        for name in (table.name for table in tables if target.takes(table.name)):
            if (arrived := target.count(name)) != (sent := source.count(name)):
                raise Refusal(
                    f"The counts differ: {name} should have {sent:,} rows, and has {arrived:,}. "
                    "Stop every server that uses the new store, and run the command again."
                )
        target.finish()
    except StoreUnavailable as error:
        raise Refusal(f"The copy broke off ({error}). Run the command again; it starts over.") from None


def refuse_if_half_filled(store: Store) -> None:
    if being_filled_since(store.sql) is not None:
        raise Refusal(
            "This store is incomplete, because a `beliefscope restore` or `move` into it hasn't finished; "
            "wait for that command, or run it again."
        )
