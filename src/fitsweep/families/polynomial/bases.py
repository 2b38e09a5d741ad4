"""Polynomial bases, and change-of-basis matrices.

A basis is an array (3, degree, features, seeds) of the coefficients of the three-term recurrence

    p[0] = 1,   p[k + 1] = (x - node[k]) * gain[k] * p[k] - back[k] * p[k - 1]

for each feature in its raw units. A term is a product of one p for each feature.
"""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel
from fitsweep.families.polynomial.scaling import Scaling
from fitsweep.families.polynomial.terms import Terms

NODE, GAIN, BACK = range(3)


def build_monomial_basis(scaling: Scaling, degree: int) -> Array:
    """Build the powers of the scaled features.

    Parameters
    ----------
    scaling
        The affine map of each feature.
    degree
        The highest degree.
    """
    basis = np.zeros((3, degree, *scaling.shift.shape))
    basis[NODE], basis[GAIN] = scaling.shift, scaling.gain
    return basis


def build_legendre_basis(scaling: Scaling, degree: int) -> Array:
    """Build the Legendre polynomials of the scaled features.

    Parameters
    ----------
    scaling
        The affine map of each feature.
    degree
        The highest degree.
    """
    basis = build_monomial_basis(scaling, degree)
    k = np.arange(degree)[:, None, None]
    basis[GAIN] *= (2 * k + 1) / (k + 1)
    basis[BACK] = k / (k + 1)
    return basis


def build_newton_basis(
    x: Array, scaling: Scaling, degree: int, through_origin: bool = False
) -> Array:
    """Build the Newton basis whose nodes are the sample's own values, in Leja order.

    Each node is the value at which the previous polynomial is largest. The result equals pivoted
    Gaussian elimination on the monomials, without its cancellation. The columns are therefore well
    conditioned however the rows cluster, and exactly zero once the degree reaches the number of
    distinct values. Above that degree the recurrence is that of the scaled monomials.

    Parameters
    ----------
    x
        (seeds, features, rows).
    scaling
        The affine map of each feature.
    degree
        The highest degree.
    through_origin
        Whether the first node is 0, so that every term except the constant vanishes there.
    """
    basis = build_monomial_basis(scaling, degree)
    _select_leja_nodes(x, through_origin, basis)
    return basis


@compile_kernel
def _select_leja_nodes(x: Array, through_origin: bool, basis: Array) -> None:
    n_seeds, n_features, n_rows = x.shape
    product = np.empty(n_rows)
    # Non-negative doubles sort like their bit patterns. With the row index in the low bits, argmax
    # is one integer maximum, which vectorises. Near ties are broken by row index.
    bits = product.view(np.int64)
    row_bits = (1 << 32) - 1
    magnitude_bits = ((1 << 63) - 1) ^ row_bits
    for seed in range(n_seeds):
        for feature in range(n_features):
            values = x[seed, feature]
            for row in range(n_rows):
                product[row] = 1.0
            node, gain = 0.0 if through_origin else values[0], 1.0
            for k in range(basis.shape[1]):
                for row in range(n_rows):
                    product[row] *= (values[row] - node) * gain
                argmax = 0
                for row in range(n_rows):
                    argmax = max(argmax, (bits[row] & magnitude_bits) | row)
                argmax &= row_bits
                basis[NODE, k, feature, seed] = node
                if product[argmax] == 0:
                    break
                node, gain = values[argmax], 1 / product[argmax]
                basis[GAIN, k, feature, seed] = gain


def make_invertible(basis: Array) -> Array:
    """Replace the zero gains of constant features by 1, so that other bases convert to this one.

    Parameters
    ----------
    basis
        (3, degree, features, seeds). It is not modified.
    """
    basis = basis.copy()
    basis[GAIN][basis[GAIN] == 0] = 1
    return basis


def compute_change_of_basis(source: Array, target: Array, terms: Terms) -> Array:
    """Compute the matrix that maps coefficients in `source` to coefficients in `target`.

    Parameters
    ----------
    source, target
        (3, degree, features, seeds). With dtype object, such as Decimal, the result uses that
        arithmetic.
    terms
        The terms of the polynomial.

    Returns
    -------
    Array
        (terms, terms, seeds), upper triangular.
    """
    change = np.zeros((len(terms), len(terms), source.shape[3]), source.dtype)
    change[terms.divisors] = compute_change_entries(source, target, terms)
    return change


def compute_change_entries(source: Array, target: Array, terms: Terms) -> Array:
    """Compute the change of basis at `terms.divisors`, as (divisors, seeds). The rest is zero.

    Parameters
    ----------
    source, target, terms
        As in `compute_change_of_basis`.
    """
    _, degree, n_features, n_seeds = source.shape
    univariate = np.zeros((n_features, degree + 1, degree + 1, n_seeds), source.dtype)
    expand = (
        getattr(_expand_recurrence, "py_func", _expand_recurrence)
        if source.dtype == object
        else _expand_recurrence
    )
    expand(source, target, univariate)
    return univariate[*terms.divisor_factors].prod(axis=0)


@compile_kernel
def _expand_recurrence(source: Array, target: Array, out: Array) -> None:
    """Apply the recurrence of `source` to coefficients in `target`, for each feature.

    `out` is (features, degree + 1, degree + 1, seeds) and zero on entry. Multiplication by x
    follows from the target's recurrence: x q[i] = (q[i + 1] + back[i] q[i - 1]) / gain[i] + node[i]
    q[i].
    """
    _, degree, n_features, n_seeds = source.shape
    for feature in range(n_features):
        for seed in range(n_seeds):
            out[feature, 0, 0, seed] += 1
        for k in range(degree):
            for i in range(k + 1):
                for seed in range(n_seeds):
                    coefficient = out[feature, i, k, seed] * source[GAIN, k, feature, seed]
                    raised = coefficient / target[GAIN, i, feature, seed]
                    node_offset = target[NODE, i, feature, seed] - source[NODE, k, feature, seed]
                    back_term = (
                        source[BACK, k, feature, seed] * out[feature, i, max(k - 1, 0), seed]
                    )
                    out[feature, i + 1, k + 1, seed] = raised
                    out[feature, i, k + 1, seed] += coefficient * node_offset - back_term
                    out[feature, max(i - 1, 0), k + 1, seed] += (
                        raised * target[BACK, i, feature, seed]
                    )
