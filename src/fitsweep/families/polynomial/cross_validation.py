"""Cross-validated errors of a polynomial grid, with the scaling refitted in each fold."""

from collections.abc import Iterator

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.leverage import HatMatrix, compute_leave_one_out_residuals
from fitsweep.families.polynomial.scaling import fit_scaling, is_scaling_data_dependent
from fitsweep.families.polynomial.scoring import compute_grid_mse, predict_grid
from fitsweep.families.polynomial.solver import fit_grid
from fitsweep.families.polynomial.weighting import compute_total_weight, sort_by_weight

# In multiplications: about 5 s for leave-one-out refits, and 1 s for leave-group-out.
_MAX_REFIT_COST, _MAX_GROUP_CV_COST = 3e10, 4e9
# Every row changes the mean and SD, at a fixed overhead each. Only a few change the range.
_MAX_STANDARD_RESCALING_COST, _MAX_RANGE_RESCALING_COST = 1e8, 1e9
_FIT_OVERHEAD = 2e6
_MIN_GROUP_FOLDS = 5


def compute_k_fold_mse(sample: Sample, grid: PolynomialGrid, folds: Indices) -> Array:
    """Compute the MSE of the out-of-fold predictions, pooled over all rows.

    Parameters
    ----------
    sample
        The rows to cross-validate.
    grid
        The degrees, alphas and form of the models.
    folds
        (rows,), the fold of each row, numbered from 0.

    Returns
    -------
    Array
        (degrees, alphas, seeds).
    """
    total = np.zeros((*grid.shape, sample.n_seeds))
    for fold in range(folds.max() + 1):
        fits = fit_grid(sample.take_rows(np.flatnonzero(folds != fold)), grid)
        validation = sample.take_rows(np.flatnonzero(folds == fold))
        weight = compute_total_weight(validation)
        with np.errstate(invalid="ignore"):
            errors = compute_grid_mse([fits], validation, grid)[0] * weight
        total += np.where(weight > 0, errors, 0)
    return total / compute_total_weight(sample)


def assign_group_folds(groups: Indices, grid: PolynomialGrid) -> Indices:
    """Assign one fold to each group, or several groups to a fold if that would be too slow.

    Parameters
    ----------
    groups
        (rows,), the group of each row.
    grid
        The models to refit, which determine the cost of a fold.
    """
    group_indices = np.unique(groups, return_inverse=True)[1]
    max_fold_count = _MAX_GROUP_CV_COST // (
        grid.estimate_fit_cost(len(groups)) + _FIT_OVERHEAD * len(grid.alphas)
    )
    return group_indices % max(int(max_fold_count), _MIN_GROUP_FOLDS)


