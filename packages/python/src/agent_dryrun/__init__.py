"""Plan and apply for agents.

Reads run. Writes are held, previewed, passed to your callback and recorded in a plan that you
review, apply and can undo. Every decision is made by the `dryrun` binary in this package.

The adapters are `agent_dryrun.langchain`, `.deepagents`, `.pydantic_ai` and `.openai_agents`.
"""

from agent_dryrun._core import DryRunError
from agent_dryrun._decision import Decision, HeldPath
from agent_dryrun._hooks import DryRunHooks, OnDryRun, create_dry_run_hooks
from agent_dryrun._outcome import Applied, Failure, Outcome, Skipped
from agent_dryrun._plan import Change, Concern, Plan
from agent_dryrun._preview import Preview, format_preview, is_write_tool
from agent_dryrun._tools import NotMade, Tool

__all__ = [
    "Applied",
    "Change",
    "Concern",
    "Decision",
    "DryRunError",
    "DryRunHooks",
    "Failure",
    "HeldPath",
    "NotMade",
    "OnDryRun",
    "Outcome",
    "Plan",
    "Preview",
    "Skipped",
    "Tool",
    "create_dry_run_hooks",
    "format_preview",
    "is_write_tool",
]
