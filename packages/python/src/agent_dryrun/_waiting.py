"""Each function is written once, as blocking code. Its async form runs that on a thread."""

import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

import anyio
import anyio.from_thread
import anyio.to_thread

T = TypeVar("T")

Wait = Callable[[Any], Any]
"""Gives the result of an awaitable, and any other value as it is."""


async def in_thread(work: Callable[[], T]) -> T:
    # With the usual limiter, threads that wait their turn could starve the one whose turn it is.
    return await anyio.to_thread.run_sync(work, limiter=anyio.CapacityLimiter(1))


async def resolve(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


def wait_in_loop(value: Any) -> Any:
    """Waits from `in_thread`, in the event loop that has called that."""
    return anyio.from_thread.run(resolve, value) if inspect.isawaitable(value) else value


def wait_alone(value: Any) -> Any:
    """Waits in a new event loop. This thread may have one, which is blocked."""
    if not inspect.isawaitable(value):
        return value
    context = copy_context()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: context.run(anyio.run, resolve, value)).result()
