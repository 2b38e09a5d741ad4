"""The polynomial ridge solver: every degree and alpha of a grid, on every seed of a sample.

The sample is factorized once, in a Newton basis on its own rows, which is always well conditioned.
The penalty applies to the coefficients in a monomial or Legendre basis, which often is not. Each
model is solved and stored in whichever of the two bases loses fewer digits.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.families.polynomial import bases
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.minimum_norm import solve_minimum_norm
from fitsweep.families.polynomial.qr import compute_r_factor
from fitsweep.families.polynomial.ridge_path import (
    estimate_break_even_alphas,
    solve_bidiagonal_path,
)
from fitsweep.families.polynomial.scaling import Scaling, fit_scaling
from fitsweep.families.polynomial.triangular import (
    add_penalty,
    compute_minimum_rss,
    get_pivots,
    solve_path,
    transform_r_factor,
)
from fitsweep.families.polynomial.weighting import compute_total_weight, sort_by_weight

NEWTON, PENALISED = range(2)


@dataclass(frozen=True)
class GridFit:
    """The fitted models of a grid.

    Parameters
    ----------
    bases
        (2, 3, degree, features, seeds), the NEWTON and the PENALISED basis.
    coefficients
        (alphas, coefficients of all degrees, seeds); see `PolynomialGrid.degree_slices`.
    in_penalised_basis, train_mse, underdetermined
        (degrees, alphas, seeds).
    """

    bases: Array
    coefficients: Array
    in_penalised_basis: Mask
    train_mse: Array
    underdetermined: Mask


@dataclass(frozen=True)
class RidgeSystem:
    """The ridge problem of one alpha.

    Parameters
    ----------
    basis
        NEWTON or PENALISED.
    data
        The R factor of the sample in that basis.
    factor
        The R factor of the sample stacked on the penalty.
    """

    basis: int
    data: Array
    factor: Array


@dataclass(frozen=True)
class Factorization:
    """The QR factorization of a training sample, from which any alpha can be solved.

    Parameters
    ----------
    grid
        The degrees, alphas and form of the models.
    bases
        As in `GridFit`.
    factor
        The R factor of [X | y] in the Newton basis.
    """

    grid: PolynomialGrid
    bases: Array
    factor: Array

    @classmethod
    def from_sample(cls, sample: Sample, grid: PolynomialGrid) -> "Factorization":
        """Fit the scaling and factorize.

        Parameters
        ----------
        sample
            The training rows.
        grid
            The degrees, alphas and form of the models.
        """
        sample = sort_by_weight(sample)
        scaling = fit_scaling(sample.x, grid.form, grid.domain, sample.weights)
        newton = bases.build_newton_basis(
            sample.x, scaling, grid.terms.degree, not grid.has_constant
        )
        factor = compute_r_factor(sample, newton, grid.terms, grid.has_constant)
        return cls(grid, np.stack([newton, _build_penalised_basis(scaling, grid)]), factor)

    def replace_scaling(self, seeds: Indices, scaling: Scaling) -> "Factorization":
        """Select seeds and change their scaling, which changes the penalty but not R.

        Parameters
        ----------
        seeds
            The indices of the seeds; they may repeat.
        scaling
            The new scaling of each of `seeds`.
        """
        basis_pair = (
            self.bases[NEWTON].take(seeds, axis=3),
            _build_penalised_basis(scaling, self.grid),
        )
        return Factorization(self.grid, np.stack(basis_pair), self.factor.take(seeds, axis=2))

    @cached_property
    def _newton_factor(self) -> Array:
        return np.ascontiguousarray(self.factor)

    @cached_property
    def _penalised_factor(self) -> Array:
        return transform_r_factor(
            self._newton_factor, self.grid.terms.divisors, self.penalised_to_newton
        )

    @cached_property
    def penalised_to_newton(self) -> Array:
        """The entries of that change of basis at `Terms.divisors`: (divisors, seeds)."""
        newton, penalised = map(bases.make_invertible, self.bases)
        return bases.compute_change_entries(penalised, newton, self.grid.terms)

    @cached_property
    def rank_deficient(self) -> Mask:
        """Whether the design matrix is rank deficient: (degrees, seeds)."""
        dependent = get_pivots(self.factor) == 0
        dependent[0] = False
        return np.logical_or.accumulate(dependent)[self.grid.term_counts - 1]

    @property
    def rank(self) -> int:
        """The rank of the first seed's design matrix."""
        return int(np.count_nonzero(get_pivots(self.factor)[:, 0]))

    def get_penalty_matrix(self, basis: int) -> Array:
        """Return the matrix that maps coefficients in `basis` to the penalised coefficients.

        Parameters
        ----------
        basis
            NEWTON or PENALISED.
        """
        return self._newton_to_penalised if basis == NEWTON else self._identity

    def get_data_factor(self, basis: int) -> Array:
        """Return the sample's R factor in `basis`.

        Parameters
        ----------
        basis
            NEWTON or PENALISED.
        """
        return self._newton_factor if basis == NEWTON else self._penalised_factor

    def select_basis(self, alpha: float) -> int:
        """Select the basis with the smaller growth of rounding errors.

        The growth is up to 2**degree in the Newton basis, where the penalty cancels, and up to |X|
        / sqrt(alpha) in the penalised basis, where the data cancel.

        Parameters
        ----------
        alpha
            The ridge penalty.
        """
        newton_growth = 2.0**self.grid.terms.degree
        if alpha > 0 and newton_growth > 1e5 and self._largest_entry < sqrt(alpha) * newton_growth:
            return PENALISED
        return NEWTON

    def build_system(self, alpha: float) -> RidgeSystem:
        """Add the penalty to the R factor.

        Parameters
        ----------
        alpha
            The ridge penalty. At 0, dependent terms are dropped, which leaves the fitted values
            unchanged.
        """
        basis = self.select_basis(alpha)
        data = factor = self.get_data_factor(basis)
        if alpha > 0:
            factor = add_penalty(
                data, self.get_penalty_matrix(basis), sqrt(alpha), self.grid.first_penalised_term
            )
        return RidgeSystem(basis, data, factor)

    @cached_property
    def _newton_to_penalised(self) -> Array:
        return compute_penalty_matrix(self.bases, self.grid)

    @cached_property
    def _largest_entry(self) -> float:
        return float(np.abs(self._penalised_factor[:, :-1]).max())

    @cached_property
    def _identity(self) -> Array:
        return np.repeat(np.eye(len(self.grid.terms))[..., None], self.factor.shape[2], axis=2)


