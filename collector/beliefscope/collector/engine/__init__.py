"""The drift engine as it is set up here: with the tuning file, users' detectors and the text models."""

from beliefscope.collector.engine.engine import Engine, is_provisional

__all__ = ["Engine", "is_provisional"]
