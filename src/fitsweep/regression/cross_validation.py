"""Cross-validation schemes, and the refit-free shortcut for linear smoothers.

A scheme is selected once for a table and passed to everything that cross-validates.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import CHUNK_SIZE, Array, Indices, Mask
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count
from fitsweep.families.polynomial.leverage import MAX_LEVERAGE
from fitsweep.regression.config import THRESHOLDS
from fitsweep.sources.splits import check_single_split_scheme
from fitsweep.tables.dataset import Dataset

UNTESTED = -1
_MIN_TESTED_FOLDS = 10
# A few large groups carry about as much information on a model's error as this many rows.
_MIN_EFFECTIVE_SAMPLE_SIZE = 20
_ROLLING_FOLD_COUNT, _MIN_TIME_COUNT = 6, 4


class CrossValidation(ABC):
    """A rule that divides any subset of a table into folds."""

    @abstractmethod
    def assign_folds(self, data: Dataset) -> Indices:
        """Return each row's fold, numbered from 0, or UNTESTED for a row that is only fitted."""

    @abstractmethod
    def describe_folds(self, data: Dataset) -> str:
        """Complete the phrase "holding out ..."."""

    def iter_splits(self, data: Dataset) -> Iterator[tuple[Mask, Mask]]:
        """Yield the training rows and the test rows of each fold."""
        folds = self.assign_folds(data)
        for fold in range(folds.max() + 1):
            yield folds != fold, folds == fold

    def count_units(self, data: Dataset) -> int:
        """Count the independent units: rows or groups."""
        return len(data.y)

    def compute_effective_sample_size(self, data: Dataset) -> int:
        """Compute the number of independent rows that the folds are worth."""
        return min(len(data.y), max(self.count_units(data), _MIN_EFFECTIVE_SAMPLE_SIZE))

    def compute_residual_dof(self, data: Dataset, parameter_count: float) -> float:
        """Compute the degrees of freedom by which a model's complexity penalty is divided."""
        return self.compute_effective_sample_size(data) - parameter_count

    def predict_baseline(self, data: Dataset) -> Array:
        """Predict each tested row by the mean target of its fold's training rows."""
        weights, bins = get_weights(data), self.assign_folds(data) + 1
        center = np.average(data.y, weights=weights)
        sums = np.bincount(bins, weights * (data.y - center)).astype(float)
        totals = np.bincount(bins, weights).astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = self._sum_training_folds(sums) / self._sum_training_folds(totals)
        return np.where(bins > 0, center + means[bins], np.nan)

    def _sum_training_folds(self, fold_sums: Array) -> Array:
        return fold_sums.sum() - fold_sums


