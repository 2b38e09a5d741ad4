"""The differences between two runs of a study, and whether their errors are comparable."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from fitsweep.compare.records import InputChange
from fitsweep.compare.results import ScenarioResults
from fitsweep.config.settings_file import LITERAL_DIGEST_KEY
from fitsweep.core.dependencies import FILES_KEY, Settings

# Results are stored to 8 digits, and an ill-conditioned fit differs between machines in the last.
ROUNDING_TOLERANCE = 1e-6
_DIGEST_KEYS = (f"source.{FILES_KEY}", *(f"{s}.{LITERAL_DIGEST_KEY}" for s in ("source", "model")))
# The order of the keys in these sections is the order of methods, axes and columns.
_ORDERED_SECTIONS = ("methods", "grid", "factors", "metrics")
_GENERATOR_KEYS = ("function", "draw", "setup")
# A change of one of these keys of the source defines a different prediction task.
_TASK_KEYS = {
    "kind": "another source",
    "function._target_": "another function",
    "draw._target_": "another simulation",
    "setup._target_": "another simulation",
}
_TABLE_TASK_KEYS = {
    "where": "another selection of rows",
    "stack": "other stacked columns",
    "group": "other groups",
    "time": "another time column",
    "weights": "other weights",
    "sd": "other weights",
}


def find_changes(before: ScenarioResults, after: ScenarioResults) -> list[InputChange]:
    """List the settings, data files and code that differ.

    Parameters
    ----------
    before, after
        The scenario's results in the earlier and the later revision.
    """
    has_same_axes = before.metadata.grid.methods == after.metadata.grid.methods
    settings = [
        change
        for change in drop_derived_changes(diff_settings(before.settings, after.settings))
        # Writing out the default grid of a table changes nothing.
        if not (has_same_axes and change.key.startswith("grid.") and change.is_added_or_removed)
    ]
    data = _diff_hashes("data", before.files, after.files)
    return [*settings, *data, *_diff_hashes("code", before.code, after.code)]


def diff_settings(
    before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = ""
) -> Iterator[InputChange]:
    """Yield the dotted keys whose values differ. 1 differs from 1.0; empty equals absent.

    Parameters
    ----------
    before, after
        The settings in the earlier and the later revision.
    prefix
        The dotted key of the parent, with its trailing dot.
    """
    for name in {**before, **after}:
        key, old, new = f"{prefix}{name}", before.get(name), after.get(name)
        if key in _DIGEST_KEYS or all(value in (None, [], {}) for value in (old, new)):
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from diff_settings(old, new, f"{key}.")
            orders = [k for k in old if k in new], [k for k in new if k in old]
            if prefix and name in _ORDERED_SECTIONS and orders[0] != orders[1]:
                yield InputChange("settings", key, *orders)
        elif json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True):
            yield InputChange("settings", key, old, new)


def drop_derived_changes(changes: Iterable[InputChange]) -> list[InputChange]:
    """Omit source.flexible, which follows from the model, unless it is the only change.

    Parameters
    ----------
    changes
        From `diff_settings`.
    """
    changes = list(changes)
    return [change for change in changes if change.key != "source.flexible"] or changes


def get_source_arguments(results: ScenarioResults) -> Settings:
    """Return the keys of the source and of its functions, with the scenario's levels applied.

    Parameters
    ----------
    results
        One scenario.
    """
    source = {key: value for key, value in results.settings["source"].items() if key != "factors"}
    for generator in (*_GENERATOR_KEYS, "truth"):
        for name, value in (source.pop(generator, None) or {}).items():
            source[f"{generator}.{name}"] = value
            source.setdefault(name, value)
    is_overridden = (key for key in source if key.rpartition(".")[2] in results.scenario)
    for key in (*is_overridden, LITERAL_DIGEST_KEY):
        source.pop(key, None)
    return source | results.scenario


def find_incomparability_reason(before: ScenarioResults, after: ScenarioResults) -> str | None:
    """Explain why the errors belong to different tasks. A generator's arguments may differ.

    Parameters
    ----------
    before, after
        The scenario's results in the earlier and the later revision.
    """
    old, new = get_source_arguments(before), get_source_arguments(after)
    old_target, new_target = before.metadata.target_name, after.metadata.target_name
    if old_target != new_target:
        return f"It has another target: {new_target!r} instead of {old_target!r}."
    for key, description in (_TASK_KEYS | (_TABLE_TASK_KEYS if after.is_table else {})).items():
        if (old.get(key) or None) != (new.get(key) or None):
            return f"It has {description}, so its errors are those of another task."
    if before.files != after.files and not _have_same_baselines(before, after):
        if any(f"{generator}._target_" in new for generator in _GENERATOR_KEYS):
            return (
                "The code of its function changed, or a file that it may read, so its errors may "
                "be those of another task."
            )
        old_path, new_path = old.get("path", ""), new.get("path", "")
        if old_path != new_path and before.files.get(old_path) != after.files.get(new_path):
            return "It reads another file with other data."
    return None


def have_same_samples(before: ScenarioResults, after: ScenarioResults) -> bool:
    """Return whether a seed gives both revisions the same training and test rows.

    Parameters
    ----------
    before, after
        The scenario's results in the earlier and the later revision.
    """
    has_same_seeds = set(before.grid_trials.seeds) == set(after.grid_trials.seeds)
    if has_same_seeds and before.baselines.keys() & after.baselines.keys():
        # This ignores an edit to an unused column, and detects one to the sampling code.
        return _have_same_baselines(before, after)
    changes = diff_settings(get_source_arguments(before), get_source_arguments(after), "source.")
    return before.files == after.files and not any(changes)


def _have_same_baselines(before: ScenarioResults, after: ScenarioResults) -> bool:
    """The baseline MSE serves as a checksum of the targets that were drawn."""
    sizes = before.baselines.keys() & after.baselines.keys()
    return bool(sizes) and all(
        math.isclose(before.baselines[n], after.baselines[n], rel_tol=ROUNDING_TOLERANCE)
        for n in sizes
    )


def _diff_hashes(
    kind: Literal["data", "code"], before: dict[str, str], after: dict[str, str]
) -> Iterator[InputChange]:
    for path in sorted(before | after):
        if before.get(path) != after.get(path):
            yield InputChange(kind, path, before.get(path), after.get(path))
