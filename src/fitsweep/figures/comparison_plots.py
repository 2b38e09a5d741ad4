"""Comparisons of methods, of model selection rules, and of the runs of a multirun."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from fitsweep.core.formatting import format_number, format_percent
from fitsweep.figures import marks, style, titles
from fitsweep.figures.chart import MAX_PANELS, Chart, compute_height_ratio, create_panels
from fitsweep.figures.grid_slices import (
    MODEL,
    N_TRAIN,
    GridSlice,
    ScoredGrid,
    find_max_index,
    find_min_index,
    format_axis_label,
    format_coordinate,
    subsample_indices,
)
from fitsweep.figures.labels import escape_label, label_axes, truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_numeric_axis, set_row_axis

_MAX_RUNS = 30
_INCOMPARABLE_TITLE = "No run is the best: their data differ, so their errors are not comparable"


def create_methods_chart(scored_grid: ScoredGrid) -> Chart:
    """Chart the learning curve of each method of `scored_grid`."""
    grid = scored_grid.grid
    slices = [scored_grid.slice_over_sizes(method) for method in grid.methods]
    errors = np.array([grid_slice["test_mse_mean"] for grid_slice in slices])

    def draw_panel(ax: Axes) -> None:
        competitive = errors[errors <= 100 * np.fmin.reduce(errors)]
        references = marks.plot_reference_lines(ax, scored_grid)
        viewport = Viewport(ax, AxisRange.fit_log([competitive, references], [errors]))
        x, labels = (
            set_numeric_axis(ax, grid.n_train),
            map(titles.format_method_label, grid.methods),
        )
        for grid_slice, label, color, marker in zip(
            slices, labels, cycle(style.SERIES_COLORS), cycle(style.SERIES_MARKERS)
        ):
            means = grid_slice["test_mse_mean"]
            viewport.plot_line(x, means, color, escape_label(label), marker=marker)
            viewport.mark_failures(x, grid_slice, color)
        viewport.set_labels(x=format_axis_label(N_TRAIN), y="mean test MSE")

    return Chart(
        titles.append_scenario(titles.format_best_methods(scored_grid), scored_grid),
        "Each method's mean test MSE, with its recommended settings at each N. All methods share "
        "their samples. A lead is significant if the paired 95% confidence interval against every "
        f"other method excludes zero. {titles.format_oracle_note(grid)}".strip(),
        [draw_panel],
    )


def create_ranking_chart(scored_grid: ScoredGrid, size_indices: Sequence[int]) -> Chart:
    """Chart the methods' paired differences at each of `size_indices`; the title has the last."""
    grid = scored_grid.grid
    colors = dict(zip(grid.method_slices, cycle(style.SERIES_COLORS)))
    names = {m.name: titles.format_method_label(m, max_length=16) for m in grid.methods}

    def draw_panel(ax: Axes, size_index: int) -> None:
        ranking = scored_grid.get_ranking(size_index)
        minimum = ranking["test_mse_mean"].iloc[0]
        with np.errstate(all="ignore"):
            ratios = 1 + ranking[["difference", "low", "high"]].to_numpy(float).T / minimum
        results = [f"MSE {format_number(minimum, 3)}"]
        for ratio, row in zip(ratios[0, 1:], ranking[1:].itertuples(), strict=True):
            suffix = ", n.s." if row.tied and not np.isnan(row.low) else ""
            results.append(f"{format_number(ratio, 3)}×{suffix}" if ratio > 0 else "not available")
        y = set_row_axis(ax, list(map("{}: {}".format, ranking[MODEL].map(names), results)))
        viewport = marks.plot_ratios(ax, y, ratios, ranking[MODEL].map(colors).tolist())
        title = format_coordinate(N_TRAIN, grid.n_train[size_index])
        viewport.set_labels(title=title, x="mean test MSE / the best method's")

    title = titles.format_runner_up(scored_grid.get_ranking(size_indices[-1]))
    return Chart(
        titles.append_scenario(title, scored_grid),
        "Each method's mean test MSE as a multiple of the best method's. The bar is the 95% "
        "confidence interval of their difference, paired by seed. If it crosses the dashed line, "
        f"the difference is not significant (n.s.). {titles.format_oracle_note(grid)}".strip(),
        create_panels(draw_panel, size_indices),
        compute_height_ratio(len(colors)),
    )


def create_regret_chart(audit: DataFrame) -> Chart:
    """Chart each selection rule's relative test MSE. `audit` has one size's applicable rules."""
    ratios = audit[["median_vs_best", "mean_vs_best"]].to_numpy().T
    rules, labels = audit["rule"].tolist(), [f"{format_number(ratio, 3)}×" for ratio in ratios[1]]

    def draw_panel(ax: Axes) -> None:
        y = set_row_axis(ax, list(map("{}: {}".format, rules, labels)))
        viewport = Viewport(ax, AxisRange.fit_log([[1], ratios[ratios < 1e4]], [ratios]), "x")
        marks.plot_threshold(ax, 1)
        medians, means = viewport.clip_values(ratios)
        ax.hlines(y, medians, means, color=style.MUTED_COLOR)
        small, large = marks.scale_marker_size(1.2), marks.scale_marker_size(1.8)
        marks.plot_markers(ax, means, y, "D", c=style.TEST_COLOR, ms=small, label="mean")
        marks.plot_markers(ax, medians, y, "|", c=style.TEXT_COLOR, ms=large, mew=2, label="median")
        viewport.set_labels(x="test MSE / the grid minimum")

    best, worst = find_min_index(ratios[1]), find_max_index(ratios[1])
    title = (
        f"With {format_coordinate(N_TRAIN, audit[N_TRAIN].iloc[0])}, selection by the "
        f"{rules[best]} rule gives {labels[best]} the lowest mean test MSE"
    )
    return Chart(
        title if worst == best else f"{title}, and {rules[worst]} {labels[worst]}",
        "On each seed, each rule selects a cell from the training rows alone. Its test MSE is "
        "shown as a multiple of the oracle-tuned cell's. A mean far above the median indicates "
        "rare, very large errors. A rule that does not apply to this grid is omitted.",
        [draw_panel],
        compute_height_ratio(len(audit)),
    )


