"""Bayesian ridge regression on any basis, with its cross-validation shortcut.

The coefficients are a prior factor times independent latent variables whose variance is that of
the noise. Splines and Gaussian processes differ only in their basis and that factor.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import qr
from scipy.linalg.blas import dtrmm

from fitsweep.core.arrays import Array, Indices
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import (
    CrossValidation,
    LeaveOneOut,
    compute_deleted_residuals,
    get_weights,
)
from fitsweep.regression.linear.marginal_likelihood import (
    build_ridge_loss,
    invert_cholesky,
    is_dual_cheaper,
)
from fitsweep.regression.linear.newton import find_map_hyperparameters
from fitsweep.regression.linear.ridge_predictor import (
    RidgePredictor,
    clip_to_multiple,
    estimate_usual_distance,
)
from fitsweep.regression.linear.terms import Basis
from fitsweep.regression.linear.transforms import (
    FeatureTransform,
    TargetTransform,
    estimate_smearing_factor,
)
from fitsweep.regression.predictor import Predictor
from fitsweep.tables.dataset import Dataset

UNPENALIZED_PRIOR_SD = 1e8
# Rows times term_count squared: some seconds of work.
_MAX_OPERATIONS = 6e10
# The design matrix of up to this many rows is kept between the fit and its cross-validation.
_MAX_CACHED_ROWS, _CHUNK_ROWS = 10_000, 2000
# A covariance root of more numbers than this is replaced by a random projection of it.
_MAX_ROOT_SIZE, _MIN_ROOT_RANK = 8000, 12
_MAX_COUNTED_FEATURES = 20


@dataclass(frozen=True, eq=False)
class RidgeCandidate(Candidate):
    """A nonparametric base estimator of the stack.

    unit_weight : the row weight whose noise variance the prior is relative to.
    prior_sds : the prior SD over the noise SD, of each term that is not radial.
    radial_prior : (points, points), upper triangular; maps latents to the radial coefficients.
    """

    feature_count: int
    unit_weight: float
    feature_transform: FeatureTransform
    basis: Basis
    target_transform: TargetTransform
    prior_sds: Array
    radial_prior: Array | None = None

    @classmethod
    def tune_variances(
        cls,
        context: SearchContext,
        features: FeatureTransform,
        basis: Basis,
        target: TargetTransform,
        prior: tuple[Array, Array],
    ) -> Self:
        """Tune the variance of each term. prior: the mean and the factor of their logs."""
        data = context.data
        terms = basis.evaluate_terms(features.transform(data.x))[:, 1:]
        loss = build_ridge_loss(terms, target.transform(data.y), context.normalized_weights)
        prior_sds = np.r_[UNPENALIZED_PRIOR_SD, np.sqrt(find_map_hyperparameters(loss, *prior))]
        candidate = cls(len(data.features), context.unit_weight, features, basis, target, prior_sds)
        return candidate.tune_group_penalty(context)

    @property
    def name(self) -> str:
        options = [f"{self.feature_transform.name} features"] * (
            self.feature_transform.name != "raw"
        )
        options += ["log target"] * (self.target_transform.shift is not None)
        return ", ".join([self.describe_basis(), *options])

    @property
    def complexity(self) -> float:
        return THRESHOLDS.stack_complexity

    @property
    def is_parametric(self) -> bool:
        return False

    @abstractmethod
    def describe_basis(self) -> str:
        """Return the start of `name`."""

    @property
    def hyperparameter_count(self) -> int:
        """A variance or a length scale for each feature, and two that they share."""
        return min(self.feature_count, _MAX_COUNTED_FEATURES) + 2

    @property
    def max_training_rows(self) -> int:
        """A larger table is fitted on a random sample of this size."""
        return max(int(_MAX_OPERATIONS / self.basis.term_count**2), 20 * self.basis.term_count)

    def tune_group_penalty(self, context: SearchContext) -> Self:
        """Raise the penalty while that predicts new groups better.

        The marginal likelihood treats the rows of a group as independent, and so overfits them.
        """
        candidate, data = self, context.data
        for _ in range(4 if context.scheme.count_units(data) < len(data.y) else 0):
            stiffer = candidate._scale_penalty(10)
            errors = [context.cross_validate(c).log_cv_error for c in (candidate, stiffer)]
            if errors[0] <= errors[1]:
                break
            candidate = stiffer
        return candidate

    def _scale_penalty(self, factor: float) -> Self:
        scale = factor**-0.5
        radial_prior = None if self.radial_prior is None else self.radial_prior * scale
        return replace(self, prior_sds=self.prior_sds * scale, radial_prior=radial_prior)

    def build_design(self, x: Array) -> Array:
        """Returns (rows, term_count), the terms by which the latents are multiplied."""
        design = self.basis.evaluate_terms(self.feature_transform.transform(x))
        count = len(self.prior_sds)
        design[:, :count] *= self.prior_sds
        if self.radial_prior is not None:
            design[:, count:] = dtrmm(1, self.radial_prior.T, design[:, count:].T, lower=True).T
        return design

    def fit(self, data: Dataset) -> Predictor:
        return self.cross_validate(data, LeaveOneOut()).predictor

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> CandidateFit:
        if not isinstance(scheme, LeaveOneOut):
            return super().cross_validate(data, scheme)
        y, term_count = self.target_transform.transform(data.y), self.basis.term_count
        is_fitted = np.random.default_rng(0).permutation(len(y)) < self.max_training_rows
        weights = get_weights(data) / self.unit_weight * is_fitted
        design = self.build_design(data.x) if len(y) <= _MAX_CACHED_ROWS else None
        row_space = None
        if design is not None and is_dual_cheaper(*design.shape):
            # The rows say nothing about latents that are orthogonal to all of them.
            row_space, triangle = qr(design.T, mode="economic", check_finite=False)
            design, term_count = triangle.T, len(y)

        def get_design(rows: Indices) -> Array:
            return self.build_design(data.x[rows]) if design is None else design[rows]

        gram, moments = np.eye(term_count), np.zeros(term_count)
        for rows in np.array_split(np.flatnonzero(is_fitted), -(-is_fitted.sum() // _CHUNK_ROWS)):
            roots = np.sqrt(weights[rows])
            terms = get_design(rows)
            terms *= roots[:, None]
            gram += terms.T @ terms
            moments += (roots * y[rows]) @ terms
        root = invert_cholesky(gram)
        latents = root.T @ (root @ moments)

        leverages = np.zeros(len(y))

        def evaluate_rows(rows: Indices) -> tuple[Array, Array]:
            terms = get_design(rows)
            residuals = y[rows] - terms @ latents
            terms = dtrmm(1, root, terms.T, lower=True, overwrite_b=True).T
            leverages[rows] = weights[rows] * np.vecdot(terms, terms)
            return residuals, terms

        folds = scheme.assign_folds(data)
        links = y - compute_deleted_residuals(evaluate_rows, weights, folds, term_count)
        predictor = self._build_predictor(data, *_expand_posterior(latents, root, row_space), links)
        predictions = clip_to_multiple(
            predictor.target_transform.invert_transform(links), predictor.target_range
        )
        # The trace of the hat matrix is that of G (G + I)⁻¹, for the Gram matrix G.
        dof = float(term_count - np.square(root).sum())
        return CandidateFit(self, data, scheme, predictor, predictions, dof, leverages=leverages)

    def _build_predictor(
        self, data: Dataset, latents: Array, root: Array, links: Array
    ) -> RidgePredictor:
        """root: from `_expand_posterior`. links: out-of-fold, on the link scale."""
        target_transform, tested = self.target_transform, ~np.isnan(links)
        if target_transform.shift is not None and tested.any():
            y, weights = target_transform.transform(data.y), get_weights(data)
            factor = estimate_smearing_factor(y[tested], links[tested], weights[tested])
            target_transform = replace(target_transform, smearing_factor=factor)
        return RidgePredictor(
            self.feature_transform,
            self.basis,
            target_transform,
            self._compute_coefficients(latents),
            self.feature_transform.transform(np.array([data.x.min(axis=0), data.x.max(axis=0)])),
            (float(data.y.min()), float(data.y.max())),
            self._compute_coefficients(root) / self.unit_weight**0.5,
            estimate_usual_distance(data.x, self.feature_transform),
        )

    def _compute_coefficients(self, latents: Array) -> Array:
        """latents: (term_count,) or (term_count, any)."""
        count = len(self.prior_sds)
        radial = [] if self.radial_prior is None else [self.radial_prior @ latents[count:]]
        return np.concatenate([(latents[:count].T * self.prior_sds).T, *radial])


def _expand_posterior(latents: Array, root: Array, row_space: Array | None) -> tuple[Array, Array]:
    """Return the mean of all latents, and a root of their covariance as (term_count, any).

    latents, root : the fitted mean, and R with R'R its covariance.
    row_space : (term_count, rows), the orthonormal basis in which they were fitted, if any.
    """
    count = len(latents if row_space is None else row_space)
    rank = max(_MAX_ROOT_SIZE // count, _MIN_ROOT_RANK)
    rng = np.random.default_rng(0)
    projection = rng.normal(0, rank**-0.5, (count, rank)) if rank < count else np.eye(count)
    if row_space is None:
        return latents, root.T @ projection
    inside = row_space.T @ projection
    return row_space @ latents, projection + row_space @ (root.T @ inside - inside)
