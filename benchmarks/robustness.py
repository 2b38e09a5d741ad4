"""Outliers and replicates, by simulation: python benchmarks/robustness.py [PART ...]"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng
from threadpoolctl import threadpool_limits

import fitsweep as fs
from fitsweep.regression.preprocessing.outliers import find_outliers
from fitsweep.regression.preprocessing.replicates import detect_replicates
from fitsweep.tables.frames import build_dataset

Array = np.ndarray
# Draws X and y, given a generator and the number of rows.
Simulator = Callable[[Generator, int], tuple[Any, Array]]


def build_simulator(
    column_count: int,
    compute_target: Callable[[Array, Array, Generator], Array],
    is_skewed: bool = False,
) -> Simulator:
    """`compute_target` takes the columns of X, standard normal noise and the generator."""

    def simulate(rng: Generator, row_count: int) -> tuple[Array, Array]:
        shape = (row_count, column_count)
        x = rng.lognormal(0, 1.5, shape) if is_skewed else rng.uniform(1, 10, shape)
        return x, 1.0 * compute_target(x.T, rng.normal(size=row_count), rng)

    return simulate


def simulate_seasonal_peaks(rng: Generator, row_count: int) -> tuple[pd.DataFrame, Array]:
    dates = pd.date_range("1950", periods=row_count, freq="MS")
    trend = 50 + 0.05 * np.arange(row_count)
    return pd.DataFrame({"date": dates}), rng.normal(trend + 30 * (dates.month == 12))


def simulate_rare_levels(rng: Generator, row_count: int) -> tuple[pd.DataFrame, Array]:
    levels, x = np.minimum(rng.geometric(0.4, row_count), 9), rng.uniform(1, 10, row_count)
    frame = pd.DataFrame({"x": x, "level": [f"level{level}" for level in levels]})
    return frame, rng.normal(x + 40 * (levels >= np.sort(levels)[-2]))


def simulate_dilution_series(rng: Generator, row_count: int) -> tuple[Array, Array]:
    concentrations = np.resize([0, 0.1, 0.5, 1, 5, 10, 50], row_count)
    return concentrations, rng.normal(0.02 + 3 * concentrations, 0.01 + 0.06 * concentrations)


def simulate_dose_response(rng: Generator, row_count: int) -> tuple[Array, Array]:
    doses = np.resize(np.r_[0, float(rng.choice([2, 3, 10])) ** np.arange(-4, 3)], row_count)
    return doses, rng.normal(1 / (1 + (doses / rng.choice(doses[2:6])) ** 1.2), 0.03)


def simulate_missing_values(rng: Generator, row_count: int) -> tuple[Array, Array]:
    x = rng.uniform(1, 10, (row_count, 2))
    y = rng.normal(x @ [5, 1], 0.3)
    x[rng.random(row_count) < 0.08, 0] = np.nan
    return x, y


CLEAN_TABLES: dict[str, Simulator] = {
    "normal": build_simulator(2, lambda x, e, _: 2 * x[0] + 3 * x[1] + e),
    "ten features": build_simulator(10, lambda x, e, _: x.sum(axis=0) + e),
    "heteroscedastic": build_simulator(1, lambda x, e, _: x[0] + x[0] ** 2 * e),
    "log-normal": build_simulator(2, lambda x, e, _: np.exp(x[0] / 3 + 1.5 * e)),
    "skewed noise": build_simulator(2, lambda x, e, _: x[0] + x[1] + np.exp(e)),
    "Student's t(3)": build_simulator(2, lambda x, e, rng: x[0] + rng.standard_t(3, len(e))),
    "Pareto": build_simulator(2, lambda x, e, rng: x[0] * (1 + rng.pareto(2, len(e)))),
    "counts": build_simulator(2, lambda x, _, rng: rng.poisson(np.exp(x[0] / 3 - 2))),
    "zero-inflated": build_simulator(2, lambda x, e, rng: (e > 0.5) * rng.geometric(1 / x[0])),
    "exact": build_simulator(2, lambda x, *_: 2 * x[0] + 3 * x[1]),
    "exact curve": build_simulator(2, lambda x, *_: np.sqrt(x[0] - 1) * np.exp(x[1] / 3)),
    "pole": build_simulator(1, lambda x, e, _: 1 / x[0] + 0.02 * e, is_skewed=True),
    "peak": build_simulator(2, lambda x, e, _: 50 * np.exp(-10 * (x[0] - 5) ** 2) + 5 * x[1] + e),
    "step": build_simulator(1, lambda x, e, _: 100 * (x[0] > 6) + e),
    "skewed features": build_simulator(2, lambda x, e, _: np.log(x[0]) + 0.3 * e, is_skewed=True),
    "random walk": lambda rng, count: (np.arange(count), rng.normal(size=count).cumsum()),
    "seasonal peaks": simulate_seasonal_peaks,
    "rare levels": simulate_rare_levels,
    "dilution series": simulate_dilution_series,
    "dose-response": simulate_dose_response,
    "missing values": simulate_missing_values,
}
# The noise of each has an SD of 1.
SHAPES: dict[str, Simulator] = {
    "line": build_simulator(1, lambda x, e, _: 5 + 2 * x[0] + e),
    "plane": CLEAN_TABLES["normal"],
    "ten features": CLEAN_TABLES["ten features"],
    "sine": build_simulator(2, lambda x, e, _: 20 + 5 * np.sin(x[0]) + x[1] + e),
}
# For each kind of error: the factor of the first feature, that of the target, and its offset.
ERRORS = {"y * 10": (1, 10, 0), "y + 30 SD": (1, 1, 30), "x * 100": (100, 1, 0)}


def contaminate(x: Array, y: Array, rows: Array, error: str) -> tuple[Array, Array]:
    """Return copies of `x` and `y` in which `rows` have the error of that name."""
    x, y, (feature_factor, target_factor, offset) = x.copy(), y.copy(), ERRORS[error]
    x[rows, 0] *= feature_factor
    y[rows] = target_factor * y[rows] + offset
    return x, y


def measure_flag_rate(simulate: Simulator, row_count: int, repeat_count: int) -> float:
    """Measure the share of the simulated tables in which any row is flagged."""
    tables = (simulate(default_rng([seed, row_count]), row_count) for seed in range(repeat_count))
    datasets = (build_dataset(x, y, flexible=True) for x, y in tables)
    return float(np.mean([len(find_outliers(data)) > 0 for data in datasets]))


def measure_rmse_ratios(
    shape: str, row_count: int, outlier_count: int, seed: int
) -> dict[str, float]:
    """For each error, measure the test RMSE over that of a fit to the uncontaminated table."""
    rng = default_rng([seed, row_count, outlier_count])
    (x, y), (test_x, test_y) = SHAPES[shape](rng, row_count), SHAPES[shape](rng, 1000)
    rows = rng.choice(row_count, outlier_count, replace=False)

    def measure_rmse(x: Array, y: Array) -> float:
        return float(np.sqrt(np.mean(np.square(fs.BestFit().fit(x, y).predict(test_x) - test_y))))

    clean_rmse = measure_rmse(x, y)
    return {error: measure_rmse(*contaminate(x, y, rows, error)) / clean_rmse for error in ERRORS}


def simulate_replicates(
    rng: Generator, points: Array, means: Array, shared_sd: float, reading_count: int = 5
) -> tuple[Array, Array]:
    """Read each of `points` with noise of SD 0.3, and add an irrelevant, rounded temperature."""
    x = np.repeat(points.reshape(len(means), -1), reading_count, axis=0)
    y = rng.normal(np.repeat(rng.normal(means, shared_sd), reading_count), 0.3)
    return np.column_stack([x, rng.normal(20, 0.7, len(y)).round(1)]), y


def measure_coverage(point_count: int, shared_sd: float, repeat_count: int) -> dict[str, float]:
    """Measure the coverage of 95% prediction intervals at new doses, about a line."""
    results = []
    for seed in range(repeat_count):
        rng, doses = default_rng([seed, point_count]), np.linspace(1, 10, point_count)
        model = fs.BestFit().fit(*simulate_replicates(rng, doses, 2 * doses, shared_sd))
        new_doses = rng.uniform(1, 10, 500)
        x, y = simulate_replicates(rng, new_doses, 2 * new_doses, shared_sd, 1)
        intervals = model.predict_interval(x)
        coverage = np.mean((intervals["lower"] <= y) & (y <= intervals["upper"]))
        results.append({"grouped": model.description.groups is not None, "coverage": coverage})
    return dict(pd.DataFrame(results).mean())


def report_false_flags() -> None:
    rates = pd.DataFrame(
        {
            row_count: {
                name: measure_flag_rate(simulate, row_count, repeat_count)
                for name, simulate in CLEAN_TABLES.items()
            }
            for row_count, repeat_count in ((10, 40), (20, 40), (50, 40), (200, 20), (1000, 5))
        }
    )
    rates.loc["all"] = rates.mean()
    print(f"Share of clean tables with a flag, by rows:\n{rates.round(3)}")


def report_contamination() -> None:
    sizes = ((20, 2, 4), (50, 1, 4), (50, 5, 4), (200, 20, 2), (1000, 100, 1))
    ratios = pd.concat(
        {
            (row_count, outlier_count, shape, seed): pd.Series(
                measure_rmse_ratios(shape, row_count, outlier_count, seed)
            )
            for row_count, outlier_count, repeat_count in sizes
            for shape in SHAPES
            for seed in range(repeat_count)
        },
        names=["rows", "outliers", "shape", "seed", "error"],
    )
    by_size = ratios.groupby(["rows", "outliers"])
    summary = by_size.agg(count="size", median="median", within_1_3=lambda r: (r <= 1.3).mean())
    print(f"Test RMSE over that of a clean fit:\n{summary.round(2)}")
    print(f"Above 1.3:\n{ratios[ratios > 1.3].round(2).to_string()}")


def report_replicates() -> None:
    results = {
        (point_count, shared_sd): measure_coverage(point_count, shared_sd, 25)
        for point_count in (8, 12, 30)
        for shared_sd in (0, 0.3, 2)
    }
    table = pd.DataFrame(results).T.rename_axis(["design points", "shared SD"])
    print(f"95% prediction intervals at new design points:\n{table.round(3)}")


def report_public_tables() -> None:
    from tables import iter_public_tables, split_rows

    print("Public tables with outliers or replicates, in three splits:")
    for listing in ("tables", "held_back"):
        for name, x, y in iter_public_tables(listing):
            for seed in range(3):
                train, test = split_rows(len(y), seed)
                data = build_dataset(x[train], y[train])
                count, groups = len(find_outliers(data)), detect_replicates(data).groups
                if count or groups is not None:
                    model = fs.BestFit().fit(x[train], y[train])
                    mse = np.mean(np.square(model.predict(x[test]) - y[test]))
                    found = f"{count} outliers, {model.description.groups or 0} groups"
                    print(f"  {name}, split {seed}: {found}, test MSE {mse:.4g}")


def report_cpu_time() -> None:
    for row_count in (50, 1000, 100_000):
        x, y = CLEAN_TABLES["ten features"](default_rng(0), row_count)
        data, times = build_dataset(x, y), [time.process_time()]
        for step in (
            find_outliers,
            detect_replicates,
            lambda data: fs.BestFit().fit(data.x, data.y),
        ):
            step(data)
            times.append(time.process_time())
        print(
            "{:,} rows: outliers {:.3f} s, replicates {:.3f} s, whole fit {:.3f} s".format(
                row_count, *np.diff(times)
            )
        )


PARTS = {
    "false_flags": report_false_flags,
    "contamination": report_contamination,
    "replicates": report_replicates,
    "public_tables": report_public_tables,
    "cpu_time": report_cpu_time,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # of outliers
    with threadpool_limits(1):
        fs.BestFit().fit(np.arange(9.0)[:, None], np.arange(9.0))  # loads the compiled code
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