def create_selection_frequency_chart(grid_slice: GridSlice, selections: DataFrame) -> Chart:
    """Chart how often each rule selects each value of an axis.

    Parameters
    ----------
    grid_slice
        The axis, at one size of one method.
    selections
        The rows of `Result.audit_picks()` for that size and method.
    """
    rules, axis = list(dict.fromkeys(selections["rule"])), grid_slice.axis
    frequencies = np.zeros((len(rules), len(grid_slice)))
    for rule, value, frequency in selections[["rule", axis.name, "share"]].to_numpy(object):
        frequencies[rules.index(rule), axis.index(value)] += frequency
    modes = [
        f"{grid_slice.format_value(find_max_index(row))} on {format_percent(row.max())}"
        for row in frequencies
    ]

    def draw_panel(ax: Axes) -> None:
        marks.set_slice_axis(ax, grid_slice)
        set_row_axis(ax, list(map("{}: {}".format, rules, modes)))
        y, x = np.nonzero(frequencies)
        areas = frequencies[y, x] * marks.scale_marker_size(3.4) ** 2
        ax.scatter(x, y + 0.08, areas, color=style.FIT_COLOR, lw=0, zorder=4)
        label_axes(ax, x=grid_slice.axis_label)

    return Chart(
        f"With {format_coordinate(N_TRAIN, selections[N_TRAIN].iloc[0])}, the most frequent "
        f"selection of the {rules[0]} rule is {modes[0]} of seeds",
        f"The area of a disc is the fraction of seeds on which the rule selects that {axis.name}, "
        "from the training rows alone.",
        [draw_panel],
        compute_height_ratio(len(rules) + 1),
    )


def select_comparison_rows(runs: DataFrame) -> DataFrame:
    """Select each run's row at the largest size that all `runs` share, or else at its largest."""
    run_counts = runs.groupby(N_TRAIN)["run"].nunique()
    shared = run_counts.index[run_counts == runs["run"].nunique()]
    return runs[runs[N_TRAIN] == shared[-1]] if len(shared) else runs.groupby("run").tail(1)


def create_runs_chart(runs: DataFrame, is_comparable: bool = True) -> Chart:
    """Chart the test MSE of each run of a multirun.

    Parameters
    ----------
    runs
        A row for each run and size, with `run`, `label`, `n_train` and `test_mse_mean`.
    is_comparable
        Whether all runs have the same data-generating process, so that one can be the best.
    """
    compared, all_sizes = select_comparison_rows(runs), sorted(set(runs[N_TRAIN]))
    errors = compared["test_mse_mean"].to_numpy()
    shown = compared.iloc[np.sort(np.argsort(errors, kind="stable")[:_MAX_RUNS])]
    sizes = [all_sizes[index] for index in subsample_indices(len(all_sizes), MAX_PANELS)]

    def draw_panel(ax: Axes) -> None:
        y = set_row_axis(ax, [truncate_label(label, 44) for label in shown["label"]])
        points = runs.merge(shown[["run"]].assign(y=y))
        viewport = Viewport(ax, AxisRange.fit_log([points["test_mse_mean"]]), "x")
        for n_train, color in zip(sizes, style.get_sequential_colors(len(sizes)), strict=True):
            rows, label = points[points[N_TRAIN] == n_train], format_coordinate(N_TRAIN, n_train)
            x, size = viewport.clip_values(rows["test_mse_mean"]), marks.scale_marker_size(1.3)
            marks.plot_markers(ax, x, rows["y"], color=color, ms=size, label=label)
        x = viewport.clip_values(shown["test_mse_mean"])
        if is_comparable:
            marks.plot_star(ax, x[find_min_index(x)], y[find_min_index(x)], "best run")
        viewport.set_labels(x="mean test MSE")

    caption = "The test MSE of each run's recommended or selected model."
    if len(shown) < len(compared):
        caption += f" The {len(shown)} runs with the lowest MSE are shown."
    if sizes != all_sizes:
        caption += f" {len(sizes)} of {len(all_sizes)} sizes are shown."
    title = _format_best_run(compared) if is_comparable else _INCOMPARABLE_TITLE
    return Chart(title, caption, [draw_panel], compute_height_ratio(len(shown)))


def _format_best_run(compared: DataFrame) -> str:
    errors, labels = compared["test_mse_mean"].to_numpy(), compared["label"].tolist()
    best, worst = find_min_index(errors), find_max_index(errors)
    minimum, maximum = format_number(errors[best], 3), format_number(errors[worst], 3)
    size, *other_sizes = compared[N_TRAIN].unique()
    size_label = "each run's largest N" if other_sizes else format_coordinate(N_TRAIN, size)
    if minimum == maximum:
        return f"At {size_label}, the mean test MSE is {minimum} in every run"
    return (
        f"At {size_label}, the best run is {labels[best]}, with a mean test MSE of {minimum}; "
        f"{labels[worst]} gives {maximum}"
    )
