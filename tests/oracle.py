"""Polynomial ridge regression computed from its definition, in 300-digit arithmetic."""

from itertools import combinations_with_replacement

import mpmath
import numpy as np

context = mpmath.MPContext()
context.dps = 300
# Far below every squared singular value met here, and far above the rounding of 300 digits.
VANISHING_ALPHA = context.mpf(10) ** -170


def to_mpf(values):
    return np.vectorize(lambda value: context.mpf(float(value)), otypes=[object])(values)


def solve_positive_definite(matrix, right_side):
    """Solve by Gauss-Jordan elimination, which needs no pivoting here."""
    rows = np.column_stack([matrix, right_side])
    for k in range(len(rows)):
        pivot_row = rows[k] / rows[k, k]
        rows -= np.outer(rows[:, k], pivot_row)
        rows[k] = pivot_row
    return rows[:, -1]


class ExactFit:
    def __init__(
        self, x, y, degree, alpha, scale="minmax", intercept="free", basis="monomial", domain=None,
        two_valued=(),
    ):  # fmt: skip
        x = to_mpf(np.reshape(x, (len(x), -1)))
        self.basis = basis
        self.scalings = [self._fit_scaling(column, scale, intercept, domain) for column in x.T]
        self.terms = [
            term
            for total in range(intercept == "none", degree + 1)
            for term in combinations_with_replacement(range(x.shape[1]), total)
            if all(term.count(feature) < 2 for feature in two_valued)
        ]
        self.coefficients = self._solve_ridge(
            self._build_design(x), to_mpf(y), alpha, intercept == "free"
        )

    def _fit_scaling(self, column, scale, intercept, domain):
        low, high, mean = min(column), max(column), sum(column) / len(column)
        if self.basis == "legendre":
            low, high = to_mpf(domain) if domain else (low, high)
            return (low + high) / 2, (high - low) / 2
        if scale == "none":
            return 0, 1
        if intercept == "none":
            squares = sum(column**2) / len(column)
            return 0, context.sqrt(squares) if scale == "standard" else max(-low, high)
        return {
            "minmax": (low, high - low),
            "symmetric": ((low + high) / 2, (high - low) / 2),
            "standard": (
                mean,
                context.sqrt(sum((column - mean) ** 2) / len(column)) * (low < high),
            ),
        }[scale]

    def _build_design(self, x):
        max_degree = max(map(len, self.terms), default=0)
        tables = []
        for column, (shift, divisor) in zip(x.T, self.scalings, strict=True):
            u = (column - shift) / divisor if divisor else column * 0
            table = [u * 0 + 1, u]
            for k in range(1, max_degree):
                legendre = ((2 * k + 1) * u * table[k] - k * table[k - 1]) / (k + 1)
                table.append(legendre if self.basis == "legendre" else u * table[k])
            tables.append(table)
        design = np.empty((len(x), len(self.terms)), dtype=object)
        for index, term in enumerate(self.terms):
            design[:, index] = np.prod([t[term.count(f)] for f, t in enumerate(tables)], axis=0)
        return design

    def _solve_ridge(self, design, y, alpha, free_intercept):
        if free_intercept:
            means, y_mean = design[:, 1:].sum(axis=0) / len(y), sum(y) / len(y)
            slopes = self._solve_ridge(design[:, 1:] - means, y - y_mean, alpha, False)
            return np.array([y_mean - means @ slopes, *slopes])
        if design.shape[1] == 0:
            return np.empty(0, dtype=object)
        is_wide = design.shape[1] > len(design)
        gram, right_side = (design @ design.T, y) if is_wide else (design.T @ design, design.T @ y)
        gram[np.diag_indices(len(gram))] += context.mpf(alpha) or VANISHING_ALPHA
        solution = solve_positive_definite(gram, right_side)
        return design.T @ solution if is_wide else solution

    def predict(self, x):
        return self._build_design(to_mpf(np.reshape(x, (len(x), -1)))) @ self.coefficients

    def compute_mse(self, x, y):
        return float(sum((self.predict(x) - to_mpf(y)) ** 2) / len(y))
