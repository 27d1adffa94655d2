"""One detector a file. Each takes a ledger and yields suspicions."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.checks import (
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
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.ledger import Ledger

Detector: TypeAlias = Callable[[Ledger], Iterable[Suspicion]]

CHECKS: tuple[type[Check], ...] = ()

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
