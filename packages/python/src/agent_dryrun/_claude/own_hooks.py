"""The program's own hooks and permission callback, which can deny a call or change its input."""

import dataclasses
import re
from collections.abc import Awaitable, Callable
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
from claude_agent_sdk.types import HookEvent

from agent_dryrun._core import log

Hooks = dict[HookEvent, list[HookMatcher]]
Payload = dict[str, Any]

Veto = Callable[[Payload, Any], Awaitable[str | None]]
"""Why a call may not run after this answer, which came after our own hook had let it."""

# What the client gives a hook that names no timeout, in seconds.
HOOK_TIMEOUT = 600


@dataclasses.dataclass
class OwnHooks:
    hooks: Hooks = dataclasses.field(default_factory=dict)
    can_use_tool: CanUseTool | None = None

    def hears_of(self, tool: str) -> bool:
        return any(_fits(it.matcher, tool) for it in self.hooks.get("PreToolUse", []))

    async def answers(self, payload: Payload) -> list[Any]:
        """Puts an event to them as the client would."""
        event, answers = payload["hook_event_name"], []
        for matcher in self.hooks.get(event, []):
            if _fits(matcher.matcher, payload["tool_name"]):
                answers += [await _answer(hook, matcher, payload) for hook in matcher.hooks]
        is_decided = any("decision" in it.get("hookSpecificOutput", it) for it in answers)
        if event == "PermissionRequest" and self.can_use_tool and not is_decided:
            context = ToolPermissionContext(
                tool_use_id=payload["tool_use_id"], agent_id=payload.get("agent_id")
            )
            try:
                result = await self.can_use_tool(
                    payload["tool_name"], payload["tool_input"], context
                )
            except Exception as error:
                log.exception("your permission callback failed")
                result = PermissionResultDeny(message=f"The permission check failed: {error}")
            answers.append(_as_answer(result))
        return answers

    def watch_permissions(self, veto: Veto) -> CanUseTool | None:
        """The callback for calls that run, which must not make a write of one."""
        if not (can_use_tool := self.can_use_tool):
            return None

        async def watched(
            tool: str, tool_input: dict[str, Any], context: ToolPermissionContext
        ) -> PermissionResult:
            call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": context.tool_use_id}
            result = await can_use_tool(tool, tool_input, context)
            if not isinstance(result, PermissionResultAllow):
                return result
            final = tool_input if result.updated_input is None else result.updated_input
            why = await veto(call, {"hookSpecificOutput": {"updatedInput": final}})
            return result if why is None else PermissionResultDeny(message=why)

        return watched

    def watch_requests(self, veto: Veto) -> list[HookMatcher]:
        """The same for the `PermissionRequest` hooks."""

        def watch(hook: HookCallback) -> HookCallback:
            async def watched(payload: Any, call_id: str | None, context: HookContext) -> Any:
                answer = await hook(payload, call_id, context)
                why = await veto(payload, answer)
                return answer if why is None else _as_answer(PermissionResultDeny(message=why))

            return watched

        matchers = self.hooks.get("PermissionRequest", [])
        return [dataclasses.replace(it, hooks=list(map(watch, it.hooks))) for it in matchers]


async def _answer(hook: HookCallback, matcher: HookMatcher, payload: Any) -> Any:
    try:
        with anyio.move_on_after(matcher.timeout or HOOK_TIMEOUT):
            return await hook(payload, payload["tool_use_id"], {"signal": None}) or {}
    except Exception:
        log.exception("a hook of yours failed")
        return {"decision": "block"} if matcher.on_failure == "block" else {}
    return {"decision": "block", "reason": "A hook timed out on this call."}


def _as_answer(result: PermissionResult) -> Payload:
    decision: Payload = {"behavior": result.behavior}
    answer: Payload = {
        "hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}
    }
    if isinstance(result, PermissionResultAllow):
        decision["updatedInput"] = result.updated_input
    else:
        decision |= {"message": result.message, "interrupt": result.interrupt}
    return answer


def _fits(matcher: str | None, tool: str) -> bool:
    """Whether the client would call a hook with this matcher."""
    if not matcher or matcher == "*":
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return tool in re.split(r"[|, ]+", matcher)
    return bool(re.search(matcher, tool))
