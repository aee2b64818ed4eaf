"""What an apply or an undo did."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_dryrun._waiting import Waiter, to_its_end


@dataclass(frozen=True)
class Skipped:
    """An action that was asked for and passed over."""

    id: int
    why: str


@dataclass(frozen=True)
class Failure:
    """What stopped a run. It has no `id` if that was the journal."""

    id: int | None
    why: str


@dataclass(frozen=True)
class Outcome:
    """What an apply or an undo did. Its ids are those of the plan's actions."""

    run: int | None
    """Its number in `dryrun log`. `None` if nothing was left to do."""
    complete: bool
    """Whether all that was asked for is done."""
    done: list[int]
    skipped: list[Skipped]
    failure: Failure | None
    results: dict[int, Any]
    """What each tool returned, as JSON data, and what each command printed."""
    not_undone: list[int]
    """After an undo, the commands and tool calls whose effects beyond the project stay."""


@dataclass(frozen=True)
class Applied(Outcome):
    """What an apply did, with the means to take it back."""

    _undo: Callable[[Waiter], Outcome] = field(repr=False, compare=False)

    def undo(self) -> Outcome:
        """Takes back this apply, and no other."""
        return self._undo(Waiter())

    async def undo_async(self) -> Outcome:
        return await to_its_end(self._undo)


def read_outcome(wire: Mapping[str, Any]) -> Outcome:
    fields = {
        "skipped": [Skipped(**it) for it in wire["skipped"]],
        "failure": wire["failure"] and Failure(**wire["failure"]),
        "results": {int(key): value for key, value in wire["results"].items()},
    }
    return Outcome(**{**wire, **fields})
