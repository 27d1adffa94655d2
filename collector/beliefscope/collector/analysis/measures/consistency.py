"""Trajectory consistency: how alike the sequences of tool calls are among runs of one input."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from typing import TypeAlias

from rapidfuzz.distance import Levenshtein

from beliefscope.schemas.measures import Consistency
from beliefscope.schemas.run import Run, Step

# Comparing two paths costs the product of their lengths.
MAX_PATH = 1000

Path: TypeAlias = tuple[int, ...]


def input_of(run: Run, earlier: int = 0) -> int:
    """Equal for runs of one version that began alike, or 0 where that can't be told.

    `earlier` is the input of the conversation's turn before. The system prompt belongs to the version.
    """
    if not run.start or not run.end or run.start.incomplete:
        return 0
    who, first = run.identity, run.steps[:1]
    told = [each.content for step in first if not step.number for each in step.observations if each.source != "system"]
    inherited = {belief.key: belief.value for belief in run.start.inherited}
    began = json.dumps(
        [who.project, who.agent, who.version, run.start.request, inherited, told, earlier], sort_keys=True
    )
    return int.from_bytes(hashlib.sha256(began.encode()).digest()[:8]) or 1


def tools_in(step: Step) -> list[str]:
    """Sorted, since parallel calls end in any order."""
    return sorted(call.tool for call in step.calls if call.parent_call_id is None)


def path_of(run: Run) -> Path:
    return tuple(zlib.crc32(tool.encode()) for step in run.steps for tool in tools_in(step))[:MAX_PATH]


def consistency(path: Path, runs_by_path: Mapping[Path, int]) -> Consistency | None:
    """`runs_by_path` counts the runs of the input, this one included."""
    peers = {other: runs - (other == path) for other, runs in runs_by_path.items()}
    if not (count := sum(peers.values())):
        return None
    alike = sum(runs * Levenshtein.normalized_similarity(path, other) for other, runs in peers.items())
    return Consistency(round(alike / count, 4), count)
