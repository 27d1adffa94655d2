"""The one way from stored spans to stored findings. docs/scaling.md describes it.

The server's threads do all the reading and writing. The engine runs only in analysis processes, in `process/`.
"""

from beliefscope.collector.pipeline.analysing import Analysing, Heard, Listener
from beliefscope.collector.pipeline.examiner import Examiner
from beliefscope.collector.pipeline.guard import MAX_RUNS, Busy, Guard, PendingCall
from beliefscope.collector.pipeline.launcher import BROKEN, Launcher
from beliefscope.collector.pipeline.live import MEMORY, Live
from beliefscope.collector.pipeline.news import News, Urgency, news_of_spans
from beliefscope.collector.pipeline.pipeline import Pipeline
from beliefscope.collector.pipeline.pool import Pool
from beliefscope.collector.pipeline.refill import Refill
from beliefscope.collector.pipeline.results import Results, Stamps, WindowResults
from beliefscope.collector.pipeline.staging import Staging
from beliefscope.collector.pipeline.translating import Translating
from beliefscope.collector.pipeline.unstaged import StoredUnstaged, Unstaged
from beliefscope.collector.pipeline.work_queue import AnalysisFailed, LocalQueue, Moved, WorkQueue, wait_for

__all__ = [
    "BROKEN",
    "MAX_RUNS",
    "MEMORY",
    "Analysing",
    "AnalysisFailed",
    "Busy",
    "Examiner",
    "Guard",
    "Heard",
    "Launcher",
    "Listener",
    "Live",
    "LocalQueue",
    "Moved",
    "News",
    "PendingCall",
    "Pipeline",
    "Pool",
    "Refill",
    "Results",
    "Staging",
    "Stamps",
    "StoredUnstaged",
    "Translating",
    "Unstaged",
    "Urgency",
    "WindowResults",
    "WorkQueue",
    "news_of_spans",
    "wait_for",
]
