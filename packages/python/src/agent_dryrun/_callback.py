"""Handing previews to the program's callback. Whatever that does, the call stays held."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import anyio

from agent_dryrun._core import log
from agent_dryrun._preview import Preview
from agent_dryrun._waiting import resolve, wait_alone

OnDryRun = Callable[[str, dict[str, Any], Preview], object]
"""`on_dry_run(tool_name, tool_input, preview)`. If it returns an awaitable, that is awaited."""


def print_preview(_tool_name: str, _tool_input: dict[str, Any], preview: Preview) -> None:
    print(f"[DRY-RUN] {preview}", file=sys.stderr)


@dataclass(frozen=True)
class Callback:
    function: OnDryRun
    timeout: float

    def call(self, tool_name: str, tool_input: dict[str, Any], preview: Preview) -> None:
        try:
            result = self.function(tool_name, tool_input, preview)
        except Exception:
            log.exception("on_dry_run failed on this: %s", preview)
        else:
            if inspect.isawaitable(result):
                wait_alone(self._finish(lambda: result, preview))

    async def call_async(
        self, tool_name: str, tool_input: dict[str, Any], preview: Preview
    ) -> None:
        await self._finish(lambda: self.function(tool_name, tool_input, preview), preview)

    async def _finish(self, start: Callable[[], object], preview: Preview) -> None:
        came_back = False

        async def call_back() -> None:
            nonlocal came_back
            try:
                await resolve(start())
            except (anyio.get_cancelled_exc_class(), KeyboardInterrupt, SystemExit):
                raise
            except BaseException:  # an SDK would leave its client waiting
                log.exception("on_dry_run failed on this: %s", preview)
            came_back = True

        # In a task of its own, the callback's cancellation is not that of the hook.
        with anyio.move_on_after(self.timeout):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(call_back)
        if not came_back:
            log.error("on_dry_run timed out or was cancelled on this: %s", preview)
