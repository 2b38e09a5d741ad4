"""The coverage of the 95% intervals, by simulation: python benchmarks/intervals.py [PART ...]"""

import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import fitsweep as fs
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.output.summary import fit_model
from fitsweep.tables.frames import build_dataset

MAX_REFERENCE_SEEDS = 100_000
SMOOTH_CURVES = {
    "line": lambda x: 2 * x,
    "nearly linear": lambda x: 2 * x + 0.3 * np.sin(5 * x),
    "sine": lambda x: np.sin(6 * x),
    "saturation": lambda x: 2 * x / (0.2 + x),
    "sigmoid": lambda x: 2 / (1 + np.exp(-12 * (x - 0.5))),
}
DOSES = np.array([0, 5, 10, 25, 50, 100, 200, 400]) / 400
MISSINGNESS_MECHANISMS = ("random", "large value", "shifted target", "noisy target")


def measure_seed_coverage(
    degree: int, n_train: int, repeat_count: int, seed_count: int = 200
) -> dict[str, float]:
    """Check the intervals of a cell's mean and median against a run of many more seeds."""

    def summarize_cell(start: int, count: int) -> pd.Series:
        seeds = range(start, start + count)
        return fs.sweep(fs.Sine(n_test=200), degree, 0, n_train, seeds).summary().iloc[0]

    truth = summarize_cell(10**7, min(MAX_REFERENCE_SEEDS, 200 * repeat_count))
    runs = pd.DataFrame(summarize_cell(seed_count * k, seed_count) for k in range(repeat_count))
    return {
        name: _compute_coverage(runs, prefix, truth[f"test_mse_{name}"])
        for name, prefix in (("mean", "test_mse_"), ("median", "test_mse_median_"))
    }


def measure_table_coverage(
    row_count: int, n_train: int, repeat_count: int, seed_count: int = 100
) -> dict[str, float]:
    """Check a table's intervals against the error on the population that it was drawn from."""
    source, cells = fs.Sine(noise=0.5, n_test=row_count), ((n_train, 3, 0), (n_train, 5, 0))
    population = fs.sweep(fs.Sine(noise=0.5), [3, 5], 0, n_train, 10_000)
    mse = population.summary()["test_mse_mean"][0]
    difference = population.difference(*cells)["difference"]
    tables = source.get_test_sample(source.draw(range(repeat_count), [1]))
    results = [
        fs.sweep(fs.Table(x.T, y), [3, 5], 0, n_train, seed_count)
        for x, y in zip(tables.x, tables.y, strict=True)
    ]
    summaries = pd.DataFrame(result.summary().iloc[0] for result in results)
    differences = pd.DataFrame(result.difference(*cells) for result in results)
    return {
        "mean": _compute_coverage(summaries, "test_mse_", mse),
        "corrected mean": _compute_coverage(summaries, "test_mse_corrected_", mse),
        "difference": _compute_coverage(differences, "", difference),
        "corrected difference": _compute_coverage(differences, "corrected_", difference),
    }


