"""The charts of a comparison: both revisions' test MSE, and a heat map of its change."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from fitsweep.compare import table_rows
from fitsweep.compare.records import CellPair, CellScore, StudyComparison
from fitsweep.core.cells import AxisValue, Cell, format_axis_value, normalize_value
from fitsweep.core.formatting import format_count, format_list, format_number
from fitsweep.figures import marks, style
from fitsweep.figures.chart import Chart
from fitsweep.figures.grid_slices import N_TRAIN, format_axis_label, subsample_indices
from fitsweep.figures.labels import label_axes
from fitsweep.figures.scales import set_categorical_axis, set_log_scale

_LINE_STYLES: dict[str, dict[str, Any]] = {
    "before": {"color": style.DATA_COLOR, "linestyle": "--", "marker": "o", "mfc": "none", "ms": 7},
    "after": {"color": style.TEST_COLOR, "marker": "o", "ms": 3.5},
}
_MAX_SIZES = 3
_MAX_COLOR_RATIO = 1000
_LEGEND_RATIOS = (0.1, 0.5, 0.9, 1.1, 2, 10)
# The values of an axis in plotting order, by their `normalize_value`.
_Categories = dict[str, AxisValue]
# The scores of "before" and of "after".
_RevisionScores = dict[str, list[CellScore]]


def create_comparison_charts(study: StudyComparison) -> Iterator[Chart]:
    """Create the charts of `study`. There are none unless its revisions are comparable."""
    if not study.method:
        return
    if len(study.recommended) > 1:
        yield _create_learning_curve_chart(study.recommended)
    before = [pair.scores[0] for pair in study.cells] + study.cells_removed
    after = [pair.scores[1] for pair in study.cells] + study.cells_added
    new_names = {name: study.get_new_method_name(name) for name in {s.cell.method for s in before}}
    # Among several methods, the charts of the unchanged ones would hide those of interest.
    methods = [
        method
        for method in dict.fromkeys(score.cell.method for score in after)
        if not table_rows.has_multiple_methods(study) or _is_method_changed(study, method)
    ]
    max_sizes = _MAX_SIZES if len(methods) == 1 else 1
    for method in methods:
        scores = {
            "before": [score for score in before if new_names[score.cell.method] == method],
            "after": [score for score in after if score.cell.method == method],
        }
        if scores["before"] and len({frozenset(s[0].cell.values) for s in scores.values()}) == 1:
            yield from _create_method_charts(study, method, scores, max_sizes)


def _is_method_changed(study: StudyComparison, method: str) -> bool:
    changed = [p.scores[1] for p in study.cells if not (p.change and p.change.is_identical)]
    return any(score.cell.method == method for score in changed + study.cells_added) or any(
        study.get_new_method_name(score.cell.method) == method for score in study.cells_removed
    )


def _create_learning_curve_chart(pairs: Sequence[CellPair]) -> Chart:
    scores = {
        revision: [score for pair in pairs if (score := getattr(pair, revision))]
        for revision in _LINE_STYLES
    }

    def draw_panel(ax: Axes) -> None:
        for revision, line_style in _LINE_STYLES.items():
            sizes = [score.cell.n_train for score in scores[revision]]
            errors = [_mask_for_log_axis(score.test_mse_mean) for score in scores[revision]]
            ax.plot(sizes, errors, label=revision, **line_style)
        set_log_scale(ax, "x")
        set_log_scale(ax)
        label_axes(ax, x=format_axis_label(N_TRAIN), y="mean test MSE")

    before, after = (format_number(curve[-1].test_mse_mean, 3) for curve in scores.values())
    return Chart(
        f"The learning curve ended at {before}, and now ends at {after}",
        "The mean test MSE of the cell that each revision recommends.",
        [draw_panel],
    )


def _create_method_charts(
    study: StudyComparison, method: str, scores: _RevisionScores, max_sizes: int
) -> Iterator[Chart]:
    cells = [score.cell for revision_scores in scores.values() for score in revision_scores]
    axes = {name: _sort_categories([c.values[name] for c in cells]) for name in cells[0].values}
    swept_axes = [name for name, categories in axes.items() if len(categories) > 1]
    if not swept_axes:
        return
    all_sizes = sorted({cell.n_train for cell in cells})
    sizes = [all_sizes[index] for index in subsample_indices(len(all_sizes), max_sizes)]
    size_note = "" if sizes == all_sizes else f" It shows {len(sizes)} of {len(all_sizes)} sizes."

    x_name, *other_names = swept_axes
    before, after = (format_number(_find_final_minimum(s), 3) for s in scores.values())
    minimized = f", at the best {format_list(other_names)}" if other_names else ""
    yield Chart(
        f"The lowest mean of {method}, at the largest N, was {before} and is {after}",
        f"The mean test MSE over {x_name}{minimized}.{size_note}",
        [partial(_draw_errors, scores, x_name, axes[x_name], n_train) for n_train in sizes],
    )

    pairs = [pair for pair in study.cells if pair.scores[1].cell.method == method]
    outcomes = Counter(map(table_rows.format_outcome, pairs))
    if outcomes["same"] == len(pairs):
        return
    title = (
        f"Of {format_count(len(pairs), 'common cell')} of {method}, {outcomes['worse']:,} got "
        f"worse and {outcomes['better']:,} better"
    )
    caption = (
        "The change in each cell's mean test MSE, or in its geometric mean if it is heavy-tailed. "
        "A dot marks a significant change, and a blank a cell that one revision lacks."
    )
    if not other_names:
        plotted_axes = {x_name: axes[x_name], "N": _sort_categories(all_sizes)}
        yield Chart(title, caption, [partial(_draw_heatmap, pairs, plotted_axes, "")])
        return
    if other_names[1:]:
        caption += f" Of the values of {format_list(other_names[1:])}, the worst is shown."
    plotted_axes = {name: axes[name] for name in swept_axes[:2]}
    groups = {f"N = {n:,}": [pair for pair in pairs if pair.n_train == n] for n in sizes}
    groups = {label: group for label, group in groups.items() if group} or {"": pairs}
    panels = [partial(_draw_heatmap, group, plotted_axes, label) for label, group in groups.items()]
    yield Chart(title, caption + size_note, panels)


def _find_final_minimum(scores: list[CellScore]) -> float:
    """Return the lowest mean test MSE among `scores` at the largest size with a successful fit."""
    keys = ((-score.cell.n_train, score.test_mse_mean) for score in scores if not score.failed)
    return min(keys, default=(0, math.nan))[1]


def _draw_errors(
    scores: _RevisionScores, x_name: str, categories: _Categories, n_train: int, ax: Axes
) -> None:
    for revision, line_style in _LINE_STYLES.items():
        successful = [s for s in scores[revision] if s.cell.n_train == n_train and not s.failed]
        descending = sorted(successful, key=lambda score: -score.test_mse_mean)
        minima = {_get_position(s.cell, x_name, categories): s.test_mse_mean for s in descending}
        x = sorted(minima)
        ax.plot(x, [_mask_for_log_axis(minima[index]) for index in x], label=revision, **line_style)
    set_categorical_axis(ax, list(map(format_axis_value, categories.values())))
    set_log_scale(ax)
    label_axes(ax, title=f"N = {n_train:,}", x=x_name, y="mean test MSE")


def _draw_heatmap(
    pairs: list[CellPair], axes: dict[str, _Categories], title: str, ax: Axes
) -> None:
    (x_name, columns), (y_name, rows) = axes.items()
    changes = [(pair.scores[1].cell, pair.change) for pair in pairs if pair.change]
    worst_changes = {
        (_get_position(cell, y_name, rows), _get_position(cell, x_name, columns)): change
        for cell, change in sorted(changes, key=lambda entry: entry[1].ratio)
    }
    ratios = np.full((len(rows), len(columns)), np.nan)
    for index, change in worst_changes.items():
        ratios[index] = change.ratio
    marks.plot_tiles(ax, _map_ratio_to_color(ratios))
    if significant := [i for i, c in worst_changes.items() if c.verdict in ("better", "worse")]:
        y, x = np.transpose(significant)
        ax.plot(x, y, ".", color=style.TEXT_COLOR, mec="white", mew=0.7, ms=10)
    swatches = {table_rows.format_ratio(r): _map_ratio_to_color(r) for r in _LEGEND_RATIOS}
    marks.add_legend_swatches(ax, swatches)
    set_categorical_axis(ax, list(map(format_axis_value, columns.values())))
    set_categorical_axis(ax, list(map(format_axis_value, rows.values())), "y")
    label_axes(ax, title=title, x=x_name, y=y_name)


def _map_ratio_to_color(ratios: Any) -> Any:
    limit = math.log(_MAX_COLOR_RATIO)
    log_ratios = np.log(np.clip(ratios, 1 / _MAX_COLOR_RATIO, _MAX_COLOR_RATIO))
    norm = SymLogNorm(math.log(1.1), vmin=-limit, vmax=limit)
    return colormaps[style.DIVERGING_COLORMAP](norm(log_ratios))


def _sort_categories(values: Sequence[AxisValue]) -> _Categories:
    """Deduplicate `values`, with numbers ascending and text last."""
    ordered = sorted(values, key=lambda value: math.inf if isinstance(value, str) else value)
    return {normalize_value(value): value for value in ordered}


def _get_position(cell: Cell, axis_name: str, categories: _Categories) -> int:
    return list(categories).index(normalize_value(cell.values.get(axis_name, cell.n_train)))


def _mask_for_log_axis(mse: float) -> float:
    """Replace an `mse` that a log axis cannot show, such as 0 or infinity, with NaN."""
    return mse if 1e-250 < mse < 1e250 else math.nan
