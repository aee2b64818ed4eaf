"""Asking the `dryrun` binary, which stays running between questions."""

import atexit
import json
import logging
import os
import posix
import re
import socket
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

log = logging.getLogger("agent_dryrun")

DEFAULT_TIMEOUT = 30.0

# A question waits this many seconds for a busy process before it starts another, up to a limit.
PATIENCE = 0.1
MAX_PROCESSES = 4

StrPath = str | os.PathLike[str]
Message = dict[str, Any]


class DryRunError(RuntimeError):
    """dryrun refused, or could not be asked. `code` is a word for the cause."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


@cache
def shipped_binary() -> Path:
    """The wheel's own binary. One on PATH may be of another version."""
    # `pip install --target` puts it here, and records a place where it is not.
    places = [Path(__file__).parent.parent / "bin" / "dryrun"]
    for wheel in metadata.distributions(name="agent-dryrun"):
        places += [Path(file.locate()) for file in wheel.files or [] if file.name == "dryrun"]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise DryRunError("the dryrun binary is missing: install agent-dryrun again")


class Process:
    """One `dryrun sdk serve`. It ends when its line is closed."""

    def __init__(self, binary: StrPath, *, has_own_session: bool) -> None:
        # `os.environ` keeps its variables here, where comparing them costs next to nothing.
        self.variables = dict(posix.environ)
        self._line, theirs = socket.socketpair()
        with theirs:
            try:
                self._child = subprocess.Popen(
                    [binary, "sdk", "serve"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    start_new_session=has_own_session,
                )
            except OSError as error:
                self._line.close()
                raise DryRunError(f"cannot start dryrun: {error}") from error
        self._answers = self._line.makefile("rb")

    def is_usable(self) -> bool:
        return self.variables == posix.environ and self._child.poll() is None

    def exchange(self, line: bytes, timeout: float | None) -> Message:
        try:
            if timeout != self._line.gettimeout():
                self._line.settimeout(timeout)
            self._line.sendall(line)
            answer = json.loads(self._answers.readline() or b"null")
        except TimeoutError as error:
            raise DryRunError(f"dryrun gave no answer in {timeout:g} s") from error
        except (OSError, ValueError) as error:
            raise DryRunError(f"dryrun gave no answer that can be read: {error}") from error
        if not isinstance(answer, dict) or not answer.keys() & {"ok", "error", "ask"}:
            raise DryRunError("dryrun has ended, or has given no answer")
        return answer

    def close(self, *, kill: bool = True) -> None:
        self._answers.close()
        self._line.close()
        if kill:
            self._child.kill()
        self._child.wait()


class Pool:
    """The processes of one binary. There is one, unless a slow question keeps that busy."""

    def __init__(self) -> None:
        self.idle: list[Process] = []
        self._busy = 0
        self._changed = threading.Condition()

    def exchange(self, binary: StrPath, line: bytes, timeout: float) -> Message:
        with self._changed:
            if self._busy and not self._changed.wait_for(lambda: self.idle, PATIENCE):
                self._changed.wait_for(lambda: self.idle or self._busy < MAX_PROCESSES)
            self._busy += 1
            process = self.idle.pop() if self.idle else None
        try:
            if process and not process.is_usable():
                process.close()
                process = None
            # In a session of its own, it outlasts a Ctrl-C that the program survives.
            process = process or Process(binary, has_own_session=True)
            return process.exchange(line, timeout)
        except BaseException:
            # Its answer may yet come, and must not be taken for the next one's.
            if process:
                process.close()
            process = None
            raise
        finally:
            with self._changed:
                self._busy -= 1
                self.idle += [process] if process else []
                self._changed.notify()


_pools: defaultdict[StrPath, Pool] = defaultdict(Pool)
os.register_at_fork(after_in_child=_pools.clear)


@atexit.register
def _close_all() -> None:
    for pool in _pools.values():
        while pool.idle:
            pool.idle.pop().close()


@dataclass(frozen=True)
class Core:
    """`dryrun sdk serve`. Whatever goes wrong with it is a `DryRunError`."""

    binary: StrPath = field(default_factory=shipped_binary)
    timeout: float = DEFAULT_TIMEOUT

    def ask(self, verb: str, about: object) -> Any:
        pool = _pools[self.binary]
        return _value_of(pool.exchange(self.binary, _request(verb, about), self.timeout))

    def run(self, verb: str, about: object, serve: Callable[[Message], Message]) -> Any:
        """Has a process of its own do long work, and has `serve` answer what that asks."""
        line, process = _request(verb, about), Process(self.binary, has_own_session=False)
        try:
            while "ask" in (answer := process.exchange(line, None)):
                line = _encode(serve(answer))
            return _value_of(answer)
        finally:
            # Left to end by itself, it records where the run has stopped.
            process.close(kill=False)


_to_json = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode
_long_number = re.compile(rb"\d{19}")


def _request(verb: str, about: object) -> bytes:
    line = _encode([os.getcwd(), {verb: about}])  # noqa: PTH109 - it is faster
    if _long_number.search(line):
        json.loads(line, parse_int=_ensure_fits)
    return line


def _encode(message: object) -> bytes:
    try:
        return _to_json(message).encode(errors="replace") + b"\n"
    except (TypeError, ValueError) as error:
        raise DryRunError(f"the input is not JSON: {error}") from error


def _ensure_fits(digits: str) -> None:
    if not -(2**63) <= int(digits) < 2**64:
        raise DryRunError(f"a plan would round the number {digits}, which has over 64 bits")


def _value_of(answer: Message) -> Any:
    if "ok" not in answer:
        raise DryRunError(
            answer.get("error", "dryrun's answer makes no sense"), answer.get("code", "failed")
        )
    return answer["ok"]