def measure_series_coverage(
    autocorrelation: float, repeat_count: int, row_count: int = 400, seed_count: int = 60
) -> float:
    """Check the corrected interval of splits by time, on a line plus AR(1) noise."""
    times, summaries = np.arange(row_count, dtype=float), []
    for rng in _iter_generators(repeat_count):
        noise = lfilter([1], [1, -autocorrelation], rng.normal(size=2 * row_count))
        table = fs.Table(times, 0.05 * times + noise[row_count:], time=times)
        summaries.append(fs.sweep(table, 1, 0, row_count // 2, seed_count).summary())
    cells = pd.concat(summaries)
    return _compute_coverage(cells, "test_mse_corrected_", cells["test_mse_mean"].mean())


def measure_prediction_coverage(
    source: fs.Synthetic, row_count: int, config: ModelConfig, repeat_count: int
) -> float:
    """Measure the coverage of new rows within the training range."""
    draw, coverages = source.draw(range(repeat_count), [row_count]), []
    train, test = source.get_training_sample(draw, row_count), source.get_test_sample(draw)
    for seed in range(repeat_count):
        model = fit_model(build_dataset(train.x[seed].T, train.y[seed]), config)
        rows = _score_rows(model, test.x[seed].T, test.y[seed])
        coverages.append(rows.query("not extrapolated")["is_covered"].mean())
    return float(np.mean(coverages))


def measure_heteroscedastic_coverage(
    compute_sd: Callable[[np.ndarray], np.ndarray],
    row_count: int,
    repeat_count: int,
    family: str = "auto",
) -> dict[str, float]:
    """Measure the coverage about the line 2 x, for x from 1 to 10 and in its worst quintile."""
    parts = []
    for rng in _iter_generators(repeat_count):
        x = rng.uniform(1, 10, (row_count + 200, 1))
        y = rng.normal(2 * x, compute_sd(x))[:, 0]
        model = fs.BestFit(family).fit(x[:row_count], y[:row_count])
        rows = _score_rows(model, x[row_count:], y[row_count:])
        parts.append(rows.assign(quintile=(x[row_count:, 0] - 1) // 1.8))
    rows = pd.concat(parts)
    worst = rows.groupby("quintile")["is_covered"].mean().min()
    return {"all": rows["is_covered"].mean(), "worst quintile": worst}


def measure_band_coverage(has_doses: bool, repeat_count: int) -> dict[str, float]:
    """Measure the share of the range over which the confidence band holds each true curve.

    has_doses: 3 replicates at each of DOSES, instead of 40 uniform rows.
    """
    coverages = []
    for rng in _iter_generators(repeat_count):
        x = np.repeat(DOSES, 3) if has_doses else rng.uniform(size=40)
        noise, grid = rng.normal(0, 0.15, len(x)), np.linspace(x.min(), x.max(), 40)
        coverages.append({})
        for name, curve in SMOOTH_CURVES.items():
            model = fs.BestFit().fit(x[:, None], curve(x) + noise)
            rows = _score_rows(model, grid[:, None], curve(grid), "mean")
            coverages[-1][name] = rows["is_covered"].mean()
    return pd.DataFrame(coverages).mean().to_dict()


def measure_tiny_coverage(row_count: int, feature_count: int, repeat_count: int) -> float:
    """Measure the coverage about a plane whose slopes are drawn anew, extrapolation included."""
    coverages = []
    for rng in _iter_generators(repeat_count):
        x = rng.uniform(size=(row_count + 100, feature_count))
        y = rng.normal(x @ rng.normal(0, 6, feature_count))
        model = fs.BestFit().fit(x[:row_count], y[:row_count])
        coverages.append(_score_rows(model, x[row_count:], y[row_count:])["is_covered"].mean())
    return float(np.mean(coverages))


def measure_missing_coverage(
    mechanism: str, share: float, row_count: int, repeat_count: int
) -> float:
    """Measure the coverage of new rows that lack a feature, as `share` of all rows do."""
    coverages = []
    for rng in _iter_generators(repeat_count):
        x, noise = rng.normal(size=(row_count + 2000, 3)), rng.normal(0, 0.5, row_count + 2000)
        scores = x[:, 1] if mechanism == "large value" else rng.normal(size=len(x))
        is_missing = scores > np.quantile(scores, 1 - share)
        extra = {"shifted target": 10, "noisy target": 10 * noise}.get(mechanism, 0)
        y = x @ [3, 1, 0] + noise + is_missing * extra
        x[is_missing, 1] = np.nan
        model = fs.BestFit().fit(x[:row_count], y[:row_count])
        new = np.flatnonzero(is_missing[row_count:]) + row_count
        coverages.append(_score_rows(model, x[new], y[new])["is_covered"].mean())
    return float(np.mean(coverages))


def measure_inverse_coverage(row_count: int, is_relative: bool, repeat_count: int) -> float:
    """Measure how often a reading's interval holds its x, on a weighted calibration line."""
    coverages = []
    for rng in _iter_generators(repeat_count):
        x = np.concatenate([np.geomspace(1, 100, row_count), np.exp(rng.uniform(1, 4, 40))])
        sd = 0.05 * x if is_relative else np.ones(len(x))
        y, standards = rng.normal(2 * x, sd), slice(row_count)
        data = build_dataset(x[standards], y[standards], weights=sd[standards] ** -2)
        rows = fit_model(data, build_polynomial_config(1, 0)).predict_inverse(y[row_count:])
        rows = rows.assign(x=x[row_count:]).dropna(subset="prediction")
        coverages.append(1 - ((rows["x"] < rows["lower"]) | (rows["x"] > rows["upper"])).mean())
    return float(np.mean(coverages))


def build_polynomial_config(degree: int, alpha: float) -> ModelConfig:
    return ModelConfig("polynomial", (degree,), (alpha,))


def _iter_generators(count: int) -> Iterator[np.random.Generator]:
    return map(np.random.default_rng, range(count))


def _compute_coverage(intervals: pd.DataFrame, prefix: str, truth: float) -> float:
    return float(
        ((intervals[f"{prefix}low"] <= truth) & (truth <= intervals[f"{prefix}high"])).mean()
    )


def _score_rows(model: object, X: object, y: np.ndarray, interval: str = "new") -> pd.DataFrame:
    rows = model.predict_interval(X, interval=interval)
    return rows.assign(is_covered=(rows["lower"] <= y) & (y <= rows["upper"]))


def _print_coverages(title: str, coverages: dict[str, float]) -> None:
    print(f"{title}:", ", ".join(f"{name} {share:.1%}" for name, share in coverages.items()))


def print_sweep_coverage() -> None:
    for degree, n_train in ((3, 100), (3, 25), (7, 25)):
        coverages = measure_seed_coverage(degree, n_train, 1000)
        _print_coverages(f"Sine, D={degree}, N={n_train}", coverages)
    for n_train in (150, 50):
        coverages = measure_table_coverage(200, n_train, 1000)
        _print_coverages(f"Tables of 200 rows, N={n_train}", coverages)
    coverages = {f"AR {a}": measure_series_coverage(a, 300) for a in (0, 0.7, 0.95, 1)}
    _print_coverages("By time", coverages)


def print_model_coverage() -> None:
    cases = {
        "D=5, alpha 0": (fs.Sine(), 25, build_polynomial_config(5, 0)),
        "D=9, alpha 1e-4": (fs.Sine(), 25, build_polynomial_config(9, 1e-4)),
        "D=9, alpha 1": (fs.Sine(), 25, build_polynomial_config(9, 1)),
        "selected, 25 rows": (fs.Sine(), 25, ModelConfig()),
        "selected, 100 rows": (fs.Sine(), 100, ModelConfig()),
        "selected, 100 rows, heavy tails": (fs.Sine(noise_kind="heavy"), 100, ModelConfig()),
    }
    coverages = {name: measure_prediction_coverage(*case, 100) for name, case in cases.items()}
    _print_coverages("Sine", coverages)
    shapes = {
        "SD 0.1 x": lambda x: 0.1 * x,
        "SD with a peak": lambda x: 0.2 + np.exp(-((x - 6) ** 2) / 4),
    }
    for name, compute_sd in shapes.items():
        for row_count in (40, 300):
            coverages = measure_heteroscedastic_coverage(compute_sd, row_count, 50)
            _print_coverages(f"{name}, {row_count} rows", coverages)
    for title, has_doses in (("40 rows", False), ("8 doses", True)):
        _print_coverages(f"Confidence band, {title}", measure_band_coverage(has_doses, 30))
    for count in (1, 2):
        coverages = {f"{n} rows": measure_tiny_coverage(n, count, 100) for n in (3, 4, 5, 6)}
        _print_coverages(f"{count} features", coverages)
    for share in (0.02, 0.1, 0.5):
        coverages = {m: measure_missing_coverage(m, share, 200, 15) for m in MISSINGNESS_MECHANISMS}
        _print_coverages(f"{share:.0%} missing", coverages)
    noises = {"constant SD": False, "SD of 5%": True}
    _print_coverages(
        "Inverse", {k: measure_inverse_coverage(12, v, 300) for k, v in noises.items()}
    )


PARTS = {"sweeps": print_sweep_coverage, "models": print_model_coverage}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FitsweepWarning)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
