"""What is raised to the user, and into the agent."""

import functools
import threading

from beliefscope.collector.errors import Refusal


class ReplayError(Refusal):
    """The agent can't be run again as asked. The message says what to change."""


class TrialEnded(BaseException):
    """Stops the agent. It is no Exception, so that the agent doesn't take it for a tool's failure and carry on."""


@functools.cache
def end_threads_quietly() -> None:
    """For good, since a thread may outlive its trial."""
    report = threading.excepthook
    threading.excepthook = lambda ended: None if ended.exc_type is TrialEnded else report(ended)
