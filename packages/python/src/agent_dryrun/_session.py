"""The hooks in one set of options: each event goes to the core, and its previews to a callback."""

import logging
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, cast

import anyio
from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from agent_dryrun._core import Core

log = logging.getLogger("agent_dryrun")

Hooks = dict[HookEvent, list[HookMatcher]]
Report = dict[str, Any]

# An event may wait for others, and for several callbacks. Past this, the client holds the call.
TIMEOUTS_PER_EVENT = 10


class Session:
    """It lasts as long as something has its hooks."""

    def __init__(
        self, core: Core, request: dict[str, Any], deliver: Callable[[Report], Awaitable[None]]
    ) -> None:
        self._core, self._deliver = core, deliver
        self._folder = tempfile.mkdtemp(prefix="dryrun-")
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        opened = core.ask("open", self._folder, about=request)
        self.plugin: str | None = opened["plugin"]
        self.launcher: str | None = opened["launcher"]
        self._holding_events: list[HookEvent] = opened["holding_events"]
        self._telling_events: list[HookEvent] = opened["telling_events"]
        self._turn = anyio.Lock()
        self._seen = 0
        # What an event that was cancelled has left for the next.
        self._undelivered: deque[Report] = deque()

    def hooks(self) -> Hooks:
        timeout = TIMEOUTS_PER_EVENT * self._core.timeout
        return {
            event: [
                HookMatcher(
                    hooks=[self._answer],
                    timeout=timeout,
                    on_failure="block" if event in self._holding_events else None,
                )
            ]
            for event in self._holding_events + self._telling_events
        }

    async def _answer(self, payload: HookInput, _id: str | None, _: HookContext) -> HookJSONOutput:
        event = payload["hook_event_name"]
        try:
            deny, note = await self._ask(payload)
        except Exception as error:  # noqa: BLE001 - doubt holds
            log.error("dryrun failed on a %s event: %s", event, error)
            deny = _failed(error) if event in self._holding_events else None
            note = None

        fields: dict[str, str]
        if deny is not None:
            fields = {"permissionDecision": "deny", "permissionDecisionReason": deny}
        elif note is not None:
            fields = {"additionalContext": note}
        else:
            return {}
        # The SDK has no types for some of the events that it passes on.
        return cast(HookJSONOutput, {"hookSpecificOutput": {"hookEventName": event, **fields}})

    async def _ask(self, payload: HookInput) -> tuple[str | None, str | None]:
        async with self._turn:
            reply = await self._core.ask_async("hook", self._folder, str(self._seen), about=payload)
            self._seen = reply["seen"]
            self._undelivered += reply["reports"]
            while self._undelivered:
                await self._deliver(self._undelivered.popleft())
            return reply["deny"], reply["note"]


def _failed(error: Exception) -> str:
    return (
        f"[DRY-RUN] Not run, and it may NOT be recorded: {error}. Do not work around this. "
        "Stop and tell the user."
    )
