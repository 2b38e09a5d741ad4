"""Hyperparameter selection by cross-validation inside each trial, for any family."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.core.cells import AxisValue
from fitsweep.core.checks import MAX_ROWS, check_integer
from fitsweep.core.errors import InputError
from fitsweep.families.imputation import bind_with_imputation
from fitsweep.families.protocol import CostEstimate, Family, FitLog, Fitted, merge_logs
from fitsweep.sources.source import Source
from fitsweep.sources.table import TableSample

# Cross-validated MSEs within this relative distance differ only by rounding.
_TIE_TOLERANCE = 1e-11


class Tuned(Family):
    """Selects the setting of lowest cross-validated MSE on each trial's training rows, and refits.

    The folds are those of scikit-learn's `KFold`, or for a table with groups or times those of
    `GroupKFold` or `TimeSeriesSplit`.

    Parameters
    ----------
    family
        The family whose settings are the candidates.
    cv
        The number of folds.
    """

    name = "tuned"
    axes = ()
    handles_missing = True  # each fold imputes from its own training rows

    def __init__(self, family: Family, cv: int = 5) -> None:
        if not isinstance(family, Family) or isinstance(family, Tuned):
            raise InputError(
                f"is {family!r}. Give a family with the values to try, such as "
                "fs.models.Sklearn(Lasso(), alpha=[0.1, 1]).",
                "family",
            )
        self.inner, self.cv = family, check_integer(cv, "cv", 2, MAX_ROWS)
        self.tuned_axes, self.max_degree = family.axes, family.max_degree
        self.holds_gil, self.max_default_rows = family.holds_gil, family.max_default_rows
        self.min_cached_operations = family.min_cached_operations
        self._groups: Indices | None = None
        self._times: Array | None = None

    @property
    def form(self) -> dict[str, AxisValue]:
        return {**self.inner.form, "cv": self.cv}

    def bind_source(self, source: Source, n_train: Sequence[int]) -> Family:
        if n_train[0] < self.cv:
            problem = f"has {self.cv} folds, but n_train has {n_train[0]} rows."
            raise InputError(f"{problem} Lower cv, or raise n_train.", "cv")
        fold_sizes = {size * (self.cv - 1) // self.cv for size in n_train}
        bound = copy(self)
        bound.inner = bind_with_imputation(self.inner, source, sorted({*n_train, *fold_sizes}))
        if source.data:
            bound._groups, bound._times = source.data.groups, source.data.times
        return bound

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        refit = self.inner.estimate_cost(n_rows, n_test, n_features)
        fold = self.inner.estimate_cost(n_rows, n_rows // self.cv, n_features)
        return replace(
            refit, operation_count=refit.operation_count + self.cv * fold.operation_count
        )

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        cv_mse, logs = np.zeros((self.inner.setting_count, len(seeds))), []
        for batch, batch_sample, train_rows, validation_rows in self._iter_folds(sample):
            fitted = self.inner.fit_fold(batch_sample.take_rows(train_rows), seeds[batch])
            cv_mse[:, batch] += fitted.compute_mse(batch_sample.take_rows(validation_rows))
            logs.append(fitted.log)
        order = np.array(self.inner.search_order)
        settings = order[np.fmin(cv_mse[order], np.inf).argmin(axis=0)]
        is_valid = np.isfinite(cv_mse).any(axis=0)
        refitted = self.inner.fit_selected(sample, seeds, settings)
        tied_axes = self._find_tied_axes(cv_mse, settings)
        return _SelectedFit(
            refitted, np.where(is_valid, settings, -1), tied_axes, merge_logs(*logs)
        )

    def _find_tied_axes(self, cv_mse: Array, settings: Indices) -> Mask:
        """Compute `Fitted.tied_axes` from `cv_mse`, (settings, seeds), and the selected ones."""
        is_tied = np.isclose(cv_mse, cv_mse[settings, np.arange(len(settings))], _TIE_TOLERANCE, 0)
        shape = tuple(map(len, self.tuned_axes))
        indices = np.indices(shape).reshape(len(shape), len(cv_mse))
        return (is_tied & (indices[:, :, None] != indices[:, None, settings])).any(axis=1)

    def _iter_folds(self, sample: Sample) -> Iterator[tuple[slice, Sample, Indices, Indices]]:
        """Yield (slice of seeds, their sample, training rows, validation rows)."""
        from sklearn.model_selection import KFold

        labels = self._times if self._groups is None else self._groups
        if labels is None:
            for train_rows, validation_rows in KFold(self.cv).split(sample.y.T):
                yield slice(None), sample, train_rows, validation_rows
            return
        assert isinstance(sample, TableSample)
        for index, row_labels in enumerate(labels[sample.row_indices]):
            batch = slice(index, index + 1)
            weights = None if sample.weights is None else sample.weights[batch]
            seed_sample = Sample(sample.x[batch], sample.y[batch], weights=weights)
            for train_rows, validation_rows in self._split_by_label(row_labels):
                yield batch, seed_sample, train_rows, validation_rows

    def _split_by_label(self, labels: np.ndarray) -> Iterator[tuple[Indices, Indices]]:
        """Split one seed's rows by group or by time, into fewer folds if the labels are few."""
        from sklearn.model_selection import GroupKFold, TimeSeriesSplit

        distinct, ranks = np.unique(labels, return_inverse=True)
        min_count, unit = (3, "times") if self._groups is None else (2, "groups")
        if len(distinct) < min_count:
            raise InputError(
                f"has {len(labels)}, at which a seed's training rows span too few {unit} for "
                f"tuning: {len(distinct)}, where {min_count} are needed. Raise it.",
                "n_train",
            )
        if self._groups is not None:
            yield from GroupKFold(min(self.cv, len(distinct))).split(labels, groups=labels)
            return
        for earlier, later in TimeSeriesSplit(min(self.cv, len(distinct) - 1)).split(distinct):
            yield np.flatnonzero(np.isin(ranks, earlier)), np.flatnonzero(np.isin(ranks, later))


class _SelectedFit(Fitted):
    """A family's fits, reduced to one setting for each seed."""

    selected_settings: Indices

    def __init__(self, inner: Fitted, settings: Indices, tied_axes: Mask, fold_log: FitLog) -> None:
        self.inner, self.fold_log = inner, fold_log
        self.selected_settings, self.tied_axes = settings, tied_axes
        if np.ndim(inner.underdetermined):
            self.underdetermined = self._select_values(np.asarray(inner.underdetermined)) == 1

    @property
    def log(self) -> FitLog:  # type: ignore[override]
        # A candidate that fails in a fold is not selected, but the trial has not failed.
        failures = {"fold failed": self.fold_log["failed"]} if "failed" in self.fold_log else {}
        return merge_logs(self.inner.log, self.fold_log, failures)

    def predict(self, x: Array) -> Array:
        return self._select_values(self.inner.predict(x))

    def compute_mse(self, sample: Sample) -> Array:
        return self._select_values(self.inner.compute_mse(sample))

    def get_estimator(self, setting: int, seed_index: int, seed_count: int) -> Any:
        return self.inner.get_estimator(self.selected_settings[seed_index], seed_index, seed_count)

    def _select_values(self, values: np.ndarray) -> Array:
        """Reduce (settings, seeds, ...) to (1, seeds, ...), with NaN where nothing was selected."""
        selected = values[self.selected_settings, np.arange(values.shape[1])].astype(float)
        selected[self.selected_settings < 0] = np.nan
        return selected[None]
