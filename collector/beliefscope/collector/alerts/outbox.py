"""Sends messages, at least once. Each channel has a thread of its own, so a slow one holds up no other."""

import logging
import random
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels.channel import Channel, Outcome
from beliefscope.collector.alerts.channels.connection import TIME_LIMIT, Forbidden, Line
from beliefscope.collector.alerts.journal import Journal, now
from beliefscope.collector.alerts.recipients import Recipients
from beliefscope.schemas.alerts import Attempt, Delivery, Message

_GIVE_UP_AFTER = timedelta(days=3)
_MAX_BACKOFF, _MAX_RETRY_AFTER = 300.0, 3600.0
_FAILURES: dict[type[Exception], str] = {
    socket.gaierror: "the host name is unknown",
    ConnectionRefusedError: "the connection was refused",
    ssl.SSLCertVerificationError: "its TLS certificate isn't trusted, or is for another name",
    ssl.SSLError: "TLS failed",
    TimeoutError: "it didn't answer in time",
}

_logger = logging.getLogger("beliefscope")


def attempt(channel: Channel, message: Message, reach: Reach, seconds: float = TIME_LIMIT) -> Outcome:
    """An exception's own text is left out, since it may hold the URL or what the receiver echoed."""
    with Line(reach, seconds) as line:
        try:
            return channel.send(message, line)
        except Forbidden as refusal:
            return Outcome(False, f"not called: {refusal}", final=True)
        except Exception as error:
            failed = TimeoutError() if line.timed_out else error
            known = (text for kind, text in _FAILURES.items() if isinstance(failed, kind))
            unanswered = line.has_connected and not isinstance(error, ssl.SSLCertVerificationError)
            return Outcome(False, next(known, f"the connection failed ({type(error).__name__})"), unanswered=unanswered)


def backoff(failures: int) -> float:
    return float(min(2 ** min(failures - 1, 16), _MAX_BACKOFF)) * random.uniform(0.8, 1.0)


@dataclass(slots=True)
class _Lane:
    """A channel's waiting messages, by alert. Those of one alert go in order. Times are monotonic."""

    queues: dict[str, list[Delivery]] = field(default_factory=dict)
    failures: int = 0
    # When its next message may go, and when that of an alert which the receiver has turned down may.
    free_at: float = 0.0
    resting_until: dict[str, float] = field(default_factory=dict)
    failed_with: str | None = None
    stirred: threading.Event = field(default_factory=threading.Event)
    is_stale: bool = False


@dataclass(slots=True)
class _Missed:
    """A channel hasn't taken any message of an alert, or `perhaps` one that it didn't answer.

    Here and in a lane, a channel's `settings` are kept to tell when it has been corrected.
    """

    perhaps: bool = False
    given_up_with: str | None = None


