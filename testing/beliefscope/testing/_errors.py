"""What is raised to the user, and into the agent."""

from beliefscope.collector.errors import Refusal


class ReplayError(Refusal):
    """The agent can't be run again as asked. The message says what to change."""


class TrialEnded(BaseException):
    """Stops the agent. It is no Exception, so that the agent doesn't take it for a tool's failure and carry on."""
