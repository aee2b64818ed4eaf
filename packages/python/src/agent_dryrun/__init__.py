"""Dry-run hooks for the Claude Agent SDK.

Reads run. Writes are held, previewed, passed to your callback and recorded in a plan that
`dryrun apply` carries out. Every decision is made by the `dryrun` binary in this package.
"""

from agent_dryrun._core import DryRunError
from agent_dryrun._hooks import DryRunHooks, OnDryRun, create_dry_run_hooks
from agent_dryrun._preview import Preview, format_preview, is_write_tool

__all__ = [
    "DryRunError",
    "DryRunHooks",
    "OnDryRun",
    "Preview",
    "create_dry_run_hooks",
    "format_preview",
    "is_write_tool",
]
