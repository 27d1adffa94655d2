"""Opens the database, and lends out clients."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl, unquote, urlsplit

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.binding import quote_identifier
from clickhouse_connect.driver.common import version_at_least

from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.store.cluster import SETTINGS, Cluster
from beliefscope.collector.store.migrate import migrate

DATABASE = "beliefscope"
OLDEST_CLICKHOUSE = "25.8"
# Else a replicated table drops a block that repeats an earlier one, even if that has been deleted since. From 26.2 on
# only the second has any effect, and an older server refuses it.
_KEEP_REPEATS = {"insert_deduplicate": "0", "deduplicate_insert": "disable"}

# Its warnings repeat errors that are raised anyway, and may hold the server's address with its password.
logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)


class Database:
    """A client serves one call at a time, so each caller gets its own: a slow read never holds up a write."""

    def __init__(
        self,
        connect: Callable[[str | None], Client],
        name: str,
        place: str,
        lock: IO[str] | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        """`lock` is closed last, also when opening fails."""
        self._connect, self.name, self.cluster = connect, name, cluster
        self.is_embedded = lock is not None
        self._idle: list[Client] = []
        self._closed = False
        self._resources = ExitStack()
        if lock:
            self._resources.enter_context(lock)
        try:
            # The embedded engine stops when its last client closes, so this one stays open.
            admin = self._resources.enter_context(connect(None))
            if not is_supported(admin.server_version):
                raise Refusal(
                    f"{place} can't be used: that is ClickHouse {admin.server_version}, and Beliefscope needs "
                    f"{OLDEST_CLICKHOUSE} or later. Nothing in it was changed."
                )
            exists = "SELECT count() FROM system.databases WHERE name = {name:String}"
            if not admin.query(exists, {"name": name}).result_rows[0][0]:
                admin.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(name)} {cluster.on if cluster else ''}")
            self._idle.append(connect(name))
            migrate(self._idle[0], place, cluster)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def client(self) -> Iterator[Client]:
        if self._closed:
            raise StoreUnavailable("the store is closed")
        client = None
        try:
            try:
                client = self._idle.pop()
            except IndexError:
                client = self._connect(self.name)
            yield client
        except Exception as error:
            reason = "ClickHouse doesn't answer" if _is_silence(error) else _first_line(error)
            raise StoreUnavailable(reason) from error
        finally:
            if client:
                self._idle.append(client)

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()
        self._resources.close()


def is_supported(version: str | None) -> bool:
    return version_at_least(version, OLDEST_CLICKHOUSE)


def open_embedded(folder: Path) -> Database:
    path = str(folder.resolve() / "clickhouse")
    if "?" in path:  # the engine would take the rest for options, and write elsewhere
        raise Refusal(f"The data folder {folder} can't be used: its path has a question mark in it.")
    lock = _lock(folder)

    def connect(database: str | None) -> Client:
        options: dict[str, Any] = {"database": database} if database else {}
        return clickhouse_connect.get_client(interface="chdb", path=path, **options)

    try:
        return Database(connect, DATABASE, f"The data folder {folder}", lock)
    except (Refusal, ImportError):
        raise
    except Exception as error:
        raise Refusal(f"The data folder {folder} can't be opened: {_first_line(error)}") from error


def open_server(url: str, cluster: str | None = None) -> Database:
    """The URL's query may hold ClickHouse settings."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        parts, port = urlsplit(""), None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Refusal("--clickhouse takes the URL of ClickHouse's HTTP interface, such as http://user:pw@host:8123/db.")
    place = f"ClickHouse at {parts.netloc.rpartition('@')[2]}"
    # A server may default to answering before it has written.
    settings: dict[str, Any] = {"async_insert": 0}
    # The second is for ClickHouse Cloud, where one address leads to any of several replicas. A plain server ignores it.
    settings |= SETTINGS if cluster else {"select_sequential_consistency": 1}
    settings |= parse_qsl(parts.query)

    def connect(database: str | None) -> Client:
        options: dict[str, Any] = {"database": database} if database else {}
        client = clickhouse_connect.get_client(
            interface=parts.scheme,
            host=f"[{parts.hostname}]" if ":" in str(parts.hostname) else parts.hostname,
            port=port or (8443 if parts.scheme == "https" else 8123),
            username=unquote(parts.username or "default"),
            password=unquote(parts.password or ""),
            autogenerate_session_id=False,
            connect_timeout=3,
            send_receive_timeout=60,
            settings=settings,
            **options,
        )
        for setting in (_KEEP_REPEATS.keys() - settings.keys()) & client.server_settings.keys():
            client.set_client_setting(setting, _KEEP_REPEATS[setting])
        return client

    try:
        name = unquote(parts.path.strip("/")) or DATABASE
        return Database(connect, name, f"The database in {place}", cluster=Cluster(cluster, name) if cluster else None)
    except Refusal:
        raise
    except Exception as error:
        reason = "it doesn't answer" if _is_silence(error) else _first_line(error)
        raise Refusal(f"{place} can't be used: {reason.rstrip('.')}.") from error


def _lock(folder: Path) -> IO[str]:
    if os.name != "posix":
        raise Refusal("Embedded ClickHouse runs on Linux and macOS; here, use --clickhouse URL.")
    import fcntl

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "beliefscope.lock").open("a+")
    except OSError as error:
        raise Refusal(f"The data folder {folder} can't be used: {(error.strerror or '').lower()}.") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.seek(0)
        holder = lock.read(20).strip() or "unknown"
        lock.close()
        raise Refusal(
            f"The data folder {folder} is in use by another Beliefscope process (pid {holder}); "
            "stop it, or choose another folder with --data."
        ) from None
    lock.truncate(0)
    lock.write(str(os.getpid()))
    lock.flush()
    return lock


def _is_silence(error: Exception) -> bool:
    """The driver's own message for that is mostly the request's URL."""
    return "Max retries" in str(error)


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
