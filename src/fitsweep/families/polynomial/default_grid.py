"""The default degrees and alphas for a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.checks import MAX_TERMS, check_alphas, check_degrees
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.limits import check_grid, find_max_stable_degree
from fitsweep.families.polynomial.terms import Exclusions, count_terms

DEFAULT_ALPHAS = (0.0, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0)
# Each alpha costs terms³, so a model with many terms tries fewer alphas.
_MAX_TERMS_FOR_ALL_ALPHAS, _REDUCED_ALPHAS = 500, (0.0, 1e-3, 0.1, 1.0, 10.0, 100.0)
MAX_DEFAULT_DEGREE = 10
_MAX_DEFAULT_TERMS = 200
# Ridge allows more terms than rows, so a small table still gets nonlinear terms.
_MIN_TERM_LIMIT = 70
# In units of rows * terms²: about 1 s.
_MAX_COST = 5e9
# Degree 2 is the lowest with curvature and interactions, so it has a higher limit.
_MAX_QUADRATIC_COST = 5e10
# The solver costs terms³ however few the rows, and few rows cannot estimate that many terms.
_MAX_QUADRATIC_TERMS_PER_ROW, _MIN_QUADRATIC_TERM_LIMIT = 2, 256


def build_default_grid(
    x: Array,
    exclusions: Exclusions,
    form: PolynomialForm,
    degrees: Any = None,
    alphas: Any = None,
    key: str = "degrees",
    for_study: bool = False,
) -> PolynomialGrid:
    """Build and validate a grid, with defaults that depend on the size of the table.

    Parameters
    ----------
    x
        (rows, features).
    exclusions
        The exclusion group of each feature.
    form
        The scaling, intercept and basis.
    degrees, alphas
        The user's values, or None for the default.
    key
        The name of the degrees in error messages.
    for_study
        Whether the grid is fitted to many seeds, which lowers the cost allowed for one fit.
    """
    penalties = DEFAULT_ALPHAS if alphas is None else check_alphas(alphas)
    if degrees is None:
        grid = PolynomialGrid(
            (_select_max_degree(x, exclusions, for_study),), penalties, form, exclusions
        )
        grid = replace(grid, degrees=tuple(range(find_max_stable_degree(grid, x, [len(x)]) + 1)))
    else:
        grid = PolynomialGrid(check_degrees(degrees), penalties, form, exclusions)
    if alphas is None and count_terms(exclusions, grid.degrees[-1])[-1] > _MAX_TERMS_FOR_ALL_ALPHAS:
        grid = replace(grid, alphas=_REDUCED_ALPHAS)
    check_grid(grid, x, [len(x)], key)
    return grid


def _select_max_degree(x: Array, exclusions: Exclusions, for_study: bool) -> int:
    row_count, feature_count = x.shape
    if feature_count == 1:
        return min(MAX_DEFAULT_DEGREE, len(np.unique(x)) - 1)
    term_counts = count_terms(exclusions, MAX_DEFAULT_DEGREE)
    max_terms = min(
        _MAX_DEFAULT_TERMS, max(row_count, _MIN_TERM_LIMIT), (_MAX_COST / row_count) ** 0.5
    )
    quadratic_limit = min(
        MAX_TERMS,
        (_MAX_QUADRATIC_COST / row_count) ** 0.5,
        max(_MAX_QUADRATIC_TERMS_PER_ROW * row_count, _MIN_QUADRATIC_TERM_LIMIT),
    )
    if not for_study and term_counts[2] <= quadratic_limit:
        max_terms = max(max_terms, term_counts[2])
    # With binary features the term count stops growing, so equal counts are merged.
    return max(sum(count <= max_terms for count in set(term_counts)) - 1, 1)