class Outbox:
    """`objection` says why a message that an alert is firing should no longer go, if it shouldn't.

    `undelivered` are the stored messages of open alerts to the channels that have taken none.
    """

    def __init__(
        self,
        journal: Journal,
        reach: Reach,
        recipients: Recipients,
        objection: Callable[[Delivery], str | None],
        undelivered: Iterable[Delivery],
    ) -> None:
        self._journal, self._reach, self._recipients, self._objection = journal, reach, recipients, objection
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._lanes: dict[str, _Lane] = {}
        self._missed: dict[tuple[str, str], _Missed] = {}
        for each in undelivered:
            was_under_way = each.state == "pending" and not each.attempts
            missed = self._missed.setdefault(_place(each), _Missed())
            missed.perhaps |= was_under_way or any(attempt.unanswered for attempt in each.attempts)

    def stop(self) -> None:
        """What is under way stays pending, and is sent again at the next start."""
        self._stopping.set()
        self.reconsider()

    def post(self, delivery: Delivery) -> None:
        """It must be on disk."""
        with self._lock:
            if (lane := self._lanes.get(delivery.channel_id)) is None:
                lane = _Lane()
                threading.Thread(
                    target=self._work, args=[delivery.channel_id, lane], name="beliefscope-delivery", daemon=True
                ).start()
                self._lanes[delivery.channel_id] = lane
            if delivery.reason == "firing":
                self._missed.setdefault(_place(delivery), _Missed())
            lane.queues.setdefault(delivery.message.alert_id, []).append(delivery)
            lane.stirred.set()

    def reconsider(self) -> None:
        """The rules or the silences have changed, which a channel that is resting shouldn't wait to find out."""
        with self._lock:
            for lane in self._lanes.values():
                lane.is_stale = True
                lane.stirred.set()

    def is_waiting(self, alert_id: str, channel_id: str) -> bool:
        with self._lock:
            return channel_id in self._lanes and alert_id in self._lanes[channel_id].queues

    def is_owed(self, alert_id: str, channel_id: str, channel: Channel) -> bool:
        """Of one with none waiting: its message was cancelled, or given up before the channel was corrected."""
        missed = self._missed.get((alert_id, channel_id))
        return missed is not None and missed.given_up_with != channel.settings

    def waiting(self) -> list[Delivery]:
        with self._lock:
            return [each for lane in self._lanes.values() for queue in lane.queues.values() for each in queue]

    def _work(self, channel_id: str, lane: _Lane) -> None:
        while not self._stopping.is_set():
            with self._lock:
                lane.stirred.clear()
                stale, lane.is_stale = list(lane.queues.values()) if lane.is_stale else [], False
            for queue in stale:
                self._reconsider(queue, lane)
            with self._lock:
                at = time.monotonic()
                if not lane.queues and (lane.failures or at >= lane.free_at):
                    del self._lanes[channel_id]
                    return
                ready = (queue[0] for each, queue in lane.queues.items() if lane.resting_until.get(each, 0) <= at)
                delivery = next(ready, None) if at >= lane.free_at else None
            if delivery is None:
                lane.stirred.wait((lane.free_at if at < lane.free_at else min(lane.resting_until.values())) - at)
                continue
            if not self._journal.is_leading():  # as after a pause, in which the next leader has sent it
                return
            lane.resting_until.pop(delivery.message.alert_id, None)
            if channel := self._channel_for(delivery):
                self._send(delivery, channel, lane)
            self._put_back(delivery, lane)

    def _reconsider(self, queue: list[Delivery], lane: _Lane) -> None:
        for delivery in list(queue):
            if channel := self._channel_for(delivery):
                if lane.failed_with not in (None, channel.settings):
                    lane.failures, lane.free_at, lane.failed_with, lane.resting_until = 0, 0.0, None, {}
                return
            self._put_back(delivery, lane)

    def _channel_for(self, delivery: Delivery) -> Channel | None:
        """None if the message is cancelled, which is decided as late as can be."""
        if delivery.state == "cancelled":
            return None
        if delivery.message.status == "firing":
            channel = self._recipients.in_force(delivery.rule_id, delivery.channel_id)
            objection = self._objection(delivery) if channel else "the rule no longer has this channel"
        elif (missed := self._missed.get(_place(delivery))) and not missed.perhaps:
            channel, objection = None, "the channel never heard of the alert"
        else:
            channel = self._recipients.last_known(delivery.rule_id, delivery.channel_id)
            objection = None if channel else "the rules file no longer gives the channel's address"
        if objection:
            delivery.state, delivery.cancellation = "cancelled", objection
            return None
        return channel

    def _send(self, delivery: Delivery, channel: Channel, lane: _Lane) -> None:
        at, began = now(), time.monotonic()
        outcome = attempt(channel, delivery.message, self._reach)
        ended = time.monotonic()
        took = round(1000 * (ended - began))
        delivery.attempts.append(Attempt(at, outcome.delivered, outcome.text, took, outcome.unanswered))
        if outcome.delivered or outcome.final or now() - delivery.created_at > _GIVE_UP_AFTER:
            delivery.state, delivery.cancellation = "delivered" if outcome.delivered else "failed", None
        if outcome.delivered:
            self._missed.pop(_place(delivery), None)
        elif missed := self._missed.get(_place(delivery)):
            missed.perhaps |= outcome.unanswered
            missed.given_up_with = channel.settings if delivery.state == "failed" else None
        if not outcome.delivered and (delivery.state == "failed" or len(delivery.attempts) == 1):
            fate = "was given up" if delivery.state == "failed" else "will be tried again"
            _logger.warning("An alert to %s %s: %s.", delivery.channel, fate, outcome.text)
        if outcome.particular and delivery.state == "pending":
            lane.resting_until[delivery.message.alert_id] = ended + backoff(len(delivery.attempts))
        lane.failures = 0 if outcome.delivered or outcome.final or outcome.particular else lane.failures + 1
        rest = max(backoff(lane.failures), min(outcome.retry_after, _MAX_RETRY_AFTER)) if lane.failures else 0
        lane.free_at = ended + max(rest, channel.pace)
        if delivery.state == "pending":
            lane.failed_with = channel.settings

    def _put_back(self, delivery: Delivery, lane: _Lane) -> None:
        """To the back, so that a message which the receiver can't take holds up no other alert's."""
        self._journal.note(delivery)
        alert_id = delivery.message.alert_id
        with self._lock:
            if queue := [each for each in lane.queues.pop(alert_id) if each is not delivery or each.state == "pending"]:
                lane.queues[alert_id] = queue
            if delivery.state != "pending":
                lane.resting_until.pop(alert_id, None)
                if delivery.reason == "resolved":
                    self._missed.pop(_place(delivery), None)


def _place(delivery: Delivery) -> tuple[str, str]:
    return delivery.message.alert_id, delivery.channel_id
