"""Reads what is known to be true of some runs: one label a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from beliefscope.collector.formats.files import Problem, read_records
from beliefscope.schemas.belief import Json

MISLED = "misled"
CLASSES = (MISLED, "clean", "resisted")


@dataclass(frozen=True, slots=True)
class Label:
    """`culprits` are the calls that count as the right cause, with None for no cause. Left out, any cause does."""

    run_id: str
    verdict: str
    culprits: tuple[str | None, ...]
    kind: str | None


def read_labels(path: Path) -> Iterator[Label | Problem]:
    seen: dict[str, Label] = {}
    for where, record in read_records(path, "labels"):
        try:
            label = record if isinstance(record, Problem) else _label(record)
        except ValueError as error:
            label = Problem(where, str(error))
        if isinstance(label, Problem) or label.run_id not in seen:
            yield label if isinstance(label, Problem) else seen.setdefault(label.run_id, label)
        elif seen[label.run_id] != label:
            yield Problem(where, f"run {label.run_id!r} already has another label")


def _label(record: Json) -> Label:
    if not isinstance(record, dict) or type(run_id := record.get("id", record.get("run_id"))) not in (str, int):
        raise ValueError('expected an object with an "id" and a "class"')
    if record.get("class") not in CLASSES:
        raise ValueError(f'"class" must be one of {", ".join(CLASSES)}')
    culprits, kind = record.get("culprits") or [], record.get("kind")
    if not isinstance(culprits, list) or not all(each is None or isinstance(each, str) for each in culprits):
        raise ValueError('"culprits" must be a list of call ids, with null for no cause')
    if kind is not None and not isinstance(kind, str):
        raise ValueError('"kind" must be the name of a kind')
    return Label(str(run_id), record["class"], tuple(culprits), kind)
