"""The project's ontology as this process knows it, which tells it which keys are critical."""

import json
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from weakref import WeakKeyDictionary

from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.wire import digest_of
from beliefscope.sdk._answers import ontology_of
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._ledger import TIMEOUT, LedgerUnavailable, ask

_QUICK_TIMEOUT = 1.0
_KEPT_FOR = 30.0
# How an OTLP receiver of another kind answers a route that it lacks.
_NO_SUCH_ROUTE = (404, 405, 501)

# For each exporter's collector: when it was last asked, and the last ontology that it gave.
_known: WeakKeyDictionary[Exporter, tuple[float, Ontology | None]] = WeakKeyDictionary()


def known_ontology(exporter: Exporter, insist: bool) -> Ontology | None:
    """None if the collector has never given this machine one. Unless told to `insist`, it asks twice a minute."""
    asked, known = _known.get(exporter, (-_KEPT_FOR, None))
    if time.monotonic() - asked >= _KEPT_FOR or (insist and known is None):
        if asked >= 0:  # other threads go on with what is known, but at first each must find out
            _known[exporter] = time.monotonic(), known
        saved = known or _saved(exporter)
        # With no copy to go by, a collector that is only slow would make a critical key pass for an ordinary one.
        is_patient = not saved and (insist or asked < 0)
        try:
            known = ask(exporter, "/ontology", ontology_of, TIMEOUT if is_patient else _QUICK_TIMEOUT)
        except LedgerUnavailable as error:
            known = saved or (Ontology() if error.status in _NO_SUCH_ROUTE else None)
        else:
            if known != saved:
                _save(exporter, known)
        _known[exporter] = time.monotonic(), known
    return known


def _file(exporter: Exporter) -> Path:
    if (folder := exporter.settings.folder) is None:
        raise FileNotFoundError("there is no cache folder")
    return folder / f"ontology-{digest_of(f'{exporter.settings.url} {exporter.settings.project}')}.json"


def _saved(exporter: Exporter) -> Ontology | None:
    try:
        return ontology_of(json.loads(_file(exporter).read_bytes()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _save(exporter: Exporter, ontology: Ontology) -> None:
    """For a process that starts while the collector is away."""
    with suppress(OSError):
        (path := _file(exporter)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            json.dump(asdict(ontology), file)
        os.replace(file.name, path)
