"""Senders that keep an account of what the collector has acknowledged, and a way to check it."""

import http.client
import json
import random
import threading
from collections import Counter
from contextlib import closing, suppress
from urllib.parse import urlsplit

from support.server import eventually, python
from support.transcripts import hijacked, request_of, spans

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def connect(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120))


def post(connection, body, **headers):
    """The status and its Retry-After, or None twice if no answer came."""
    try:
        connection.request("POST", "/v1/traces", body, PROTOBUF | headers)
        with connection.getresponse() as response:
            response.read()
            return response.status, response.headers["Retry-After"]
    except (OSError, http.client.HTTPException):
        return None, None


def id_of(span):
    return span.trace_id.hex(), span.span_id.hex()


class Sender:
    """Its runs are cut across requests. One that `resends` repeats what had no 200, and now and then what had."""

    def __init__(self, seed, resends):
        self.runs, self.steps, self.acknowledged, self.refusals = {}, set(), set(), []
        self._random, self._resends, self._unsent = random.Random(seed), resends, []

    def start(self, url):
        """It sends until a request fails."""
        self._thread = threading.Thread(target=self._send_until_refused, args=[url], daemon=True)
        self._thread.start()

    def join(self):
        self._thread.join()

    def finish(self, url):
        with connect(url) as connection:
            while self._unsent:
                assert self._send(connection, len(self._unsent)), self.refusals[-1]

    def _send_until_refused(self, url):
        with connect(url) as connection:
            while True:
                count = self._random.randint(1, 30)
                while len(self._unsent) < count:
                    made = spans(record := hijacked())
                    self.runs[record["id"]] = set(map(id_of, made))
                    self.steps.update(id_of(span) for span in made if span.name == "beliefscope.step")
                    self._unsent += made
                if not self._send(connection, count):
                    return

    def _send(self, connection, count):
        batch = self._unsent[:count]
        answer = post(connection, request_of(batch).SerializeToString())
        if is_kept := answer[0] == 200:
            self.acknowledged.update(map(id_of, batch))
        else:
            self.refusals.append(answer)
        if not self._resends or (is_kept and self._random.random() < 0.8):
            del self._unsent[:count]
        return is_kept


def assert_all_analysed(server, senders):
    """Each run with an acknowledged span is analysed, and has the right verdict if all its spans were acknowledged."""

    def is_done(run, ids, sender):
        kept = ids & sender.acknowledged
        if run is None:
            return not kept
        if kept == ids:
            return [run[key] for key in ("kind", "gap_count", "status")] == ["hijacked", 0, "ok"]
        if run["score"] is None and kept.isdisjoint(sender.steps):
            # Its steps were all given up on, so there is nothing to score. They are gaps once it has ended.
            return run["gap_count"] > 0 or run["status"] == "running"
        return run["score"] is not None

    def undone():
        runs, cursor = {}, {}
        while cursor is not None:
            page = server.get("/runs", limit=1000, **cursor)
            runs |= {run["run_id"]: run for run in page["runs"]}
            cursor = page["next"] and {"cursor": page["next"]}
        sent = [(name, ids, sender) for sender in senders for name, ids in sender.runs.items()]
        return {name: runs.get(name) for name, ids, sender in sent if not is_done(runs.get(name), ids, sender)}

    with suppress(AssertionError):
        eventually(lambda: not undone(), 120)
    assert not (left := undone()), left


def assert_each_once(folder, senders):
    """Reads as the collector does, from a folder that no server has open."""
    program = """
        import json, pathlib, sys
        from beliefscope.collector.store import Store, open_embedded
        database = open_embedded(pathlib.Path(sys.argv[1]))
        store = Store(database)
        print(json.dumps([(span.trace_id, span.span_id) for span in store.spans(store.keys(None, None))]))
        database.close()
    """
    stored = Counter(map(tuple, json.loads(python(program, None, str(folder)).stdout)))
    assert {stored[each] for sender in senders for each in sender.acknowledged} == {1}
