"""The recommended cell at each size, the ranking of methods, and the gain from more data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Axis, Grid, Method
from fitsweep.core.checks import check_number
from fitsweep.core.errors import InputError
from fitsweep.study.findings import StudyMetadata
from fitsweep.study.scores import Scores
from fitsweep.study.summary import compute_paired_difference

DEFAULT_TOLERANCE = 0.01
# Means within this relative distance differ only by rounding.
_ROUNDING_TOLERANCE = 1e-11
_MIN_NOTABLE_CHANGE = 0.01  # relative, of the test MSE
_INTERVAL_STATISTICS = ("mean", "se", "low", "high", "corrected_low", "corrected_high")


def recommend_cells(
    metadata: StudyMetadata, scores: Scores, summary: pd.DataFrame, tolerance: float
) -> pd.DataFrame:
    """Build a table of the recommended cell at each size: that of the first-ranked method.

    Parameters
    ----------
    metadata, scores, summary
        Those of one scenario.
    tolerance
        The relative excess over a method's lowest mean test MSE that a simpler cell may have.
    """
    grid, means = metadata.grid, _get_floored_means(scores, summary)
    recommended = [settings[0] for settings in _rank_settings(grid, scores, means, tolerance)]
    lowest = [settings[0] for settings in _rank_settings(grid, scores, means, 0)]
    learning_curve = means[np.arange(len(recommended)), recommended]
    training_curve = np.fmin.reduce(summary["train_mse_mean"].to_numpy().reshape(means.shape), 1)
    columns = [f"test_mse_{name}" for name in (*_INTERVAL_STATISTICS, "median")]
    columns += ["heavy_tail", "underdetermined"]
    columns += [
        f"{metric}_{name}" for metric in metadata.metric_names for name in _INTERVAL_STATISTICS
    ]
    statistics = summary[[name for name in columns if name in summary]]
    used_names = {*grid.columns, *metadata.scenario}
    options = [key for method in grid.methods for key in method.form if key not in used_names]
    rows = []
    for index, (n_train, setting, best) in enumerate(
        zip(grid.n_train, recommended, lowest, strict=True)
    ):
        cell = grid.get_cell(index, setting)
        method = grid.get_method(cell.method)
        paired = compute_paired_difference(metadata, *scores.test_mse[index, [setting, best]])
        baseline = scores.baseline_mse[index].mean()
        best_method = grid.get_method(grid.get_cell(index, best).method)
        edges = (
            _find_tuned_edges(best_method, scores, index)
            if best_method.tuned_axes
            else _find_edges(grid, means[index], best)
        )
        row: dict[str, Any] = {
            **grid.build_row(cell),
            **{key: method.form.get(key, math.nan) for key in options},
            **statistics.iloc[index * grid.shape[1] + setting],
            **grid.build_row(grid.get_cell(index, best), "best_"),
            "gap_to_best": paired["difference"],
            "gap_to_best_se": paired.get("corrected_se", paired["se"]),
            "baseline_mse": baseline,
            "beats_mean": bool(means[index, best] * (1 + tolerance) < baseline),
            "on_edge": bool(edges),
            "doubling_gain": _estimate_doubling_gain(
                metadata, learning_curve, training_curve, n_train
            ),
            "doubling_extrapolated": 2 * n_train > grid.n_train[-1],
            "oracle_tuned": method.is_oracle_tuned,
        }
        rows.append(row | {"note": _format_note(row, edges, best_method, grid.methods)})
    table = pd.DataFrame(rows)
    if _is_curve_rising(metadata, scores, recommended, table["heavy_tail"].iloc[-1]):
        table.loc[table["doubling_extrapolated"], "doubling_gain"] = math.nan
    return table


def rank_methods(
    metadata: StudyMetadata, scores: Scores, summary: pd.DataFrame, tolerance: float
) -> pd.DataFrame:
    """Build a table of each method's cell at each size, best first, paired with the first.

    Parameters
    ----------
    metadata, scores, summary, tolerance
        As in `recommend_cells`.
    """
    grid, means, rows = metadata.grid, _get_floored_means(scores, summary), []
    prefix = "" if metadata.overlap is None else "corrected_"
    statistics = summary[["test_mse_mean", "test_mse_median", "heavy_tail"]]
    for index, settings in enumerate(_rank_settings(grid, scores, means, tolerance)):
        for rank, setting in enumerate(settings, 1):
            cell, pair = grid.get_cell(index, setting), (index, [setting, settings[0]])
            position = index * grid.shape[1] + setting
            paired = compute_paired_difference(metadata, *scores.test_mse[pair])
            row = {
                **grid.build_row(cell),
                "rank": rank,
                **statistics.iloc[position],
                "difference": paired["difference"],
                "low": paired[f"{prefix}low"],
                "high": paired[f"{prefix}high"],
                "ratio": means[index, setting] / means[index, settings[0]],
                "share_lower": paired["share_lower"],
                "tied": not (paired[f"{prefix}low"] > 0 or math.isnan(paired["difference"])),
                "oracle_tuned": grid.get_method(cell.method).is_oracle_tuned,
            }
            for metric in metadata.metric_names:
                row |= {
                    name: summary[name].iloc[position]
                    for name in (f"{metric}_mean", f"{metric}_se")
                }
            for metric, values in scores.metrics.items():
                paired = compute_paired_difference(metadata, *values[pair])
                row[f"{metric}_difference"] = paired["difference"]
                row |= {
                    f"{metric}_difference_{name}": paired[prefix + name] for name in ("low", "high")
                }
            rows.append(row)
    return pd.DataFrame(rows)


def describe_doubling_gain(recommendations: pd.DataFrame) -> str:
    """Describe the expected gain from doubling the largest training size.

    Parameters
    ----------
    recommendations
        From `recommend_cells`.
    """
    last = recommendations.iloc[-1]
    n, gain = int(last["n_train"]), last["doubling_gain"]
    if math.isnan(gain):
        if len(recommendations) < 2:
            reason = "only one N was tried"
        elif np.isfinite(recommendations["test_mse_mean"]).all():
            reason = f"the test MSE rose towards N = {n:,}. Add a larger N, which may be far better"
        else:
            reason = "an error overflowed"
        return f"The gain from more data is not available, as {reason}."
    is_notable = gain >= _MIN_NOTABLE_CHANGE
    effect = "help" if gain >= 0.05 else "help a little" if is_notable else "hardly help"
    amount = f"about {gain:.0%}" if is_notable else "less than 1%"
    amount += ", the highest estimate that the method gives" * (amount == "about 50%")
    return (
        f"More data would {effect}: doubling N from {n:,} to {2 * n:,} is expected to lower the "
        f"test MSE by {amount}. This is an extrapolation beyond the largest N."
    )


def _get_floored_means(scores: Scores, summary: pd.DataFrame) -> Array:
    """Return the mean test MSE, (n_train, settings), with rounding errors raised to the floor."""
    means = summary["test_mse_mean"].to_numpy().reshape(scores.test_mse.shape[:2])
    return np.maximum(means, scores.mse_floor)


def _rank_settings(grid: Grid, scores: Scores, means: Array, tolerance: float) -> list[list[int]]:
    """List one setting of each method for each size, by ascending mean, with failures last."""
    tolerance = max(check_number(tolerance, "tolerance", 0, 100), _ROUNDING_TOLERANCE)
    ranked = []
    for n_train, size_means in zip(grid.n_train, means, strict=True):
        if np.isnan(size_means).all():
            raise InputError(
                f"At N = {n_train:,} every cell has a failed fit, so none can be recommended. "
                f"{' '.join(scores.describe_failures(grid).values())} Change the grid or the sizes."
            )
        settings = [
            indices.start + _select_simplest(method, size_means[indices], tolerance)
            for method, indices in zip(grid.methods, grid.method_slices.values(), strict=True)
        ]
        ranked.append([settings[index] for index in size_means[settings].argsort(kind="stable")])
    return ranked


def _select_simplest(method: Method, means: Array, tolerance: float) -> int:
    """Select the best setting of the lowest complexity within `tolerance` of the minimum."""
    complexity = method.axes[0] if method.axes else None
    flexible = complexity.flexible if complexity else None
    table = means.reshape(len(complexity) if complexity and flexible else 1, -1)
    row_minima = np.fmin.reduce(table, axis=1)
    if not len(rows := np.flatnonzero(row_minima <= np.fmin.reduce(row_minima) * (1 + tolerance))):
        return 0
    row = rows[-1 if flexible == "first" else 0]
    column = (table[row] <= row_minima[row] * (1 + _ROUNDING_TOLERANCE)).argmax()
    return int(row * table.shape[1] + column)


def _find_edges(grid: Grid, means: Array, setting: int) -> list[str]:
    """List the boundaries of its method's grid that `setting` lies on, if they can be extended."""
    method = grid.get_method(grid.get_cell(0, setting).method)
    indices, edges = grid.method_slices[method.name], []
    position = np.unravel_index(setting - indices.start, method.shape)
    for dimension, axis in enumerate(method.axes):
        line = (*position[:dimension], slice(None), *position[dimension + 1 :])
        profile = means[indices].reshape(method.shape)[line]
        # A tie shows that the axis has no effect here, as alpha has none at degree 0.
        if np.isclose(profile, means[setting], _ROUNDING_TOLERANCE, 0).sum() == 1:
            edges += _list_extendable_edges(axis, int(position[dimension]))
    return edges


