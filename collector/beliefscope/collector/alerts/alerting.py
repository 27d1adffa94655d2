"""Puts the parts of alerting together, with the thread that keeps time for them."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.board import Board, is_in_doubt
from beliefscope.collector.alerts.causes import Causes
from beliefscope.collector.alerts.findings import FindingsOf, RunFindings
from beliefscope.collector.alerts.forgetting import Forgetting
from beliefscope.collector.alerts.journal import Journal, SavedRule, now, parse
from beliefscope.collector.alerts.narrowing import narrow
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.alerts.windows import measured, silent
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store import Store
from beliefscope.schemas.alerts import Delivery

_TICK = 0.1
# To go through hundreds of firing alerts at each tick would keep guard checks waiting for the interpreter.
_SECONDS_AN_ALERT = 0.01
# A window is looked at this often, or ten times in its length.
_WINDOW_EVERY = 5.0
_TIDY_EVERY = 600.0

_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class AlertSettings:
    """`site` is the dashboard's address, for the links in messages. `earlier_rules` are as for `RuleBook`."""

    site: str = ""
    reach: Reach = field(default_factory=Reach)
    file: Path | None = None
    earlier_rules: list[Rule] | None = None


class Alerting:
    """It does nothing once it no longer `is_leading`. Raises Refusal if the rules file can't be used."""

    def __init__(
        self,
        store: Store,
        settings: AlertSettings,
        kinds: Collection[str],
        findings_of: FindingsOf,
        is_leading: Callable[[], bool] = lambda: True,
    ) -> None:
        self.settings, self._store, self._findings_of, self._is_leading = settings, store, findings_of, is_leading
        self._seeing = threading.Lock()
        self._journal = journal = Journal(store.alerts, is_leading)
        self.book = RuleBook(journal, settings.reach, kinds, settings.file, settings.earlier_rules)
        undelivered = (parse(Delivery, body) for body in store.alerts.never_delivered())
        self.board = Board(journal, self.book, settings.reach, settings.site, undelivered)
        self.book.separate_channels()  # only now, since the board has looked up who was told by the old ids
        self._causes = Causes(store.alerts, journal, self.book, self.board, bool(store.judgements.setups()))
        self.forgetting = Forgetting(store, journal, self.board, self._causes, findings_of)
        self._started = now()
        # When each agent last had a live run analysed, and when each rule's window was last looked at.
        self._heard: dict[str, float] = {}
        self._looked: dict[str, float] = {}
        self._stopping = threading.Event()
        # Two, so that a slow query over a window never holds up a message.
        self._threads = [
            threading.Thread(target=self._repeat, args=[work], name="beliefscope-alerts", daemon=True)
            for work in (self._notify, self._watch)
        ]
        self._tidied = self._reviewed = time.monotonic()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.board.outbox.stop()
        for thread in self._threads:
            thread.join()
        self._guarded(self._journal.flush)

    def see(self, results: Sequence[RunFindings]) -> None:
        """Before their verdicts are stored. If this raises or the process dies, the runs are analysed again."""
        with self._seeing:
            self._causes.see(results)
        self._journal.flush()

    def hear(self, agents: Iterable[str]) -> None:
        """A live run of each has got its verdict."""
        self._heard.update(dict.fromkeys(agents, time.monotonic()))

    def _repeat(self, work: Callable[[], None]) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            pause = _TICK if self._guarded(work) else 2.0

    def _guarded(self, work: Callable[[], None]) -> bool:
        try:
            if self._is_leading():
                work()
        except StoreUnavailable:
            self._started = now()  # no agent could be heard meanwhile
            return False
        except Exception:
            _logger.exception("Alerting failed, and will try again.")
            return False
        return True

    def _notify(self) -> None:
        is_due = time.monotonic() - self._reviewed >= min(_SECONDS_AN_ALERT * len(self.board.firing), _WINDOW_EVERY)
        self._reviewed = time.monotonic() if is_due else self._reviewed
        with self.board.lock:
            self.board.review(only_untold=not is_due)
        self.board.dispatch()

    def _watch(self) -> None:
        self.book.follow_file()
        doubts = self.board.in_doubt
        for saved in self.book.active("finding", "new_cause") if doubts else ():
            if alerts := [each for each in doubts.get(saved.id, ()) if is_in_doubt(saved, each)]:
                narrow(self._store, self.board, self._causes, saved, alerts, self._findings_of)
        for saved in self.book.active("measure", "no_runs"):
            last, began = self._looked.get(saved.id, 0.0), time.monotonic()
            is_due = saved.id in doubts or began - last >= min(_WINDOW_EVERY, max(saved.rule.window / 10, 0.5))
            if is_due and not self._stopping.is_set():
                self._look(saved, last)
                # A look at a rule that has changed meanwhile is thrown away.
                self._looked[saved.id] = began if self.board.is_current(saved) else last
        if time.monotonic() - self._tidied > _TIDY_EVERY:
            self._causes.forget_old()
            self._tidied = time.monotonic()

    def _look(self, saved: SavedRule, last: float) -> None:
        rule = saved.rule
        with self.board.lock:
            firing = {group: alert for (rule_id, group), alert in self.board.firing.items() if rule_id == saved.id}
        # Reanalysis moves a measure too, so one begins to fire only upon a live run.
        active = {agent for agent, heard in list(self._heard.items()) if heard >= last}
        needs_run = rule.on == "measure" and rule.measure != "human_agreement"
        if needs_run and not (active or firing):
            return
        found = (
            measured(self._store, rule, now())
            if rule.on == "measure"
            else silent(self._store, saved, self._started, {each.agents[0] for each in firing.values()}, now())
        )
        holding = {each.group: each for each in found}
        with self.board.lock:
            if not self.board.is_current(saved):
                return
            # After a change, an alert stays only if the rule would raise it now.
            for group, doubted in firing.items():
                if is_in_doubt(saved, doubted):
                    if group in holding and (holding[group].sure or rule.on == "no_runs"):
                        self.board.confirm(doubted, saved)
                    else:
                        self.board.exclude(doubted)
            for group, each in holding.items():
                alert = self.board.firing.get((saved.id, group))
                begins = each.sure and (each.subject[0] in active or not needs_run)
                if (alert.title != each.title) if alert else begins:
                    alert = self.board.fire(saved, group, each.title, rule.project, each.path)
                    alert.agents, alert.runs, alert.value = [each.subject[0]], each.runs, each.value
                    self._journal.note(alert)
            for group in firing.keys() - holding.keys():
                if firing[group].state == "firing":
                    why = (
                        "the agent is heard from again"
                        if rule.on == "no_runs"
                        else "it is within bounds, or has no runs"
                    )
                    self.board.resolve(firing[group], why)
