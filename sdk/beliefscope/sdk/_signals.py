"""Puts off the default action of the signals that end a process, so that some work can be done first.

The program's own handlers are never replaced, and it is told SIG_DFL wherever it would have been. A thread does the
work, since Python runs a handler only on the main thread, which may hold a lock or be busy in C code.
"""

import faulthandler
import os
import selectors
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from beliefscope.sdk._export import start_hidden

# What `signal.signal` and `signal.getsignal` call, however they were imported. It knows SIG_DFL as a plain number.
_module: Any = sys.modules["_signal"]
_set_handler, _get_handler, _set_wakeup_fd = _module.signal, _module.getsignal, _module.set_wakeup_fd
_DEFAULT, _NO_FD = _module.SIG_DFL, -1
# In place of a signal's number, for the pipe to which Python writes the number of every signal that has a handler.
_WAKEUP = 0


class _Pipe(NamedTuple):
    reader: int
    writer: int

    def take(self) -> bytes:
        try:
            return os.read(self.reader, 2**16)
        except OSError:
            return b""


class Signals:
    """On a signal, `work` is called on a thread, and `hold` on the main one as soon as that can be done.

    The signal ends the process when `work` returns. PID 1 ignores signals by default, and is left to go on.
    """

    def __init__(self, work: Callable[[], object], hold: Callable[[], object]) -> None:
        self._work, self._hold = work, hold
        self._lock = threading.RLock()
        # A signal's pipe is written to when its default action is due.
        self._pipes: dict[int, _Pipe] = {}
        self._with_faulthandler: set[int] = set()
        self._masks = threading.local()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._block, after_in_parent=self._unblock, after_in_child=self._after_fork)

    def watch(self) -> None:
        with self._lock:
            if self._pipes or sys.platform == "win32":
                return
            _c_api()  # without it, nothing is changed
            pipes = {number: _Pipe(*os.pipe()) for number in (*_ending(), _WAKEUP)}
            selector = selectors.DefaultSelector()
            for number, pipe in pipes.items():
                os.set_blocking(pipe.reader, False)
                os.set_blocking(pipe.writer, False)
                selector.register(pipe.reader, selectors.EVENT_READ, (number, pipe))
            start_hidden(lambda: self._wait(selector))
            self._pipes = pipes
            _module.signal, _module.getsignal = self._set_handler, lambda number: self._hidden(_get_handler(number))
            vars(signal)["set_wakeup_fd"] = stand_in(signal, "set_wakeup_fd", self._set_wakeup_fd)
            for number in _ending():
                self._catch(number)

    def stop(self) -> None:
        """The default action is back, and is taken now for a signal that has come."""
        for number, pipe in self._release().items():
            if number != _WAKEUP and pipe.take() and not is_init():
                _end_by(number)

    def _set_handler(self, number: int, handler: object) -> object:
        """Servers such as uvicorn put SIG_DFL back when they have shut down, and raise the signal again."""
        if not (number and number in self._pipes):
            return self._hidden(_set_handler(number, handler))
        with self._lock:
            self._stop_faulthandler(number)
            try:
                return self._hidden(_set_handler(number, self._on_signal if handler is _DEFAULT else handler))
            finally:
                self._pipes[_WAKEUP].take()  # what has come so far was for the handler before
                self._catch(number)

    def _hidden(self, handler: object) -> object:
        return _DEFAULT if handler == self._on_signal else handler

    def _set_wakeup_fd(self, fd: int, /, **options: bool) -> int:
        """There is only one, so the program has it whenever it wants it."""
        own = self._pipes[_WAKEUP].writer if self._pipes else _NO_FD
        before: int = _set_wakeup_fd(own, warn_on_full_buffer=False) if fd == _NO_FD else _set_wakeup_fd(fd, **options)
        return _NO_FD if before == own else before

    def _catch(self, number: int) -> None:
        # Python doesn't know of a handler that C code has set, so the system is asked.
        is_default = not _c_api()[0](number)
        try:
            if is_default:
                _set_handler(number, self._on_signal)
        except ValueError:
            # Nothing else can catch a signal from another thread than the main one. It isn't used always, since it
            # reads the stack of the thread that it interrupts, which on rare occasions crashes a busy one.
            if is_default:
                faulthandler.register(number, self._pipes[number].writer, all_threads=False)
                self._with_faulthandler.add(number)
        if _get_handler(number) == self._on_signal:
            _replace_wakeup_fd(_NO_FD, self._pipes[_WAKEUP].writer)

    def _stop_faulthandler(self, number: int) -> None:
        if number in self._with_faulthandler:
            self._with_faulthandler.discard(number)
            faulthandler.unregister(number)

    def _release(self) -> dict[int, _Pipe]:
        pipes, self._pipes = self._pipes, {}
        for number, pipe in pipes.items():
            self._stop_faulthandler(number)
            if number == _WAKEUP:
                _replace_wakeup_fd(pipe.writer, _NO_FD)
            elif _get_handler(number) == self._on_signal:
                with suppress(ValueError):  # on another thread than the main one
                    _set_handler(number, _DEFAULT)
        return pipes

    def _on_signal(self, number: int, _: object) -> None:
        with suppress(Exception):  # gevent refuses to wait in its event loop
            if not self._tell(number):
                _end_by(number)
            if not is_init():
                self._hold()

    def _tell(self, number: int) -> bool:
        """False if no thread will hear of it."""
        try:
            os.write(self._pipes[number].writer, b"!")
        except (OSError, KeyError) as error:
            return isinstance(error, BlockingIOError) or is_init()
        return True

    def _wait(self, selector: selectors.BaseSelector) -> None:
        while True:
            ready = dict(key.data for key, _ in selector.select())
            if number := max(ready, default=_WAKEUP):
                break
            with self._lock:
                for each in b"".join(pipe.take() for pipe in ready.values()):
                    if _get_handler(each) == self._on_signal:
                        self._tell(each)
        try:
            self._work()
        finally:
            if not is_init():
                _end_by(number)

    def _block(self) -> None:
        """Until a child has let go of the pipes, a signal to it would end its parent."""
        self._masks.before = signal.pthread_sigmask(signal.SIG_BLOCK, _ending())

    def _unblock(self) -> None:
        if (before := vars(self._masks).pop("before", None)) is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        for pipe in self._release().values():
            with suppress(OSError):
                os.close(pipe.reader)
                os.close(pipe.writer)
        self._unblock()