@dataclass(frozen=True)
class LeaveOneOut(CrossValidation):
    """Each row is a fold. A table of over `max_test_rows` rows is tested on a random sample."""

    max_test_rows: int = 20_000

    def assign_folds(self, data: Dataset) -> Indices:
        units = self._assign_units(data)
        if len(units) <= self.max_test_rows:
            return units
        unit_count = units.max() + 1
        tested_count = max(unit_count * self.max_test_rows // len(units), _MIN_TESTED_FOLDS)
        folds = np.random.default_rng(0).permutation(unit_count)[units]
        return np.where(folds < tested_count, folds, UNTESTED)

    def describe_folds(self, data: Dataset) -> str:
        tested_count = int(np.count_nonzero(self.assign_folds(data) != UNTESTED))
        sampled = f", for {tested_count:,} rows drawn at random" * (tested_count < len(data.y))
        return self._describe_unit() + sampled

    def _assign_units(self, data: Dataset) -> Indices:
        return np.arange(len(data.y))

    def _describe_unit(self) -> str:
        return "one row at a time"


class LeaveOneGroupOut(LeaveOneOut):
    """Each group of `Dataset.groups` is a fold."""

    def count_units(self, data: Dataset) -> int:
        return int(self._assign_units(data).max()) + 1

    def _assign_units(self, data: Dataset) -> Indices:
        assert data.groups is not None
        return np.unique(data.groups, return_inverse=True)[1]

    def _describe_unit(self) -> str:
        return "whole groups at a time"


class RollingOrigin(CrossValidation):
    """The last six tenths of `Dataset.times` are folds, each predicted from the earlier rows."""

    def assign_folds(self, data: Dataset) -> Indices:
        time_indices, fold_length = self._index_times(data)
        time_count = time_indices.max() + 1
        first = max(time_count - _ROLLING_FOLD_COUNT * fold_length, _MIN_TIME_COUNT - 1)
        return np.where(time_indices < first, UNTESTED, (time_indices - first) // fold_length)

    def describe_folds(self, data: Dataset) -> str:
        horizon = format_count(self._index_times(data)[1], "step")
        return f"later rows from earlier ones, up to {horizon} ahead"

    def iter_splits(self, data: Dataset) -> Iterator[tuple[Mask, Mask]]:
        folds = self.assign_folds(data)
        for fold in range(folds.max() + 1):
            yield folds < fold, folds == fold

    def compute_residual_dof(self, data: Dataset, parameter_count: float) -> float:
        """Bound it if the folds forecast along the time, which makes their errors correlated."""
        dof = super().compute_residual_dof(data, parameter_count)
        return dof if find_time_column(data) is None else min(dof, THRESHOLDS.max_forecast_dof)

    def _sum_training_folds(self, fold_sums: Array) -> Array:
        return fold_sums.cumsum() - fold_sums

    def _index_times(self, data: Dataset) -> tuple[Indices, int]:
        """Return each row's index among the distinct times, and the number of times in a fold."""
        assert data.times is not None
        times, time_indices = np.unique(data.times, return_inverse=True)
        if len(times) < _MIN_TIME_COUNT:
            raise InputError(
                f"has {data.time!r}, with only {len(times)} distinct values. Predicting later "
                f"rows from earlier ones takes {_MIN_TIME_COUNT}. Leave it out, or group by it.",
                "time",
            )
        return time_indices, max(len(times) // 10, 1)


def select_scheme(data: Dataset) -> CrossValidation:
    """Select the scheme under which no row is predicted from rows that share its error."""
    check_single_split_scheme(data)
    return select_unordered_scheme(data) if data.times is None else RollingOrigin()


def select_unordered_scheme(data: Dataset) -> LeaveOneOut:
    """Select the scheme for the groups alone, as for the trend of a time series."""
    has_groups = data.groups is not None and np.ptp(data.groups) > 0
    return LeaveOneGroupOut() if has_groups else LeaveOneOut()


def find_time_column(data: Dataset) -> int | None:
    """Find the column of `data.x` that holds `data.times`, if the time is a feature."""
    matches = np.flatnonzero(np.all(data.times == data.x.T, axis=1))
    return int(matches[0]) if len(matches) else None


def get_weights(data: Dataset) -> Array:
    """Return the row weights, which are 1 if the table has none."""
    return np.ones(len(data.y)) if data.weights is None else data.weights


def compute_mse(data: Dataset, predictions: Array) -> float:
    """Compute the weighted MSE over the rows whose prediction is not NaN; NaN if there is none."""
    rows = ~np.isnan(predictions)
    if not rows.any():
        return np.nan
    with np.errstate(over="ignore"):
        squares = np.square(data.y - predictions)[rows]
        return float(np.average(squares, weights=get_weights(data)[rows]))


def compute_deleted_residuals(
    evaluate_rows: Callable[[Indices], tuple[Array, Array]],
    weights: Array,
    folds: Indices,
    term_count: int,
) -> Array:
    """Compute each row's residual under a linear smoother that is fitted without the row's fold.

    With Q the fold's whitened terms, times the square roots of its weights, Q Q' is the fold's
    block of the hat matrix. Deleting the fold changes the whitened coefficients by
    Q' (I - Q Q')⁻¹ r = (I - Q' Q)⁻¹ Q' r. For a single row this gives r / (1 - h).

    Parameters
    ----------
    evaluate_rows : maps row indices to their residuals, (rows,), and their whitened terms,
        (rows, term_count), whose squared norm is the variance of the fit over the noise variance.
    weights : (rows,), as fitted; 0 for a row that was not fitted.
    folds : (rows,), from `CrossValidation.assign_folds`.

    Returns NaN for untested rows, and for a fold without which a coefficient is undetermined.
    """
    deleted = np.full(len(folds), np.nan)
    for rows in _batch_folds(folds, CHUNK_SIZE // term_count):
        residuals, terms = evaluate_rows(rows.ravel())
        residuals, terms = residuals.reshape(*rows.shape, 1), terms.reshape(*rows.shape, -1)
        roots = np.sqrt(weights[rows])[..., None]
        if rows.shape[1] <= term_count:
            covariances = terms @ terms.mT * roots.mT
            change = covariances @ (_invert_complement(roots * covariances) @ (roots * residuals))
        else:
            q = roots * terms
            change = terms @ (_invert_complement(q.mT @ q) @ (q.mT @ (roots * residuals)))
        deleted[rows] = (residuals + change)[..., 0]
    return deleted


def _batch_folds(folds: Indices, max_rows: int) -> Iterator[Indices]:
    """Yield the row indices of folds of equal size, as (fold_count, fold_size)."""
    rows = np.flatnonzero(folds != UNTESTED)
    rows = rows[np.argsort(folds[rows], kind="stable")]
    sizes = np.bincount(folds[rows])[folds[rows]]
    for size in np.unique(sizes):
        batch, step = rows[sizes == size].reshape(-1, size), max(max_rows // size, 1)
        yield from (batch[start : start + step] for start in range(0, len(batch), step))


def _invert_complement(hat_blocks: Array) -> Array:
    """Compute (I - H)⁻¹ for each block H, or NaN where a leverage is 1."""
    identity = np.eye(hat_blocks.shape[-1])
    complements = identity - hat_blocks
    # One zero pivot would make `inv` raise for the whole batch.
    has_zero_pivot = np.linalg.slogdet(complements).sign[:, None, None] == 0
    inverses = np.linalg.inv(np.where(has_zero_pivot, identity, complements))
    is_singular = np.abs(inverses).max(axis=(1, 2), keepdims=True) > 1 / (1 - MAX_LEVERAGE)
    return np.where(has_zero_pivot | is_singular, np.nan, inverses)
