"""Criteria that select a degree and an alpha from the training rows alone.

Each criterion scores every cell, as (degrees, alphas, seeds). Lower is better, and a cell for which
the criterion is undefined scores infinity.
"""

from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.families.polynomial.cross_validation import (
    assign_group_folds,
    compute_k_fold_mse,
    compute_leave_one_out_mse,
)
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.leverage import (
    MAX_LEVERAGE,
    HatMatrix,
    compute_leave_one_out_residuals,
)
from fitsweep.families.polynomial.scaling import is_scaling_data_dependent
from fitsweep.families.polynomial.solver import Factorization, solve_grid
from fitsweep.families.polynomial.triangular import compute_minimum_rss, get_pivots
from fitsweep.families.polynomial.weighting import compute_total_weight, sort_by_weight

FOLD_COUNT = 5
# Tuned on functions other than those of benchmarks/selection.py. A higher weight lowers the mean
# test MSE over seeds and raises the median.
VARIANCE_WEIGHT = 1.75
# Tuned likewise. A cell is rejected above min(CV error) * (ratio + (sample size / N)²), since the
# minimum of a small sample's CV errors is biased low.
_REJECTION_RATIO, _REJECTION_SAMPLE_SIZE = 1.1, 40
# An extreme row is isolated if it multiplies the range of the highest power by more than this.
_MAX_POWER_RATIO = 2
# In multiplications: about 0.1 s.
_MAX_RESCALING_COST = 3e8
_VARIANCE_POINT_COUNT = 32
_MAX_SCORED_ROWS = 8192


