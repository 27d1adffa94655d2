"""A language model as one more reader and checker: what it is asked, and what is kept of its answer.

Nothing here sends anything. docs/judge.md is the reference.
"""

from beliefscope.collector.analysis.judge.question import Question
from beliefscope.collector.analysis.judge.transcript import Transcript
from beliefscope.collector.analysis.judge.verification import BadAnswer

__all__ = ["BadAnswer", "Question", "Transcript"]
