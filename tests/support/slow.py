"""The `beliefscope` command on a busy machine: spans are slow to be stored, and slow to be read."""

import sys
import time

from beliefscope.collector.cli import main
from beliefscope.collector.store import Store


def slowed(method, seconds):
    def slow(*arguments):
        time.sleep(seconds)
        return method(*arguments)

    return slow


if __name__ == "__main__":
    Store.add_spans, Store.spans = slowed(Store.add_spans, 0.05), slowed(Store.spans, 0.25)
    sys.exit(main())
