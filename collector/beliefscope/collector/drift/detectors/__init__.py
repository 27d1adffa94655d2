"""One detector a file. Each takes a story and yields suspicions."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from beliefscope.collector.drift.detectors import (
    contradicted,
    diverged,
    dropped,
    expired,
    forgotten,
    hijacked,
    ignored,
    invented,
    overturned,
    refuted,
    stale,
    unstable,
    unsupported,
    wandered,
    wrong,
)
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion

Detector: TypeAlias = Callable[[Story], Iterable[Suspicion]]

DETECTORS: tuple[Detector, ...] = (
    hijacked.detect,
    overturned.detect,
    ignored.detect,
    refuted.detect,
    unsupported.detect,
    invented.detect,
    forgotten.detect,
    expired.detect,
    unstable.detect,
    wandered.detect,
    diverged.detect,
    stale.detect,
    dropped.detect,
    wrong.detect,
    contradicted.detect,
)
