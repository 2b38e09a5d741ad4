"""Speed against peers, measured in one run: python benchmarks/speed.py [PART ...]

The parts are sweeps, families, workers, estimator, scale, pipeline and commands; the default is
all. Linear algebra runs on one thread. Peers are timed on some seeds and scaled up to 1000.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import fitsweep as fs

ROOT = Path(__file__).parents[1]
SINE_GRID = (range(16), np.array([0, *10.0 ** np.arange(-8, 2)]), [20, 25, 50, 100, 250, 1000])


def measure_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum wall time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def print_comparison(label: str, fitsweep_seconds: float, peer: str, peer_seconds: float) -> None:
    print(
        f"{label:<44}{fitsweep_seconds:>9.4g} s   "
        f"{peer:<24}{peer_seconds:>9.4g} s   ratio {peer_seconds / fitsweep_seconds:.3g}"
    )


def measure_1000_seeds(run_seed: Callable[[int], object], seeds: int) -> float:
    return measure_seconds(lambda: [run_seed(seed) for seed in range(seeds)]) * 1000 / seeds


def measure_numpy_loop() -> float:
    degrees, alphas, sizes = SINE_GRID
    return measure_1000_seeds(lambda seed: peers.run_numpy_loop(seed, sizes, degrees, alphas), 5)


def benchmark_sweeps() -> None:
    x, y = load_diabetes(scaled=False, return_X_y=True)
    glucose = range(10), np.array([0, *10.0 ** np.arange(-4, 3)]), [10, 25, 50, 100, 200, 332]
    diabetes = range(3), np.array([0, *10.0 ** np.arange(-3, 3)]), [25, 50, 100, 200, 332]
    studies = {
        "million-fit sine grid": (fs.Sine(), SINE_GRID, peers.iter_sine_problems, range(16)),
        "glucose": (
            fs.Table(x[:, 9], y),
            glucose,
            peers.build_table_problems(x[:, 9:], y, 9),
            range(10),
        ),
        "ten-feature diabetes": (
            fs.Table(x, y),
            diabetes,
            peers.build_table_problems(x, y, 2),
            [0, 10, 64],
        ),
    }
    for name, study in studies.items():
        fitsweep_seconds = compare_polynomial_sweep(name, *study)
        if study[1] is SINE_GRID:
            print_comparison(name, fitsweep_seconds, "plain numpy loop", measure_numpy_loop())


def compare_polynomial_sweep(
    name: str, source: object, grid: tuple, problems: Callable, term_counts: list
) -> float:
    degrees, alphas, sizes = grid
    fitsweep_seconds = measure_seconds(lambda: fs.sweep(source, *grid).summary(), 7)
    errors = fs.sweep(source, *grid, seeds=1).trials()["test_mse"].to_numpy()
    for peer, solver in (
        ("himalaya", peers.solve_with_himalaya),
        ("scikit-learn", peers.solve_with_sklearn),
    ):

        def run_seed(seed: int, solver: peers.Solver = solver) -> np.ndarray:
            seed_problems = problems(seed, sizes, degrees[-1])
            return peers.compute_ridge_path_mse(solver, seed_problems, term_counts, alphas)

        # The timings are comparable only if both compute the same errors.
        expected = run_seed(0)
        np.testing.assert_allclose(errors.reshape(expected.shape)[..., 1:], expected[..., 1:], 1e-6)
        print_comparison(name, fitsweep_seconds, peer, measure_1000_seeds(run_seed, 50))
    return fitsweep_seconds


def benchmark_families() -> None:
    sine, alphas, lengths = fs.Sine(), 10.0 ** np.arange(-6, 3), [0.25, 0.5, 1, 2]
    trial = partial(peers.draw_trial, sine)

    for source, sizes, knots, seeds in (
        (sine, [25, 100, 1000], [5, 10, 20], 1000),
        (fs.Friedman(), [100, 400], [4, 8], 40),
    ):
        cells, build = list(product(sizes, knots)), partial(peers.build_spline_problem, source)
        peer_functions = {
            "himalaya": partial(peers.run_himalaya_splines, build, cells, alphas),
            "the same, given its basis": partial(
                peers.run_himalaya_splines, cache(build), cells, alphas
            ),
        }
        family = fs.models.Spline(knots, alphas)
        compare_family(
            f"splines, {type(source).__name__}", source, family, sizes, seeds, peer_functions
        )

    def run_kernel_search(seed: int) -> np.ndarray:
        grid = {"alpha": alphas, "gamma": 0.5 / np.square(lengths)}
        errors = peers.run_grid_search(
            peers.standardize_trial(*trial(seed, 100)), KernelRidge(kernel="rbf"), grid
        )
        return errors.reshape(len(alphas), -1).T

    peer_functions = {
        "GridSearchCV": run_kernel_search,
        "himalaya": lambda seed: peers.run_himalaya_kernels(trial(seed, 100), lengths, alphas),
    }
    family = fs.models.Kernel(lengths, alphas, "gaussian")
    compare_family("kernel, N=100, 4 x 9", sine, family, [100], 100, peer_functions)

    for estimator, grid in (
        (KNeighborsRegressor(), {"n_neighbors": [1, 3, 5, 9]}),
        (DecisionTreeRegressor(), {"max_depth": [1, 2, 3, 5]}),
        (Lasso(), {"alpha": [1e-3, 0.01, 0.1, 1]}),
    ):
        search = partial(peers.run_grid_search, estimator=estimator, grid=grid)
        peer_functions = {"GridSearchCV": lambda seed, search=search: search(trial(seed, 50))}
        compare_family(
            f"{estimator}, N=50",
            sine,
            fs.models.Sklearn(estimator, **grid),
            [50],
            100,
            peer_functions,
        )


def compare_family(
    label: str, source: object, model: object, sizes: list, seeds: int, peer_functions: dict
) -> None:
    """Time 1000 seeds. Each peer function maps a seed to the test MSE of every cell."""
    sweep = partial(fs.sweep, source, model=model, n_train=sizes)
    fitsweep_seconds = measure_seconds(lambda: sweep(seeds=seeds).summary(), 5) * 1000 / seeds
    for peer, run_seed in peer_functions.items():
        errors = sweep(seeds=1).trials()["test_mse"]
        np.testing.assert_allclose(errors, np.ravel(run_seed(0)), rtol=1e-6)
        print_comparison(label, fitsweep_seconds, peer, measure_1000_seeds(run_seed, 10))


def benchmark_workers() -> None:
    serial, parallel = (
        measure_seconds(lambda n=n: fs.sweep(fs.Sine(), *SINE_GRID, 10_000, workers=n).summary())
        for n in (1, 2)
    )
    print_comparison("sine grid, 10,000 seeds, two workers", parallel, "one worker", serial)


def benchmark_estimator() -> None:
    x, y = peers.draw_sine(0, 100)
    x, degrees, alphas = x[:, None], list(range(11)), list(10.0 ** np.arange(-6, 2))
    fitsweep_seconds = measure_seconds(lambda: fs.PolynomialRidgeCV(degrees, alphas).fit(x, y), 200)
    pipeline = make_pipeline(MinMaxScaler(), PolynomialFeatures(), Ridge())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": degrees, "ridge__alpha": alphas})

    def run_ridge_cv_loop() -> object:
        terms = np.vander(MinMaxScaler().fit_transform(x)[:, 0], 11, increasing=True)
        fits = [RidgeCV(alphas).fit(terms[:, : degree + 1], y) for degree in degrees]
        return max(fits, key=lambda fit: fit.best_score_)

    label = "PolynomialRidgeCV.fit, 100 rows, 11 x 8"
    print_comparison(
        label, fitsweep_seconds, "GridSearchCV", measure_seconds(lambda: search.fit(x, y))
    )
    print_comparison(
        label, fitsweep_seconds, "RidgeCV over degrees", measure_seconds(run_ridge_cv_loop, 30)
    )


def benchmark_scale() -> None:
    def measure_sweep(rows: int, seeds: int) -> float:
        return measure_seconds(lambda: fs.sweep(fs.Sine(), *SINE_GRID[:2], [rows], seeds).summary())

    print_comparison(
        "2,000 seeds", measure_sweep(100, 2000), "20,000 seeds", measure_sweep(100, 20_000)
    )
    print_comparison(
        "100,000 rows", measure_sweep(100_000, 16), "1,000,000 rows", measure_sweep(1_000_000, 16)
    )
    code = (
        "import resource, fitsweep as fs;"
        f"grid = range(16), {SINE_GRID[1].tolist()}, {SINE_GRID[2]};"
        "fs.sweep(fs.Sine(), *grid, seeds=95_000, workers=2).summary();"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)"
    )
    start = time.perf_counter()
    peak = float(subprocess.check_output([sys.executable, "-c", code]))
    print(f"100 million fits, two workers: {time.perf_counter() - start:.3g} s, {peak:.2g} GB")


@contextmanager
def create_clone() -> Iterator[tuple[Path, Callable[..., float]]]:
    """Clone the repository. Yield its directory, and a function that times a command there."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as fit_cache:
        variables = {"PATH": path, "DVC_NO_ANALYTICS": "1", "FITSWEEP_CACHE_DIR": fit_cache}
        environment = os.environ | variables
        run = partial(subprocess.run, shell=True, check=True, cwd=directory, env=environment)
        run(f"git clone --quiet '{ROOT}' . && python -m compileall -q src")  # as make does

        def time_command(command: str, repeats: int = 1, label: str = "") -> float:
            elapsed = measure_seconds(lambda: run(command, capture_output=True), repeats)
            print(f"{label or command:<70}{elapsed:>9.3g} s", flush=True)
            return elapsed

        yield Path(directory), time_command


