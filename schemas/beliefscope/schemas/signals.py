"""The exceptions by which frameworks steer an agent. They are no failures."""

from typing import Final, Literal

from beliefscope.schemas.run import RETRY_REQUESTED, Call, Ending

Signal = Literal["pause", "handover", "retry"]

# How a run ends that one of them leaves.
ENDINGS: Final[dict[Signal, Ending]] = {"pause": "interrupted", "handover": "ok", "retry": "interrupted"}

# A name that any program might give to a real error stands with its package.
_SIGNALS: dict[str, Signal] = {
    # LangGraph
    "GraphBubbleUp": "pause",
    "GraphInterrupt": "pause",
    "NodeInterrupt": "pause",
    "GraphDrained": "pause",
    "ParentCommand": "handover",
    # Pydantic AI
    "ApprovalRequired": "pause",
    "CallDeferred": "pause",
    "ModelRetry": "retry",
    "ToolRetryError": "retry",
    "RetryModelRequest": "retry",
    "SkipModelRequest": "handover",
    "SkipToolExecution": "handover",
    "SkipToolValidation": "handover",
    # Agno
    "RetryAgentRun": "retry",
    "StopAgentRun": "handover",
    # Microsoft's Agent Framework
    "UserInputRequiredException": "pause",
    "MiddlewareTermination": "handover",
    # CrewAI, LlamaIndex, Genkit, MCP, Strands, Google's ADK and Temporal, in that order
    "HumanFeedbackPending": "pause",
    "WaitingForEvent": "pause",
    "GenkitInterrupt": "pause",
    "ToolInterruptError": "pause",
    "UrlElicitationRequiredError": "pause",
    "strands.InterruptException": "pause",
    "google.NodeInterruptedError": "pause",
    "ContinueAsNewError": "handover",
}


def signal_named(name: str) -> Signal | None:
    """Return what an exception's class stands for. Its name may begin with its module's."""
    own = name.rpartition(".")[2].partition("[")[0]
    return _SIGNALS.get(own) or _SIGNALS.get(f"{name.partition('.')[0]}.{own}")


def signal_of(error: BaseException | None) -> Signal | None:
    """A task group wraps what its tasks raise, which is a signal if they all are."""
    if isinstance(error, BaseExceptionGroup):
        inner = [signal_of(each) for each in error.exceptions]
        return inner[0] if all(inner) else None
    classes = () if error is None else type(error).__mro__
    return next(filter(None, (signal_named(f"{each.__module__}.{each.__name__}") for each in classes)), None)


def steer(call: Call, signal: Signal, message: str) -> None:
    """Record that a signal ended the call. A paused one has no result yet, and the model reads a retry's message."""
    call.answered, call.failure = signal != "pause", None
    call.result = RETRY_REQUESTED + message if signal == "retry" else None
