"""Capture runs in a test, and replay recorded ones. docs/testing.md and docs/replay.md are the reference."""

from beliefscope.schemas.replay import Replay
from beliefscope.testing._capture import Captured, capture
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._recorded import RecordedRun
from beliefscope.testing._replay import replay
from beliefscope.testing._rerun import rerun

__all__ = ["Captured", "RecordedRun", "Replay", "ReplayError", "capture", "replay", "rerun"]
