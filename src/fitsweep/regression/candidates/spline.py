"""Additive P-spline models and linear ridge regression, tuned by marginal likelihood."""

from collections.abc import Iterator
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import ndtri

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.ridge import RidgeCandidate
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.linear.marginal_likelihood import standardize_target
from fitsweep.regression.linear.terms import Basis, Product, SplineTerm
from fitsweep.regression.linear.transforms import FeatureTransform, TargetTransform, is_nonbinary

# With more columns each fit is slow, and fewer transforms are tried.
_MAX_COLUMNS_FOR_ALL_TRANSFORMS = 300
# Prior SDs of a log variance that terms share, and of one feature's deviation from it.
_SHARED_PRIOR_SD, _FEATURE_PRIOR_SD = 4.0, 1.0
_MAX_PAIRS = 100
_MAX_FINE_COLUMNS, _MAX_FINE_KNOTS, _FINE_LOG_VARIANCE = 3, 100, 10


class LinearRidgeCandidate(RidgeCandidate):
    """A linear term in every column, under one penalty."""

    @classmethod
    def propose_candidates(cls, context: SearchContext) -> Iterator[Self]:
        column_count = context.data.x.shape[1]
        if context.config.family != "auto" or column_count > _MAX_COLUMNS_FOR_ALL_TRANSFORMS:
            return
        prior_mean = np.full(column_count, -np.log(column_count))
        prior = prior_mean, np.full((column_count, 1), _SHARED_PRIOR_SD)
        basis = Basis(tuple(range(column_count)))
        log_features = [context.log_features] * bool(context.screening.log_columns)
        for features in (context.shifted_log_features, *log_features):
            yield cls.tune_variances(context, features, basis, context.log_target, prior)

    @property
    def family(self) -> str:
        return "polynomial"

    def describe_basis(self) -> str:
        return "linear ridge"


class SplineCandidate(RidgeCandidate):
    """A linear term in every column, a P-spline in each active one, and products of pairs."""

    @classmethod
    def propose_candidates(cls, context: SearchContext) -> Iterator[Self]:
        if context.config.family not in ("auto", "spline"):
            return
        raw, raw_target = context.raw_features, context.raw_target
        is_narrow = context.data.x.shape[1] <= _MAX_COLUMNS_FOR_ALL_TRANSFORMS
        first = cls._tune_spline(context, raw, raw_target)
        if fine_columns := _find_fine_columns(first, context):
            finer = cls._tune_spline(context, raw, raw_target, fine_columns)
            first = min(first, finer, key=lambda c: context.cross_validate(c).log_cv_error)
        yield first
        if is_narrow and context.shifted_log_features.name != "raw":
            yield cls._tune_spline(context, context.shifted_log_features, raw_target)
        if context.log_target is not raw_target or (is_narrow and context.screening.log_columns):
            yield cls._tune_spline(context, context.log_features, context.log_target)

    @property
    def family(self) -> str:
        return "spline"

    def describe_basis(self) -> str:
        return "P-spline"

    @classmethod
    def _tune_spline(
        cls,
        context: SearchContext,
        features: FeatureTransform,
        target: TargetTransform,
        fine_columns: tuple[int, ...] = (),
    ) -> Self:
        """fine_columns: those that get more knots, and a variance of their own."""
        z = features.transform(context.data.x)
        has_products = context.config.family == "auto"
        products = _select_products(z, target, context) if has_products else ()
        splines = _place_knots(z, context.screening.active_columns, fine_columns)
        basis = Basis(tuple(range(z.shape[1])), products, splines)
        prior = _build_prior(basis, context, fine_columns)
        return cls.tune_variances(context, features, basis, target, prior)


