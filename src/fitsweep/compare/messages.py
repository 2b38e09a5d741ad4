"""The sentences of a comparison, which all output formats share."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fitsweep.compare import table_rows
from fitsweep.compare.records import (
    CellPair,
    CellScore,
    Comparison,
    InputChange,
    RevisionInfo,
    StudyComparison,
)
from fitsweep.core.cells import format_axis_value, format_scenario
from fitsweep.core.formatting import format_count, format_list, format_number, format_percent

_MAX_LIST_ITEMS, _MAX_CAUSES = 10, 3


def format_title(comparison: Comparison) -> str:
    """Name the two revisions.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    return f"{_format_revision(comparison.before)} → {_format_revision(comparison.after)}"


def format_summary(comparison: Comparison) -> list[str]:
    """Return the opening sentences of every output format.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    lines = [
        format_headline(study) for study in comparison.changed_studies if study.verdict != "stale"
    ]
    rest = (
        format_regressions(comparison),
        format_stale_remedy(comparison),
        _format_unchanged_studies(comparison),
    )
    return [*lines, *filter(None, rest)]


def format_headline(study: StudyComparison) -> str:
    """Summarize a study by a pair that has its verdict: if that is worse, the worst one.

    Parameters
    ----------
    study
        The comparison of one study.
    """
    if study.verdict in ("added", "removed"):
        return f"{study.name} was {study.verdict}."
    if study.verdict == "not comparable":
        return f"{study.name} is not comparable{_format_causes(study)}. {study.reason}"
    tested = [pair for pair in study.tested_pairs if pair.change]
    matching = [pair for pair in tested if pair.change and pair.change.verdict == study.verdict]
    # The recommendation at the largest size, unless only another method has the verdict.
    *_, pair = [pair for pair in matching if pair not in study.methods] or matching
    if study.verdict == "worse":
        pair = max([pair, *matching], key=lambda item: item.change.ratio if item.change else 0)
    sizes = table_rows.format_sizes(pair)
    location = f" at N = {sizes}" * (len(tested) > 1 or "→" in sizes)
    subject, change = _format_subject(study, pair), _format_mse_change(pair)
    recommendation = _format_new_recommendation(study, pair)
    return f"{subject} {change}{location}{_format_causes(study)}.{recommendation}"


def format_regressions(comparison: Comparison) -> str | None:
    """Name every study, method, scenario and size that fails the gate.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    sizes_by_subject: dict[str, list[str]] = {}
    for study in comparison.studies:
        for pair in study.tested_pairs:
            if pair.is_regression(comparison.tolerance):
                subject = _format_subject(study, pair)
                sizes_by_subject.setdefault(subject, []).append(str(pair.n_train))
    items = "; ".join(f"{name} at N = {', '.join(n)}" for name, n in sizes_by_subject.items())
    tolerance = f"{100 * comparison.tolerance:g}%"
    sentence = f"Regression, significant and above the tolerance of {tolerance}: {items}."
    return sentence if items else None


def format_stale_remedy(comparison: Comparison) -> str | None:
    """Name the stale studies and the remedy, if there are any.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    studies = [study for study in comparison.studies if study.verdict == "stale"]
    if not studies:
        return None
    revisions = {stale.revision for study in studies for stale in study.stale}
    steps = [
        f"For {revision.name}, name a revision that was committed after dvc repro, or an "
        "experiment that finished."
        if revision.commit
        else "Run dvc repro to bring the workspace up to date."
        for revision in dict.fromkeys((comparison.before, comparison.after))
        if revision.name in revisions
    ]
    names, first = format_truncated_list([study.name for study in studies]), studies[0].stale[0]
    return (
        f"{names} {'is' if len(studies) == 1 else 'are'} stale, and so not compared: in "
        f"{first.revision}, {first.reason}. {' '.join(steps)}"
    )


def format_details(study: StudyComparison) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each change, and for the method of comparison.

    Parameters
    ----------
    study
        The comparison of one study.
    """
    for stale in study.stale:
        yield "Stale", f"In {stale.revision}, {stale.reason}."
    if study.reason:
        yield "Reason", study.reason
    for change in study.changes:
        if change.kind == "settings":
            yield "Setting", _format_setting_change(change)
    for label, kind in (("Data", "data"), ("Code", "code")):
        if paths := [change.key for change in study.changes if change.kind == kind]:
            yield label, format_truncated_list(paths)
    if study.method and not study.changes:
        yield "Inputs", "The same settings, data and code."
    if study.method:
        shipped = " The table's selected model determines the verdict, and the grid does not."
        yield "Method", study.method + shipped * study.judged_by_shipped
    if study.cells:
        counts = Counter(map(table_rows.format_outcome, study.cells))
        outcomes = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
        yield "Cells", f"{len(study.cells):,} in common: {outcomes}."
    for label, cells in (("Added", study.cells_added), ("Removed", study.cells_removed)):
        if cells:
            yield label, _format_cells(cells)


def format_truncated_list(items: Sequence[str], max_items: int = _MAX_LIST_ITEMS) -> str:
    """Join items in prose, replacing the excess by its count.

    Parameters
    ----------
    items
        The strings to list.
    max_items
        The maximum length, including the count of omitted items.
    """
    truncated = [*items[: max_items - 1], f"{len(items) - max_items + 1:,} more"]
    return format_list(truncated if len(items) > max_items else items)


def format_stale_setting(change: InputChange) -> str:
    """Describe a setting that changed after the run.

    Parameters
    ----------
    change
        From the results' value to the current one.
    """
    if method_change := _format_method_change(change):
        return f"the results are from before {method_change}"
    old, new = map(_format_setting_value, (change.before, change.after))
    return f"{_get_display_key(change)} is {new}, but the results are for {old}"