def benchmark_pipeline() -> None:
    with create_clone() as (directory, time_command):
        time_command("dvc repro", label="dvc repro from an empty cache")
        stored = sum(file.stat().st_size for file in (directory / ".dvc/cache").rglob("*"))
        print(f"It stores {stored / 1e6:.0f} MB in DVC's cache")
        time_command("dvc repro", 2, "dvc repro with nothing to do")
        study = directory / "conf/study/sine_ridge.yaml"
        study.write_text(study.read_text().replace("alphas: [", "alphas: [2, "))
        time_command("dvc repro", label="dvc repro after an edit of sine_ridge's alphas")
        time_command("fitsweep compare HEAD", 2)


def benchmark_commands() -> None:
    with create_clone() as (directory, time_command):
        for rows in (1000, 1_000_000):
            x, y = make_friedman1(rows, noise=1, random_state=0)
            pd.DataFrame(x).add_prefix("x").assign(y=y).round(5).to_csv(
                directory / f"{rows}.csv", index=False
            )
        time_command("fitsweep --help", 2)
        for family in ("polynomial", "spline", "kernel", "tree"):
            time_command(f"fitsweep run sine_ridge model={family}")
        for family in ("auto", "polynomial", "spline", "kernel"):
            time_command(f"fitsweep fit 1000.csv --target y --family {family} --out {family}.json")
            time_command(f"fitsweep run 1000.csv --target y --family {family}")
        time_command("fitsweep predict auto.json 1000.csv")
        time_command("fitsweep fit 1000000.csv --target y")
        time_command("fitsweep fit 1000000.csv --target y --family polynomial")


def benchmark_wide() -> None:
    rng = np.random.default_rng(0)
    with create_clone() as (directory, time_command):
        for rows, columns in ((1000, 400), (100, 500), (100, 5000)):
            x = rng.normal(size=(rows, columns))
            y = rng.normal(3 * x[:, 0] + x[:, 1] ** 2 + x[:, 2])
            table = pd.DataFrame(x).add_prefix("x").assign(y=y).round(4)
            table.to_csv(directory / f"{rows}x{columns}.csv", index=False)
            time_command(f"fitsweep fit {rows}x{columns}.csv --target y", 2)
        time_command("fitsweep run 1000x400.csv --target y workers=1")
    for columns in (20, 22, 28, 50):
        x = rng.normal(size=(30, columns))
        seconds = measure_seconds(partial(fs.PolynomialRidgeCV().fit, x, rng.normal(x[:, 0])))
        print(f"PolynomialRidgeCV.fit, 30 rows of {columns} features: {seconds:.3g} s")


if __name__ == "__main__":
    parts = {
        name.removeprefix("benchmark_"): function
        for name, function in globals().items()
        if name.startswith("benchmark_")
    }
    warnings.simplefilter("ignore")  # peers warn of singular problems at alpha = 0
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
