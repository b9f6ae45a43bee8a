"""Threads that keep their parent's job group and other local properties."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from relight._types import T
from relight.context import SparkContext


def _inheriting(function: Callable[..., T]) -> Callable[..., T]:
    context = SparkContext._active_spark_context
    if context is None:
        return function
    thread = context._jobs.thread
    properties = thread.properties

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> T:
        thread.properties = properties
        return function(*args, **kwargs)

    return run


def inheritable_thread_target(f: Any = None) -> Callable[..., Any]:
    """Wraps `f` to run with this thread's local properties. Given a session, it is a decorator."""
    return _inheriting(f) if callable(f) else _inheriting


class InheritableThread(threading.Thread):
    """Starts with the local properties of the thread that calls start()."""

    def __init__(
        self, target: Callable[..., Any], *args: Any, session: Any = None, **kwargs: Any
    ) -> None:
        self._function = target
        super().__init__(*args, target=lambda *a, **k: self._function(*a, **k), **kwargs)  # type: ignore[misc]

    def start(self) -> None:
        self._function = _inheriting(self._function)
        super().start()
