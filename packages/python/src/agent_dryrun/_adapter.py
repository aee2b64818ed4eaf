"""What the adapters share."""

import shlex
from pathlib import Path
from typing import Any

from agent_dryrun._core import DryRunError
from agent_dryrun._decision import Decision
from agent_dryrun._hooks import DryRunHooks

# Tools that a model's provider runs, and that only read.
HOSTED_READS = ("web_search", "web_fetch", "file_search", "x_search", "tool_search")

# A shell sets these by itself.
SHELL_VARIABLES = {"_", "OLDPWD", "PWD", "SHLVL"}


def refuse(hooks: DryRunHooks, what: str, remedy: str) -> None:
    """Stops the set-up of an agent that has a way past the hooks."""
    if hooks.is_dry_run:
        raise DryRunError(f"{what}, so a dry run could not hold its writes. {remedy}", "unguarded")


def ensure_hosted_tool_reads(hooks: DryRunHooks, name: str) -> None:
    if not name.startswith(HOSTED_READS) and name not in hooks.reads:
        remedy = "Take it out or, if it changes nothing of yours, name it in `reads`."
        refuse(hooks, f"the tool `{name}` does not run through the agent's tool calls", remedy)


def schema_error(schema: dict[str, Any], arguments: object) -> str | None:
    """Why `arguments` do not fit a JSON schema."""
    import jsonschema

    try:
        jsonschema.validate(arguments, schema)
    except jsonschema.ValidationError as error:
        return str(error.message)
    except jsonschema.SchemaError:
        pass
    return None


def read_variables(listing: str) -> dict[str, str]:
    """The output of `env -0`."""
    pairs = (entry.partition("=") for entry in listing.split("\0") if "=" in entry)
    return {name: value for name, _, value in pairs if name not in SHELL_VARIABLES}


def read_file(hooks: DryRunHooks, path: Path) -> bytes:
    """A file as the plan leaves it."""
    if (held := hooks.look(path)) is None:
        return path.read_bytes()
    if held.text is None:
        raise (IsADirectoryError if held.exists else FileNotFoundError)(str(path))
    return held.text.encode()


def exists(hooks: DryRunHooks, path: Path) -> bool:
    held = hooks.look(path)
    return held.exists if held else path.exists() or path.is_symlink()


Call = tuple[str, dict[str, str]]


def writing(path: Path | str, content: str) -> Call:
    return "Write", {"file_path": str(path), "content": content}


def running(*words: Path | str) -> Call:
    """A plain file command, which is held as the file actions that it comes to."""
    return "Bash", {"command": shlex.join(map(str, words))}


def with_note(text: str, decision: Decision) -> str:
    return f"{text}\n{decision.message}" if decision.message else text
