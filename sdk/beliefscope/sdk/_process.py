"""The process's one exporter: how it is configured, and what becomes of it at a fork and after a run."""

import os
import sys
import threading
import time
from typing import Any

from beliefscope.schemas.masking import Mask
from beliefscope.sdk import _offline
from beliefscope.sdk._exit import Exit
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import current, live_run, stop_if_halted
from beliefscope.sdk._settings import Settings, resolve

# Set by AWS Lambda, Google's Cloud Run functions and Azure Functions, which may freeze a process between requests.
_SERVERLESS = ("AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME")
# In seconds, for the end of a run there, and in a pool's worker or an atexit function that comes after the SDK's.
_SERVERLESS_PATIENCE, _LAST_PATIENCE = 2.0, 1.0

_lock = threading.RLock()
_given: dict[str, Any] = {}
_settings: Settings | None = None
_exporter: Exporter | None = None
# Exporters of earlier settings, which finish the runs that began under them.
_retired: list[Exporter] = []
_patience = 0.0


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
        _retired[:] = [each for each in _exporters() if Recorder.open_runs or not each.idle or each.has_dropped]
        _exporter = None
        for each in _retired:
            each.succeed_by(_settings)


def flush(timeout: float = 10.0) -> bool:
    """Wait until the collector has stored what is recorded so far. False if it hasn't, or if spans were dropped.

    That includes open steps, and what earlier processes left in the spool. Called in a run, it also makes the end of
    that run wait in the same way. When no collector is listening, it returns as soon as the spans are in the spool.
    """
    deadline, runs = time.monotonic() + timeout, list(Recorder.open_runs)
    if own := live_run(current.get()):
        guarded(own.refresh)()
        outermost = own.identity.root_run_id or own.identity.run_id
        next((run for run in runs if run.identity.run_id == outermost), own).patience = timeout
    for run in runs:
        if not isinstance(run.exporter, _offline.Offline):
            guarded(run.send_open_step)()
    if not (Recorder.has_recorded or _offline.was_used):
        exporter()
    results = [each.flush(deadline - time.monotonic()) for each in _exporters()]
    return all(results) and not settings().disabled_by


def settings() -> Settings:
    global _settings
    with _lock:
        try:
            _settings = _settings or resolve(_given)
        except ValueError as error:
            _settings = Settings(disabled=True, disabled_by=str(error))
        if _settings.disabled_by:
            warn_once("settings", f"nothing is recorded, because {_settings.disabled_by}.")
        return _settings


def settings_for(endpoint: str | None) -> Settings:
    """With another endpoint, OTEL_* credentials are left out. Raises ValueError."""
    return resolve(_given | {"endpoint": endpoint}) if endpoint else settings()


def exporter() -> Exporter | None:
    """None while recording is off."""
    global _exporter, _patience
    if _offline.was_used and (offline := _offline.in_charge()):
        return offline
    if _exporter or (_settings and _settings.disabled):
        return _exporter
    with _lock:
        if _exporter is None and not settings().disabled:
            _exporter, _patience = Exporter(settings()), _patience_here()
            _exit.wrap_os_exit()
            _exit.watch_signals()
        return _exporter


def after_run(run: Recorder) -> None:
    """Wait for the run's spans if the process may be frozen or killed once its agent has returned."""
    stop_if_halted()
    patience = max(run.patience, _LAST_PATIENCE if _exit.is_past else _patience)
    if patience and not (_exit.is_under_way or isinstance(run.exporter, _offline.Offline)):
        run.exporter.secure(patience)


def _patience_here() -> float:
    if any(map(os.environ.get, _SERVERLESS)):
        return _SERVERLESS_PATIENCE
    # A pool's workers may be killed as soon as it has their results. Its module is slow to import.
    module: Any = sys.modules.get("multiprocessing")
    is_worker = hasattr(module, "parent_process") and module.parent_process() and module.current_process().daemon
    return _LAST_PATIENCE if is_worker else 0.0


def exporters_like(own: Exporter) -> list[Exporter]:
    """That one, and any others that send to the same project of the same collector."""
    place = own.settings.url, own.settings.project
    return [
        own,
        *(each for each in _exporters() if each is not own and (each.settings.url, each.settings.project) == place),
    ]


def _exporters() -> list[Exporter]:
    return [*_retired, _exporter] if _exporter else list(_retired)


def _after_fork_in_child() -> None:
    global _lock, _exporter
    _lock, _exporter = threading.RLock(), None
    _retired.clear()
    for run in list(Recorder.open_runs):  # they are the parent's to finish
        run.lock = threading.RLock()
        run.discard()
    _exit.after_fork()


def _after_fork_in_parent() -> None:
    Recorder.stray_calls += 1  # tools that the child calls are in no run


_exit = Exit(_exporters)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child, after_in_parent=_after_fork_in_parent)
