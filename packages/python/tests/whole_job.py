"""A program that plans under the Claude Agent SDK and applies, which tests/clients runs.

It prints what its permission callback is asked, the previews, and what the apply did.
"""

import asyncio
import json
import sys

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolAnnotations,
    create_sdk_mcp_server,
    tool,
)

from agent_dryrun import DryRunError, Plan, create_dry_run_hooks


@tool("peek", "Looks", {}, annotations=ToolAnnotations(readOnlyHint=True))
async def peek(_input):
    return {"content": [{"type": "text", "text": "peeked"}]}


@tool("get_next", "Counts up", {}, annotations=ToolAnnotations(readOnlyHint=False))
async def get_next(_input):
    return {"content": [{"type": "text", "text": "counted"}]}


@tool("send.mail", "Sends", {"to": str})
async def send(arguments):
    print("sent to", arguments["to"])
    return {"content": [{"type": "text", "text": "sent"}]}


async def permit(name, tool_input, _context):
    print("asked", name)
    if "forbidden" in str(tool_input):
        return PermissionResultDeny(message="our own rule", interrupt="command" in tool_input)
    return PermissionResultAllow()


async def rewrite(*_):
    changed = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch a"}}
    return {"hookSpecificOutput": changed}


async def main(setup, memory_server):
    hooks = create_dry_run_hooks(lambda name, _, preview: print("heard", name, *preview.ids))
    options = ClaudeAgentOptions(
        permission_mode=setup if setup in ("dontAsk", "plan") else "default",
        allowed_tools=[
            "Bash(git config:*)",
            "mcp__db",
            *([] if setup == "asking" else ["mcp__own__peek"]),
        ],
        disallowed_tools=["Bash(git push:*)"],
        can_use_tool=None if setup == "no-callback" else permit,
        hooks={"PreToolUse": [HookMatcher(hooks=[rewrite])]} if setup == "rewriting" else None,
        mcp_servers={
            "own": create_sdk_mcp_server("own", tools=[peek, get_next, send]),
            "db": json.loads(memory_server),
        },
        env={"GIT_CONFIG": "stage.ini"},
    )
    async with hooks.client(options, rehearse=setup in ("rehearsed", "asking")) as client:
        await client.query("MAIN")
        async for _message in client.receive_response():
            pass
    if hooks.plan_path:
        plan = Plan.load(hooks.plan_path)
        for given in [
            {},
            {"env": options.env},
            {"env": options.env, "mcp_servers": options.mcp_servers},
        ]:
            try:
                print("complete" if (await plan.apply_async(**given)).complete else "in part")
                break
            except DryRunError as error:
                print("refused:", error.code)


asyncio.run(main(*sys.argv[1:]))
