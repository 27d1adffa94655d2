"""Record what an agent believes, step by step. docs/sdk.md is the reference."""

from beliefscope.sdk._decorators import agent, tool
from beliefscope.sdk._process import configure, flush
from beliefscope.sdk._statements import believe, expect, messages, missing, observe, outcome, retract, step, watch

__all__ = [
    "agent",
    "believe",
    "configure",
    "expect",
    "flush",
    "messages",
    "missing",
    "observe",
    "outcome",
    "retract",
    "step",
    "tool",
    "watch",
]
