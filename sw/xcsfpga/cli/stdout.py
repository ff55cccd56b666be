"""Standard output whose failures are errors for the user."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import TextIOWrapper
from typing import Any, cast

from xcsfpga.errors import XcsfpgaError


class _CheckedStream:
    def __init__(self, stream: TextIOWrapper) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._explained():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._explained():
            self._stream.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Otherwise Python would try again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if isinstance(error, BrokenPipeError):  # the reader has seen enough
                raise SystemExit(1) from None
            raise XcsfpgaError(
                f"Cannot write to standard output: {error.strerror}. Send it somewhere else."
            ) from None


@contextmanager
def checked_stdout() -> Iterator[None]:
    if sys.stdout is None:
        raise XcsfpgaError("Standard output is closed. To discard it, send it to /dev/null.")
    stream = cast(TextIOWrapper, sys.stdout)
    # A pipe or a file would get the locale's encoding, which may lack a table's letters.
    stream.reconfigure(encoding="utf-8")
    with redirect_stdout(_CheckedStream(stream)) as checked:
        try:
            yield
        finally:
            checked.flush()
