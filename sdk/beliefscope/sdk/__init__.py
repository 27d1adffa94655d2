"""Record what an agent believes, step by step. docs/sdk.md is the reference."""

from beliefscope.schemas.ledger import LastingBelief
from beliefscope.sdk._context import compaction, context, memory_read, memory_write, skill
from beliefscope.sdk._decorators import agent, tool
from beliefscope.sdk._integrations import instrument
from beliefscope.sdk._ledger import ClaimRefused, LedgerUnavailable
from beliefscope.sdk._process import configure, flush
from beliefscope.sdk._recall import briefing, goals, recall, trajectory
from beliefscope.sdk._statements import believe, expect, messages, missing, observe, outcome, retract, step, watch
from beliefscope.sdk._tool_guard import PROCEED, DriftError, GuardUnavailable

__all__ = [
    "PROCEED",
    "ClaimRefused",
    "DriftError",
    "GuardUnavailable",
    "LastingBelief",
    "LedgerUnavailable",
    "agent",
    "believe",
    "briefing",
    "compaction",
    "configure",
    "context",
    "expect",
    "flush",
    "goals",
    "instrument",
    "memory_read",
    "memory_write",
    "messages",
    "missing",
    "observe",
    "outcome",
    "recall",
    "retract",
    "skill",
    "step",
    "tool",
    "trajectory",
    "watch",
]
