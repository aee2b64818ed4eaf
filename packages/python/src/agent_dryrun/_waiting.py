"""Each function is written once, as blocking code. Its async form runs that on a thread."""

import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
import anyio.from_thread
import anyio.to_thread

T = TypeVar("T")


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


@dataclass
class Waiter:
    """Whoever waits for an apply or an undo."""

    wait: Callable[[Any], Any] = wait_alone
    """Gives the result of an awaitable, and any other value as it is."""
    is_cancelled: bool = False


async def to_its_end(work: Callable[[Waiter], T]) -> T:
    """Does `work` on a thread. Cancelling tells it so, and then waits until it has stopped."""
    waiter, ended, outcome = Waiter(wait_in_loop), anyio.Event(), Future[T]()

    async def run() -> None:
        with anyio.CancelScope(shield=True):
            try:
                outcome.set_result(await in_thread(lambda: work(waiter)))
            except Exception as error:  # a task group would wrap it
                outcome.set_exception(error)
        ended.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run)
        try:
            await ended.wait()
        finally:
            waiter.is_cancelled = True
    return outcome.result()
