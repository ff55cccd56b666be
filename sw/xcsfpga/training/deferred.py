"""Values that cost time, and that nobody may ask for."""

import copy
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """It is worked out once, when it is first needed. A pickle or a copy is the value itself."""

    def __init__(self, work_out: Callable[[], Value]) -> None:
        self._work_out: Callable[[], Value] | None = work_out
        self._lock = threading.Lock()

    def value(self) -> Value:
        with self._lock:
            if self._work_out:
                # What it was worked out from, such as the training rows, can then be freed.
                self._value, self._work_out = self._work_out(), None
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self.value(),)


def resolved(held: Value | Deferred[Value]) -> Value:
    return held.value() if isinstance(held, Deferred) else held
