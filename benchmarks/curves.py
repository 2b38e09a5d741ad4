"""Measure the nonlinear curve fit against its peers, in CPU time on one core.

python benchmarks/curves.py [nist] [named] [coverage] [speed] [scaling] [selection]
"""

import sys
import time
import tracemalloc
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import curve_fit
from threadpoolctl import threadpool_limits

import fitsweep as fs
from fitsweep.curves.named import NAMED_CURVES

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from curve_problems import (
    MODEL_FORMS,
    Problem,
    read_nist_problems,
    simulate_model_form,
    simulate_named_curve,
)

REPLICATED_DOSES = np.repeat(np.geomspace(0.01, 100, 8), 3)
DISTINCT_DOSES = np.geomspace(0.01, 100, 24)


def logistic4(x: np.ndarray, bottom: float, top: float, ec50: float, hill: float) -> np.ndarray:
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def fit_problem(problem: Problem) -> tuple[fs.CurveFit, float]:
    """Return the fit and its residual sum of squares."""
    X = pd.DataFrame(problem.x, columns=problem.columns)
    fit = fs.CurveFit(problem.curve).fit(X, problem.y)
    estimates = fit.parameters_.set_index("parameter").estimate[list(problem.parameters)]
    return fit, float(np.square(problem.y - problem.predict(estimates)).sum())


