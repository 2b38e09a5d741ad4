"""Fail if `dvc status --json`, on standard input, shows more than missing cached files."""

import json
import sys
from collections.abc import Iterator
from typing import Any


def find_changes(status: Any, location: str = "") -> Iterator[str]:
    if isinstance(status, dict):
        for key, value in status.items():
            yield from find_changes(value, f"{location} {key}")
    elif isinstance(status, list):
        for item in status:
            yield from find_changes(item, location)
    elif status not in ("deleted", "not in cache"):
        yield f"{location}: {status}"


if stale := list(find_changes(json.load(sys.stdin))):
    sys.exit("\n".join(["dvc.lock is out of date. Run `make` and commit the result.", *stale]))