def _format_unchanged_studies(comparison: Comparison) -> str | None:
    studies = [study for study in comparison.studies if study.is_unchanged]
    if not studies:
        return None
    code = ", though the code changed" * any(study.changes for study in studies)
    return f"The same results{code}: {format_list([study.name for study in studies])}."


def _format_mse_change(pair: CellPair) -> str:
    """Format the change, such as "is ×3.6 worse (0.0175 → 0.0624)"."""
    change = pair.change
    assert change
    if change.verdict == "no detectable change":
        return f"shows no detectable change ({table_rows.format_errors(pair)})"
    if any(item.failed for item in pair.scores):
        return f"is {change.verdict} ({table_rows.format_errors(pair)})"
    factor = change.ratio if change.ratio > 1 else 1 / max(change.ratio, 1e-300)
    size = f"×{format_number(factor, 2)}" if factor >= 2 else format_percent(abs(change.ratio - 1))
    if change.measure == "mean":
        return f"is {size} {change.verdict} ({table_rows.format_errors(pair)})"
    geometric_means = " → ".join(
        format_number(item.test_mse_geometric_mean, 3) for item in pair.scores
    )
    return f"is {size} {change.verdict} (geometric mean {geometric_means})"


def _format_causes(study: StudyComparison) -> str:
    paths = [change.key for change in study.changes if change.kind == "data"]
    causes = [f"an edit to {format_truncated_list(paths, 2)}"] * bool(paths)
    causes += [
        _format_setting_change(change)
        for change in study.changes
        # A table's default sizes follow from its row count.
        if change.kind == "settings" and not (paths and change.key == "grid.n_train")
    ]
    causes += ["a change of code"] * any(change.kind == "code" for change in study.changes)
    return f", after {format_truncated_list(causes, _MAX_CAUSES)}" if causes else ""


def _format_subject(study: StudyComparison, pair: CellPair) -> str:
    """Name the study, with the method and the scenario of `pair` if it has them."""
    qualifiers = [f"method {pair.scores[-1].cell.method}"] * (pair in study.methods)
    qualifiers += [format_scenario(pair.scenario)] * bool(pair.scenario)
    return f"{study.name} ({', '.join(qualifiers)})" if qualifiers else study.name


def _format_new_recommendation(study: StudyComparison, headline_pair: CellPair) -> str:
    """Describe a changed recommendation: that of `headline_pair`, or else at the largest size."""
    for pair in (headline_pair, *reversed(study.tested_pairs)):
        if pair in study.methods or pair.scenario != headline_pair.scenario:
            continue
        old, new = pair.scores[0].cell, pair.scores[-1].cell
        if replace(old, n_train=new.n_train, method=study.get_new_method_name(old.method)) != new:
            with_method = table_rows.has_multiple_methods(study)
            old_label, new_label = (
                table_rows.format_cell_label(c, with_method) for c in (old, new)
            )
            verb = "selects" if study.judged_by_shipped else "recommends"
            subject = (
                "It" if pair is headline_pair else f"At N = {table_rows.format_sizes(pair)} it"
            )
            return f" {subject} now {verb} {new_label}, in place of {old_label}."
    return ""


def _format_setting_change(change: InputChange) -> str:
    if method_change := _format_method_change(change):
        return method_change
    key, old, new = _get_display_key(change), change.before, change.after
    if isinstance(old, list) and isinstance(new, list) and {"grid", "factors"} & {*key.split(".")}:
        added, removed = ([v for v in a if v not in b] for a, b in ((new, old), (old, new)))
        if len(removed) < len(old) and bool(added) != bool(removed):
            return (
                f"{key} {'plus' if added else 'without'} {_format_setting_value(added or removed)}"
            )
    return f"{key} {_format_setting_value(old)} → {_format_setting_value(new)}"


def _format_method_change(change: InputChange) -> str | None:
    """Return a phrase such as "adding the method tree", if that is the change."""
    section, *names = _get_display_key(change).split(".")
    if section != "methods" or len(names) > 1 or not change.is_added_or_removed:
        return None
    names = names or list(change.before or change.after)
    noun = "method" if len(names) == 1 else "methods"
    return f"{'adding' if change.after else 'removing'} the {noun} {format_truncated_list(names)}"


def _get_display_key(change: InputChange) -> str:
    """Return the key as in a study's file, where these sections are at the top level."""
    return re.sub(r"^(model|source)\.(?=(methods|metrics|factors)\b)", "", change.key)


def _format_setting_value(value: Any) -> str:
    """Format `value` as flow-style YAML, with a long list truncated."""
    if isinstance(value, dict):
        entries = (f"{key}: {_format_setting_value(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list):
        items = list(map(_format_setting_value, value))
        shown = items if len(items) <= 12 else [*items[:3], f"… {len(items) - 4:,} more", items[-1]]
        return f"[{', '.join(shown)}]"
    return json.dumps(value, ensure_ascii=False)


def _format_cells(scores: Sequence[CellScore]) -> str:
    values: dict[str, dict[str, None]] = {}
    for score in scores:
        for name, value in {**score.scenario, "N": score.cell.n_train, **score.cell.values}.items():
            values.setdefault(name, {})[format_axis_value(value)] = None
    methods = format_truncated_list(list(dict.fromkeys(score.cell.method for score in scores)))
    ranges = "; ".join(
        f"{name} {format_truncated_list(list(texts))}" for name, texts in values.items()
    )
    return f"{format_count(len(scores), 'cell')} of {methods}, at {ranges}."


def _format_revision(revision: RevisionInfo) -> str:
    if revision.commit is None:
        return revision.name
    short = revision.commit[:7]
    return short if revision.commit.startswith(revision.name) else f"{revision.name} ({short})"
