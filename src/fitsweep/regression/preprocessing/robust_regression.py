"""A sparse nonlinear regression that outliers do not attract.

Terms are added by forward selection. Rows are trimmed by the concentration steps of least trimmed
squares (Rousseeuw and Van Driessen, 2006), and readmitted by reweighting.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitsweep.core.arrays import CHUNK_SIZE, Array, Mask
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.linear.screening import select_forward
from fitsweep.regression.linear.transforms import FeatureTransform, is_nonbinary
from fitsweep.regression.preprocessing.pilot import PilotFit

# These bound the cost.
_MAX_SELECTED_TERMS, _MAX_COSINE_TERMS, _MAX_FREQUENCY, _MAX_INTERACTING_COLUMNS = 25, 120, 40, 10
_MAX_GROUP_SIZE = 6
_CONCENTRATION_STEPS, _REWEIGHTING_STEPS = 3, 3
# The upper quartile of the absolute value of a standard normal variable.
_NORMAL_QUARTILE = 1.15
_IDENTITY, _SHIFTED_LOG, _LOG, _RECIPROCAL = range(4)


def estimate_robust_sd(deviations: Array) -> float:
    """Estimate a normal SD from the upper quartile of `deviations` in absolute value."""
    rank = 3 * len(deviations) // 4
    return float(np.partition(np.abs(deviations), rank)[rank]) / _NORMAL_QUARTILE


def compute_robust_distances(values: Array) -> Array:
    """Compute the distances of `values` from their median in robust SDs; 0 if that SD is 0."""
    deviations = np.abs(values - np.median(values))
    return deviations / (estimate_robust_sd(deviations) or np.inf)


class Term(NamedTuple):
    """The product p of some transformed columns or, with a `frequency`, cos(pi frequency p)."""

    columns: tuple[int, ...]
    transform: int = _IDENTITY
    frequency: int = 0


@dataclass(frozen=True)
class RobustRegression:
    """The rows to fit, and the nonlinear terms that may join a linear term for each column.

    x : (rows, columns), the most relevant column first, without NaN.
    weights : (rows,).
    bounds : (2, columns). Nonlinear terms are constant beyond them.
    group_size : the number of rows that share an error.
    """

    x: Array
    weights: Array
    bounds: Array
    group_size: float = 1.0

    def trim_rows(self, y: Array, is_eligible: Mask) -> Mask:
        """Find the rows, among `is_eligible`, whose `y` agrees with the majority's fit."""
        # The first fit resists wrong features by omitting them, and wrong targets by winsorizing.
        cutoff, eligible_count = THRESHOLDS.trimming_cutoff, is_eligible.sum()
        distances = np.apply_along_axis(compute_robust_distances, 0, self.x)
        distances = (distances * is_nonbinary(self.x)).max(axis=1)
        limit = max(cutoff, _NORMAL_QUARTILE * estimate_robust_sd(distances[is_eligible]) + 1e-9)
        is_fitted = is_eligible & (distances <= limit)
        center = np.median(y[is_eligible])
        radius = cutoff * estimate_robust_sd(y[is_eligible] - center)
        winsorized = np.clip(y, center - radius, center + radius)
        values = self._select_values(winsorized, is_fitted)
        fit = PilotFit.fit(values, winsorized, is_fitted, self.weights)
        residuals = fit.residuals + (y - winsorized)

        kept_count = min((3 * eligible_count + values.shape[1]) // 4 + 1, eligible_count)
        for step in range(_CONCENTRATION_STEPS):
            sizes = np.where(is_eligible, np.abs(residuals) * np.sqrt(self.weights), np.inf)
            previous, is_fitted = is_fitted, sizes <= np.sort(sizes)[kept_count - 1]
            if step and np.array_equal(previous, is_fitted):
                break
            fit = PilotFit.fit(values, y, is_fitted, self.weights)
            residuals = fit.residuals
        for step in range(_REWEIGHTING_STEPS):
            previous, is_fitted = is_fitted, _find_inliers(fit, is_eligible)
            if step and np.array_equal(previous, is_fitted):
                break
            fit = PilotFit.fit(self._select_values(y, is_fitted), y, is_fitted, self.weights)
        return _find_inliers(fit, is_eligible)

    def fit(self, y: Array, is_fitted: Mask) -> "SparseFit":
        """Select terms for `y`, and fit them by least squares, on the rows `is_fitted`."""
        terms = [self._terms[index] for index in self._select_terms(y, is_fitted)]
        pilot = PilotFit.fit(self.evaluate_terms(self.x, terms), y, is_fitted, self.weights)
        return SparseFit(self, terms, pilot)

    def evaluate_terms(self, x: Array, terms: list[Term]) -> Array:
        """Return the linear terms of `x`, then `terms`, as (rows, columns + len(terms))."""
        bases = self._transform_columns(np.clip(x, *self.bounds))
        low, high = self._transformed_bounds
        bases = (bases - low) / np.maximum(high - low, 1e-300)
        values = np.empty((len(terms), len(x)))
        for index, (columns, transform, frequency) in enumerate(terms):
            product = bases[transform][:, columns].prod(axis=1)
            values[index] = np.cos(np.pi * frequency * product) if frequency else product
        span = np.ptp(self.bounds, axis=0)
        return np.hstack([(x - self.bounds[0]) / np.where(span > 0, span, 1), values.T])

    def _transform_columns(self, x: Array) -> Array:
        """Return (transforms, rows, columns). Each transform is increasing."""
        low = self.bounds[0]
        ratios = np.where(low > 0, low, 1) / np.where(low > 0, x, 1)
        return np.array([x, self._shifted_log.transform(x), -np.log(ratios + 1e-300), -ratios])

    @cached_property
    def _shifted_log(self) -> FeatureTransform:
        x = np.vstack([np.clip(self.x, *self.bounds), self.bounds])
        return FeatureTransform.fit_shifted_log(x)

    @cached_property
    def _transformed_bounds(self) -> Array:
        return self._transform_columns(self.bounds).swapaxes(0, 1)[:, :, None]

    @cached_property
    def _terms(self) -> list[Term]:
        row_count, column_count = self.x.shape
        max_count = min(row_count // 4, _MAX_COSINE_TERMS // column_count, _MAX_FREQUENCY)
        pairs = combinations(range(min(column_count, _MAX_INTERACTING_COLUMNS)), 2)
        terms = [Term(pair) for pair in pairs]
        for column in np.flatnonzero(is_nonbinary(self.x)).tolist():
            terms += [Term((column,) * 2), Term((column,) * 3)]
            terms += [Term((column,), transform) for transform in (_SHIFTED_LOG, _LOG, _RECIPROCAL)]
            cosine_count = min(len(np.unique(self.x[:, column])) // 2, max_count)
            terms += [Term((column,), _SHIFTED_LOG, 1 + index) for index in range(cosine_count)]
        return terms

    @cached_property
    def _values(self) -> Array:
        return self.evaluate_terms(self.x, self._terms)

    def _select_terms(self, y: Array, is_fitted: Mask) -> list[int]:
        roots = np.sqrt(self.weights[is_fitted])[:, None]
        linear, nonlinear = np.hsplit(self._values[is_fitted] * roots, [self.x.shape[1]])
        vectors, singular_values, _ = np.linalg.svd(np.hstack([roots, linear]), full_matrices=False)
        basis = vectors[:, singular_values > 1e-10 * singular_values[0]]
        target = (y[is_fitted] - y[is_fitted].mean()) * roots[:, 0]
        max_count = min(_MAX_SELECTED_TERMS, (len(target) - basis.shape[1]) // 3)
        # A shared error multiplies a term's chance gain, so the power multiplies its penalty.
        search_size = len(self._terms) ** round(min(self.group_size, _MAX_GROUP_SIZE))
        return select_forward(nonlinear, target, basis, search_size, max_count)[0]

    def _select_values(self, y: Array, is_fitted: Mask) -> Array:
        count = self.x.shape[1]
        selected = [count + index for index in self._select_terms(y, is_fitted)]
        return self._values[:, [*range(count), *selected]]


@dataclass(frozen=True)
class SparseFit:
    """A least-squares fit of the linear terms of `regression` and the selected `terms`."""

    regression: RobustRegression
    terms: list[Term]
    pilot: PilotFit

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Return the predictions at `x`, and their variances over the noise variance."""
        chunks = np.array_split(x, 1 + 8 * x.size // CHUNK_SIZE)
        parts = [self.pilot.predict(self.regression.evaluate_terms(c, self.terms)) for c in chunks]
        predictions, variances = np.hstack(parts)
        return predictions, np.abs(variances)


def _find_inliers(fit: PilotFit, is_eligible: Mask) -> Mask:
    sizes = np.abs(fit.standardized_residuals)
    limit = THRESHOLDS.trimming_cutoff * estimate_robust_sd(sizes[is_eligible])
    return is_eligible & (sizes <= limit)
