"""The speed of tuning, factors and reuse: python benchmarks/simulation.py

Times are CPU seconds on one core, the minimum of several runs. GridSearchCV runs inside each trial
on the same samples, and both sides are first checked to give the same test MSE.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from peers import draw_trial
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import fitsweep as fs
from fitsweep.core.parallel import Workers
from fitsweep.models import Kernel, Polynomial, Sklearn, Spline, Tuned
from fitsweep.study.cache import FitCache
from fitsweep.study.fitting import fit_study
from fitsweep.study.plan import make_plans

N_TRAIN, ALPHAS = 100, list(10.0 ** np.arange(-4, 2))


class PenalisedSpline(RegressorMixin, BaseEstimator):
    """The spline family's model for one feature, solved by the normal equations."""

    def __init__(self, knots: int = 5, alpha: float = 1.0) -> None:
        self.knots, self.alpha = knots, alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> "PenalisedSpline":
        self.basis_ = SplineTransformer(self.knots, extrapolation="linear").fit(X)
        design, differences = self.basis_.transform(X), np.diff(np.eye(self.knots + 2), 2, axis=0)
        gram = design.T @ design + self.alpha * differences.T @ differences
        self.coef_ = np.linalg.solve(gram, design.T @ y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.basis_.transform(X) @ self.coef_


class StandardizedKernelRidge(RegressorMixin, BaseEstimator):
    """The kernel family's Gaussian model, without the overhead of a pipeline."""

    def __init__(self, length: float = 1.0, alpha: float = 1.0) -> None:
        self.length, self.alpha = length, alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> "StandardizedKernelRidge":
        self.sd_, self.mean_ = X.std(axis=0), y.mean()
        self.model_ = KernelRidge(self.alpha, kernel="rbf", gamma=0.5 / self.length**2)
        self.model_.fit(X / self.sd_, y - self.mean_)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X / self.sd_) + self.mean_


def measure_cpu_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def compare_tuning(
    label: str, source: object, family: object, estimator: object, grid: dict, seeds: int
) -> None:
    def run_grid_search(seed: int) -> float:
        x, y, test_x, test_y = draw_trial(source, seed, N_TRAIN)
        search = GridSearchCV(estimator, grid, scoring="neg_mean_squared_error").fit(x, y)
        return -search.score(test_x, test_y)

    sweep = partial(fs.sweep, source, model=Tuned(family), n_train=N_TRAIN)
    np.testing.assert_allclose(sweep(seeds=1).trials()["test_mse"], run_grid_search(0), 1e-8)
    tuned = measure_cpu_seconds(lambda: sweep(seeds=seeds).summary()) / seeds
    search = measure_cpu_seconds(lambda: run_grid_search(0))
    print(
        f"tuned {label:<12}{1e3 * tuned:>8.3g} ms a trial   GridSearchCV{1e3 * search:>8.4g} ms   "
        f"ratio {search / tuned:.3g}"
    )


def benchmark_tuning() -> None:
    sine, degrees, knots, lengths = fs.Sine(), [1, 3, 5, 7, 9], [5, 10, 20], [0.25, 0.5, 1, 2]
    pipeline = make_pipeline(PolynomialFeatures(), Ridge())
    grid = {"polynomialfeatures__degree": degrees, "ridge__alpha": ALPHAS}
    compare_tuning("polynomial", sine, Polynomial(degrees, ALPHAS), pipeline, grid, 200)
    grid = {"knots": knots, "alpha": ALPHAS}
    compare_tuning("spline", sine, Spline(knots, ALPHAS), PenalisedSpline(), grid, 200)
    family, grid = Kernel(lengths, ALPHAS, "gaussian"), {"length": lengths, "alpha": ALPHAS}
    compare_tuning("kernel", sine, family, StandardizedKernelRidge(), grid, 32)
    for label, source, estimator, grid in (
        ("lasso", fs.Friedman(), Lasso(), {"alpha": ALPHAS}),
        ("ridge", fs.Friedman(), Ridge(), {"alpha": ALPHAS}),
        ("tree", sine, DecisionTreeRegressor(), {"max_depth": [1, 2, 3, 5, 8]}),
        ("neighbours", sine, KNeighborsRegressor(), {"n_neighbors": [1, 3, 5, 9, 15]}),
    ):
        compare_tuning(label, source, Sklearn(estimator, **grid), estimator, grid, 16)


def benchmark_scenarios() -> None:
    levels = [0.05, 0.1, 0.2, 0.4]
    sweep = partial(fs.sweep, fs.Sine(), range(11), ALPHAS, [25, 100], 1000)
    single = measure_cpu_seconds(lambda: sweep().summary(), 7)
    total = measure_cpu_seconds(lambda: sweep(factors={"noise": levels}).summary(), 7)
    print(
        f"{len(levels)} scenarios take {total / single / len(levels):.3g} x {len(levels)} times one"
    )


def benchmark_reuse() -> None:
    slow = {"forest": RandomForestRegressor(30)}
    with tempfile.TemporaryDirectory() as directory:
        for label, methods in (
            ("forest", slow),
            ("with a line added", slow | {"line": Polynomial(1)}),
        ):
            plans, cache = (
                make_plans(fs.Friedman(), methods, N_TRAIN, 40),
                FitCache(Path(directory)),
            )
            elapsed = measure_cpu_seconds(partial(fit_study, plans, Workers(), cache=cache), 1)
            print(f"{label:<18}{elapsed:>8.3g} s   {cache.describe_reuse()}")


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark_tuning()
        benchmark_scenarios()
        benchmark_reuse()
