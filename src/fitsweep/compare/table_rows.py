"""Formatting of pairs of cells as table rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fitsweep.compare.records import CellPair, MseRatio, StudyComparison
from fitsweep.core.cells import Cell, format_axis_value
from fitsweep.core.formatting import format_count, format_number

_COLUMNS = ("N", "verdict", "change", "mean test MSE", "95% interval", "model")


@dataclass(frozen=True)
class VerdictTable:
    """A table of tested pairs.

    Parameters
    ----------
    title
        Empty if the study has no other table.
    factors
        The names of the leading columns, which identify the scenario.
    rows
        A string for each of `columns`, per pair.
    """

    title: str
    factors: list[str]
    rows: list[list[str]]

    @property
    def columns(self) -> list[str]:
        return [*self.factors, *_COLUMNS]

    @property
    def verdicts(self) -> list[str]:
        return [row[len(self.factors) + _COLUMNS.index("verdict")] for row in self.rows]


def build_verdict_tables(study: StudyComparison) -> list[VerdictTable]:
    """Build a table of the recommended models, and one of the other methods that changed.

    Parameters
    ----------
    study
        The comparison of one study.
    """
    pairs, with_method = study.tested_pairs, has_multiple_methods(study)
    factors = list(dict.fromkeys(name for pair in pairs for name in pair.scenario))
    recommended = [pair for pair in pairs if pair not in study.methods]
    methods = [p for p in pairs if p in study.methods and not (p.change and p.change.is_identical)]
    groups = {"The recommended model": recommended, "Other methods, at their best cells": methods}
    return [
        VerdictTable(
            title if methods else "",
            factors,
            [_format_row(pair, factors, with_method) for pair in group],
        )
        for title, group in groups.items()
        if group
    ]


def has_multiple_methods(study: StudyComparison) -> bool:
    """Return whether a cell's label needs its method's name.

    Parameters
    ----------
    study
        The comparison of one study.
    """
    scores = [score for pair in study.tested_pairs + study.cells for score in pair.scores]
    return (
        len({score.cell.method for score in scores + study.cells_added + study.cells_removed}) > 1
    )


def format_footnote(studies: Sequence[StudyComparison]) -> str | None:
    """Return the explanation of the asterisk, if a row has one.

    Parameters
    ----------
    studies
        The studies whose rows are shown.
    """
    changes = [pair.change for study in studies for pair in study.tested_pairs if pair.change]
    if all(change.measure == "mean" for change in changes):
        return None
    return "* Of the geometric mean over seeds: the mean is dominated by a few of them."


def format_sizes(pair: CellPair) -> str:
    """Format the training size, or both if they differ.

    Parameters
    ----------
    pair
        A cell of each revision.
    """
    return _join_with_arrow(str(score.cell.n_train) for score in pair.scores)


def format_errors(pair: CellPair) -> str:
    """Format the mean test MSE before and after.

    Parameters
    ----------
    pair
        A cell of each revision.
    """
    return _join_with_arrow(
        f"fails on {format_count(score.failed, 'seed')}"
        if score.failed
        else format_number(score.test_mse_mean, 3)
        for score in pair.scores
    )


def format_cell_label(cell: Cell, with_method: bool) -> str:
    """Format a cell's values, such as "degree 3 with alpha 0".

    Parameters
    ----------
    cell
        The cell to name.
    with_method
        Whether to include the name of its method.
    """
    return (
        f"{cell.method} ({cell.label})"
        if with_method and cell.values
        else cell.label or cell.method
    )


def format_outcome(pair: CellPair) -> str:
    """Return the text of the verdict column.

    Parameters
    ----------
    pair
        A cell of each revision.
    """
    if len(pair.scores) == 1:
        return "removed" if pair.before else "added"
    if pair.change is None:
        return "not compared"
    if pair.change.verdict == "no detectable change":
        return "same" if pair.change.is_identical else "noise"
    return pair.change.verdict


def format_ratio(ratio: float) -> str:
    """Format `ratio` as a percentage change or, if large, as a factor.

    Parameters
    ----------
    ratio
        The MSE after, divided by that before.
    """
    if 0.5 < ratio < 2 or ratio == 0:
        percent = 100 * (ratio - 1)
        return f"{percent:+.{0 if abs(percent) >= 9.95 else 1 if abs(percent) >= 0.1 else 3}f}%"
    return f"×{format_number(ratio, 2)}" if ratio > 1 else f"÷{format_number(1 / ratio, 2)}"


def _format_row(pair: CellPair, factors: Sequence[str], with_method: bool) -> list[str]:
    size, interval = _format_change(pair.change)
    return [
        *(format_axis_value(pair.scenario.get(name, "")) for name in factors),
        format_sizes(pair),
        format_outcome(pair),
        size,
        format_errors(pair),
        interval,
        _format_model(pair, with_method),
    ]


def _format_model(pair: CellPair, with_method: bool) -> str:
    first, last = pair.scores[0].cell, pair.scores[-1].cell
    if first.method != last.method or first.values.keys() != last.values.keys() or not last.values:
        return _join_with_arrow(
            [format_cell_label(first, with_method), format_cell_label(last, with_method)]
        )
    return f"{last.method}: " * with_method + ", ".join(
        f"{name} {_join_with_arrow(map(format_axis_value, (first.values[name], value)))}"
        for name, value in last.values.items()
    )


def _format_change(change: MseRatio | None) -> tuple[str, str]:
    if change is None or change.is_identical:
        return "0%" if change else "", ""
    size = format_ratio(change.ratio) if 0 < change.ratio < math.inf else "n/a"
    is_known = not math.isnan(change.low + change.high)
    interval = (
        f"{format_ratio(change.low)} to {format_ratio(change.high)}"
        if is_known
        else "not available"
    )
    return size + "*" * (change.measure != "mean"), interval


def _join_with_arrow(texts: Iterable[str]) -> str:
    return " → ".join(dict.fromkeys(texts))
