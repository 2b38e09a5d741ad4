"""One step of iterative refinement of a least-squares fit, in double-double arithmetic.

Coefficients in raw units can suffer cancellation, especially when the residuals are large. A
double-double number is an unevaluated sum (high, low) of two doubles. It needs only IEEE
arithmetic, so it behaves alike on every platform.
"""

import math

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.compiled import compile_strict_kernel
from fitsweep.families.polynomial.bases import GAIN, NODE
from fitsweep.families.polynomial.terms import Terms
from fitsweep.families.polynomial.weighting import sort_by_weight

DoubleDouble = tuple[float, float]
_LANES = 32


def refine_least_squares(
    sample: Sample, newton_basis: Array, terms: Terms, whitening_matrix: Array, coefficients: Array
) -> tuple[Array, float]:
    """Compute the refinement step for one seed's coefficients.

    Parameters
    ----------
    sample
        The training rows, for one seed.
    newton_basis
        (3, degree, features, 1), the basis of `coefficients`.
    terms
        The terms of the polynomial.
    whitening_matrix
        (terms, terms), R⁻ᵀ.
    coefficients
        (terms,), the current solution.

    Returns
    -------
    tuple[Array, float]
        The correction to add to `coefficients`, and the residual sum of squares after it.
    """
    sample = sort_by_weight(sample)
    rows = sample.x[0], sample.y[0], sample.row_weights[0]
    high, low = _compute_residual_products(*rows, newton_basis, terms.recurrence, coefficients)
    *gradient, squared_error = map(math.fsum, np.hstack([high, low]).tolist())
    step = whitening_matrix @ np.array(gradient)
    return whitening_matrix.T @ step, max(squared_error - float(step @ step), 0.0)


@compile_strict_kernel
def _add_double_double(a: float, a_low: float, b: float, b_low: float) -> DoubleDouble:
    total = a + b
    b_part = total - a
    return total, ((a - (total - b_part)) + (b - b_part)) + (a_low + b_low)


@compile_strict_kernel
def _multiply_double_double(a: float, a_low: float, b: float, b_low: float) -> DoubleDouble:
    # Dekker's split into halves of 26 bits, whose products are exact.
    a_scaled, b_scaled = 134217729.0 * a, 134217729.0 * b
    a1, b1 = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a2, b2 = a - a1, b - b1
    product = a * b
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return product, error + (a * b_low + a_low * b)


@compile_strict_kernel
def _compute_residual_products(
    x: Array,
    y: Array,
    weights: Array,
    newton_basis: Array,
    recurrence: Indices,
    coefficients: Array,
) -> tuple[Array, Array]:
    """Compute weighted partial sums of term * residual for each term, then of residual²."""
    residual_index = len(recurrence)
    high, low = np.ones((residual_index + 1, _LANES)), np.zeros((residual_index + 1, _LANES))
    sum_high = np.zeros((residual_index + 1, _LANES))
    sum_low = np.zeros((residual_index + 1, _LANES))
    weighted_high, weighted_low = np.empty(_LANES), np.empty(_LANES)
    for start in range(0, len(y), _LANES):
        n = min(_LANES, len(y) - start)
        for i in range(n):
            high[residual_index, i], low[residual_index, i] = _add_double_double(
                y[start + i], 0.0, -coefficients[0], 0.0
            )
        for term in range(1, residual_index):
            feature, k, parent = recurrence[term, 0], recurrence[term, 1], recurrence[term, 2]
            node, gain = newton_basis[NODE, k, feature, 0], newton_basis[GAIN, k, feature, 0]
            values, factor = x[feature][start:], -coefficients[term]
            for i in range(n):
                a, b = _add_double_double(values[i], 0.0, -node, 0.0)
                a, b = _multiply_double_double(a, b, gain, 0.0)
                a, b = _multiply_double_double(a, b, high[parent, i], low[parent, i])
                high[term, i], low[term, i] = a, b
                a, b = _multiply_double_double(a, b, factor, 0.0)
                high[residual_index, i], low[residual_index, i] = _add_double_double(
                    high[residual_index, i], low[residual_index, i], a, b
                )
        for i in range(n):
            high[residual_index, i], low[residual_index, i] = _add_double_double(
                high[residual_index, i], 0.0, low[residual_index, i], 0.0
            )
            weighted_high[i], weighted_low[i] = _multiply_double_double(
                high[residual_index, i], low[residual_index, i], weights[start + i], 0.0
            )
        for term in range(residual_index + 1):
            for i in range(n):
                a, b = _multiply_double_double(
                    high[term, i], low[term, i], weighted_high[i], weighted_low[i]
                )
                sum_high[term, i], sum_low[term, i] = _add_double_double(
                    sum_high[term, i], sum_low[term, i], a, b
                )
    return sum_high, sum_low
