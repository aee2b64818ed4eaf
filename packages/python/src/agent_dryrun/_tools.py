"""A program's own tools."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agent_dryrun._core import Message, log
from agent_dryrun._waiting import Waiter

Input = dict[str, Any]


class NotMade(Exception):
    """Raised by a tool, this says that the call did nothing, so that it can be made again."""


@dataclass(frozen=True)
class Tool:
    """What dryrun knows of one of your tools. `run` and `undo` may be async."""

    run: Callable[[Input], Any] | None = None
    """Makes a call at apply."""
    _: KW_ONLY
    undo: Callable[[Input, Any], object] | None = None
    """Takes a call back, given its input and, as JSON data, what `run` returned."""
    preview: Callable[[Input], str] | None = None
    """Gives the one line of a call's preview."""
    result: Callable[[Input], Any] | None = None
    """Gives what the model gets for a held call, in the place of dryrun's message."""
    acts_as: Callable[[Input], tuple[str, Mapping[str, Any]]] | None = None
    """Gives the call to Write, Edit, Bash or Read that does the same, as a name and an input."""

    def over(self, other: "Tool | None") -> "Tool":
        """This, with what it lacks taken from `other`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return dataclasses.replace(other, **given) if other else self


Table = Mapping[str, Tool | Callable[[Input], Any]]
Tools = Table | Sequence[Table]
"""Tools by name. Several tables add up, and a function is a tool with just `run`."""


def combine(*layers: Tools | None) -> dict[str, Tool]:
    """A later layer outranks an earlier."""
    tools: dict[str, Tool] = {}
    for layer in filter(None, layers):
        if inspect.isawaitable(layer):
            raise TypeError("tools must be a dict, and this has yet to be awaited")
        if not isinstance(layer, Mapping) and not all(isinstance(it, Mapping) for it in layer):
            raise TypeError("tools must be a dict from names to functions, or a list of those")
        for name, tool in (layer if isinstance(layer, Mapping) else combine(*layer)).items():
            if not isinstance(tool, Tool) and not callable(tool):
                raise TypeError(f"the tool {name} must be a function of its input, or a Tool")
            tools[name] = (tool if isinstance(tool, Tool) else Tool(tool)).over(tools.get(name))
            _ensure_takes(name, tools[name].run, "input")
            _ensure_takes(name, tools[name].undo, "input", "result")
    return tools


def _ensure_takes(name: str, function: Callable[..., Any] | None, *arguments: str) -> None:
    """At apply, such a mistake would look like a call that may have been made."""
    try:
        if function:
            inspect.signature(function).bind(*arguments)
    except ValueError:
        pass  # a built-in without a signature
    except TypeError as error:
        takes = ", ".join(arguments)
        raise TypeError(f"a function of the tool {name} must take ({takes}): {error}") from None


@dataclass
class Caller:
    """Makes the calls that an apply or an undo asks for."""

    named: Mapping[str, Tool]
    seen: Mapping[int, tuple[str, Tool]]
    """By action, the tool that a framework had for it. Two agents may give theirs one name."""
    waiter: Waiter

    def names_with(self, function: str) -> list[str]:
        tools = [*self.named.items(), *self.seen.values()]
        return list({name for name, tool in tools if getattr(tool, function)})

    def serve(self, request: Message) -> Message:
        if request["ask"] == "go_on":
            return {"not_made": "cancelled"} if self.waiter.is_cancelled else {"result": None}
        name, is_undo = request["tool"], request["ask"] == "undo"
        _, seen = self.seen.get(request["action"], (name, None))
        tool = self.named.get(name, Tool()).over(seen)
        if not (function := tool.undo if is_undo else tool.run):
            return {"not_made": "pass its function in `tools`"}
        arguments = [request["input"], request["result"]] if is_undo else [request["input"]]
        return _call(name, function, arguments, self.waiter)


def _call(name: str, function: Callable[..., Any], arguments: list[Any], waiter: Waiter) -> Message:
    try:
        return {"result": _as_json(waiter.wait(function(*arguments)))}
    except NotMade as error:
        return {"not_made": str(error)}
    except Exception as error:
        log.debug("the tool %s failed", name, exc_info=True)
        return {"error": f"{type(error).__name__}: {error}"}


def _as_json(result: object) -> Any:
    """The call has been made, so no result may be an error."""
    try:
        return json.loads(json.dumps(result, default=_fields_of), parse_constant=str)
    except (TypeError, ValueError):
        return repr(result)


def _fields_of(value: Any) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
