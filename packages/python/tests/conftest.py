import os
import sys
import tempfile
from pathlib import Path

import pytest

from agent_dryrun import create_dry_run_hooks


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if "AGENT_" in name or name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    for name in ["project", "tmp"]:
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path / "project")
    return Path.cwd()


@pytest.fixture
def heard():
    """The previews that the callback of `hooks` has had."""
    return []


@pytest.fixture
def hooks(heard):
    return create_dry_run_hooks(lambda _, __, preview: heard.append(preview), reads=["lookup"])


@pytest.fixture
def files(project):
    """Gives the content of each file in the project."""
    paths = lambda: (it for it in project.rglob("*") if it.is_file())
    return lambda: {str(it.relative_to(project)): it.read_bytes() for it in paths()}


@pytest.fixture
def notes_server(project):
    """How to start an MCP server whose tool `save` adds to the file `notes`."""
    script = Path(__file__).with_name("notes_server.py")
    return {"command": sys.executable, "args": [str(script), str(project / "notes")]}
