"""What keeps a model whole while it learns."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])

# Kept outside the models, since a lock can be neither pickled nor copied.
_LOCKS: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def one_at_a_time(method: Method) -> Method:
    """Calls on one model from several threads take turns, so that none undoes another's steps."""

    @functools.wraps(method)
    def locked(model: Any, *arguments: Any, **options: Any) -> Any:
        with _LOCKS.setdefault(model, threading.RLock()):
            return method(model, *arguments, **options)

    return cast(Method, locked)


def all_or_nothing(method: Method) -> Method:
    """The same, and a call that fails leaves the model as it was."""

    @functools.wraps(method)
    def undoing(model: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(model))
        try:
            return method(model, *arguments, **options)
        except BaseException:
            model.__dict__ = before
            raise

    return one_at_a_time(cast(Method, undoing))
