"""Leverages and predictions of every model of a grid, from its R factors.

With R the factor of the penalised problem, the whitened terms of a point are q = R⁻ᵀ p(x). The
prediction there is q · z and the leverage is q · q. R⁻ᵀ is lower triangular, so each lower degree
is a partial sum of the same products. With row weights, q · q is the variance of the prediction
relative to that of a row of weight 1, and a training row's leverage is its weight times q · q.
"""

from functools import cached_property

import numpy as np

from fitsweep.core.arrays import CHUNK_SIZE, Array
from fitsweep.families.polynomial.qr import build_design_matrix
from fitsweep.families.polynomial.solver import Factorization
from fitsweep.families.polynomial.triangular import invert_r_factor

# Above this, 1 - leverage has too few significant digits to divide by.
MAX_LEVERAGE = 1 - 1e-6


def compute_leave_one_out_residuals(residuals: Array, leverages: Array) -> Array:
    """Compute e / (1 - h), the residual of each row under the linear fit without that row.

    Parameters
    ----------
    residuals
        The residuals e of the fit to all rows.
    leverages
        The diagonal h of its hat matrix, broadcastable with `residuals`.

    Returns
    -------
    Array
        NaN where h exceeds `MAX_LEVERAGE`.
    """
    return residuals / np.where(leverages > MAX_LEVERAGE, np.nan, 1 - leverages)


class HatMatrix:
    """The hat matrices of all models of a grid, in factored form.

    Parameters
    ----------
    factorization
        The factorized training sample.
    """

    def __init__(self, factorization: Factorization) -> None:
        self.factorization, grid = factorization, factorization.grid
        self.systems = [factorization.build_system(alpha) for alpha in grid.alphas]
        factors = [system.factor for system in self.systems]
        # (alphas, seeds, terms, terms) and (alphas, seeds, terms)
        self.whitening_matrices = np.stack([invert_r_factor(factor).T for factor in factors])
        self.targets = np.stack([factor[:-1, -1].T for factor in factors])
        if not grid.has_constant:
            self.whitening_matrices[..., 0] = 0

    @cached_property
    def _degree_mask(self) -> Array:
        grid = self.factorization.grid
        return (np.arange(len(grid.terms)) < grid.term_counts[:, None]).astype(float)

    def whiten_terms(self, x: Array) -> Array:
        """Compute R⁻ᵀ p(x) for each alpha.

        Parameters
        ----------
        x
            (seeds, features, points).

        Returns
        -------
        Array
            (alphas, seeds, terms, points).
        """
        designs = {
            basis: build_design_matrix(
                x, self.factorization.bases[basis], self.factorization.grid.terms
            )
            for basis in {system.basis for system in self.systems}
        }
        whitened = np.empty((*self.targets.shape, x.shape[2]))
        for out, whitening_matrix, system in zip(
            whitened, self.whitening_matrices, self.systems, strict=True
        ):
            np.matmul(whitening_matrix, designs[system.basis], out=out)
        return whitened

    def compute_predictions_and_leverages(
        self, x: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        """Evaluate every model, and its leverage, at `x`.

        Parameters
        ----------
        x
            (seeds, features, points).
        weights
            (seeds, points), if the points are weighted training rows.

        Returns
        -------
        tuple[Array, Array]
            Both are (degrees, alphas, seeds, points).
        """
        whitened = self.whiten_terms(x)
        predictions = (self._degree_mask * self.targets[:, :, None]) @ whitened
        leverages = self._degree_mask @ np.square(whitened, out=whitened)
        if weights is not None:
            leverages *= weights[:, None]
        return predictions.transpose(2, 0, 1, 3), leverages.transpose(2, 0, 1, 3)

    @cached_property
    def effective_parameters(self) -> Array:
        """The trace of each hat matrix, (degrees, alphas, seeds), computed from the rows of R."""
        data = {system.basis: system.data[:-1, :-1].T for system in self.systems}
        data = {basis: np.ascontiguousarray(rows) for basis, rows in data.items()}
        pairs = zip(self.whitening_matrices, self.systems, strict=True)
        by_term = np.stack(
            [np.square(matrix @ data[system.basis]).sum(axis=2) for matrix, system in pairs]
        )
        return (by_term @ self._degree_mask.T).transpose(2, 0, 1)

    def split_rows(self, n_rows: int) -> list[slice]:
        """Split the rows into chunks whose whitened terms fit in the CPU cache.

        Parameters
        ----------
        n_rows
            The number of rows.
        """
        step = max(CHUNK_SIZE // self.targets.size, 64, self.targets.shape[2] // 2)
        return [slice(start, start + step) for start in range(0, n_rows, step)]
