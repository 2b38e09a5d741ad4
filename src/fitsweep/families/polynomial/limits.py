"""Limits on the size and the conditioning of a polynomial grid."""

import math

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.checks import MAX_TERMS
from fitsweep.core.errors import InputError
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.scaling import fit_scaling
from fitsweep.families.polynomial.terms import count_terms

_MAX_POWER_EXPONENT = 100
_MAX_LOST_DIGITS = 10


def check_grid(grid: PolynomialGrid, x: Array, n_rows: list[int], key: str = "degrees") -> None:
    """Raise InputError if the grid has too many terms, or cannot be solved accurately.

    Parameters
    ----------
    grid
        The degrees, alphas and form of the models.
    x
        (rows, features), spanning the range of the features.
    n_rows
        The training sizes.
    key
        The name of the degrees in error messages.
    """
    max_degree = grid.degrees[-1]
    term_counts = count_terms(grid.exclusions, max_degree)
    if term_counts[-1] > MAX_TERMS:
        degree_limit = sum(count <= MAX_TERMS for count in term_counts) - 1
        if degree_limit == 0:
            raise InputError(
                f"The table has {x.shape[1]:,} features, counting each text level. The limit is "
                f"{MAX_TERMS - 1}: select fewer features."
            )
        raise InputError(
            f"has {max_degree}, which makes {term_counts[-1]:,} terms of {x.shape[1]} features. "
            f"The limit is {MAX_TERMS:,}: use degree {degree_limit} or lower, or fewer features.",
            key,
        )
    if (stable_degree := find_max_stable_degree(grid, x, n_rows)) < max_degree:
        remedy = "basis 'legendre'" if stable_degree > 25 else "scale 'minmax'"
        low, high = grid.domain or (x.min(), x.max())
        raise InputError(
            f"has {max_degree}, but with scale {grid.form.scale!r} on values from {low:g} to "
            f"{high:g}, the fit is too ill-conditioned. Use degree {stable_degree} or lower, "
            f"or {remedy}.",
            key,
        )


def find_max_stable_degree(grid: PolynomialGrid, x: Array, n_rows: list[int]) -> int:
    """Find the highest degree, up to the grid's, at which every MSE keeps about six digits.

    The estimates of lost digits were calibrated against 300-digit arithmetic.

    Parameters
    ----------
    grid
        The degrees, alphas and form of the models.
    x
        (rows, features), spanning the range of the features.
    n_rows
        The training sizes.
    """
    max_degree = grid.degrees[-1]
    is_centered_and_scaled = grid.form.scale != "none" and grid.has_constant
    if grid.form.basis == "legendre" or (is_centered_and_scaled and max_degree <= 16):
        return max_degree
    scaling = fit_scaling(x.T[None], grid.form, grid.domain)
    low, high = (np.array([x.min(axis=0), x.max(axis=0)]) - scaling.shift.T) * scaling.gain.T
    varies = low < high
    log_magnitude = np.log10(
        np.maximum(-low, high), where=(low != 0) | (high != 0), out=np.zeros_like(low)
    )
    log_half_range = np.log10((high - low)[varies] / 2)
    log_offset_ratio = max(log_magnitude[varies] - log_half_range, default=0) + math.log10(2)
    max_exponent = max(
        np.abs(log_magnitude).max(),
        max(-log_half_range, default=0) if grid.form.scale == "none" else 0,
    )
    penalties = [alpha for alpha in grid.alphas if alpha]
    ranks = np.minimum(n_rows, len(np.unique(x))) if x.shape[1] == 1 else []

    def is_stable(degree: int) -> bool:
        lost_digits = 0.0
        if penalties:
            newton_loss = max((degree / 2 - 1) * log_offset_ratio, degree * math.log10(2))
            monomial_loss = degree * max(log_magnitude.max(), 0) - math.log10(penalties[0]) / 2
            lost_digits = min(newton_loss, monomial_loss) if degree > 16 else newton_loss
        if grid.alphas[0] == 0:
            deficient_ranks = [rank for rank in ranks if 15 < rank < degree - 15]
            for rank in deficient_ranks:
                lost_digits = max(lost_digits, math.log10(math.comb(degree, rank)) / 2 + 1)
        return lost_digits <= _MAX_LOST_DIGITS and degree * max_exponent <= _MAX_POWER_EXPONENT

    return next(degree for degree in range(max_degree, -1, -1) if is_stable(degree))
