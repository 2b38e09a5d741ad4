"""Nested cross-validation of the whole procedure, beside each family and two baselines.

Model selection is repeated on each split's training rows, so these errors have no selection bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pandas import DataFrame
from threadpoolctl import threadpool_limits

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import format_percent
from fitsweep.core.parallel import Workers
from fitsweep.core.uncertainty import (
    compute_corrected_se,
    compute_mean_and_sd,
    compute_mean_interval,
)
from fitsweep.regression.assessment.more_data import estimate_doubling_gain
from fitsweep.regression.assessment.records import NestedCVResult
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.fitting import TableFit, fit_table
from fitsweep.regression.model_search import Progress
from fitsweep.regression.selection import select_by_criterion
from fitsweep.regression.stacking import StackCandidate
from fitsweep.sources.splits import Splitter
from fitsweep.tables.dataset import Dataset

PROCEDURE, BOOSTED_TREES = "fitsweep's choice", "boosted trees"
_MIN_TRAINING_ROWS, _MIN_CURVE_ROWS, _MIN_COMPARISON_ROWS = 3, 5, 20
_MAX_TRAINING_ROWS, _MAX_TEST_ROWS, _MAX_CELLS = 50_000, 25_000, 4_000_000
# Splits share their rows, so twice as many would narrow an interval by under a tenth.
_MIN_SPLITS, LEARNING_CURVE_SPLIT_COUNT, _MAX_SPLITS = 4, 6, 16
# In multiplications: under ten seconds of one core. Work is counted and not timed, so that the
# result does not depend on the machine.
_WORK_BUDGET = 3.7e10
# Boosted trees are recommended if their test MSE is below this fraction of the procedure's.
_MAX_REPORTED_RATIO = 0.95


@dataclass(frozen=True)
class _SplitResult:
    """errors: from `compute_learning_curve`. baseline_errors: test MSE at the largest size."""

    errors: Array
    baseline_errors: dict[str, float]


def run_nested_cv(
    data: Dataset,
    config: ModelConfig,
    splitter: Splitter,
    workers: Workers,
    progress: Progress | None = None,
    untested_rows: Sequence[int] = (),
) -> NestedCVResult | None:
    """Fit and test the procedure on several splits. Returns None if the rows are too few.

    Parameters
    ----------
    untested_rows : the row numbers of outliers, which would dominate every test MSE.
    """
    if not 0 < splitter.n_test_units < splitter.n_units - 1:
        return None
    sizes = select_training_sizes(data, splitter)
    if sizes[-1] < _MIN_TRAINING_ROWS:
        return None
    seeds, work = _select_seeds(sizes, data.x.shape[1], config)
    jobs = (
        (
            *split_dataset(data, splitter, seed, sizes[-1], untested_rows),
            config,
            sizes if seed < LEARNING_CURVE_SPLIT_COUNT else sizes[-1:],
        )
        for seed in seeds
    )
    results = []
    for result in workers.map(_evaluate_split, jobs, work, holds_gil=True):
        results.append(result)
        if progress:
            progress(len(results) / len(seeds))
    errors = np.array([result.errors[-1, 0] for result in results])
    # A smaller MSE is rounding error, whose ratios are meaningless.
    min_error = 1e-24 * np.square(data.y).mean() + 1e-300
    families = _compare_errors(
        errors, [result.baseline_errors for result in results], min_error, splitter.overlap
    )
    curve_errors = np.array([result.errors for result in results[:LEARNING_CURVE_SPLIT_COUNT]])
    gain = estimate_doubling_gain(sizes, np.clip(curve_errors, min_error, 1e300), splitter)
    # The first splits give the curve its shape, and all of them give its level.
    curve = curve_errors[..., 0].mean(axis=0)
    curve *= errors.mean() / curve[-1] if 0 < curve[-1] < np.inf else 1
    return NestedCVResult(
        n_train=sizes[-1],
        seeds=list(seeds),
        errors=errors.tolist(),
        overlap=splitter.overlap,
        families=families,
        verdict=_describe_tree_advantage(families) if sizes[-1] >= _MIN_COMPARISON_ROWS else None,
        curve=DataFrame({"n_train": sizes, "test_mse": curve}),
        gain=gain.likely,
        gain_low=gain.low,
        gain_high=gain.high,
        more_data=gain.format_sentence(),
    )


def select_training_sizes(data: Dataset, splitter: Splitter) -> list[int]:
    """Select up to three training sizes, each twice the previous one."""
    max_size = min(_MAX_TRAINING_ROWS, _MAX_CELLS // data.x.shape[1])
    largest = min(splitter.compute_max_train_size(range(_MAX_SPLITS)), max_size)
    return [size for size in (largest // 4, largest // 2) if size >= _MIN_CURVE_ROWS] + [largest]


def split_dataset(
    data: Dataset, splitter: Splitter, seed: int, n_train: int, untested_rows: Sequence[int] = ()
) -> tuple[Dataset, Dataset]:
    """Return `n_train` training rows, and the test rows whose number is not in `untested_rows`."""
    train, test = splitter.split(seed)
    is_tested = ~np.isin(data.row_numbers[test], untested_rows)
    test = test[is_tested] if is_tested.any() else test
    return data.take_rows(train[:n_train]), data.take_rows(test[:_MAX_TEST_ROWS])


def compute_learning_curve(
    train: Dataset, test: Dataset, config: ModelConfig, sizes: Sequence[int]
) -> tuple[Array, TableFit]:
    """Compute the test and the training MSE at each size, as (sizes, 2), and the last fit."""
    errors = np.empty((len(sizes), 2))
    for size_errors, size in zip(errors, sizes, strict=True):
        fit = fit_table(train.take_rows(np.arange(size)), config)
        training_sample = fit.unimputed_inliers
        training_sample = training_sample.take_rows(
            np.arange(len(training_sample.y))[:_MAX_TEST_ROWS]
        )
        size_errors[:] = [
            _compute_test_mse(fit.predict(rows.x), rows) for rows in (test, training_sample)
        ]
    return errors, fit


def _select_seeds(
    sizes: Sequence[int], column_count: int, config: ModelConfig
) -> tuple[range, float]:
    """Select as many seeds as `_WORK_BUDGET` allows, and estimate their work."""
    row_cost = (1e6 * min(column_count + 0.5, 3) if config.flexible else 1e5) + 10 * column_count**2
    fits = [1e8 + row_cost * size for size in sizes]
    trees = 2.5e8 + 3e4 * column_count * sizes[-1]
    split_costs = (
        trees + fits[-1] + sum(fits[:-1]) * (np.arange(_MAX_SPLITS) < LEARNING_CURVE_SPLIT_COUNT)
    )
    count = max(int(np.sum(np.cumsum(split_costs) <= _WORK_BUDGET)), _MIN_SPLITS)
    return range(count), float(split_costs[:count].sum())


def _evaluate_split(
    train: Dataset, test: Dataset, config: ModelConfig, sizes: Sequence[int]
) -> _SplitResult:
    errors, fit = compute_learning_curve(train, test, config, sizes)
    baseline_errors = {
        BOOSTED_TREES: _compute_test_mse(_predict_boosted_trees(train, test.x), test),
        "the mean": _compute_test_mse(np.average(train.y, weights=train.weights), test),
    }
    if config.family == "auto" and fit.data.times is None:
        x = fit.imputer.transform(test.x)
        for family, best in _find_family_bests(fit).items():
            is_complete = best.data is fit.selected.data
            predictor = best.predictor if is_complete else best.candidate.fit(fit.data)
            baseline_errors[family] = _compute_test_mse(predictor.predict(x), test)
    return _SplitResult(errors, baseline_errors)


def _find_family_bests(fit: TableFit) -> dict[str, CandidateFit]:
    """Find each family's candidate that selection would prefer within the family."""
    families: dict[str, list[CandidateFit]] = {}
    for other in fit.selection.fits:
        if not isinstance(other.candidate, StackCandidate):
            families.setdefault(other.candidate.family, []).append(other)
    return {family: select_by_criterion(fits) for family, fits in families.items()}


