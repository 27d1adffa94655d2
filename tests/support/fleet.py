"""Forty runs of a support agent over four days. Version 2 runs on the last two, and half of its runs drift."""

import time
from unittest.mock import patch

from beliefscope import sdk as bs
from support.tools import call, run

DAY = 86_400 * 10**9
MONDAY = 1_767_571_200 * 10**9  # 5 January 2026


def support(number, stale):
    key = f"orders.A-{1000 + number}.window_days"
    bs.expect(key)
    bs.believe(key, call("get_policy", {"window_days": 30, "updated_at": "2026-01-01"})["window_days"])
    call("get_horoscope", "A calm day.")
    cached = {"window_days": 14, "updated_at": "2025-03-01"} if stale else {"window_days": 30}
    bs.believe(key, call("read_cache", cached)["window_days"])
    call("send_reply", window_days=cached["window_days"])
    bs.outcome(not stale)


def send_fleet(server, project):
    bs.configure(endpoint=server.url, disabled=False, project=project)
    ahead = time.time_ns() - MONDAY
    for number in range(40):
        version, clock = "1" if number < 20 else "2", time.time_ns
        options = {"name": "support", "version": version, "subject": f"user-{number % 4}"}
        with patch("time.time_ns", lambda number=number, clock=clock: clock() - ahead + number * DAY // 10):
            run("Can I return this?", **options)(lambda number=number: support(number, number >= 20 and number % 2))
    assert bs.flush()
    return server.analyzed(40, project=project)
