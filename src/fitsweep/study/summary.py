"""Statistics over seeds: of each cell, and of the paired difference between two cells."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

from fitsweep.core import uncertainty
from fitsweep.core.arrays import Array
from fitsweep.core.cells import Method
from fitsweep.study.findings import StudyMetadata
from fitsweep.study.scores import Scores

QUANTILE_LEVELS = {"q05": 0.05, "q25": 0.25, "q75": 0.75, "q95": 0.95}
# A tail is heavy if this fraction of the seeds has more than that fraction of the summed test MSE.
HEAVY_TAIL_SEED_FRACTION, HEAVY_TAIL_ERROR_FRACTION = 0.01, 0.2
_CHUNK_SIZE = 1 << 16


def list_trials(metadata: StudyMetadata, scores: Scores) -> pd.DataFrame:
    """Build a table with one row for each seed of each cell.

    Parameters
    ----------
    metadata, scores
        Those of one scenario.
    """
    grid = metadata.grid
    cells = grid.build_table()
    columns = {
        "seed": np.tile(scores.seeds, len(cells)),
        **{name: cells[name].array.repeat(metadata.n_seeds) for name in cells},
    }
    for name in ("train_mse", "test_mse", *metadata.metric_names):
        columns[name] = scores.get_values(name).flatten()
    selected_values: dict[str, np.ndarray] = {}
    for name, settings in scores.selected_settings.items():
        for column, values in _tabulate_candidates(grid.get_method(name)).items():
            if column not in selected_values:
                selected_values[column] = np.full(scores.test_mse.shape, np.nan, dtype=object)
            # The index -1, of a failed trial, selects the appended NaN.
            padded = np.array([*values, np.nan], dtype=object)
            selected_values[column][:, grid.method_slices[name].start] = padded[settings]
    for column, values in selected_values.items():
        columns[column] = pd.Series(values.ravel()).infer_objects()
    return pd.DataFrame(columns, copy=False)


def summarize_selections(metadata: StudyMetadata, scores: Scores) -> pd.DataFrame | None:
    """Tabulate how often each tuned method selects each setting. Return None without one.

    Parameters
    ----------
    metadata, scores
        Those of one scenario.
    """
    rows = []
    for size_index, n_train in enumerate(metadata.grid.n_train):
        for name, settings in scores.selected_settings.items():
            candidates = _tabulate_candidates(metadata.grid.get_method(name)).to_dict("records")
            counts = np.bincount(settings[size_index] + 1, minlength=len(candidates) + 1)[1:]
            for candidate, share in zip(candidates, counts / metadata.n_seeds, strict=True):
                rows.append({"n_train": n_train, "model": name, **candidate, "share": share})
    if not rows:
        return None
    table = pd.DataFrame(rows)
    return table[[*table.columns.drop("share"), "share"]]


def summarize_scores(
    metadata: StudyMetadata, scores: Scores, thread_count: int = 1
) -> pd.DataFrame:
    """Build a table with one row of statistics for each cell.

    Parameters
    ----------
    metadata, scores
        Those of one scenario.
    thread_count
        The number of threads that sort the errors.
    """
    n_seeds = metadata.n_seeds
    train, test = scores.train_mse.reshape(-1, n_seeds), scores.test_mse.reshape(-1, n_seeds)
    step = max(_CHUNK_SIZE // n_seeds, 1)
    chunks = [slice(start, start + step) for start in range(0, len(test), step)]
    with ThreadPoolExecutor(thread_count) as pool:
        parts = list(pool.map(lambda cells: _summarize_mse(train[cells], test[cells]), chunks))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["underdetermined"] = scores.underdetermined / n_seeds
    sd = columns["test_mse_se"] * math.sqrt(n_seeds)
    for name, values in _compute_intervals(metadata, columns["test_mse_mean"], sd).items():
        columns[f"test_mse_{name}"] = values
    # Statistics of only the seeds that succeeded would be biased, so a failure voids them all.
    has_failure = np.isnan(columns["test_mse_mean"])
    for name in columns:
        if "_mse_" in name:
            columns[name] = np.where(has_failure, np.nan, columns[name])
    for metric in metadata.metric_names:
        by_size = [
            _summarize_metric(metadata, scores, metric, index)
            for index in range(len(scores.test_mse))
        ]
        columns |= {
            f"{metric}_{name}": np.array([part[name] for part in by_size]) for name in by_size[0]
        }
    if has_failure.any():
        columns["failed"] = np.isnan(test).sum(axis=1)
    return metadata.grid.build_table(**columns)


def compute_paired_difference(
    metadata: StudyMetadata, first: Array, second: Array
) -> dict[str, float]:
    """Compute statistics of first - second and of first / second, paired by seed.

    Parameters
    ----------
    metadata
        That of the scenario.
    first, second
        (seeds,). If either has a NaN, every statistic is NaN.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        differences = np.where(first == second, 0, first - second)
        ratios = np.sort(np.where(first == second, 1, first / second))
    mean, sd = uncertainty.compute_mean_and_sd(differences)
    low, high = uncertainty.compute_median_interval(ratios)
    statistics = {
        "difference": mean,
        **_compute_intervals(metadata, mean, sd),
        "median_ratio": uncertainty.compute_sorted_quantile(ratios, 0.5),
        "median_ratio_low": low,
        "median_ratio_high": high,
        "share_lower": (first < second).mean(),
    }
    has_failure = np.isnan(first).any() or np.isnan(second).any()
    return {name: math.nan if has_failure else float(value) for name, value in statistics.items()}


