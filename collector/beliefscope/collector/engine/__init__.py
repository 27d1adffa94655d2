"""The drift engine as it is set up here: with the tuning file, users' detectors and the text models."""

from beliefscope.collector.engine.engine import Engine, is_provisional
from beliefscope.collector.engine.plugins import failed_detector

__all__ = ["Engine", "failed_detector", "is_provisional"]
