"""Sends messages, at least once. Each channel has a thread of its own, so a slow one holds up no other."""

import logging
import random
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels.channel import Channel, Outcome
from beliefscope.collector.alerts.channels.connection import TIME_LIMIT, Forbidden, Line
from beliefscope.collector.alerts.journal import Journal, now
from beliefscope.schemas.alerts import Attempt, Delivery, Message

_GIVE_UP_AFTER = timedelta(days=3)
_MAX_BACKOFF, _MAX_RETRY_AFTER = 300.0, 3600.0
_IDLE = 0.1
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
            return Outcome(False, next(known, f"the connection failed ({type(error).__name__})"))


def backoff(failures: int) -> float:
    return float(min(2 ** min(failures - 1, 16), _MAX_BACKOFF)) * random.uniform(0.8, 1.0)


@dataclass(slots=True)
class _Lane:
    """A channel's waiting messages, by alert. Those of one alert go in order."""

    queues: dict[str, list[Delivery]] = field(default_factory=dict)
    failures: int = 0
    resting_until: dict[str, float] = field(default_factory=dict)


class Outbox:
    def __init__(self, journal: Journal, reach: Reach, channel_of: Callable[[str, str, bool], Channel | None]) -> None:
        self._journal, self._reach, self._channel_of = journal, reach, channel_of
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._lanes: dict[str, _Lane] = {}

    def stop(self) -> None:
        """What is under way stays pending, and is sent again at the next start."""
        self._stopping.set()

    def post(self, delivery: Delivery) -> None:
        """It must be on disk."""
        with self._lock:
            if (lane := self._lanes.get(delivery.channel_id)) is None:
                lane = _Lane()
                threading.Thread(
                    target=self._work, args=[delivery.channel_id], name="beliefscope-delivery", daemon=True
                ).start()
                self._lanes[delivery.channel_id] = lane
            lane.queues.setdefault(delivery.message.alert_id, []).append(delivery)

    def is_waiting(self, alert_id: str, channel_id: str) -> bool:
        with self._lock:
            return channel_id in self._lanes and alert_id in self._lanes[channel_id].queues

    def waiting(self) -> list[Delivery]:
        with self._lock:
            return [each for lane in self._lanes.values() for queue in lane.queues.values() for each in queue]

    def _work(self, channel_id: str) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            with self._lock:
                lane = self._lanes[channel_id]
                if not lane.queues:
                    del self._lanes[channel_id]
                    return
                ready = (each for each in lane.queues if lane.resting_until.get(each, 0) <= time.monotonic())
                if (alert_id := next(ready, None)) is None:
                    pause = _IDLE
                    continue
                delivery = lane.queues[alert_id][0]
                lane.resting_until.pop(alert_id, None)
            pause = self._send(delivery, lane)
            self._journal.note(delivery)
            with self._lock:
                # To the back, so that a message which the receiver can't take holds up no other alert's.
                if queue := [each for each in lane.queues.pop(alert_id) if each.state == "pending"]:
                    lane.queues[alert_id] = queue

    def _send(self, delivery: Delivery, lane: _Lane) -> float:
        """Returns how long the channel should rest."""
        if delivery.state == "cancelled":
            return 0.0
        if (channel := self._channel_of(delivery.rule_id, delivery.channel_id, delivery.reason == "resolved")) is None:
            delivery.state = "cancelled"
            return 0.0
        at, began = now(), time.monotonic()
        outcome = attempt(channel, delivery.message, self._reach)
        delivery.attempts.append(Attempt(at, outcome.delivered, outcome.text, round(1000 * (time.monotonic() - began))))
        if outcome.delivered or outcome.final or now() - delivery.created_at > _GIVE_UP_AFTER:
            delivery.state = "delivered" if outcome.delivered else "failed"
        if not outcome.delivered and (delivery.state == "failed" or len(delivery.attempts) == 1):
            fate = "was given up" if delivery.state == "failed" else "will be tried again"
            _logger.warning("An alert to %s %s: %s.", delivery.channel, fate, outcome.text)
        if outcome.particular and delivery.state == "pending":
            lane.resting_until[delivery.message.alert_id] = time.monotonic() + backoff(len(delivery.attempts))
        lane.failures = 0 if outcome.delivered or outcome.final or outcome.particular else lane.failures + 1
        if not lane.failures:
            return channel.pace
        return max(backoff(lane.failures), channel.pace, min(outcome.retry_after, _MAX_RETRY_AFTER))