def compute_leave_one_out_mse(
    sample: Sample,
    hat_matrix: HatMatrix,
    cells: Mask | None = None,
    rescaled_rows: Mask | None = None,
) -> tuple[Array, bool]:
    """Compute the leave-one-out MSE of every model, with the scaling refitted without each row.

    A row's leave-one-out residual is e / (1 - h), under the scaling of the other rows. A row of
    leverage h = 1 is refitted instead. If rescaling would cost too much, the scaling of all rows is
    used; if refitting would, a model that interpolates a row scores NaN.

    Parameters
    ----------
    sample
        The training rows.
    hat_matrix
        The hat matrices of the grid on `sample`.
    cells
        (degrees, alphas, seeds), the cells that are needed; by default all. Others may be NaN.
    rescaled_rows
        (seeds, rows), in the order of `sort_by_weight`. If given, the scaling is refitted only
        without these rows, and the result is approximate.

    Returns
    -------
    tuple[Array, bool]
        The MSE, (degrees, alphas, seeds), and whether it is exact.
    """
    sample, grid = sort_by_weight(sample), hat_matrix.factorization.grid
    weights = sample.row_weights
    affects_scaling = _find_scaling_rows(sample.x, weights > 0, grid)
    if rescaled_rows is not None:
        affects_scaling &= rescaled_rows
    cells = np.ones((*grid.shape, sample.n_seeds), dtype=bool) if cells is None else cells
    rescaling_cost = (
        affects_scaling.sum() / sample.n_seeds * (sample.x[0].size + len(grid.terms) ** 3 / 10)
    )
    is_standardized = grid.form.scale == "standard"
    is_exact = rescaling_cost <= (
        _MAX_STANDARD_RESCALING_COST if is_standardized else _MAX_RANGE_RESCALING_COST
    )
    affects_scaling &= is_exact
    needs_refit = np.zeros_like(affects_scaling)
    total = np.zeros((*grid.shape, sample.n_seeds))
    approximate_total = np.zeros_like(total)

    for chunk in hat_matrix.split_rows(sample.n_rows):
        squared_errors = _compute_squared_loo_residuals(
            hat_matrix, sample.x[..., chunk], sample.y[:, chunk], weights[:, chunk]
        )
        needs_refit[:, chunk] = (np.isnan(squared_errors) & cells[..., None]).any(axis=(0, 1))
        total += np.where(needs_refit[:, chunk] | affects_scaling[:, chunk], 0, squared_errors).sum(
            axis=3
        )
        approximate_total += np.where(needs_refit[:, chunk], squared_errors, 0).sum(axis=3)

    for seeds, rows, training, row in _iter_leave_one_out_splits(
        sample, grid, affects_scaling & ~needs_refit
    ):
        scaling = fit_scaling(training.x, grid.form, grid.domain, training.weights)
        rescaled = HatMatrix(hat_matrix.factorization.replace_scaling(seeds, scaling))
        squared_errors = _compute_squared_loo_residuals(rescaled, row.x, row.y, row.row_weights)[
            ..., 0
        ]
        # If a feature is constant without the row, the model loses terms and must be refitted.
        is_only_varying_row = (scaling.gain.T == 0) & (training.x[..., 0] != row.x[..., 0])
        failed = (np.isnan(squared_errors) & cells[..., seeds]).any(axis=(0, 1))
        failed |= is_only_varying_row.any(axis=1)
        needs_refit[seeds, rows] = failed
        np.add.at(total.T, seeds, np.where(failed, 0, squared_errors).T)
        np.add.at(approximate_total.T, seeds, np.where(failed, squared_errors, 0).T)

    if needs_refit.sum() * grid.estimate_fit_cost(sample.n_rows) > _MAX_REFIT_COST * sample.n_seeds:
        return (total + approximate_total) / compute_total_weight(sample), False
    for seeds, _, training, row in _iter_leave_one_out_splits(sample, grid, needs_refit):
        residuals = predict_grid(fit_grid(training, grid), row.x, grid) - row.y
        np.add.at(total.T, seeds, (np.square(residuals) * row.row_weights)[..., 0].T)
    return total / compute_total_weight(sample), bool(is_exact) and rescaled_rows is None


def _compute_squared_loo_residuals(
    hat_matrix: HatMatrix, x: Array, y: Array, weights: Array
) -> Array:
    """Compute each row's weighted squared leave-one-out residual, or NaN at leverage 1."""
    predictions, leverages = hat_matrix.compute_predictions_and_leverages(x, weights)
    return np.square(compute_leave_one_out_residuals(y - predictions, leverages)) * weights


def _find_scaling_rows(x: Array, has_weight: Mask, grid: PolynomialGrid) -> Mask:
    """Find the rows whose removal changes the scaling, and thereby the penalty."""
    if grid.alphas[-1] == 0 or not is_scaling_data_dependent(grid.form, grid.domain):
        return np.zeros_like(has_weight)
    if grid.form.scale == "standard" and grid.form.basis == "monomial":
        return has_weight.copy()
    is_extreme = np.stack([x == x.min(axis=2, keepdims=True), x == x.max(axis=2, keepdims=True)])
    is_extreme &= has_weight[:, None]
    return (is_extreme & (is_extreme.sum(axis=3, keepdims=True) == 1)).any(axis=(0, 2))


def _iter_leave_one_out_splits(
    sample: Sample, grid: PolynomialGrid, row_mask: Mask
) -> Iterator[tuple[Indices, Indices, Sample, Sample]]:
    """Yield batches of (seed indices, row indices, remaining rows, removed row) in `row_mask`."""
    all_seeds, all_rows = np.nonzero(row_mask)
    batch_size = grid.compute_block_size(sample.x[0].size + len(grid.alphas) * len(grid.terms) ** 2)
    for start in range(0, len(all_rows), batch_size):
        seeds, rows = all_seeds[start : start + batch_size], all_rows[start : start + batch_size]
        x, y, batch_indices = sample.x[seeds], sample.y[seeds], np.arange(len(seeds))
        weights = None if sample.weights is None else sample.weights[seeds]
        row = Sample(x, y, weights=weights).take_rows(rows[:, None])
        # Row order does not matter, so the last row replaces the removed one.
        x[batch_indices, :, rows], y[batch_indices, rows] = x[..., -1], y[:, -1]
        if weights is not None:
            weights[batch_indices, rows] = weights[:, -1]
            weights = weights[:, :-1]
        yield seeds, rows, sort_by_weight(Sample(x[..., :-1], y[:, :-1], weights=weights)), row