def _find_tuned_edges(method: Method, scores: Scores, size_index: int) -> list[str]:
    """List the extendable boundaries that most trials select, other than by breaking a tie."""
    settings = scores.selected_settings[method.name][size_index]
    positions = np.unravel_index(settings.clip(0), tuple(map(len, method.tuned_axes)))
    is_counted = np.tile(settings >= 0, (len(positions), 1))
    if method.name in scores.tied_axes:
        is_counted &= ~scores.tied_axes[method.name][size_index]
    return [
        edge
        for axis, indices, trials in zip(method.tuned_axes, positions, is_counted, strict=True)
        for index in np.flatnonzero(2 * np.bincount(indices[trials]) > len(settings))
        for edge in _list_extendable_edges(axis, int(index))
    ]


def _list_extendable_edges(axis: Axis, index: int) -> list[str]:
    """An axis with a single value is fixed, and one without a minimum has no order."""
    if axis.minimum is None or len(axis) == 1:
        return []
    value, numbers = axis.values[index], [v for v in axis.values if not isinstance(v, str)]
    # A text value, such as a max_depth of None, may stand for no upper limit.
    if value == max(numbers) and len(numbers) == len(axis):
        return [f"highest {axis.name}"]
    return [f"lowest {axis.name}"] * (value == min(numbers) != axis.minimum)


