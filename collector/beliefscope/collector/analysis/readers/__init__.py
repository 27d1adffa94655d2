"""The built-in readers of assertions. Unlike the parsers in `read`, they look things up in the ledger."""

from beliefscope.collector.analysis.readers.constraints import Constraints
from beliefscope.collector.analysis.readers.facts import FactReader
from beliefscope.collector.analysis.readers.hypotheses import Hypotheses
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.readers.successes import Successes

READERS: tuple[type[Reader], ...] = (
    Constraints,
    Hypotheses,
    Successes,
    FactReader,
)
