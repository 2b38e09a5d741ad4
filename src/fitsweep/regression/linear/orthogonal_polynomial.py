"""A fitted polynomial, held in the basis in which it is numerically stable."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext

import numpy as np

from fitsweep.core.arrays import CHUNK_SIZE, Array, Indices, Sample
from fitsweep.families.polynomial.bases import build_monomial_basis, compute_change_of_basis
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.leverage import HatMatrix
from fitsweep.families.polynomial.qr import build_design_matrix
from fitsweep.families.polynomial.refinement import refine_least_squares
from fitsweep.families.polynomial.scaling import Scaling
from fitsweep.families.polynomial.selection import SelectionCriteria
from fitsweep.families.polynomial.solver import Factorization, solve_grid
from fitsweep.families.polynomial.terms import Terms
from fitsweep.families.polynomial.weighting import compute_total_weight


@dataclass(frozen=True)
class OrthogonalPolynomial:
    """A polynomial as coefficients of a basis that is defined by a three-term recurrence.

    basis : (3, degree, features, 1), the recurrence.
    coefficients, corrections : (terms,); their sum has about twice the precision of a double.
    whitener : (terms, terms). The variance of the fit at a point is the noise variance times
        |whitener @ terms|², for the point's terms in `whitener_basis`.
    """

    terms: Terms
    basis: Array
    coefficients: Array
    corrections: Array
    whitener_basis: Array
    whitener: Array

    def predict(self, x: Array) -> Array:
        """x: (rows, features)."""
        designs = self._iter_designs(x, self.basis)
        return np.concatenate([self.coefficients @ design for design in designs])

    def predict_variance(self, x: Array) -> Array:
        return np.concatenate([np.square(q).sum(axis=0) for q in self.iter_whitened_terms(x)])

    def iter_whitened_terms(self, x: Array) -> Iterator[Array]:
        """Yield (terms, rows) for consecutive chunks of the rows."""
        return (self.whitener @ design for design in self._iter_designs(x, self.whitener_basis))

    def apply_cluster_covariance(
        self, x: Array, scores: Array, groups: Indices
    ) -> "OrthogonalPolynomial":
        """Replace the coefficients' covariance by the delete-one-group jackknife's (CR3).

        scores: (rows,), weight times out-of-fold residual. The result includes the noise variance.
        """
        sums, start = np.zeros((groups.max() + 1, len(self.terms))), 0
        for whitened in self.iter_whitened_terms(x):
            rows = slice(start, start := start + whitened.shape[1])
            np.add.at(sums, groups[rows], (whitened * scores[rows]).T)
        root = np.linalg.qr(sums, mode="r") * np.sqrt(1 - 1 / len(np.unique(groups)))
        return replace(self, whitener=root @ self.whitener)

    def compute_monomial_coefficients(
        self, centers: Array | float = 0, units: Array | float = 1
    ) -> Array:
        """Compute the coefficients of the powers of (x - centers) / units, correctly rounded.

        One that overflows or underflows a double is NaN.
        """
        to_decimal = np.vectorize(Decimal, otypes=[object])
        with localcontext(prec=60 + self.terms.degree):
            monomials = to_decimal(self._build_monomials(centers, units))
            change = compute_change_of_basis(to_decimal(self.basis), monomials, self.terms)
            values = change[..., 0] @ (to_decimal(self.coefficients) + to_decimal(self.corrections))
        rounded = values.astype(float)
        is_representable = (values == 0) | ((np.abs(rounded) > 1e-300) & np.isfinite(rounded))
        return np.where(is_representable, rounded, np.nan)

    @np.errstate(over="ignore", invalid="ignore")
    def compute_monomial_standard_errors(
        self, centers: Array | float = 0, units: Array | float = 1
    ) -> Array:
        """Compute the standard errors of the monomial coefficients, for a noise SD of 1."""
        monomials = self._build_monomials(centers, units)
        change = compute_change_of_basis(self.whitener_basis, monomials, self.terms)[..., 0]
        return np.hypot.reduce(np.abs(change @ self.whitener.T), axis=1)

    def _build_monomials(self, centers: Array | float, units: Array | float) -> Array:
        ones = np.ones(self.basis.shape[2])
        scaling = Scaling((centers * ones)[:, None], (ones / units)[:, None])
        return build_monomial_basis(scaling, self.terms.degree)

    def _iter_designs(self, x: Array, basis: Array) -> Iterator[Array]:
        # The compiled kernel does not check its bounds.
        if x.shape[1] != basis.shape[2]:
            raise ValueError(f"x has {x.shape[1]} columns, but the basis has {basis.shape[2]}.")
        step = max(CHUNK_SIZE // len(self.terms), 1)
        for start in range(0, max(len(x), 1), step):
            yield build_design_matrix(x[start : start + step].T[None], basis, self.terms)[0]


@dataclass(frozen=True)
class PolynomialSolution:
    """grid: the one cell that was fitted. squared_error: the weighted residual sum of squares."""

    grid: PolynomialGrid
    polynomial: OrthogonalPolynomial
    squared_error: float
    underdetermined: bool
    hat_matrix: HatMatrix


def select_cell(
    sample: Sample, grid: PolynomialGrid, groups: Indices | None = None
) -> PolynomialGrid:
    """Select the degree and alpha for one seed's sample by the default rule, as a one-cell grid."""
    if grid.shape == (1, 1):
        return grid
    criteria = SelectionCriteria(sample, grid, groups)
    (degree,), (alpha,) = criteria.select_cell(criteria.compute_stabilized_error())
    return replace(grid, degrees=(grid.degrees[degree],), alphas=(grid.alphas[alpha],))


def solve_polynomial(sample: Sample, grid: PolynomialGrid) -> PolynomialSolution:
    """Fit a one-cell grid to one seed's sample, with iterative refinement at alpha 0."""
    factorization = Factorization.from_sample(sample, grid)
    fit, hat_matrix = solve_grid(factorization, sample), HatMatrix(factorization)
    basis = fit.bases[int(fit.in_penalised_basis.item())]
    coefficients, whitener = fit.coefficients[0, :, 0], hat_matrix.whitening_matrices[0, 0]
    underdetermined = bool(fit.underdetermined.item())

    corrections = np.zeros_like(coefficients)
    squared_error = (fit.train_mse * compute_total_weight(sample)).item()
    if grid.alphas == (0,) and not underdetermined:
        corrections, squared_error = refine_least_squares(
            sample, basis, grid.terms, whitener, coefficients
        )
    whitener_basis = fit.bases[hat_matrix.systems[0].basis]
    polynomial = OrthogonalPolynomial(
        grid.terms, basis, coefficients, corrections, whitener_basis, whitener
    )
    return PolynomialSolution(grid, polynomial, squared_error, underdetermined, hat_matrix)
