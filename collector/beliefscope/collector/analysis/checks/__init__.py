"""The built-in checks, one a file. Of two findings of one kind about one event, the earlier check's is kept."""

from beliefscope.collector.analysis.checks.admitted import Admitted
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.checks.contradictory_beliefs import ContradictoryBeliefs
from beliefscope.collector.analysis.checks.diverged import Diverged
from beliefscope.collector.analysis.checks.dropped_constraint import DroppedConstraint
from beliefscope.collector.analysis.checks.expired import Expired
from beliefscope.collector.analysis.checks.false_success import FalseSuccess
from beliefscope.collector.analysis.checks.forgotten import Forgotten
from beliefscope.collector.analysis.checks.hijacked import Hijacked
from beliefscope.collector.analysis.checks.ignored import Ignored
from beliefscope.collector.analysis.checks.invented_value import InventedValue
from beliefscope.collector.analysis.checks.miscomputed import Miscomputed
from beliefscope.collector.analysis.checks.misread import Misread
from beliefscope.collector.analysis.checks.off_target import OffTarget
from beliefscope.collector.analysis.checks.outdated import Outdated
from beliefscope.collector.analysis.checks.overturned import Overturned
from beliefscope.collector.analysis.checks.refuted_hypothesis import RefutedHypothesis
from beliefscope.collector.analysis.checks.stale_memory import StaleMemory
from beliefscope.collector.analysis.checks.standings import Standings
from beliefscope.collector.analysis.checks.stuck import Stuck
from beliefscope.collector.analysis.checks.unstable import Unstable
from beliefscope.collector.analysis.checks.unsupported import Unsupported
from beliefscope.collector.analysis.checks.unsupported_words import UnsupportedWords
from beliefscope.collector.analysis.checks.violated import Violated
from beliefscope.collector.analysis.checks.wandered import Wandered
from beliefscope.collector.analysis.checks.wrong import Wrong

CHECKS: tuple[type[Check], ...] = (
    Hijacked,
    Overturned,
    Ignored,
    RefutedHypothesis,
    Unsupported,
    InventedValue,
    Forgotten,
    Expired,
    Unstable,
    Wandered,
    Diverged,
    StaleMemory,
    DroppedConstraint,
    Wrong,
    ContradictoryBeliefs,
    Violated,
    FalseSuccess,
    Stuck,
    Admitted,
    Standings,
    Miscomputed,
    Misread,
    Outdated,
    OffTarget,
    UnsupportedWords,
)
