"""The drift engine. Runs go in and reports come out, with no I/O. docs/drift.md gives the rules."""

from beliefscope.collector.analysis.analyser import Analyser, Examined, analyze, examine
from beliefscope.collector.analysis.report import ENGINE_VERSION

__all__ = ["ENGINE_VERSION", "Analyser", "Examined", "analyze", "examine"]
