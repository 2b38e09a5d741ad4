"""Helpers that edit the project in the working directory and run `fitsweep compare` on it."""

import json
from pathlib import Path

from commands import run_cli
from projects import run_shell

GATE = "--fail-on-regression"


def compare_json(*revisions):
    """Return `studies` of the --json output."""
    return json.loads(run_cli("compare", *revisions, "--json").stdout)["studies"]


def get_stale_reasons(*revisions):
    return {
        name: [stale["reason"] for stale in study["stale"]]
        for name, study in compare_json(*revisions).items()
        if study["stale"]
    }


def replace_bytes(path, old, new):
    """Replace the first occurrence of `old`, preserving line endings."""
    content = Path(path).read_bytes().decode()
    assert old in content
    Path(path).write_bytes(content.replace(old, new, 1).encode())


def commit_all():
    run_shell("git add -A; git commit --allow-empty -m Edit", ".")
