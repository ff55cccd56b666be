"""How the reference is compiled: cached, without the GIL, and unable to allocate."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

from xcsfpga import formats
from xcsfpga.storage.cache import cache_dir, fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change only in a function's own file, not in what it calls. A folder for each
# version of the whole reference keeps stale code from ever being loaded.
_SOURCES = [*Path(__file__).parent.glob("*.py"), Path(formats.__file__)]
_CACHE = cache_dir() / "numba" / fingerprint(_SOURCES)


def compiled(function: Function) -> Function:
    return _compile(function, _nrt=False, forceinline=True)


def allocating(function: Function) -> Function:
    """For the other learners' hot loops. These may call only the reference and their own file."""
    return _compile(function, error_model="numpy")


def _compile(function: Function, **options: Any) -> Function:
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        jit = cast(Any, numba.njit)(cache=True, nogil=True, **options)
        dispatcher = jit(function)
        # On a full disk, go on without caching. With NUMBA_DISABLE_JIT there is no cache.
        if cache := getattr(dispatcher, "_cache", None):
            cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
        return cast(Function, dispatcher)
    finally:
        config.CACHE_DIR = users_folder


def _zero_counter(instruction: str) -> Callable[[Any], int]:
    def typing(context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            zero_is_undefined = context.get_constant(numba.boolean, True)
            return getattr(builder, instruction)(arguments[0], zero_is_undefined)

        return numba.int64(numba.uint64), generate

    return cast(Callable[[Any], int], intrinsic(typing))


leading_zeros = _zero_counter("ctlz")
trailing_zeros = _zero_counter("cttz")


def _count_ones(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


count_ones = cast(Callable[[Any], int], intrinsic(_count_ones))
