"""Finishing what must not be left half done when a signal comes."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C and requests to terminate take effect only when the block is over."""
    received: list[int] = []
    try:
        with _handled([signal.SIGINT, *_terminating()], lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def termination_as_exit() -> Iterator[None]:
    """A request to terminate runs `finally` blocks, which it would otherwise skip."""

    def leave(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    with _handled([n for n in _terminating() if signal.getsignal(n) is signal.SIG_DFL], leave):
        yield


@contextmanager
def stop_requests_to(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Ctrl-C and requests to terminate call the handler. One that `nohup` ignores stays ignored."""
    heeded = (n for n in _terminating() if signal.getsignal(n) is not signal.SIG_IGN)
    with _handled([signal.SIGINT, *heeded], handler):
        yield


def _terminating() -> list[signal.Signals]:
    return [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def _handled(
    numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    """Only the main thread can set handlers, and one that Python did not set cannot be put back."""
    allowed = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, handler)
        for number in numbers
        if allowed and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, each in before.items():
            signal.signal(number, each)
