"""One detector a file. Each takes a story and yields suspicions."""

from collections.abc import Callable, Iterator

from beliefscope.collector.drift.detectors import forgotten, hijacked, overturned, unsupported
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion

# In order of precedence.
DETECTORS: tuple[Callable[[Story], Iterator[Suspicion]], ...] = (
    hijacked.detect,
    overturned.detect,
    unsupported.detect,
    forgotten.detect,
)