def simulate_plates(
    doses: np.ndarray, group_count: int
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return X, y and each group's true parameters. The noise SD is 5% of the response's range."""
    rng = np.random.default_rng(0)
    ec50, hill = 10 ** rng.uniform(-1, 1, group_count), rng.uniform(0.7, 2, group_count)
    truth = np.column_stack([np.zeros(group_count), np.full(group_count, 100), ec50, hill])
    y = logistic4(doses, *truth.T[..., None]) + rng.normal(0, 5, (group_count, len(doses)))
    labels = np.repeat([f"compound {index:06}" for index in range(group_count)], len(doses))
    return pd.DataFrame({"dose": np.tile(doses, group_count), "drug": labels}), y.ravel(), truth


def count_digits(actual: pd.Series, certified: dict[str, float]) -> float:
    # Exchangeable terms may come in any order.
    return float(-np.log10(np.abs(np.sort(actual) / sorted(certified.values()) - 1).max() + 1e-11))


def report_nist() -> None:
    print("set       digits of: estimates  standard errors  seconds  curve_fit from ones")
    for name, problem in read_nist_problems().items():
        start = time.process_time()
        fit, rss = fit_problem(problem)
        seconds = time.process_time() - start
        digits = count_digits(fit.parameters_.estimate, problem.parameters)
        error_digits = count_digits(fit.parameters_.standard_error, problem.standard_errors)
        ones = replace(problem, parameters=dict.fromkeys(problem.parameters, 1.0))
        verdict = "solved" if ones.compute_reference_rss() <= rss * 1.0001 + 1e-20 else "failed"
        print(f"{name:<20} {digits:9.1f} {error_digits:16.1f} {seconds:8.3f}  {verdict}")
    rng = np.random.default_rng(0)
    for name in MODEL_FORMS:
        solved_count = 0
        for _ in range(20):
            problem, (x_unit, y_unit) = simulate_model_form(name, rng), 10 ** rng.uniform(-6, 6, 2)
            y_unit = 1 if name == "arctangent" else y_unit  # no parameter scales its y
            rss = fit_problem(replace(problem, x=problem.x * x_unit, y=problem.y * y_unit))[1]
            solved_count += rss / y_unit**2 <= problem.compute_reference_rss() * (1 + 1e-6)
        print(f"{name:<20} simulated, in random units: {solved_count} of 20 solved")


def report_named() -> None:
    rng = np.random.default_rng(1)
    for name in NAMED_CURVES:
        problems = [simulate_named_curve(name, rng) for _ in range(300)]
        count = sum(fit_problem(p)[1] <= p.compute_reference_rss() * (1 + 1e-6) for p in problems)
        print(f"{name:<17} as low as MINPACK from the truth: {count} of {len(problems)}")


def report_coverage() -> None:
    X, y, truth = simulate_plates(REPLICATED_DOSES, 10_000)
    table = fs.CurveFit("logistic4", by="drug").fit(X, y).compute_confidence_intervals()
    ec50, true = table[table.parameter == "ec50"], truth[:, 2]
    profile = ((ec50.lower <= true) & (true <= ec50.upper)).mean()
    wald = (abs(ec50.estimate - true) <= stats.t.ppf(0.975, 20) * ec50.standard_error).mean()
    print(f"coverage of the EC50's 95% interval: profile {profile:.1%}, Wald {wald:.1%}")


def compare_speed(label: str, doses: np.ndarray) -> None:
    X, y, truth = simulate_plates(doses, 10_000)
    plates = y.reshape(len(truth), -1)
    own = measure_seconds(lambda: fs.CurveFit("logistic4", by="drug").fit(X, y).parameters_, 5)
    peer = 20 * measure_seconds(
        lambda: [curve_fit(logistic4, doses, plates[i], truth[i], maxfev=9999) for i in range(500)]
    )
    print(f"10,000 groups, {label}: {own:.3f} s; curve_fit {peer:.2f} s; {peer / own:.0f} times")
    model, starts = (
        lmfit.Model(logistic4),
        [dict(zip(NAMED_CURVES["logistic4"].derivatives, row, strict=True)) for row in truth[:100]],
    )
    own = measure_seconds(
        lambda: [fs.CurveFit("logistic4").fit(doses[:, None], y).parameters_ for y in plates[:100]]
    )
    peer = measure_seconds(lambda: [model.fit(plates[i], x=doses, **starts[i]) for i in range(100)])
    print(f"one curve, {label}: {10 * own:.2f} ms; lmfit {10 * peer:.2f} ms")


def report_speed() -> None:
    compare_speed("8 doses by 3", REPLICATED_DOSES)
    compare_speed("24 doses", DISTINCT_DOSES)


def measure_cost(row_count: int, group_count: int, shared: list[str] | None) -> np.ndarray:
    """Return the seconds and peak bytes of a fit with its intervals."""
    X, y, _ = simulate_plates(np.geomspace(0.01, 100, row_count), group_count)

    def fit_with_intervals() -> None:
        fs.CurveFit("logistic4", by="drug", shared=shared).fit(X, y).compute_confidence_intervals()

    seconds = measure_seconds(fit_with_intervals, 2)
    tracemalloc.start()
    fit_with_intervals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def report_scaling() -> None:
    for label, small, large, shared in [
        ("rows", (10_000, 1), (100_000, 1), None),
        ("groups", (24, 500), (24, 5000), None),
        ("groups with shared plateaus", (24, 500), (24, 5000), ["top", "bottom"]),
    ]:
        time_ratio, memory_ratio = measure_cost(*large, shared) / measure_cost(*small, shared)
        print(
            f"ten times the {label}: {time_ratio:.1f} times the time, {memory_ratio:.1f} the memory"
        )


def report_selection() -> None:
    rng, x = np.random.default_rng(2), np.linspace(0, 10, 30)
    concentrations = np.repeat([0.25, 0.5, 1, 2, 4, 8, 16, 32], 3)
    cases = {
        "logistic4": (REPLICATED_DOSES, lambda x, u: logistic4(x, 10, 100, 10 ** (u - 0.5), -1.3)),
        "michaelis_menten": (concentrations, lambda x, u: 10 * x / (1 + 3 * u + x)),
        "exponential": (x, lambda x, u: 2 + 10 * np.exp(-(0.3 + 0.5 * u) * x)),
        "linear": (x, lambda x, u: 5 * u + x),
        "degree 2": (x, lambda x, u: 3 + (x - 7 * u) ** 2),
    }
    for name, (x, compute_truth) in cases.items():
        for noise in (0.03, 0.08):
            selected: Counter[str] = Counter()
            for _ in range(40):
                truth = compute_truth(x, rng.random())
                y = truth + rng.normal(0, noise * np.ptp(truth), len(x))
                fit = fs.BestFit().fit(x[:, None], y).model_.table_predictor
                selected[fit.selected.candidate.name] += 1
            print(
                f"{name}, noise {noise:.0%} of the range: {selected[name]} of 40;",
                selected.most_common(4),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        fit_problem(replace(simulate_model_form("thermistor", np.random.default_rng(0))))  # imports
        for section in sys.argv[1:] or [
            "nist",
            "named",
            "coverage",
            "speed",
            "scaling",
            "selection",
        ]:
            globals()[f"report_{section}"]()
