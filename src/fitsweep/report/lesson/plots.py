"""The figures of the lesson."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.polynomial.polynomial import polyval

from fitsweep.core.formatting import format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.labels import label_axes
from fitsweep.figures.scales import set_log_scale
from fitsweep.figures.style import (
    DATA_COLOR,
    FIT_COLOR,
    HIGHLIGHT_COLOR,
    MUTED_COLOR,
    SERIES_COLORS,
    SERIES_MARKERS,
    TEXT_COLOR,
)
from fitsweep.report.lesson.examples import (
    SCALED_DEGREES,
    LocationLosses,
    RidgeExample,
    ScalingExample,
)
from fitsweep.report.lesson.line_fit import (
    FORECAST_DISTANCE,
    DescentPath,
    Line,
    LineFitExample,
    X,
    Y,
)
from fitsweep.report.lesson.solver_accuracy import DEGREES, MAX_DIGITS, SolverAccuracy


def create_line_chart(line: Line) -> Chart:
    """Chart the trips with the least-squares `line`, and its residuals."""
    forecast = float(line.predict(FORECAST_DISTANCE))

    def draw_line(ax: Axes) -> None:
        label = f"({line.k}) x + {line.b}"
        ax.plot([0, FORECAST_DISTANCE], [float(line.b), forecast], color=FIT_COLOR, label=label)
        _plot_trips(ax)
        ax.plot(
            FORECAST_DISTANCE,
            forecast,
            "D",
            color=FIT_COLOR,
            markerfacecolor="white",
            label="forecast",
        )
        ax.set_ylim(bottom=0)

    def draw_residuals(ax: Axes) -> None:
        bars = ax.bar(X, np.array(line.residuals, dtype=float), width=0.35, color=DATA_COLOR)
        ax.bar_label(bars, list(map(str, line.residuals)), padding=2)
        ax.axhline(0, color=FIT_COLOR)
        ax.set(xticks=X, xmargin=0.15, ymargin=0.15)
        label_axes(ax, x="distance (km)", y="residual (litres)")

    return Chart(
        f"The least-squares line predicts {forecast:.2f} litres for {FORECAST_DISTANCE} km, "
        f"with a residual sum of squares of {line.sum_of_squares}",
        "The three trips with their least-squares line, and the residual of each.",
        [draw_line, draw_residuals],
    )


def create_gradient_descent_chart(example: LineFitExample) -> Chart:
    """Chart the converging and the diverging descent of `example`."""
    runs, step_count = (example.converging, example.diverging), len(example.diverging.lines) - 1

    def draw_path(ax: Axes, run: DescentPath, color: str, steps: int, outcome: str) -> None:
        k, b = np.meshgrid(np.linspace(-1.2, 3.2, 90), np.linspace(-0.8, 4, 90))
        errors = np.square(k[..., None] * X + b[..., None] - Y).sum(axis=-1)
        ax.contour(k, b, errors, [0.3, 1, 3, 10, 30, 100], colors=MUTED_COLOR, linewidths=0.8)
        path = np.array([(line.k, line.b) for line in run.lines[: steps + 1]])
        ax.plot(*path.T, ".-", color=color, linewidth=1)
        ax.plot(*path[0], "s", color=TEXT_COLOR, label="start")
        marks.plot_star(ax, float(example.solution.k), float(example.solution.b), "minimum")
        ax.grid(False)
        title = f"Step size {run.step_size:g} {outcome}: steps 1 to {steps}"
        label_axes(ax, title=title, x="slope k", y="intercept b")

    def draw_errors(ax: Axes) -> None:
        for run, color in zip(runs, SERIES_COLORS, strict=False):
            errors = [float(line.sum_of_squares) for line in run.lines[: step_count + 1]]
            ax.plot(errors, color=color, label=f"step size {run.step_size:g}")
        ax.axhline(
            float(example.solution.sum_of_squares),
            color=HIGHLIGHT_COLOR,
            ls="--",
            label=f"minimum: {example.solution.sum_of_squares}",
        )
        set_log_scale(ax)
        label_axes(ax, x="step", y="sum of squares")

    return Chart(
        f"Gradient descent needs a step size below {example.max_stable_step_size:.4f}",
        "Two runs from one start. The grey ellipses are contours of the sum of squares.",
        [
            *create_panels(
                draw_path, runs, SERIES_COLORS, [step_count, 8], ["converges", "diverges"]
            ),
            draw_errors,
        ],
    )


def create_losses_chart(losses: LocationLosses) -> Chart:
    """Chart both `losses` as functions of the estimate."""
    (low, high), mean = losses.absolute_minima, float(losses.squared_minimum)
    estimates = np.arange(10 * min(losses.readings) - 10, 10 * max(losses.readings) + 11) / 10

    def draw_panel(ax: Axes, kind: str) -> None:
        loss = np.vectorize(getattr(losses, f"compute_{kind}_loss"), otypes=[float])
        ax.plot(estimates, loss(estimates), color=TEXT_COLOR)
        readings = losses.readings
        ax.plot(readings, loss(readings), "o", color=DATA_COLOR, label="at a reading", zorder=3)
        if kind == "squared":
            marks.plot_star(ax, mean, loss(mean), "minimum")
        else:
            ax.plot([low, high], loss([low, high]), color=HIGHLIGHT_COLOR, lw=6, label="minima")
        ax.set_ylim(bottom=0)
        label_axes(ax, x="estimate c", y=f"sum of {kind} residuals")

    return Chart(
        f"Every value from {low} to {high} minimizes the absolute loss; the squared loss has one "
        f"minimum, at {format_number(mean)}",
        "Both losses of one estimate, for the same readings.",
        create_panels(draw_panel, ["absolute", "squared"]),
    )


def create_ridge_chart(ridge: RidgeExample) -> Chart:
    """Chart the interpolants and the solution in `ridge`, and its eigenvalues."""

    def draw_cubics(ax: Axes) -> None:
        x = np.linspace(X.min() - 0.5, X.max() + 0.5, 100)
        for fit in ridge.interpolants:
            ax.plot(x, polyval(x, fit), color=MUTED_COLOR, label="interpolating cubics")
        ax.plot(
            x, polyval(x, ridge.solution), color=FIT_COLOR, label=f"ridge, alpha {ridge.alpha:g}"
        )
        _plot_trips(ax)

    def draw_eigenvalues(ax: Axes) -> None:
        ranks = np.arange(len(ridge.eigenvalues)) + 1
        for offset, values, color, name in (
            (-0.22, ridge.eigenvalues, MUTED_COLOR, "XᵀX"),
            (0.22, ridge.penalized_eigenvalues, FIT_COLOR, f"XᵀX + {ridge.alpha:g} I"),
        ):
            bars = ax.bar(ranks + offset, values, width=0.42, color=color, label=name)
            ax.bar_label(
                bars, [format_number(value, 3) for value in values], padding=3, rotation=90
            )
        # The axis is linear below alpha, so that it can show the zero eigenvalue.
        ax.set_yscale("symlog", linthresh=ridge.alpha)
        ticks = [
            0,
            *10.0 ** np.arange(np.log10(ridge.alpha), np.log10(ridge.penalized_eigenvalues[0]) + 1),
        ]
        ax.set_yticks(ticks, list(map(format_number, ticks)))
        ax.set(ylim=(0, 30 * ridge.penalized_eigenvalues[0]), xticks=ranks)
        label_axes(ax, x="eigenvalues, largest first", y=f"log scale above {ridge.alpha:g}")

    return Chart(
        "Many cubics interpolate, but the ridge solution is unique: no eigenvalue stays zero",
        "Cubics fitted to the three trips, and the eigenvalues before and after adding alpha.",
        [draw_cubics, draw_eigenvalues],
    )


def create_scaling_chart(scalings: list[ScalingExample]) -> Chart:
    """Chart the condition numbers and the convergence under each of `scalings`."""

    def draw_conditions(ax: Axes) -> None:
        for scaling, marker in zip(scalings, SERIES_MARKERS, strict=False):
            ax.plot(SCALED_DEGREES, scaling.condition_numbers, marker=marker, label=scaling.name)
        ax.axhline(1 / np.finfo(float).eps, color=DATA_COLOR, ls=":", label="rounding limit")
        set_log_scale(ax)
        label_axes(ax, x="degree", y="condition number of XᵀX")

    def draw_progress(ax: Axes) -> None:
        for scaling, marker in zip(scalings, SERIES_MARKERS, strict=False):
            steps = np.unique(np.geomspace(1, scaling.step_count, 120).round())
            ax.plot(
                steps,
                list(map(scaling.compute_excess_fraction, steps)),
                marker=marker,
                markevery=[-1],
            )
        set_log_scale(ax)
        set_log_scale(ax, "x")
        label_axes(ax, x="step", y="fraction of excess loss")

    return Chart(
        "Scaling lowers the condition number, and speeds up gradient descent on a straight line",
        "Glucose as measured, and min-max scaled to two ranges.",
        [draw_conditions, draw_progress],
    )


def create_accuracy_chart(accuracy: SolverAccuracy) -> Chart:
    """Chart each solver's correct digits in `accuracy` by degree."""

    def draw_panel(ax: Axes) -> None:
        for (name, counts), marker in zip(
            accuracy.correct_digits.items(), SERIES_MARKERS, strict=False
        ):
            ax.plot(DEGREES, counts, marker=marker, label=name, clip_on=False)
        ax.set_ylim(0, MAX_DIGITS + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
        label_axes(ax, x="degree", y="correct digits in fitted values")

    final_counts = [counts[-1] for counts in accuracy.correct_digits.values()]
    return Chart(
        f"At degree {DEGREES[-1]}, solvers of one problem keep from {min(final_counts):.0f} to "
        f"{max(final_counts):.0f} digits",
        "Each solver against exact arithmetic, on glucose with alpha 0. Higher is better.",
        [draw_panel],
    )


def _plot_trips(ax: Axes) -> None:
    ax.plot(X, Y, "o", color=DATA_COLOR, label="trips", zorder=3)
    label_axes(ax, x="distance (km)", y="fuel (litres)")