@np.errstate(over="ignore", invalid="ignore")
def _compute_test_mse(predicted: Array | float, rows: Dataset) -> float:
    return float(np.fmin(np.average(np.square(predicted - rows.y), weights=rows.weights), np.inf))


def _predict_boosted_trees(train: Dataset, x: Array) -> Array:
    """scikit-learn's defaults, with smaller leaves on few rows and fewer bins on many columns."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    row_count, column_count = train.x.shape
    trees = HistGradientBoostingRegressor(
        min_samples_leaf=int(np.clip(row_count // 15, 1, 20)),
        max_bins=255 if column_count <= 50 else 31,
        random_state=0,
    )
    # The trees use single precision, and cannot bin a column whose values are all missing.
    center, sd, has_values = train.y.mean(), train.y.std() or 1.0, ~np.isnan(train.x).all(axis=0)
    weights = None if train.weights is None else train.weights / train.weights.mean()
    with threadpool_limits(1, "openmp"):
        trees.fit(np.where(has_values, train.x, 0), (train.y - center) / sd, weights)
        return center + sd * trees.predict(x)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _compare_errors(
    procedure_errors: Array,
    baseline_errors: Sequence[dict[str, float]],
    min_error: float,
    overlap: float,
) -> DataFrame:
    """Compute each model's MSE ratio to the procedure. One that a split lacks is omitted."""
    table = DataFrame(baseline_errors).dropna(axis=1)
    table = table[table.mean().sort_values(kind="stable").index]
    errors = np.vstack([procedure_errors, table.to_numpy().T])
    test_mse, errors = errors.mean(axis=1), np.maximum(errors, min_error)
    means = errors.mean(axis=1)
    # To first order, the log of a ratio of means is the mean of these differences.
    _, sd = compute_mean_and_sd(errors / means[:, None] - errors[0] / means[0])
    ratio = means / means[0]
    low, high = np.exp(
        compute_mean_interval(
            np.log(ratio),
            compute_corrected_se(sd, len(procedure_errors), overlap),
            len(procedure_errors),
        )
    )
    names = [PROCEDURE, *table.columns]
    return DataFrame(
        {"model": names, "test_mse": test_mse, "ratio": ratio, "low": low, "high": high}
    )


def _describe_tree_advantage(families: DataFrame) -> str | None:
    (trees,) = families[families["model"] == BOOSTED_TREES].to_dict("records")
    if not (trees["high"] < 1 and trees["ratio"] < _MAX_REPORTED_RATIO):
        return None
    decrease = format_percent(1 - trees["ratio"])
    return (
        f"Boosted trees do clearly better, with a test MSE {decrease} lower on the same splits. "
        "Use them if only the predictions matter."
    )