def _build_prior(
    basis: Basis, context: SearchContext, fine_columns: tuple[int, ...]
) -> tuple[Array, Array]:
    """Build the mean and the factor of the prior on each term's log variance.

    Linear terms, products and splines each share a latent. A feature has one for all its terms,
    so that an important feature gets larger terms of every kind, and one for its spline alone.
    """
    features = np.array(context.data.feature_indices)
    # Inactive features have no latents of their own, except for text of many levels.
    active = features[list(context.screening.active_columns)]
    separate = np.union1d(active, np.flatnonzero(np.bincount(features) > 1))
    own = _FEATURE_PRIOR_SD * (features[:, None] == separate) * (len(separate) > 1)
    zeros, shared = np.zeros(len(separate)), _SHARED_PRIOR_SD * np.eye(3)
    log_variance = -np.log(features.max() + 1)

    factor = [np.concatenate([shared[0], own[column], zeros]) for column in basis.linear_columns]
    factor += [
        np.concatenate([shared[1], 0.7 * (own[i] + own[j]), zeros]) for i, j in basis.products
    ]
    mean = [log_variance] * len(basis.linear_columns)
    mean += [-np.log(8 * len(basis.products) or 1)] * len(basis.products)
    for spline in basis.splines:
        column, is_fine = spline.column, spline.column in fine_columns
        if is_fine:
            row = np.r_[0, 0, 0, zeros, _SHARED_PRIOR_SD * (features[column] == separate)]
        else:
            row = np.concatenate([shared[2], own[column], own[column]])
        factor += [row] * spline.knot_count
        mean += [_FINE_LOG_VARIANCE if is_fine else log_variance] * spline.knot_count
    return np.array(mean), np.array(factor)


def _place_knots(
    z: Array, active_columns: tuple[int, ...], fine_columns: tuple[int, ...]
) -> tuple[SplineTerm, ...]:
    """The penalty sets the smoothness, so the knot count need only be large enough."""
    columns = np.intersect1d(np.flatnonzero(is_nonbinary(z)), active_columns).astype(int).tolist()
    min_count = 20 if len(columns) == 1 else 10 if len(columns) < 10 else 6
    count = int(np.clip(len(z) // (10 * len(columns) or 1), min_count, 40))
    fine_count = int(np.clip(len(z) // 2, count, _MAX_FINE_KNOTS))
    splines = []
    for column in columns:
        values = np.unique(z[:, column])
        knot_count = min(fine_count if column in fine_columns else count, 2 * len(values))
        splines.append(SplineTerm(column, values[0], values[-1], knot_count))
    return tuple(splines)


def _select_products(
    z: Array, target: TargetTransform, context: SearchContext
) -> tuple[Product, ...]:
    """Select the significant products, and those of the columns with the largest ridge slopes."""
    columns, features = context.screening.active_columns, context.data.feature_indices
    z, y = z[:, columns], target.transform(context.data.y)
    gram = z.T @ z + 0.05 * len(z) * np.eye(z.shape[1])
    slopes = np.linalg.solve(gram, standardize_target(y, context.normalized_weights) @ z)
    sizes = dict(zip(columns, np.abs(slopes).tolist(), strict=True))
    pairs = [(i, j) for i, j in combinations(columns, 2) if features[i] != features[j]]
    pairs.sort(key=lambda pair: -sizes[pair[0]] * sizes[pair[1]])
    return tuple(dict.fromkeys([*context.screening.products, *pairs[:_MAX_PAIRS]]))


def _find_fine_columns(candidate: SplineCandidate, context: SearchContext) -> tuple[int, ...]:
    """Find the columns with too few knots: sorted by one, the residuals are autocorrelated.

    This is the basis dimension check of Wood (2017, section 5.9).
    """
    columns = np.array([spline.column for spline in candidate.basis.splines], dtype=np.int64)
    residuals = context.cross_validate(candidate).relative_errors
    if not len(columns) or len(residuals) < len(context.data.y) or not residuals.any():
        return ()
    # Shuffled, so that tied values do not bring in the autocorrelation of the file's row order.
    rows = np.random.default_rng(0).permutation(len(residuals))
    ordered = residuals[rows][np.argsort(context.data.x[rows][:, columns], axis=0, kind="stable")]
    scores = (ordered[1:] * ordered[:-1]).sum(axis=0) / residuals.var() / len(rows) ** 0.5
    best = np.argsort(-scores, kind="stable")[:_MAX_FINE_COLUMNS]
    critical_value = -ndtri(THRESHOLDS.basis_check_significance / len(columns))
    return tuple(columns[best[scores[best] > critical_value]].tolist())
