"""Real workers and an ingest process, on one queue and one store, with authentication on."""

import json
import re
import signal
import sys
import uuid
from collections import Counter
from contextlib import contextmanager
from urllib.parse import urlsplit

from beliefscope.collector.pipeline.fleet.streams import partition_of
from beliefscope.collector.pipeline.news import Key
from support.server import ROOT, Server, eventually

ADMIN_KEY = "f" * 64
INSIDE = "env", f"BELIEFSCOPE_ADMIN_KEY={ADMIN_KEY}", sys.executable, ROOT / "tests/support/inside.py"


class Fleet:
    """`workers` are those that are alive, and `started` all processes that there have been."""

    def __init__(self, stack, valkey, clickhouse, flags):
        self.valkey, self.workers, self.started = valkey, [], []
        self._stack, self._prefix = stack, f"beliefscope:{urlsplit(clickhouse).path[1:]}:"
        self._serve = "serve", "--clickhouse", clickhouse, "--queue", valkey.url, "--analysis-processes", 1, *flags

    def start(self, *flags):
        server = self._stack.enter_context(Server(*self._serve, *flags, command=INSIDE))
        server.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        self.started.append(server)
        self.workers += [server] * ("ingest" not in flags)
        return server

    def kill(self, worker):
        worker.process.kill()
        worker.process.wait()
        self.workers.remove(worker)

    def holders(self):
        """By the name of each lease, as the queue has them."""
        members, leases = (self.valkey.client.hgetall(self._prefix + name) for name in ("members", "leases"))
        by_url = {each.url: each for each in self.workers}
        urls = {name: json.loads(members[holder])[2] for name, holder in leases.items() if holder in members}
        return {name: by_url[url] for name, url in urls.items() if url in by_url}

    def settle(self):
        """Wait for two workers or more with even shares, and for a leader that each process knows."""
        while len(self.workers) < 2:
            self.start()

        def is_settled():
            shares = Counter(holder for name, holder in self.holders().items() if name != "leader")
            is_even = shares.total() == 32 and all(shares[each] >= 32 // len(self.workers) for each in self.workers)
            return is_even and all(each.http.get("/api/v1/keys/self").is_success for each in self.processes)

        eventually(is_settled)
        self.leader = self.holders()["leader"]
        self.follower = next(each for each in self.workers if each is not self.leader)

    @property
    def processes(self):
        return [self.ingest, *self.workers]

    def holder_of(self, project, kind, name):
        return self.holders()[partition_of(Key(project, kind, name))]

    def name_at(self, worker, project, prefix="conversation", begins=""):
        """A new name for a conversation, or a run on its own, that falls to this worker."""
        names = (begins + uuid.uuid4().hex for _ in range(1000))
        return next(name for name in names if self.holder_of(project, "conversation", f"{prefix}:{name}") is worker)

    def queued(self):
        return sum(map(self.valkey.client.xlen, self.valkey.client.keys(self._prefix + "news:*")))


def metric(server, name):
    return float(re.search(rf"^beliefscope_{name} (\S+)$", server.http.get("/metrics").text, re.MULTILINE)[1])


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