def _build_penalised_basis(scaling: Scaling, grid: PolynomialGrid) -> Array:
    build_basis = (
        bases.build_legendre_basis if grid.form.basis == "legendre" else bases.build_monomial_basis
    )
    return build_basis(scaling, grid.terms.degree)


def compute_penalty_matrix(basis_pair: Array, grid: PolynomialGrid) -> Array:
    """Compute the change of basis from NEWTON to PENALISED, as (terms, terms, seeds).

    Parameters
    ----------
    basis_pair
        As `GridFit.bases`.
    grid
        The degrees, alphas and form of the models.
    """
    newton, penalised = map(bases.make_invertible, basis_pair)
    return bases.compute_change_of_basis(newton, penalised, grid.terms)


def fit_grid(sample: Sample, grid: PolynomialGrid) -> GridFit:
    """Fit every model of the grid to every seed.

    Parameters
    ----------
    sample
        The training rows.
    grid
        The degrees, alphas and form of the models.
    """
    return solve_grid(Factorization.from_sample(sample, grid), sample)


def solve_grid(factorization: Factorization, sample: Sample) -> GridFit:
    """Solve every model of the grid from an existing factorization.

    Parameters
    ----------
    factorization
        The factorization of `sample`.
    sample
        The training rows.
    """
    grid = factorization.grid
    shape = (*grid.shape, sample.n_seeds)
    fits = GridFit(
        bases=factorization.bases,
        coefficients=np.zeros((shape[1], grid.term_counts.sum(), shape[2])),
        in_penalised_basis=np.zeros(shape, dtype=bool),
        train_mse=np.empty(shape),
        underdetermined=np.zeros(shape, dtype=bool),
    )
    is_solved = np.zeros(len(grid.alphas), dtype=bool)
    if len(grid.alphas) >= (min_alpha_count := estimate_break_even_alphas(grid.term_counts)):
        is_solved = solve_bidiagonal_path(
            np.ascontiguousarray(factorization.factor.transpose(2, 0, 1)),
            grid.terms.divisors,
            factorization.penalised_to_newton,
            np.array(grid.alphas, dtype=float),
            min_alpha_count,
            grid.first_penalised_term,
            grid.term_counts,
            fits.coefficients,
            fits.train_mse,
        )
        fits.in_penalised_basis[:, is_solved] = True
    if not is_solved.all():
        _solve_by_rotations(factorization, ~is_solved, fits)
    if grid.alphas[0] == 0:
        # Exactly zero for an interpolating fit, and non-increasing in the degree.
        fits.train_mse[:, 0] = compute_minimum_rss(factorization.factor, grid.term_counts)
        fits.underdetermined[:, 0] = factorization.rank_deficient
    fits.train_mse[...] /= compute_total_weight(sample)
    return fits


def _solve_by_rotations(factorization: Factorization, is_selected: Mask, fits: GridFit) -> None:
    """Solve the alphas of the mask `is_selected` into `fits`."""
    grid = factorization.grid
    sqrt_alphas = np.sqrt(grid.alphas)
    basis_by_alpha = np.array([factorization.select_basis(a) for a in grid.alphas])
    is_underdetermined = (
        is_selected[0] and grid.alphas[0] == 0 and factorization.rank_deficient.any()
    )
    if is_underdetermined and grid.form.basis == "monomial":
        # This gives the limit alpha -> 0 exactly: the penalty is below rounding error in every row
        # of R except those of dependent terms, which are zero.
        sqrt_alphas[0] = 1e-20 / np.abs(factorization.get_penalty_matrix(NEWTON)).max()
    for basis in set(basis_by_alpha[is_selected].tolist()):
        alphas = np.flatnonzero(is_selected & (basis_by_alpha == basis))
        data = factorization.get_data_factor(basis)
        penalty = factorization.get_penalty_matrix(basis) if sqrt_alphas[alphas].any() else data
        path = sqrt_alphas, alphas, grid.first_penalised_term, grid.term_counts
        solve_path(data, penalty, *path, fits.coefficients, fits.train_mse)
        fits.in_penalised_basis[:, alphas] = basis == PENALISED
    if is_underdetermined and grid.form.basis == "legendre":
        # In the Newton basis, this solution would suffer cancellation between the rows.
        _replace_with_minimum_norm(factorization, fits.coefficients[0])
        fits.in_penalised_basis[:, 0] = factorization.rank_deficient


def _replace_with_minimum_norm(factorization: Factorization, coefficients: Array) -> None:
    """Overwrite the underdetermined fits in `coefficients` with the minimum-norm solutions."""
    grid = factorization.grid
    for term_count, degree_slice, deficient in zip(
        grid.term_counts, grid.degree_slices, factorization.rank_deficient, strict=True
    ):
        if len(seeds := np.flatnonzero(deficient)):
            coefficients[degree_slice, seeds] = solve_minimum_norm(
                factorization.get_data_factor(PENALISED),
                grid.first_penalised_term,
                term_count,
                seeds,
            )