def _format_note(
    row: dict[str, Any], edges: list[str], best_method: Method, methods: Sequence[Method]
) -> str:
    notes = []
    if not row["beats_mean"]:
        notes.append("Nothing in the grid beats predicting the mean.")
    if edges:
        subject = "Most trials select a setting" if best_method.tuned_axes else "The best cell lies"
        notes.append(
            f"{subject} on the edge of the grid, at its {' and '.join(edges)}: "
            "a wider grid may do better."
        )
    if row["heavy_tail"]:
        notes.append("A few seeds dominate the mean, so its standard error is unreliable.")
    if row["oracle_tuned"] and not all(method.is_oracle_tuned for method in methods):
        notes.append(
            "This method is oracle-tuned: its cell was selected on the test error, which favours "
            "it over methods that see only the training rows."
        )
    return " ".join(notes)


def _select_anchor(grid: Grid) -> int:
    """Return the index of the size from which the learning curve's last segment runs."""
    # The slope between two close sizes would be mostly Monte Carlo error.
    return max(sum(1.5 * size <= grid.n_train[-1] for size in grid.n_train) - 1, 0)


def _is_curve_rising(
    metadata: StudyMetadata, scores: Scores, settings: list[int], has_heavy_tail: bool
) -> bool:
    """Whether the test MSE of `settings`, one for each size, clearly rises in the last segment."""
    anchor = _select_anchor(metadata.grid)
    last, earlier = (scores.test_mse[index, settings[index]] for index in (-1, anchor))
    paired = compute_paired_difference(metadata, last, earlier)
    rise = paired["difference" if has_heavy_tail else "low"]
    return bool(rise > _MIN_NOTABLE_CHANGE * earlier.mean() + np.max(scores.mse_floor))


def _estimate_doubling_gain(
    metadata: StudyMetadata, learning_curve: Array, training_curve: Array, n: int
) -> float:
    """Estimate the relative decrease of the test MSE from n to 2 n training rows.

    The MSE is interpolated linearly in 1 / N, as a model's variance is. Beyond the largest size the
    last segment is extrapolated, but its limit is at least the noise variance, and at least that of
    `training_curve`, the lowest training MSE at each size (Cortes et al., 1993).
    """
    sizes = np.array(metadata.grid.n_train)
    if len(sizes) < 2 or not np.isfinite(learning_curve).all():
        return math.nan
    current, last = learning_curve[sizes == n].item(), learning_curve[-1]
    if 2 * n <= sizes[-1]:
        doubled = np.interp(-1 / (2 * n), -1 / sizes, learning_curve)
    else:
        anchor = _select_anchor(metadata.grid)

        def extrapolate_limit(curve: Array) -> float:
            return curve[-1] - max(curve[anchor] - curve[-1], 0) / (sizes[-1] / sizes[anchor] - 1)

        limits = [extrapolate_limit(curve) for curve in (learning_curve, training_curve)]
        limit = min(np.nanmax([*limits, (metadata.noise or 0) ** 2]), last)
        doubled = limit + (last - limit) * sizes[-1] / (2 * n)
    return float(1 - doubled / current) if current > 0 else 0.0
