"""What the tests of --tasks share. Each runs in a directory of its own, on files called `tasks` and `log`."""

import json
from pathlib import Path

import pytest

from cluster import muster


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tasks(text, *options, **how):
    Path("tasks").write_bytes(text.encode())
    return muster("--tasks", "tasks", *options, **how)


def log():
    """The whole records so far, by line."""
    lines = Path("log").read_text().split("\n")[:-1] if Path("log").exists() else []
    return sorted(map(json.loads, lines), key=lambda record: record["line"])


def until(name):
    """A shell command that waits for a file."""
    return f"until test -e {name}; do sleep 0.01; done"
