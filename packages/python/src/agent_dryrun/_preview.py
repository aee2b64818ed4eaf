"""Looking at one call, without recording it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_dryrun._core import Core


@dataclass(frozen=True)
class Preview:
    """What a call would do. It prints as its summary."""

    summary: str
    """One line that starts with "Would". It is safe to print."""
    targets: tuple[Path, ...]
    """The files that would change, as absolute paths."""
    diff: str | None
    """A unified diff, where there is one. It is safe to print."""
    raw_diff: str | None
    """The same with control characters as they are, for programs."""
    ids: tuple[int, ...] = ()
    """The call's actions, for `Plan.apply`. A rehearsal's previews have none."""
    plan_path: Path | None = None
    """The plan that has those actions. After an apply, later calls go to a new one."""
    is_retry: bool = False
    """Whether the call repeats one that is in the plan. `ids` are then that call's."""

    def __str__(self) -> str:
        return self.summary

    def __format__(self, spec: str) -> str:
        return format(self.summary, spec)


def read_preview(wire: Mapping[str, Any]) -> Preview:
    fields = {
        "targets": tuple(map(Path, wire["targets"])),
        "ids": tuple(wire["ids"]),
        "plan_path": wire["plan_path"] and Path(wire["plan_path"]),
    }
    return Preview(**{**wire, **fields})


def is_write_tool(tool_name: str, tool_input: Mapping[str, Any]) -> bool:
    """Whether a dry run holds this call: true for a write, and for what is not shown to be a read.

    It goes by the environment and by the `dryrun.toml` of the current folder's project.
    """
    return _ask("is_write", tool_name, tool_input) is not False


def format_preview(tool_name: str, tool_input: Mapping[str, Any]) -> Preview:
    """What this call would do to the files as they are now. Nothing is recorded."""
    return read_preview(_ask("preview", tool_name, tool_input))


def _ask(verb: str, tool_name: str, tool_input: Mapping[str, Any]) -> Any:
    return Core().ask(verb, [tool_name, dict(tool_input)])
