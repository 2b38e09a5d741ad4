"""The lesson as a section of the report."""

from pathlib import Path

from pandas import DataFrame

from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts
from fitsweep.report.lesson import examples, line_fit, plots, solver_accuracy
from fitsweep.report.page import Section, render_template
from fitsweep.report.page_table import PageTable
from fitsweep.sources.diabetes import load_glucose


def build_lesson(style: Style, figure_directory: Path, worker_count: int = 1) -> Section:
    """Compute the examples, write their figures, and render the section.

    Parameters
    ----------
    style, figure_directory
        The figures' appearance, and where to write them.
    worker_count
        The maximum number of processes that draw figures.
    """
    glucose, progression = load_glucose()
    line_example = line_fit.solve_line_example()
    losses = examples.LocationLosses(examples.READINGS)
    ridge = examples.solve_ridge_example()
    scalings = examples.compare_scalings(glucose, progression)
    accuracy = solver_accuracy.measure_solver_accuracy(glucose, progression)
    charts = {
        "fuel_line": plots.create_line_chart(line_example.solution),
        "gradient_descent": plots.create_gradient_descent_chart(line_example),
        "why_squares": plots.create_losses_chart(losses),
        "why_ridge": plots.create_ridge_chart(ridge),
        "why_scale": plots.create_scaling_chart(scalings),
        "digits_kept": plots.create_accuracy_chart(accuracy),
    }
    html = render_template(
        "report/lesson/lesson.html",
        figures=render_charts(charts, style, figure_directory, worker_count),
        trips=list(zip(line_fit.DISTANCES, line_fit.LITRES, strict=True)),
        forecast_distance=line_fit.FORECAST_DISTANCE,
        line_example=line_example,
        losses=losses,
        outlier_losses=examples.LocationLosses(examples.READINGS_WITH_OUTLIER),
        ridge=ridge,
        scalings=scalings,
        max_scaled_degree=examples.SCALED_DEGREES[-1],
        tolerance=examples.TOLERANCE,
        accuracy=accuracy,
        max_degree=solver_accuracy.DEGREES[-1],
        method_table=_build_method_table(line_example),
        scaling_table=_build_scaling_table(scalings),
        accuracy_table=_build_accuracy_table(accuracy),
    )
    return Section("least-squares", "Least squares, step by step", html)


def _build_method_table(example: line_fit.LineFitExample) -> PageTable:
    distance = line_fit.FORECAST_DISTANCE
    rows = [
        {
            "k": float(line.k),
            "b": float(line.b),
            "method": name,
            "sum of squares": float(line.sum_of_squares),
            f"litres for {distance} km": float(line.predict(distance)),
        }
        for name, line in example.lines_by_method.items()
    ]
    caption = "Five methods give the same line. The download has every digit."
    return PageTable("five_methods", caption, DataFrame(rows), ["method"], digits=7)


def _build_scaling_table(scalings: list[examples.ScalingExample]) -> PageTable:
    rows = [[s.step_count, s.name, s.condition_numbers[0], s.mse] for s in scalings]
    columns = ["descent steps", "glucose", "condition number", "MSE of the best line"]
    caption = "A straight line fitted to the same patients, under three scalings."
    return PageTable("scaling", caption, DataFrame(rows, columns=columns), ["glucose"])


def _build_accuracy_table(accuracy: solver_accuracy.SolverAccuracy) -> PageTable:
    rows = DataFrame({"degree": solver_accuracy.DEGREES, **accuracy.correct_digits})
    caption = "Correct digits in the fitted values."
    return PageTable("digits_kept", caption, rows, ["degree"], digits=3)
