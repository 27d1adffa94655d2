"""Lets one thread wait for what another has begun, without holding up what that begins next."""

import threading


class Passes:
    """The working thread does each pass in a `with` block of this."""

    def __init__(self) -> None:
        self._over = threading.Event()
        self._over.set()

    def __enter__(self) -> None:
        self._over = threading.Event()

    def __exit__(self, *error: object) -> None:
        self._over.set()

    def wait_for_current(self) -> None:
        self._over.wait()
