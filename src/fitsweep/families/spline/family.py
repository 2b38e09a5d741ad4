"""Additive penalised splines as a family."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Array, Sample
from fitsweep.core.cells import Axis, build_penalty_axis
from fitsweep.core.checks import MAX_BYTES_PER_SEED, check_alphas, check_integers
from fitsweep.core.errors import InputError
from fitsweep.families.protocol import CostEstimate, Family, Fitted
from fitsweep.families.spline.additive import solve_additive
from fitsweep.families.spline.banded import (
    compute_banded_r_factor,
    compute_sorted_mse,
    solve_banded,
)
from fitsweep.families.spline.basis import scale_to_unit_interval
from fitsweep.families.spline.piecewise import evaluate_additive_splines
from fitsweep.sources.source import Source

MAX_KNOTS = 300
MAX_COEFFICIENTS = 3000
# A smaller pivot may be rounding error. The banded solver cannot detect rank, so
# `solve_additive` takes over.
_MIN_BANDED_PIVOT = 1e-5


class Spline(Family):
    """A sum of one penalised cubic spline for each feature, with linear extrapolation.

    Parameters
    ----------
    knots
        The numbers of knots to try. They are evenly spaced over each feature's training range.
    alphas
        The penalties to try on the squared second differences of the coefficients. Linear functions
        are unpenalised.
    """

    name = "spline"
    is_linear = True
    min_cached_operations = 1e8

    def __init__(self, knots: int | Iterable[int], alphas: float | Iterable[float]) -> None:
        self.knots, self.alphas = check_integers(knots, "knots", 2, MAX_KNOTS), check_alphas(alphas)
        self.axes = (
            Axis("knots", self.knots, "last", 2, "the number of points where cubic pieces join"),
            build_penalty_axis(self.alphas),
        )

    def bind_source(self, source: Source, n_train: Sequence[int]) -> Family:
        n_features = source.x.shape[1]
        limit = MAX_COEFFICIENTS
        if n_features > 1:  # the dense design matrix is held in about three copies
            limit = min(limit, MAX_BYTES_PER_SEED // (3 * 8 * n_train[-1]))
        x = source.x
        nonlinear_count = np.count_nonzero(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))
        if (count := nonlinear_count * (self.knots[-1] + 1) + n_features) > limit:
            raise InputError(
                f"has {self.knots[-1]}, which makes {count:,} coefficients of {n_features} "
                f"features. At N = {n_train[-1]:,} the limit is {limit:,}: use fewer knots, "
                "features or rows.",
                "knots",
            )
        return self

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        coefficient_counts = n_features * (np.array(self.knots) + 2.0)
        solver_cost = (
            100 * n_rows
            if n_features == 1
            else coefficient_counts**2 * (2 * n_rows + 20 * coefficient_counts) + 1e6
        )
        operation_count = np.sum(
            solver_cost + len(self.alphas) * 4 * n_features * (n_rows + n_test + coefficient_counts)
        )
        return CostEstimate(
            float(operation_count),
            len(self.alphas) * int(coefficient_counts.sum()) + 4 * n_rows,
            128,
        )

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _FittedSplines(self, sample)

    def score_fits(
        self, fits: Sequence[Fitted], training: Sequence[Sample], test: Sample
    ) -> tuple[Array, Array]:
        """With one feature, sort the test rows once for all sizes."""
        if test.x.shape[1] > 1:
            return super().score_fits(fits, training, test)
        splines = [fit for fit in fits if isinstance(fit, _FittedSplines)]
        sorted_test = _SortedSample(test)
        train = np.stack([fit.compute_sorted_mse(fit.rows) for fit in splines])
        return train, np.stack([fit.compute_sorted_mse(sorted_test) for fit in splines])


class _SortedSample:
    """A sample's rows, sorted by its first feature. All arrays are (seeds, rows)."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.order = sample.x[:, 0].argsort() + sample.n_rows * np.arange(sample.n_seeds)[:, None]
        self.x, self.y = sample.x[:, 0].take(self.order), sample.y.take(self.order)

    @cached_property
    def normalized_weights(self) -> Array:
        is_uniform = self.sample.weights is None and self.sample.unpadded_row_counts is None
        return (
            self.sample.normalized_weights
            if is_uniform
            else self.sample.normalized_weights.take(self.order)
        )


class _FittedSplines(Fitted):
    """Holds, for each knot count, coefficients of shape (seeds, features, alphas, splines)."""

    def __init__(self, family: Spline, sample: Sample) -> None:
        self.low, high = sample.x.min(axis=2), sample.x.max(axis=2)
        self.gain = 1 / np.where(high > self.low, high - self.low, np.inf)
        scaled_x = scale_to_unit_interval(sample.x, self.low, high)
        n_seeds, n_features = self.low.shape
        # The basis functions sum to 1, so y can be centered, which avoids cancellation.
        alphas, target_mean = np.array(family.alphas), sample.target_mean[:, None]
        sqrt_weights = np.ones_like(sample.y) if sample.weights is None else np.sqrt(sample.weights)
        if n_features == 1:
            self.rows = rows = _SortedSample(sample)
            sorted_arrays = (
                scaled_x.take(rows.order),
                rows.y - target_mean,
                sqrt_weights.take(rows.order),
            )
        self.coefficients_by_knots = []
        underdetermined = np.zeros((len(family.knots), len(alphas), n_seeds), dtype=bool)
        for knots, is_underdetermined in zip(family.knots, underdetermined, strict=True):
            coefficients = np.empty((n_seeds, n_features, len(alphas), knots + 2))
            needs_dense_solver = np.ones(n_seeds, dtype=bool)
            if n_features == 1:
                solved, pivots = solve_banded(
                    compute_banded_r_factor(*sorted_arrays, knots), alphas
                )
                coefficients[:, 0] = solved.transpose(2, 0, 1)
                needs_dense_solver = pivots < _MIN_BANDED_PIVOT * sqrt_weights.max(axis=1)
            for seed in np.flatnonzero(needs_dense_solver):
                y = sample.y[seed] - target_mean[seed]
                coefficients[seed], deficient = solve_additive(
                    scaled_x[seed], y, sqrt_weights[seed], knots, alphas
                )
                is_underdetermined[0, seed] = deficient and alphas[0] == 0
            coefficients[:, 0] += target_mean[..., None]
            self.coefficients_by_knots.append(coefficients)
        self.underdetermined = underdetermined.reshape(family.setting_count, n_seeds)

    def predict(self, x: Array) -> Array:
        x = np.require(x, np.float64, ["C", "W"])
        return np.concatenate(
            [
                evaluate_additive_splines(coefficients, x, self.low, self.gain).swapaxes(0, 1)
                for coefficients in self.coefficients_by_knots
            ]
        )

    def compute_sorted_mse(self, rows: _SortedSample) -> Array:
        low, gain = self.low.ravel(), self.gain.ravel()
        return np.concatenate(
            [
                compute_sorted_mse(
                    coefficients.squeeze(1),
                    rows.x,
                    rows.y,
                    rows.normalized_weights,
                    low,
                    gain,
                )
                for coefficients in self.coefficients_by_knots
            ]
        )
