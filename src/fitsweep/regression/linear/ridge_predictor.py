"""A fitted Bayesian ridge model, which extrapolates linearly beyond its training range."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fitsweep.core.arrays import Array, Mask
from fitsweep.regression.linear.terms import Basis
from fitsweep.regression.linear.transforms import FeatureTransform, TargetTransform
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.schema import FiniteArray, FiniteFloat

# In units of a feature's range: the widths of the secants that give the slopes at the boundary,
# and the distance over which the first of them is followed.
_SECANT_WIDTHS, _NEAR_DISTANCE = (0.2, 0.5, 1.0), 0.25

Bounds = tuple[FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class RidgePredictor(Predictor):
    """y = target_transform⁻¹(basis(feature_transform(x)) @ coefficients), within the data's range.

    feature_range : (2, columns), of the transformed training rows.
    target_range : of the training rows; predictions are clipped to a multiple of it.
    covariance_root : (term_count, any), with an outer product that is the covariance of the
        coefficients over the noise variance.
    usual_distance : from `estimate_usual_distance`. Only a further distance raises the variance.
    """

    kind: ClassVar[str] = "ridge"

    feature_transform: FeatureTransform
    basis: Basis
    target_transform: TargetTransform
    coefficients: FiniteArray
    feature_range: FiniteArray
    target_range: Bounds | None
    covariance_root: FiniteArray | None
    usual_distance: FiniteFloat = 0.0

    def predict(self, x: Array) -> Array:
        """Beyond the range, follow the boundary slope for a short distance, and then the smallest
        of the slopes over wider secants, or none if their signs differ.

        So a line continues as a line, and the noise at the end of a plateau is not amplified.
        A kernel's boundary slope is too variable to compound, so it is never continued in log y.
        """
        return self._map_chunks(self._extrapolate_linearly, x)

    def predict_variance(self, x: Array) -> Array:
        if (root := self.covariance_root) is None:
            return super().predict_variance(x)

        def compute_variance(z: Array) -> Array:
            nearest, distance = self._project_to_range(z)
            variance = np.square(self.basis.evaluate_terms(nearest) @ root).sum(axis=1)
            return variance * np.square(
                1 + np.maximum(distance - self.usual_distance, 0) / _SECANT_WIDTHS[0]
            )

        return self._map_chunks(compute_variance, x)

    def drop_variance(self) -> Self:
        return replace(self, covariance_root=None)

    def _extrapolate_linearly(self, z: Array) -> Array:
        nearest, distance = self._project_to_range(z)
        evaluate = self._evaluate_target if self.basis.radial else self._evaluate_link
        values = evaluate(nearest)
        if len(rows := np.flatnonzero(distance > 0)):
            starts, boundary_values, excess = nearest[rows], values[rows], distance[rows]
            direction = (z[rows] - starts) / excess[:, None]

            def compute_slope(subset: Mask | slice, width: float) -> Array:
                inner_values = evaluate(starts[subset] - width * direction[subset])
                return (boundary_values[subset] - inner_values) / width

            slope = compute_slope(slice(None), _SECANT_WIDTHS[0])
            values[rows] += slope * np.minimum(excess, _NEAR_DISTANCE)
            if (far := excess > _NEAR_DISTANCE).any():
                slopes = np.array(
                    [slope[far], *(compute_slope(far, w) for w in _SECANT_WIDTHS[1:])]
                )
                minmod = np.maximum(slopes.min(axis=0), 0) + np.minimum(slopes.max(axis=0), 0)
                values[rows[far]] += minmod * (excess[far] - _NEAR_DISTANCE)
        y = values if self.basis.radial else self._invert_link(values)
        return clip_to_multiple(y, self.target_range, distance)

    def _evaluate_link(self, z: Array) -> Array:
        return self.basis.evaluate_terms(z) @ self.coefficients

    def _evaluate_target(self, z: Array) -> Array:
        return self._invert_link(self._evaluate_link(z))

    def _invert_link(self, values: Array) -> Array:
        y = self.target_transform.invert_transform(values)
        return y if self.target_transform.shift is None else clip_to_multiple(y, self.target_range)

    def _project_to_range(self, z: Array) -> tuple[Array, Array]:
        """Return the nearest points in range, and the largest excess in units of the range."""
        low, high = self.feature_range
        nearest, span = np.clip(z, low, high), np.where(high > low, high - low, np.inf)
        return nearest, (np.abs(z - nearest) / span).max(axis=1, initial=0)

    def _map_chunks(self, function: Callable[[Array], Array], x: Array) -> Array:
        values, step = np.empty(len(x)), self.basis.chunk_row_count
        for start in range(0, len(x), step):
            z = self.feature_transform.transform(x[start : start + step])
            values[start : start + step] = function(z)
        return values


def estimate_usual_distance(x: Array, transform: FeatureTransform) -> float:
    """Estimate the median distance of a new row beyond the range of `x`, by leaving out each row.

    With many columns nearly every row is beyond the range of one, and yet is no extrapolation.
    """
    if not 2 < len(x) <= 4 * x.shape[1]:
        return 0.0  # each column has two extreme rows, so most rows are extreme in none
    z, distances = transform.transform(x), np.zeros(len(x))
    for values in (z, -z):
        second, first = np.partition(values, -2, axis=0)[-2:]
        span = second - values.min(axis=0)
        excess = (first - second) / np.where(span > 0, span, np.inf)
        np.maximum.at(distances, values.argmax(axis=0), excess)
    return float(np.median(distances))


def clip_to_multiple(y: Array, bounds: Bounds | None, distance: Array | float = 0) -> Array:
    """Clip y to `bounds`, widened on each side by 1 + 3 * distance times their width."""
    if bounds is None:
        return y
    low, high = bounds
    margin = (high - low) * (1 + 3 * distance)
    return np.clip(y, low - margin, high + margin)
