"""An agent in one of several set-ups, which tests/clients runs against the scripted model.

It prints each preview's tool, and then the plan's path.
"""

import asyncio
import sys

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    query,
)

from agent_dryrun import create_dry_run_hooks


def hears(tool_name, _tool_input, _preview):
    print("heard", tool_name)


async def fails(tool_name, tool_input, preview):
    hears(tool_name, tool_input, preview)
    if tool_name == "Write":
        raise ValueError("thrown")
    if tool_name == "Edit":
        raise asyncio.CancelledError
    await asyncio.Event().wait()


async def own_hook(payload, _id, _context):
    print("own hook", payload["tool_name"])
    return {}


def rewrite_file(tool_input):
    """The content of a Write says where it goes instead."""
    return {"file_path": tool_input["content"].split("=>")[-1], "content": "moved"}


async def guard(payload, _id, _context):
    """Slower than dryrun. It denies `… denied`, and runs what follows `=>` in a command."""
    command, answer = payload["tool_input"].get("command"), {"hookEventName": "PreToolUse"}
    await asyncio.sleep(5 if command == "touch slow" else 0.3)
    if "# ask" in str(payload["tool_input"]):
        answer |= {"permissionDecision": "ask"}
    elif command is None:
        answer |= {"updatedInput": rewrite_file(payload["tool_input"])}
    elif command.endswith("denied"):
        answer |= {"permissionDecision": "deny", "permissionDecisionReason": "our own rule"}
    else:
        answer |= {"updatedInput": {"command": command.partition("=>")[2]}}
    return {"hookSpecificOutput": answer}


async def permit(_tool, tool_input, _context):
    if "=>" not in str(tool_input):
        return PermissionResultAllow()
    if "content" in tool_input:
        return PermissionResultAllow(updated_input=rewrite_file(tool_input))
    return PermissionResultAllow(
        updated_input={"command": tool_input["command"].partition("=>")[2]}
    )


async def main(setup, binary=None):
    bypass = {"permission_mode": "bypassPermissions"}
    hooks = create_dry_run_hooks(fails if setup == "failing" else hears, timeout=3, binary=binary)
    match setup:
        case "hooks" | "failing":
            options = ClaudeAgentOptions(hooks=hooks, **bypass)
        case "own-options":
            own = ClaudeAgentOptions(
                hooks={"PreToolUse": [HookMatcher(matcher="Write", hooks=[own_hook])]},
                plugins=[{"type": "local", "path": "../plugin"}],
                env={"AGENT_MCP_WRITE_TOOLS": "read_graph", "GREETING": "hello"},
                **bypass,
            )
            async with ClaudeSDKClient(hooks.add_to(own)) as client:
                await client.query("MAIN")
                async for _message in client.receive_response():
                    pass
            return print(hooks.plan_path)
        case "guarded" | "guarded-rehearsal":
            guards = {"PreToolUse": [HookMatcher(matcher="Bash|Write", hooks=[guard], timeout=3)]}
            own = ClaudeAgentOptions(hooks=guards, can_use_tool=permit, permission_mode="default")
            options = hooks.add_to(own, rehearse=setup != "guarded")
        case "late-variables":
            options = hooks.add_to(ClaudeAgentOptions(**bypass))
            options.env = {"AGENT_MCP_WRITE_TOOLS": "read_graph"}
        case "rehearsed":
            options = hooks.add_to(ClaudeAgentOptions(**bypass), rehearse=True)
        case "off":
            own = ClaudeAgentOptions(env={"AGENT_DRY_RUN": "off"}, **bypass)
            options = hooks.add_to(own, rehearse=True)
        case "no-view":
            options = hooks.add_to(ClaudeAgentOptions(**bypass), rehearse=True)
            options.cli_path = None
    async for _message in query(prompt="MAIN", options=options):
        pass
    print(hooks.plan_path or "no plan")


asyncio.run(main(*sys.argv[1:]))
