"""The drift engine as it is set up here: with the tuning file, users' detectors and the text models."""

from beliefscope.collector.engine.analysis import ROUNDS, Analysis, Examination, Rules, is_provisional
from beliefscope.collector.engine.engine import Engine
from beliefscope.collector.engine.models import Answers, Question
from beliefscope.collector.engine.plugins import Plugin, failed_detector, installed_plugins

__all__ = [
    "ROUNDS",
    "Analysis",
    "Answers",
    "Engine",
    "Examination",
    "Plugin",
    "Question",
    "Rules",
    "failed_detector",
    "installed_plugins",
    "is_provisional",
]