def _tabulate_candidates(method: Method) -> pd.DataFrame:
    """Build a table with a row for each setting that a tuned method can select."""
    names = [f"selected_{axis.name}" for axis in method.tuned_axes]
    return pd.DataFrame(product(*(axis.values for axis in method.tuned_axes)), columns=names)


def _compute_intervals(metadata: StudyMetadata, mean: Array, sd: Array) -> dict[str, Array]:
    """Compute the Monte Carlo interval of a mean and, if seeds share rows, the corrected one."""
    n_seeds = metadata.n_seeds
    standard_errors = {"": sd / math.sqrt(n_seeds)}
    if metadata.overlap is not None:
        standard_errors["corrected_"] = uncertainty.compute_corrected_se(
            sd, n_seeds, metadata.overlap
        )
    columns: dict[str, Array] = {}
    for prefix, se in standard_errors.items():
        low, high = uncertainty.compute_mean_interval(mean, se, n_seeds)
        columns |= {f"{prefix}se": se, f"{prefix}low": low, f"{prefix}high": high}
    return columns


@np.errstate(invalid="ignore")
def _summarize_metric(
    metadata: StudyMetadata, scores: Scores, metric: str, size_index: int
) -> dict[str, Array]:
    """Summarise one size. Only a user's metric has quantiles, as sorting would slow every sweep."""
    values = scores.get_values(metric, size_index)
    mean, sd = uncertainty.compute_mean_and_sd(values)
    columns = {"mean": mean, **_compute_intervals(metadata, mean, sd)}
    if metric in scores.metrics:
        values = np.where(np.isnan(mean)[:, None], np.nan, np.sort(values))
        for name, level in {"median": 0.5, **QUANTILE_LEVELS}.items():
            columns[name] = uncertainty.compute_sorted_quantile(values, level)
        columns["median_low"], columns["median_high"] = uncertainty.compute_median_interval(values)
    return columns


def _summarize_mse(train: Array, test: Array) -> dict[str, Array]:
    """Summarise the training and the test MSE, each (cells, seeds)."""
    n_seeds = test.shape[1]
    train, test = np.sort(train), np.sort(test)
    mean, sd = uncertainty.compute_mean_and_sd(test)
    tail_sum = test[:, -math.ceil(HEAVY_TAIL_SEED_FRACTION * n_seeds) :].sum(axis=1)
    log_mean, log_sd = uncertainty.compute_mean_and_sd(np.log(np.clip(test, 1e-300, 1e300)))
    median_low, median_high = uncertainty.compute_median_interval(test)
    columns = {
        "train_mse_mean": train.mean(axis=1),
        "train_mse_median": uncertainty.compute_sorted_quantile(train, 0.5),
        "test_mse_mean": mean,
        "test_mse_median": uncertainty.compute_sorted_quantile(test, 0.5),
        "test_mse_se": sd / math.sqrt(n_seeds),
        "heavy_tail": (tail_sum > HEAVY_TAIL_ERROR_FRACTION * n_seeds * mean) | np.isinf(mean),
        "underdetermined": np.zeros(len(test)),  # reserves the column's position
        **{
            f"{metric}_{name}": uncertainty.compute_sorted_quantile(values, level)
            for metric, values in (("train_mse", train), ("test_mse", test))
            for name, level in QUANTILE_LEVELS.items()
        },
        "test_mse_median_low": median_low,
        "test_mse_median_high": median_high,
        "test_mse_log_mean": log_mean,
        "test_mse_log_sd": log_sd,
    }
    # A view would keep its whole sorted chunk in memory.
    return {name: values.copy() for name, values in columns.items()}
