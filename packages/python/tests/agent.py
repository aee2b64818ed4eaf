"""An agent in one of several set-ups, which tests/clients runs against the scripted model.

It prints each preview's tool, and then the plan's path.
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, query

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
