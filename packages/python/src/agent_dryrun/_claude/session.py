"""The hooks in one set of options: each event goes to the core, and its previews to a callback."""

import logging
import os
import shutil
import tempfile
import weakref
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import anyio
from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from agent_dryrun._core import Core
from agent_dryrun._own_hooks import OwnHooks, Payload

log = logging.getLogger("agent_dryrun")

Hooks = dict[HookEvent, list[HookMatcher]]
Report = dict[str, Any]

# An event may wait for others, and for several callbacks. Past this, the client holds the call.
TIMEOUTS_PER_EVENT = 10


class Folder:
    """A private folder, which goes with this value."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="dryrun-"))
        weakref.finalize(self, self._remove, self.path, os.getpid())

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        # A forked child that exits must leave it to the parent.
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


@dataclass
class Agent:
    """One run of the client. Each may have a thread and an event loop of its own."""

    turn: anyio.Lock = field(default_factory=anyio.Lock)
    seen: int = 0
    # What an event that was cancelled has left for the next.
    undelivered: deque[Report] = field(default_factory=deque)


class Session:
    """It lasts as long as something has its hooks."""

    def __init__(
        self, core: Core, request: dict[str, Any], deliver: Callable[[Report], Awaitable[None]]
    ) -> None:
        self._core, self._deliver, self._folder = core, deliver, Folder()
        opened = core.ask("open", str(self._folder.path), about=request)
        self.plugin: str | None = opened["plugin"]
        self.launcher: str | None = opened["launcher"]
        self.own_hooks = OwnHooks(self._veto)
        self._holding_events: list[HookEvent] = opened["holding_events"]
        self._telling_events: list[HookEvent] = opened["telling_events"]
        self._agents: defaultdict[str | None, Agent] = defaultdict(Agent)

    def hooks(self, own_timeout: float = 0) -> Hooks:
        """`own_timeout` is how long the program's own hooks may take."""
        timeout = TIMEOUTS_PER_EVENT * self._core.timeout + own_timeout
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
        event, question = payload["hook_event_name"], cast(Payload, payload)
        if event == "PreToolUse":
            question = {**question, "own_answers": await self.own_hooks.answers(question)}
        deny, note, new_input = await self._ask(question, holds=event in self._holding_events)

        fields = {
            "permissionDecision": None if deny is None else "deny",
            "permissionDecisionReason": deny,
            "additionalContext": note,
            "updatedInput": new_input,
        }
        if not (fields := {name: value for name, value in fields.items() if value is not None}):
            return {}
        # The SDK has no types for some of the events that it passes on.
        return cast(HookJSONOutput, {"hookSpecificOutput": {"hookEventName": event, **fields}})

    async def _veto(self, payload: Payload, answer: Any) -> str | None:
        question = {**payload, "hook_event_name": "LateAnswer", "own_answers": [answer]}
        return (await self._ask(question, holds=True))[0]

    async def _ask(self, payload: Payload, *, holds: bool) -> tuple[str | None, str | None, Any]:
        agent, folder = self._agents[payload.get("session_id")], str(self._folder.path)
        try:
            async with agent.turn:
                reply = await self._core.ask_async("hook", folder, str(agent.seen), about=payload)
                agent.seen = reply["seen"]
                agent.undelivered += reply["reports"]
                while agent.undelivered:
                    await self._deliver(agent.undelivered.popleft())
                return reply["deny"], reply["note"], reply["input"]
        except Exception as error:  # noqa: BLE001 - doubt holds
            log.error("dryrun failed on a %s event: %s", payload["hook_event_name"], error)
            return _failed(error) if holds else None, None, None


def _failed(error: Exception) -> str:
    return (
        f"[DRY-RUN] Not run, and it may NOT be recorded: {error}. Do not work around this. "
        "Stop and tell the user."
    )
