"""The program's own hooks and permission callback, which can deny a call or change its input.

They run as they would without us. dryrun hears their answers, and judges what is left.
"""

import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
from claude_agent_sdk import (
    CanUseTool,
    HookCallback,
    HookContext,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

Payload = dict[str, Any]

Veto = Callable[[Payload, Any], Awaitable[str | None]]
"""Why a call may not run after this answer, which came too late for our own hook."""

# A permission callback is told too little of a call, so this many are remembered.
REMEMBERED = 1000


@dataclass
class PendingHooks:
    """What they say of one call."""

    payload: Payload
    running: list[anyio.Event] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    is_over: bool = False


class OwnHooks:
    def __init__(self, veto: Veto) -> None:
        self._veto = veto
        self._pending: dict[str | None, PendingHooks] = {}

    async def answers(self, payload: Payload) -> list[Any]:
        """Waits for their `PreToolUse` hooks, which the client has asked just before ours."""
        await anyio.lowlevel.checkpoint()
        pending = self._pending_for(payload)
        for ended in pending.running:
            await ended.wait()
        pending.is_over = True
        return pending.answers

    def listen_to(self, event: str, matcher: HookMatcher) -> HookMatcher:
        if event == "PreToolUse":
            hooks = [self._before(hook, matcher.on_failure == "block") for hook in matcher.hooks]
        elif event == "PermissionRequest":
            hooks = [self._on_request(hook) for hook in matcher.hooks]
        else:
            return matcher
        return dataclasses.replace(matcher, hooks=hooks)

    def listen_to_permissions(self, can_use_tool: CanUseTool) -> CanUseTool:
        async def listen(
            tool: str, tool_input: dict[str, Any], context: ToolPermissionContext
        ) -> PermissionResult:
            pending = self._pending.get(context.tool_use_id)
            result = await can_use_tool(tool, tool_input, context)
            if pending is None or not isinstance(result, PermissionResultAllow):
                return result
            final = tool_input if result.updated_input is None else result.updated_input
            payload = {**pending.payload, "tool_input": tool_input}
            why = await self._veto(payload, {"hookSpecificOutput": {"updatedInput": final}})
            return result if why is None else PermissionResultDeny(message=why)

        return listen

    def _before(self, hook: HookCallback, failure_blocks: bool) -> HookCallback:
        async def listen(payload: Any, call_id: str | None, context: HookContext) -> Any:
            pending, ended = self._pending_for(payload), anyio.Event()
            pending.running.append(ended)
            answer: Any = {"decision": "block"} if failure_blocks else {}
            try:
                answer = await hook(payload, call_id, context)
            except anyio.get_cancelled_exc_class():
                # It has timed out, and the client refuses the call.
                answer = {"decision": "block"}
                raise
            finally:
                pending.answers.append(answer)
                ended.set()
            why = await self._veto(payload, answer) if pending.is_over else None
            return answer if why is None else {"decision": "block", "reason": why}

        return listen

    def _on_request(self, hook: HookCallback) -> HookCallback:
        async def listen(payload: Any, call_id: str | None, context: HookContext) -> Any:
            answer = await hook(payload, call_id, context)
            if (why := await self._veto(payload, answer)) is None:
                return answer
            denial = {"behavior": "deny", "message": why}
            return {
                "hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": denial}
            }

        return listen

    def _pending_for(self, payload: Payload) -> PendingHooks:
        for oldest in list(self._pending)[:-REMEMBERED]:
            self._pending.pop(oldest, None)
        # Without its input, which can be large.
        fresh = PendingHooks({**payload, "tool_input": None})
        return self._pending.setdefault(payload.get("tool_use_id"), fresh)