def stand_in(module: ModuleType, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """A function that pickles by the name of the one that it replaces, so that it can still be sent to a worker."""

    def function(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs)

    function.__module__, function.__name__, function.__qualname__ = module.__name__, name, name
    return function


def is_init() -> bool:
    return os.getpid() == 1


def _ending() -> list[int]:
    """SIGINT is among them for a program that has given it the default action, in place of KeyboardInterrupt."""
    return [signal.SIGTERM] if is_init() else [signal.SIGTERM, signal.SIGHUP, signal.SIGINT]


def _replace_wakeup_fd(old: int, new: int) -> None:
    """Any other stays, unless it is closed. It can be read only by setting it, and only on the main thread."""
    with suppress(ValueError, OSError):
        if (before := _set_wakeup_fd(new, warn_on_full_buffer=False)) != old:
            _set_wakeup_fd(before, warn_on_full_buffer=False)


def _end_by(number: int) -> NoReturn:
    """From any thread."""
    while True:
        _c_api()[1](number, None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)


@cache
def _c_api() -> tuple[Callable[[int], int | None], Callable[[int, None], object]]:
    """The functions that get and set a signal's handler in C, where None is the default."""
    from ctypes import PYFUNCTYPE, c_int, c_void_p, pythonapi

    getter, setter = PYFUNCTYPE(c_void_p, c_int), PYFUNCTYPE(c_void_p, c_int, c_void_p)
    return getter(("PyOS_getsig", pythonapi)), setter(("PyOS_setsig", pythonapi))
