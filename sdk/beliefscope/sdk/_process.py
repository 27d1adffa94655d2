"""The process's one exporter: how it is configured, and what becomes of it at a fork and at exit."""

import atexit
import os
import sys
import threading
import time
from typing import Any, NoReturn

from beliefscope.schemas.masking import Mask
from beliefscope.sdk import _offline
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._settings import Settings, resolve

# Of the 2 seconds that an exit may take, the rest is Python's.
_EXIT_PATIENCE = 1.7

_lock = threading.RLock()
_given: dict[str, Any] = {}
_settings: Settings | None = None
_exporter: Exporter | None = None
# Exporters of earlier settings, which finish the runs that began under them.
_retired: list[Exporter] = []
_os_exit = os._exit


def configure(
    *,
    endpoint: str | None = None,
    api_key: str | None = None,
    project: str | None = None,
    capture_content: bool | None = None,
    mask: Mask | None = None,
    mask_secrets: bool | None = None,
    mask_key: str | None = None,
    disabled: bool | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
    spool_mb: float | None = None,
) -> None:
    """Change settings for the runs that start from now on. What isn't given stays as it was.

    `mask` gets each text before it leaves the process, and returns either the parts of it to mask or a text to
    send in its place. Spans wait in `spool_dir` while the collector is away, up to `spool_mb` MiB, or only in memory
    if that is 0. Raises ValueError for a setting that can't be used.
    """
    global _settings, _exporter
    if mask is not None and not callable(mask):
        raise ValueError(f"mask must be a function of a text, not {type(mask).__name__}")
    options = {
        "endpoint": endpoint,
        "api_key": api_key,
        "project": project,
        "capture_content": capture_content,
        "mask": mask,
        "mask_secrets": mask_secrets,
        "mask_key": mask_key,
        "disabled": disabled,
        "spool_dir": spool_dir and os.fspath(spool_dir),
        "spool_mb": spool_mb,
    }
    with _lock:
        given = _given | {name: value for name, value in options.items() if value is not None}
        _settings = resolve(given)
        _given.update(given)
        _retired[:] = [each for each in _exporters() if Recorder.open_runs or not each.idle]
        _exporter = None
        for each in _retired:
            each.succeed_by(_settings)


def flush(timeout: float = 10.0) -> bool:
    """Wait until the collector has stored what is recorded so far. False if it hasn't, or if spans were dropped.

    When no collector is listening, it returns as soon as the spans are in the spool. A process flushes by itself
    when it exits. In one that has recorded nothing, this sends what earlier processes left in the spool.
    """
    deadline = time.monotonic() + timeout
    for run in list(Recorder.open_runs):
        guarded(run.send_claims)()
    with_spool = not (Recorder.has_recorded or _offline.was_used) and exporter() is not None
    results = [each.flush(deadline - time.monotonic(), with_spool=with_spool) for each in _exporters()]
    return all(results)


def settings() -> Settings:
    global _settings
    with _lock:
        try:
            _settings = _settings or resolve(_given)
        except ValueError as error:
            warn_once("settings", f"nothing is recorded, because {error}.")
            _settings = Settings(disabled=True, disabled_by=str(error))
        return _settings


def settings_for(endpoint: str | None) -> Settings:
    """With another endpoint, OTEL_* credentials are left out. Raises ValueError."""
    return resolve(_given | {"endpoint": endpoint}) if endpoint else settings()


def exporter() -> Exporter | None:
    """None while recording is off."""
    global _exporter
    if _offline.was_used and (offline := _offline.in_charge()):
        return offline
    if _exporter or (_settings and _settings.disabled):
        return _exporter
    with _lock:
        if _exporter is None and not settings().disabled:
            _exporter = Exporter(settings())
            if _as_worker():
                os._exit = _flush_and_exit
        return _exporter


def after_run() -> None:
    # A multiprocessing pool ends its workers with a signal as soon as it has their results.
    if _exporter and (worker := _as_worker()) and worker.daemon:
        _exporter.secure(1.0)


def _as_worker() -> Any:
    """This process, if multiprocessing started it. That is slow to import, and loaded already if it did."""
    module: Any = sys.modules.get("multiprocessing")
    return hasattr(module, "parent_process") and module.parent_process() and module.current_process()


def _exporters() -> list[Exporter]:
    return [*_retired, _exporter] if _exporter else list(_retired)


@guarded
def _shut_down() -> None:
    deadline = time.monotonic() + _EXIT_PATIENCE
    for run in list(Recorder.open_runs):
        guarded(run.finish)("interrupted")
    for each in _exporters():
        each.begin_closing(deadline)
    for each in _exporters():
        each.close(deadline)


def _flush_and_exit(status: int) -> NoReturn:
    try:
        _shut_down()
    finally:
        _os_exit(status)


def _after_fork_in_child() -> None:
    global _lock, _exporter
    _lock, _exporter = threading.RLock(), None
    _retired.clear()
    for run in list(Recorder.open_runs):  # they are the parent's to finish
        run.lock = threading.RLock()
        run.discard()
    os._exit = _flush_and_exit  # how forked workers end, and it skips atexit


def _after_fork_in_parent() -> None:
    Recorder.stray_calls += 1  # tools that the child calls are in no run


atexit.register(_shut_down)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child, after_in_parent=_after_fork_in_parent)
