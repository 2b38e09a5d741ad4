"""Errors, predictions and coefficients of a fitted grid."""

from collections.abc import Sequence

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.core.compiled import compile_reduction_kernel
from fitsweep.families.polynomial.bases import (
    build_newton_basis,
    compute_change_entries,
    make_invertible,
)
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.qr import build_design_matrix, compute_r_factor, evaluate_terms
from fitsweep.families.polynomial.scaling import fit_scaling
from fitsweep.families.polynomial.solver import GridFit, compute_penalty_matrix
from fitsweep.families.polynomial.triangular import compute_rss, transform_r_factor
from fitsweep.families.polynomial.weighting import compute_total_weight, sort_by_weight
from fitsweep.families.vectors import add_linear_combination

_CHUNK_ROWS = 128


def compute_grid_mse(all_fits: Sequence[GridFit], sample: Sample, grid: PolynomialGrid) -> Array:
    """Score several fits of one grid on the same rows.

    Parameters
    ----------
    all_fits
        The fits, such as one for each training size.
    sample
        The rows to score on.
    grid
        The degrees, alphas and form of the models.

    Returns
    -------
    Array
        (fits, degrees, alphas, seeds).
    """
    sample, n_terms = sort_by_weight(sample), len(grid.terms)
    # Factorizing costs terms² for each row, so predicting is cheaper unless there are many models.
    uses_rows = len(all_fits) * (grid.coefficient_count + 4 * n_terms) < n_terms**2
    if uses_rows:
        rows = sample.x, sample.y, np.sqrt(sample.row_weights, order="C")
    else:
        scaling = fit_scaling(sample.x, PolynomialForm())
        basis = make_invertible(build_newton_basis(sample.x, scaling, grid.terms.degree))
        factor = np.ascontiguousarray(compute_r_factor(sample, basis, grid.terms))
    errors = np.empty((len(all_fits), *grid.shape, sample.n_seeds))
    for out, fits in zip(errors, all_fits, strict=True):
        for fit_basis, uses_basis in _list_used_bases(fits):
            alphas, rss = np.flatnonzero(uses_basis.any(axis=(0, 2))), np.empty_like(out)
            models = grid.term_counts, fits.coefficients, alphas
            if uses_rows:
                _compute_rss_from_rows(*rows, fit_basis, grid.terms.recurrence, *models, rss)
            else:
                change = compute_change_entries(fit_basis, basis, grid.terms)
                compute_rss(transform_r_factor(factor, grid.terms.divisors, change), *models, rss)
            np.copyto(out, rss, where=uses_basis)
    errors /= compute_total_weight(sample)
    # NaN arises only from overflow, as inf - inf.
    return np.fmin(errors, np.inf, out=errors)


def predict_grid(fits: GridFit, x: Array, grid: PolynomialGrid) -> Array:
    """Evaluate every model at `x`.

    Parameters
    ----------
    fits
        The fitted models.
    x
        (seeds, features, points), or (features, points) for all seeds.
    grid
        The degrees, alphas and form of the models.

    Returns
    -------
    Array
        (degrees, alphas, seeds, points).
    """
    n_seeds = fits.train_mse.shape[2]
    x = np.broadcast_to(x, (n_seeds, *x.shape[-2:]))
    values = np.empty((*grid.shape, n_seeds, x.shape[2]))
    by_seed = np.ascontiguousarray(fits.coefficients.transpose(2, 0, 1))
    for basis, uses_basis in _list_used_bases(fits):
        design = build_design_matrix(
            x, basis, grid.terms, grid.term_counts[uses_basis.any(axis=(1, 2))][-1]
        )
        for out, mask, term_count, degree_slice in zip(
            values, uses_basis, grid.term_counts, grid.degree_slices, strict=True
        ):
            if mask.any():
                with np.errstate(over="ignore", invalid="ignore"):
                    predictions = (by_seed[..., degree_slice] @ design[:, :term_count]).swapaxes(
                        0, 1
                    )
                np.copyto(out, predictions, where=True if mask.all() else mask[..., None])
    return values


def compute_penalised_coefficients(fits: GridFit, grid: PolynomialGrid) -> Array:
    """Convert the coefficients to the basis in which they are penalised.

    Parameters
    ----------
    fits
        The fitted models.
    grid
        The degrees, alphas and form of the models.

    Returns
    -------
    Array
        Shaped like `fits.coefficients`. NaN where cancellation leaves the largest coefficient fewer
        than four digits, as it does for high powers of unscaled features.
    """
    change = compute_penalty_matrix(fits.bases, grid)
    coefficients = fits.coefficients.copy()
    for term_count, degree_slice, is_converted in zip(
        grid.term_counts, grid.degree_slices, fits.in_penalised_basis, strict=True
    ):
        operands = change[:term_count, :term_count], coefficients[:, degree_slice]
        converted = np.einsum("ijs,ajs->ais", *operands)
        absolute_sum = np.einsum("ijs,ajs->ais", *map(np.abs, operands)).max(axis=1, keepdims=True)
        is_inaccurate = absolute_sum * 1e-12 > np.abs(converted).max(axis=1, keepdims=True)
        converted = np.where(is_inaccurate, np.nan, converted)
        np.copyto(coefficients[:, degree_slice], converted, where=~is_converted[:, None])
    return coefficients


@compile_reduction_kernel
def _compute_rss_from_rows(
    x: Array,
    y: Array,
    sqrt_weights: Array,
    basis: Array,
    recurrence: Indices,
    term_counts: Indices,
    coefficients: Array,
    alpha_indices: Indices,
    out: Array,
) -> None:
    """Do the work of `compute_rss` without an R factor, on chunks of rows that stay in cache."""
    design, buffer = np.zeros((len(recurrence), _CHUNK_ROWS + 8)), np.zeros(_CHUNK_ROWS)
    model_coefficients = np.empty(len(recurrence))
    out.fill(0.0)
    for seed in range(len(y)):
        for start in range(0, y.shape[1], _CHUNK_ROWS):
            residuals = buffer[: y.shape[1] - start]
            padded = buffer[: (len(residuals) + 7) // 8 * 8]
            targets, weights = y[seed][start:], sqrt_weights[seed][start:]
            evaluate_terms(x, start, len(residuals), basis, seed, recurrence, design)
            for alpha_index in alpha_indices:
                offset = 0
                for model, term_count in enumerate(term_counts):
                    for j in range(term_count):
                        model_coefficients[j] = coefficients[alpha_index, offset + j, seed]
                    for row in range(len(residuals)):
                        residuals[row] = -targets[row]
                    add_linear_combination(
                        design, model_coefficients, np.int64(0), term_count, padded
                    )
                    total = 0.0
                    for row in range(len(residuals)):
                        total += (weights[row] * residuals[row]) ** 2
                    out[model, alpha_index, seed] += total
                    offset += term_count


def _list_used_bases(fits: GridFit) -> list[tuple[Array, Mask]]:
    uses_basis = (~fits.in_penalised_basis, fits.in_penalised_basis)
    return [operands for operands in zip(fits.bases, uses_basis, strict=True) if operands[1].any()]
