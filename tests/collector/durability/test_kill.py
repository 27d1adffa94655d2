"""kill -9 under load. For a soak: pytest tests/collector/durability/test_kill.py --kills 100 -s"""

import random
import time

import pytest

from support.senders import Sender, assert_all_analysed, assert_each_once
from support.server import Server, eventually

pytestmark = pytest.mark.embedded


def test_every_acknowledged_span_is_there_once_and_every_run_is_analysed(tmp_path, request, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    kills, chance = request.config.getoption("--kills", 2), random.Random(request.config.getoption("--kill-seed", 1))
    senders, folder = [Sender(chance.random(), resends=number < 3) for number in range(6)], tmp_path / "data"

    def acknowledged():
        return sum(len(sender.acknowledged) for sender in senders)

    for _ in range(kills):
        with Server("serve", "--data", folder) as server:
            enough = acknowledged() + chance.randint(1, 600)
            for sender in senders:
                sender.start(server.url)
            eventually(lambda enough=enough: acknowledged() >= enough)
            time.sleep(chance.uniform(0, 0.1))
            server.process.kill()
            for sender in senders:
                sender.join()
        assert "Traceback" not in server.output
    assert {refusal for sender in senders for refusal in sender.refusals} == {(None, None)}

    with Server("serve", "--data", folder) as server:
        for sender in senders:
            sender.finish(server.url)
        assert_all_analysed(server, senders)
    assert (server.process.returncode, "Traceback" in server.output) == (0, False)
    assert_each_once(folder, senders)
    assert all(sender.acknowledged == set().union(*sender.runs.values()) for sender in senders[:3])
    print(f"{kills} kills, {acknowledged():,} spans of {sum(len(sender.runs) for sender in senders):,} runs")