class SelectionCriteria:
    """The selection criteria of one sample, which share one factorization.

    Parameters
    ----------
    sample
        The training rows. A weight is an inverse variance: each row is one observation.
    grid
        The degrees, alphas and form of the models.
    groups
        (rows,). Cross-validation holds out whole groups.
    """

    def __init__(self, sample: Sample, grid: PolynomialGrid, groups: Indices | None = None) -> None:
        if sample.weights is not None:
            weighted_rows = np.flatnonzero(sample.weights.any(axis=0))
            sample = sample.take_rows(weighted_rows)
            groups = None if groups is None else groups[weighted_rows]
        self.sample, self.grid = sample, grid
        self._rows = sort_by_weight(sample)
        self._n_rows = self._rows.row_counts
        self.groups = groups if groups is not None and np.ptp(groups) > 0 else None
        self.factorization = Factorization.from_sample(sample, grid)
        self.hat_matrix = HatMatrix(self.factorization)

    @np.errstate(over="ignore", invalid="ignore")
    def compute_stabilized_error(self) -> Array:
        """Compute the default criterion: an error estimate inflated by the prediction variance.

        A cell whose cross-validated error is far above the minimum is rejected. docs/methods.md has
        the formulas.
        """
        cv_error, leverage_imbalance = self._estimate_loo_error_and_imbalance()
        sample_size = self._n_rows
        if self.groups is not None:
            cv_error = self.compute_leave_one_out_mse()
            sample_size = np.array(len(np.unique(self.groups)))
        error = cv_error
        if self.sample.x.shape[1] > 1:
            # With several features the distribution of new rows is unknown, so leverages are used.
            # The cap lets the error decide on wide tables, where every useful model is complex.
            complexity = np.fmin(1 - self._residual_dof / self._n_rows, 0.3)
            inflation = leverage_imbalance * (1 + complexity)
        elif self.groups is None:
            error = self._estimate_noise_variance()
            inflation = 1 + VARIANCE_WEIGHT * self._compute_mean_prediction_variance()
        else:
            # The leave-group-out error already includes the variance once.
            inflation = 1 + self._compute_mean_prediction_variance()
        scores = _replace_nan_with_inf(np.maximum(error, self._mse_floor) * inflation)
        if self.groups is None and (isolated_rows := self._find_isolated_extremes()).any():
            rescaled_error = self._compute_rescaled_loo_mse(np.isfinite(scores), isolated_rows)
            cv_error = np.where(isolated_rows.any(axis=1), rescaled_error, cv_error)
        cv_error = np.where(np.isfinite(scores), _replace_nan_with_inf(cv_error), np.inf)
        # Cross-validation amplifies rounding errors, which must not reject an exact fit.
        lowest = np.maximum(cv_error.min(axis=(0, 1)), 1e8 * self._mse_floor)
        max_ratio = _REJECTION_RATIO + np.square(_REJECTION_SAMPLE_SIZE / sample_size)
        return np.where(cv_error > lowest * max_ratio, np.inf, scores)

    def compute_leave_one_out_mse(self) -> Array:
        """Compute the leave-one-out MSE or, with groups, the leave-group-out MSE."""
        if self.groups is not None:
            return compute_k_fold_mse(
                self.sample, self.grid, assign_group_folds(self.groups, self.grid)
            )
        return _replace_nan_with_inf(compute_leave_one_out_mse(self.sample, self.hat_matrix)[0])

    def compute_k_fold_mse(self) -> Array:
        """Compute the k-fold MSE, with rows or groups assigned to the folds round-robin."""
        labels = np.arange(self.sample.n_rows) if self.groups is None else self.groups
        return compute_k_fold_mse(
            self.sample, self.grid, np.unique(labels, return_inverse=True)[1] % FOLD_COUNT
        )

    def compute_bic(self) -> Array:
        """Compute exp(BIC / N), with the effective number of parameters."""
        return _replace_nan_with_inf(
            self._train_mse * self._n_rows ** (1 - self._residual_dof / self._n_rows)
        )

    def compute_marginal_likelihood_loss(self) -> Array:
        """Compute the marginal likelihood to the power -2 / N, maximised over the noise variance.

        The prior variance of each coefficient is noise / alpha. The result is the penalised loss
        times the Nth root of det(I + X'X / alpha). That determinant is the product of the squared
        pivots of the factor, divided by those of the penalty alone.
        """
        grid, first = self.grid, self.grid.first_penalised_term
        scores = np.full((*grid.shape, self.sample.n_seeds), np.inf)
        for index, alpha in enumerate(grid.alphas):
            if alpha > 0:
                system = self.hat_matrix.systems[index]
                penalty = self.factorization.get_penalty_matrix(system.basis)
                penalty_pivots = np.sqrt(alpha) * np.einsum("iis->is", penalty)
                log_ratios = 2 * np.log(np.abs(get_pivots(system.factor) / penalty_pivots))
                log_ratios[:first] = 0
                log_det = np.cumsum(log_ratios, axis=0)[grid.term_counts - 1]
                min_loss = self._mse_floor * self._mean_weight
                loss = np.maximum(compute_minimum_rss(system.factor, grid.term_counts), min_loss)
                scores[:, index] = loss * np.exp(log_det / (self._n_rows - first))
        return scores

    def select_cell(self, scores: Array) -> tuple[Indices, Indices]:
        """Select each seed's lowest score. Near ties go to the lowest degree, then alpha.

        Parameters
        ----------
        scores
            (degrees, alphas, seeds).

        Returns
        -------
        tuple[Indices, Indices]
            The indices of the degree and of the alpha, each (seeds,).
        """
        flat = scores.reshape(-1, scores.shape[2])
        # One parameter changes a score by about 2 / N, so the tolerance is 0.01 parameters.
        is_near_minimum = flat <= flat.min(axis=0) * (1 + 0.02 / self._n_rows)
        return np.divmod(is_near_minimum.argmax(axis=0), scores.shape[1])

    @cached_property
    def _mse_floor(self) -> Array:
        """The rounding level of the MSE, below which exact fits count as equal."""
        mean_square = np.average(np.square(self._rows.y), axis=1, weights=self._rows.weights)
        return 1e-28 * mean_square + 1e-300

    @cached_property
    def _mean_weight(self) -> Array:
        return compute_total_weight(self._rows) / self._n_rows

    @cached_property
    def _train_mse(self) -> Array:
        return np.maximum(solve_grid(self.factorization, self.sample).train_mse, self._mse_floor)

    @cached_property
    def _residual_dof(self) -> Array:
        """The row count minus the effective number of parameters, or NaN if that is below 1."""
        dof = self._n_rows - self.hat_matrix.effective_parameters
        return np.where(dof > 0.999, dof, np.nan)

    def _estimate_noise_variance(self) -> Array:
        """Estimate the noise variance as RSS / (residual_dof - 2).

        The mean of 1 / chi² with s degrees of freedom is 1 / (s - 2), not 1 / s. With fewer than 8
        rows, the 2 is reduced to (N - 2) / 3.
        """
        adjusted_dof = self._residual_dof - np.minimum(2, (self._n_rows - 2) / 3)
        return self._train_mse * self._n_rows / np.where(adjusted_dof > 0.01, adjusted_dof, np.nan)

    def _estimate_loo_error_and_imbalance(self) -> tuple[Array, Array]:
        """Estimate the leave-one-out MSE, and the mean of (1 - mean(h)) / (1 - h).

        The second is near 1 unless a few rows have high leverage, which signals unstable
        extrapolation. Both use the scaling of all rows. On a large table, the ratio of the
        leave-one-out MSE to the training MSE is estimated on evenly spaced rows.
        """
        n_rows = self.sample.n_rows
        rows = np.arange(0, n_rows, -(-n_rows // _MAX_SCORED_ROWS))
        subsample = self._rows.take_rows(rows) if len(rows) < n_rows else self._rows
        weights = subsample.row_weights
        mean_leverage = self.hat_matrix.effective_parameters / self._n_rows
        mean_complement = np.maximum(1 - mean_leverage, 1e-12)[..., None]
        simplest = min(int(self.grid.degrees[0] == 0), len(self.grid.degrees) - 1)
        train_error, cv_error, leverage_imbalance = np.zeros(
            (3, *self.grid.shape, self.sample.n_seeds)
        )
        for chunk in self.hat_matrix.split_rows(len(rows)):
            weight = weights[:, chunk]
            predictions, leverages = self.hat_matrix.compute_predictions_and_leverages(
                subsample.x[..., chunk], weight
            )
            residuals = subsample.y[:, chunk] - predictions
            train_error += (weight * np.square(residuals)).sum(axis=3)
            if (is_interpolated := leverages > MAX_LEVERAGE).any():
                # A row that even the simplest model interpolates, such as the only row of its
                # category, cannot discriminate between models. It is scored as if by the mean.
                is_uninformative = is_interpolated & is_interpolated[simplest]
                residuals = np.where(
                    is_uninformative, subsample.y.std(axis=1, keepdims=True), residuals
                )
                leverages = np.where(is_uninformative, 0, leverages)
            loo_residuals = compute_leave_one_out_residuals(residuals, leverages)
            cv_error += (weight * np.square(loo_residuals)).sum(axis=3)
            ratios = compute_leave_one_out_residuals(mean_complement, leverages)
            leverage_imbalance += (np.minimum(ratios, 100) * (weight > 0)).sum(axis=3)
        total, count = weights.sum(axis=1), np.count_nonzero(weights, axis=1)
        if len(rows) < n_rows:
            cv_error *= self._train_mse / np.maximum(train_error / total, self._mse_floor)
        return cv_error / total, np.maximum(leverage_imbalance / count, 1)

    def _compute_rescaled_loo_mse(self, cells: Mask, isolated_rows: Mask) -> Array:
        """Refit the scaling without every extreme row or, if that is slow, the isolated ones."""
        _, feature_count, row_count = self._rows.x.shape
        cost = min(row_count, 2 * feature_count) * self.grid.estimate_fit_cost(0)
        rows = isolated_rows if cost > _MAX_RESCALING_COST else None
        return compute_leave_one_out_mse(self.sample, self.hat_matrix, cells, rows)[0]

    def _find_isolated_extremes(self) -> Mask:
        """Find the rows, (seeds, rows), whose removal shrinks a feature's range substantially.

        The effective penalty then depends on such a row, and the scaling of all rows underestimates
        its leave-one-out residual.
        """
        grid, x = self.grid, self._rows.x
        scaling_matters = grid.alphas[-1] > 0 and is_scaling_data_dependent(grid.form, grid.domain)
        if not (scaling_matters and 3 < x.shape[2] <= _MAX_SCORED_ROWS):
            return np.zeros_like(self._rows.y, dtype=bool)
        extremes = np.sort(x)[..., [0, 1, -2, -1], None]
        lowest, second_lowest, second_highest, highest = np.moveaxis(extremes, 2, 0)
        reduced_range = np.where(x == lowest, highest - second_lowest, second_highest - lowest)
        max_range_ratio = _MAX_POWER_RATIO ** (1 / max(grid.degrees[-1], 1))
        is_extreme = ((x == lowest) | (x == highest)) & (reduced_range > 0)
        return (is_extreme & (highest - lowest > max_range_ratio * reduced_range)).any(axis=1)

    def _compute_mean_prediction_variance(self) -> Array:
        """Average the prediction variance over the single feature's slightly extended range."""
        x = self._rows.x
        # New points fall about 1 / N of the range beyond each end. The margin is twice that.
        margin = np.minimum(2 / self._n_rows, 0.2)[:, None, None]
        midpoints = (np.arange(_VARIANCE_POINT_COUNT) + 0.5) / _VARIANCE_POINT_COUNT
        low, high = x.min(axis=2, keepdims=True), x.max(axis=2, keepdims=True)
        points = low + (high - low) * (midpoints * (1 + 2 * margin) - margin)
        _, variances = self.hat_matrix.compute_predictions_and_leverages(points)
        return variances.mean(axis=3) * self._mean_weight


def _replace_nan_with_inf(scores: Array) -> Array:
    return np.where(np.isnan(scores), np.inf, scores)


SELECTION_RULES = {
    "default": SelectionCriteria.compute_stabilized_error,
    "leave-one-out": SelectionCriteria.compute_leave_one_out_mse,
    f"{FOLD_COUNT}-fold": SelectionCriteria.compute_k_fold_mse,
    "BIC": SelectionCriteria.compute_bic,
    "marginal likelihood": SelectionCriteria.compute_marginal_likelihood_loss,
}
