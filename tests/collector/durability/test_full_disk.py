"""A real full disk: a small tmpfs, in a mount namespace of the test's own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.senders import Sender, assert_all_analysed
from support.server import COMMAND, Server

pytestmark = pytest.mark.embedded

MOUNTED = ("unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@"')


def test_503_while_it_is_full_and_nothing_acknowledged_is_lost(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*MOUNTED, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("a tmpfs can't be mounted in a namespace here")
    senders = [Sender(seed, resends=seed < 2) for seed in range(4)]
    with Server("serve", "--data", tmp_path / "data", command=(*MOUNTED, tmp_path, *COMMAND)) as server:
        ballast = Path(f"/proc/{server.process.pid}/root{tmp_path}/ballast")
        with ballast.open("wb") as file:
            # Some writes get through, and it fills up in the middle of another.
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - 1_500_000)
        for sender in senders:
            sender.start(server.url)
        for sender in senders:
            sender.join()
        assert {refusal for sender in senders for refusal in sender.refusals} == {(503, "2")}
        assert any(sender.acknowledged for sender in senders)
        assert server.get("/runs")["runs"]

        ballast.unlink()
        for sender in senders:
            sender.finish(server.url)
        assert_all_analysed(server, senders)
    assert server.output.count("Spans can't be stored") >= 1
    assert "Traceback" not in server.output
