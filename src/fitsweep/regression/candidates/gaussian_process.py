"""Sparse Gaussian processes (subset of regressors), with a length scale for each feature."""

import hashlib
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri
from scipy.spatial import KDTree

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.ridge import UNPENALIZED_PRIOR_SD, RidgeCandidate
from fitsweep.regression.linear.marginal_likelihood import build_kernel_loss
from fitsweep.regression.linear.newton import find_map_hyperparameters
from fitsweep.regression.linear.screening import MAX_ACTIVE_FEATURES
from fitsweep.regression.linear.terms import (
    Basis,
    RadialKernel,
    RadialTerms,
    compute_distances,
    evaluate_radial_kernel,
)
from fitsweep.regression.linear.transforms import FeatureTransform, TargetTransform

# Prior SDs of logs: of the two variances, the shared length scale, and a feature's deviation.
_VARIANCE_PRIOR_SD, _LENGTH_PRIOR_SD, _FEATURE_LENGTH_PRIOR_SD = 2.5, 1.2, 0.7
_MAX_INDUCING_POINTS, _MIN_GRID_POINTS = 1000, 30
# A point is left out if the others determine the process there to this share of the noise variance.
_RESIDUAL_VARIANCE_TOLERANCE = 0.01
_MIXED_ROW_COUNT = 3
# An inducing point differs from its source rows by this share of some column's range.
_MIN_SEPARATION = 0.003
_KERNEL_NAMES = {"exponential": "Matérn 1/2", "matern": "Matérn 3/2", "gaussian": "Gaussian"}


class GaussianProcessCandidate(RidgeCandidate):
    """A radial kernel in the active columns, plus linear terms, which carry the trend."""

    @classmethod
    def propose_candidates(cls, context: SearchContext) -> Iterator[Self]:
        if context.config.family not in ("auto", "kernel"):
            return
        features, target = context.shifted_log_features, context.raw_target
        variants: list[tuple[FeatureTransform, TargetTransform, RadialKernel]] = []
        if context.config.family == "kernel" and features.name != "raw":
            variants.append((context.raw_features, target, "matern"))
        variants.append((features, target, "matern"))
        if context.log_target is not target:
            variants.append((features, context.log_target, "matern"))
        # Only along a single feature are rows dense enough to resolve a rough curve.
        has_one_column = context.data.x.shape[1] == 1
        variants.append((features, target, "exponential" if has_one_column else "gaussian"))
        first, start = cls._tune_kernel(context, *variants[0])
        yield first
        yield from (cls._tune_kernel(context, *variant, start)[0] for variant in variants[1:])

    @property
    def family(self) -> str:
        return "kernel"

    def describe_basis(self) -> str:
        assert self.basis.radial is not None
        return f"{_KERNEL_NAMES[self.basis.radial.kernel]} kernel"

    @classmethod
    def _tune_kernel(
        cls,
        context: SearchContext,
        features: FeatureTransform,
        target: TargetTransform,
        kernel: RadialKernel,
        start: Array | None = None,
    ) -> tuple[Self, Array]:
        """Return the candidate, and its hyperparameters as a `start` for other kernels."""
        data, columns = context.data, context.screening.active_columns
        z, y = features.transform(data.x), target.transform(data.y)
        is_wide = len(data.features) > MAX_ACTIVE_FEATURES
        linear_columns = columns if is_wide else tuple(range(z.shape[1]))
        weights, points = context.normalized_weights, z[:, columns]
        loss = build_kernel_loss(points, z[:, linear_columns], y, weights, kernel)
        prior = _build_prior(np.take(data.feature_indices, columns))
        hyperparameters = find_map_hyperparameters(loss, *prior, start)
        (variance, trend), length_scales = np.split(hyperparameters, [2])

        sample = np.random.default_rng(0).permutation(len(y))[:_MAX_INDUCING_POINTS]
        pool = _synthesize_points(points[sample] / length_scales, y[sample])
        inducing_points, radial_prior = _select_inducing_points(pool, kernel, variance)
        radial = RadialTerms(columns, length_scales, kernel, inducing_points)
        candidate = cls(
            len(data.features),
            context.unit_weight,
            features,
            Basis(linear_columns, radial=radial),
            target,
            np.r_[UNPENALIZED_PRIOR_SD, [trend**0.5] * len(linear_columns)],
            radial_prior,
        )
        return candidate.tune_group_penalty(context), hyperparameters


def _build_prior(column_features: Array) -> tuple[Array, Array]:
    """Build the prior of log variance, log trend and each column's log length scale."""
    features = np.unique(column_features)
    feature_count = max(len(features), 1)
    factor = np.zeros((2 + len(column_features), 3 + len(features)))
    factor[:2, :2], factor[2:, 2] = _VARIANCE_PRIOR_SD * np.eye(2), _LENGTH_PRIOR_SD
    if feature_count > 1:
        factor[2:, 3:] = _FEATURE_LENGTH_PRIOR_SD * (column_features[:, None] == features)
    log_lengths = np.full(len(column_features), np.log(1.5 * np.sqrt(feature_count)))
    return np.r_[1, -np.log(feature_count), log_lengths], factor


def _synthesize_points(points: Array, y: Array) -> Array:
    """Cover the region of `points` with others, since model.json must hold no training row.

    One column gets an even grid. Otherwise each row is replaced by a mean of itself and its
    nearest distinct neighbors, with random weights. Their seed is a hash of the targets' order,
    so it is reproducible from the table but unknown to a reader of the file.
    """
    if not points.size:
        return points[:1]
    distinct, inverse = np.unique(points.round(4), axis=0, return_inverse=True)
    if points.shape[1] == 1:
        return np.linspace(distinct[0], distinct[-1], max(len(distinct), _MIN_GRID_POINTS))
    order = inverse[np.lexsort([inverse, y])]
    rng = np.random.default_rng(
        int.from_bytes(hashlib.sha256(order.astype("<i8").tobytes()).digest())
    )
    count = min(_MIXED_ROW_COUNT, len(distinct))
    neighbors = KDTree(distinct).query(distinct, [*range(1, count + 1)])[1]
    weights = rng.uniform(1, 3, neighbors.shape)
    weights /= weights.sum(axis=1, keepdims=True)
    sources = distinct[np.sort(neighbors)]
    means = np.einsum("pn,pnc->pc", weights, sources)
    # The mean of collinear rows can fall on the middle one.
    is_near = np.abs(sources - means[:, None]) <= _MIN_SEPARATION * np.ptp(distinct, axis=0)
    is_separate = ~is_near.all(axis=2).any(axis=1)
    return means[is_separate] if is_separate.any() else means.mean(axis=0, keepdims=True)


def _select_inducing_points(
    points: Array, kernel: RadialKernel, variance: float
) -> tuple[Array, Array]:
    """Select enough of `points` to represent the process, and build their coefficients' prior.

    A pivoted Cholesky factorization takes next the point of greatest residual variance. With
    K = U'U among those taken, coefficients of covariance K⁻¹ = U⁻¹U⁻ᵀ reproduce the kernel.
    """
    covariance = evaluate_radial_kernel(compute_distances(points, points), kernel)
    np.fill_diagonal(covariance, 1)
    tolerance = np.clip(_RESIDUAL_VARIANCE_TOLERANCE / variance, 1e-9, 0.01)
    factor, order, rank, _ = dpstrf(covariance.T, tol=tolerance, overwrite_a=True)
    prior = np.sqrt(variance) * np.triu(dtrtri(factor[:rank, :rank])[0])
    return points[order[:rank] - 1], np.ascontiguousarray(prior)
