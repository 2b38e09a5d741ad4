"""Mean imputation of missing feature values, for any family."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample, impute_means
from fitsweep.core.cells import AxisValue
from fitsweep.families.protocol import CostEstimate, Family, Fitted
from fitsweep.sources.source import Source


def bind_with_imputation(family: Family, source: Source, n_train: Sequence[int]) -> Family:
    """Configure a family for a source, and add imputation if the source has missing values.

    Parameters
    ----------
    family
        The family.
    source, n_train
        As in `Family.bind_source`.
    """
    family = family.bind_source(source, n_train)
    if source.data and not family.handles_missing and np.isnan(source.data.x).any():
        return MeanImputedFamily(family)
    return family


class MeanImputedFamily(Family):
    """Replaces each missing value by its feature's mean over the training rows.

    Parameters
    ----------
    inner
        The family that is fitted to the imputed rows.
    """

    def __init__(self, inner: Family) -> None:
        self.inner, self.name, self.axes = inner, inner.name, inner.axes
        self.coefficient_labels = inner.coefficient_labels
        self.selection_rules = inner.selection_rules
        self.holds_gil, self.min_cached_operations = inner.holds_gil, inner.min_cached_operations

    @property
    def form(self) -> dict[str, AxisValue]:
        return self.inner.form

    @property
    def search_order(self) -> Sequence[int]:
        return self.inner.search_order

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        return self.inner.estimate_cost(n_rows, n_test, n_features)

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _ImputedFit(self.inner.fit(_impute_sample(sample), seeds), sample.x)

    def fit_fold(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _ImputedFit(self.inner.fit_fold(_impute_sample(sample), seeds), sample.x)

    def fit_selected(self, sample: Sample, seeds: Sequence[int], settings: Indices) -> Fitted:
        fitted = self.inner.fit_selected(_impute_sample(sample), seeds, settings)
        return _ImputedFit(fitted, sample.x)

    def select_settings(self, sample: Sample, groups: Indices | None) -> Indices:
        return self.inner.select_settings(_impute_sample(sample), groups)


class _ImputedFit(Fitted):
    def __init__(self, inner: Fitted, training_x: Array) -> None:
        self.inner, self.training_x = inner, training_x
        self.underdetermined, self.log = inner.underdetermined, inner.log

    def predict(self, x: Array) -> Array:
        return self.inner.predict(impute_means(x, 2, self.training_x))

    def compute_mse(self, sample: Sample) -> Array:
        return self.inner.compute_mse(_impute_sample(sample, self.training_x))

    def get_coefficients(self) -> Sequence[Array]:
        return self.inner.get_coefficients()

    def get_estimator(self, setting: int, seed_index: int, seed_count: int) -> Any:
        return self.inner.get_estimator(setting, seed_index, seed_count)


def _impute_sample(sample: Sample, training_x: Array | None = None) -> Sample:
    return replace(sample, x=impute_means(sample.x, 2, training_x))
