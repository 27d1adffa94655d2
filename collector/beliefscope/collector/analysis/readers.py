"""The built-in readers of assertions."""

from beliefscope.collector.analysis.read.constraints import Constraints
from beliefscope.collector.analysis.read.facts import FactReader
from beliefscope.collector.analysis.read.hypotheses import Hypotheses
from beliefscope.collector.analysis.read.reader import Reader
from beliefscope.collector.analysis.read.successes import Successes

READERS: tuple[type[Reader], ...] = (
    Constraints,
    Hypotheses,
    Successes,
    FactReader,
)
