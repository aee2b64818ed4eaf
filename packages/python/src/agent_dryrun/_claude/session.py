"""The hooks in one set of options: each event goes to the core, and its previews to a callback."""

import os
import shutil
import tempfile
import weakref
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import anyio
from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from agent_dryrun._callback import Callback
from agent_dryrun._claude.own_hooks import Hooks, OwnHooks, Payload
from agent_dryrun._claude.servers import Servers
from agent_dryrun._core import Core, Message, log
from agent_dryrun._decision import failed
from agent_dryrun._preview import read_preview
from agent_dryrun._waiting import in_thread

# An event may wait for a person's permission. Past this many seconds, the client holds the call.
EVENT_TIMEOUT = 24 * 3600

# A permission callback is not told where a call is made, so that is kept for this many.
REMEMBERED = 1000
PLACE = ["session_id", "cwd", "agent_id"]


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
    undelivered: deque[Message] = field(default_factory=deque)


class Session:
    """It lasts as long as something has its hooks."""

    def __init__(
        self,
        core: Core,
        callback: Callback,
        request: Message,
        client: Message | None = None,
        own: OwnHooks | None = None,
        servers: Servers | None = None,
    ) -> None:
        self._core, self._callback, self._folder = core, callback, Folder()
        self._client, self._own = client or {}, own or OwnHooks()
        self._servers = servers or Servers({})
        opened = core.ask("open", [str(self._folder.path), request])
        self.plugin: str | None = opened["plugin"]
        self.launcher: str | None = opened["launcher"]
        self._holding_events: list[HookEvent] = opened["holding_events"]
        self._telling_events: list[HookEvent] = opened["telling_events"]
        self._agents: defaultdict[str | None, Agent] = defaultdict(Agent)
        self._places: dict[str | None, Payload] = {}

    def hooks(self) -> Hooks:
        return {
            event: [
                HookMatcher(
                    hooks=[self._answer],
                    timeout=EVENT_TIMEOUT,
                    on_failure="block" if event in self._holding_events else None,
                )
            ]
            for event in self._holding_events + self._telling_events
        }

    async def veto(self, call: Payload, answer: Any) -> str | None:
        late = {**self._places.get(call.get("tool_use_id"), {}), **call}
        try:
            reply = await self._ask(
                {**late, "hook_event_name": "LateAnswer", "own_answers": [answer]}
            )
            return cast(str | None, reply["deny"])
        except Exception as error:  # doubt holds
            return failed(error)

    async def _answer(self, given: HookInput, _id: str | None, _: HookContext) -> HookJSONOutput:
        event, payload = given["hook_event_name"], cast(Payload, given)
        if event == "PreToolUse" and self._own.can_use_tool:
            place = {name: payload[name] for name in PLACE if name in payload}
            self._places[payload.get("tool_use_id")] = place
            if len(self._places) > REMEMBERED:
                del self._places[next(iter(self._places))]
        try:
            return cast(HookJSONOutput, (await self._ask(payload))["output"])
        except Exception as error:  # doubt holds
            log.error("dryrun failed on a %s event: %r", event, error)
            denial = {"permissionDecision": "deny", "permissionDecisionReason": failed(error)}
            output = {"hookSpecificOutput": {"hookEventName": event, **denial}}
            return cast(HookJSONOutput, output if event in self._holding_events else {})

    async def _ask(self, payload: Payload) -> Message:
        """Sends an event, and again with the program's answer to each question about it."""
        hint = await self._servers.read_only_hint(payload.get("tool_name", ""))
        answers: dict[str, list[Any]] = {}
        event = {**self._client, "payload": {**payload, "read_only_hint": hint}, "answers": answers}
        common = {name: value for name, value in payload.items() if name != "tool_calls"}
        while question := (reply := await self._send(event))["question"]:
            answers[question["key"]] = await self._own.answers(common | question["fields"])
        return reply

    async def _send(self, event: Message) -> Message:
        agent = self._agents[event["payload"].get("session_id")]
        async with agent.turn:
            about = [str(self._folder.path), {**event, "seen": agent.seen}]
            reply: Message = await in_thread(lambda: self._core.ask("hook", about))
            agent.seen = reply["seen"]
            agent.undelivered += reply["reports"]
            while agent.undelivered:
                report = agent.undelivered.popleft()
                preview = read_preview(report["preview"])
                await self._callback.call_async(report["tool_name"], report["tool_input"], preview)
            return reply
