"""Runs a prompt under Claude Code as a dry run, and lists what it would have done.

AGENT_MCP_WRITE_TOOLS=mcp__db__refresh python collect_previews.py "Tidy the docs" [--rehearse]
"""

import argparse
import asyncio
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions

from agent_dryrun import Preview, create_dry_run_hooks


async def main(prompt: str, rehearse: bool) -> None:
    previews: list[str] = []

    def on_dry_run(tool_name: str, tool_input: dict[str, Any], preview: Preview) -> None:
        previews.append(f"{tool_name}: {preview}\n{preview.diff or ''}")

    hooks = create_dry_run_hooks(on_dry_run)
    options = ClaudeAgentOptions(permission_mode="bypassPermissions")
    async for _message in hooks.query(prompt=prompt, options=options, rehearse=rehearse):
        pass

    print(*previews, sep="", end="")
    if hooks.plan_path:
        print(f"Next: dryrun apply {hooks.plan_path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("prompt")
    parser.add_argument("--rehearse", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
