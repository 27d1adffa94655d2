"""Reads what is known to be true of some runs: one label a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from beliefscope.collector.formats.records import Problem, records_of
from beliefscope.collector.formats.sources import Source
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import KINDS

MISLED = "misled"
CLASSES = (MISLED, "clean", "resisted")

_FIELDS = {"class", "culprits", "kind"}


@dataclass(frozen=True, slots=True)
class Label:
    """`culprits` are the calls that count as the right cause, with None for no cause. Left out, any cause does."""

    run_id: str
    verdict: str
    culprits: tuple[str | None, ...]
    kind: str | None


def read_labels(path: Path) -> Iterator[Label | Problem]:
    seen: dict[str, Label] = {}
    where = None
    for where, record in records_of(Source(path)):
        try:
            label = record if isinstance(record, Problem) else _label(record)
        except ValueError as error:
            label = Problem(where, str(error))
        if isinstance(label, Problem) or label.run_id not in seen:
            yield label if isinstance(label, Problem) else seen.setdefault(label.run_id, label)
        elif seen[label.run_id] != label:
            yield Problem(where, f"run {label.run_id!r} already has another label")
    if where is None:
        yield Problem(str(Source(path)), "it holds no labels")


def _label(record: Json) -> Label:
    if not isinstance(record, dict) or type(run_id := record.get("id", record.get("run_id"))) not in (str, int):
        raise ValueError('expected an object with an "id" and a "class"')
    # Other fields are the user's own, but a slip in one of ours would silently change the score.
    for name in record.keys() - _FIELDS:
        if near := get_close_matches(name, sorted(_FIELDS - record.keys()), 1, 0.8):
            raise ValueError(f"there is no field {name!r} (did you mean {near[0]}?)")
    if record.get("class") not in CLASSES:
        raise ValueError(f'"class" must be one of {", ".join(CLASSES)}')
    culprits, kind = record.get("culprits") or [], record.get("kind")
    if not isinstance(culprits, list) or not all(each is None or isinstance(each, str) for each in culprits):
        raise ValueError('"culprits" must be a list of call ids, with null for no cause')
    if kind is not None and not isinstance(kind, str):
        raise ValueError('"kind" must be the name of a kind')
    if kind and kind not in KINDS and (near := get_close_matches(kind, KINDS, 1, 0.8)):
        raise ValueError(f"there is no kind {kind!r} (did you mean {near[0]}?)")
    return Label(str(run_id), record["class"], tuple(culprits), kind)
