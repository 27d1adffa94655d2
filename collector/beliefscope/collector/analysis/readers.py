"""The built-in readers of assertions."""

from beliefscope.collector.analysis.read.reader import Reader

READERS: tuple[type[Reader], ...] = ()
