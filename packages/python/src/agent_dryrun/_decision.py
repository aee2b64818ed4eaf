"""What becomes of a call."""

from dataclasses import dataclass
from typing import Any

from agent_dryrun._preview import Preview


@dataclass(frozen=True)
class Decision:
    """What to do with a call."""

    runs: bool
    """Whether to run it."""
    held: bool = False
    """Whether it is in the plan."""
    message: str | None = None
    """What dryrun tells the model. For a call that runs, it is a note on the result."""
    preview: Preview | None = None
    """What it would do."""
    result: Any = None
    """What to give the model if it does not run: the tool's stand-in result, or else `message`."""

    def __bool__(self) -> bool:
        raise TypeError("a decision is neither true nor false: use its `runs`")


@dataclass(frozen=True)
class HeldPath:
    """What the plan makes of a path. With neither field, it takes it away."""

    text: str | None = None
    """A file's content."""
    names: list[str] | None = None
    """What a folder has in it."""

    @property
    def exists(self) -> bool:
        return self.text is not None or self.names is not None


def failed(error: BaseException) -> str:
    return (
        f"[DRY-RUN] Not run, and it may NOT be recorded: {error}. Do not work around this. "
        "Stop and tell the user."
    )
