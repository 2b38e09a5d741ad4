"""Quick least-squares fits, for examining a table before a model has been selected."""

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame

from fitsweep.core.arrays import Array, Mask

_MAX_TERMS, _MAX_TERMS_PER_COLUMN, _ROWS_PER_TERM = 60, 9, 3.5
# On terms of unit size, this makes a collinear design solvable and biases no other.
_RIDGE_PENALTY = 1e-8


def compute_ranks(x: Array) -> Array:
    """Rank `x` along its first axis, within (-1, 1). Ties get their mean rank, and NaN gets 0."""
    ranks = DataFrame(x).rank().to_numpy().reshape(x.shape)
    return np.nan_to_num((2 * ranks - 1) / np.maximum((~np.isnan(x)).sum(axis=0), 1) - 1)


def standardize_columns(x: Array) -> Array:
    """Scale `x` to mean 0 and SD 1 along its first axis. A constant column becomes 0."""
    centered = x - x.mean(axis=0)
    centered /= np.where(np.ptp(x, axis=0) > 0, np.abs(centered).max(axis=0), np.inf)
    return centered / np.maximum(centered.std(axis=0), 1e-300)


def build_additive_terms(x: Array, max_count: int = _MAX_TERMS_PER_COLUMN) -> list[Array]:
    """Expand each column into as many terms as the number of rows supports.

    Powers of a column follow a curve to the ends of its range, and Legendre polynomials of its
    ranks are flexible where the rows are dense.

    Parameters
    ----------
    x : (rows, columns), without NaN.
    max_count : the largest number of terms for one column.

    Returns a (rows, terms) array for each column.
    """
    supported_count = min(len(x) / _ROWS_PER_TERM, _MAX_TERMS) // max(x.shape[1], 1)
    count = int(np.clip(supported_count, 1, max_count))
    blocks = []
    for column, z, ranks in zip(x.T, standardize_columns(x).T, compute_ranks(x).T, strict=True):
        terms = [z, z**2, z**3, *np.polynomial.legendre.legvander(ranks, count).T[1:]]
        if column.min() > 0:
            terms[1:3] = np.log(column), z**2, column.min() / column, z**3
        # With a term for each distinct value, the fit would interpolate every unreplicated row.
        blocks.append(np.column_stack(terms[: min(count, (len(np.unique(ranks)) + 1) // 2)]))
    return blocks


@dataclass(frozen=True)
class PilotFit:
    """A weighted least-squares fit to some of the rows, with the residuals of all of them.

    center, scale : (terms,), by which the terms are standardized.
    coefficients, inverse_gram : of the constant and the standardized terms.
    residuals : (rows,), in the units of y.
    standardized_residuals : (rows,), divided by their SD under noise of variance 1 / weight.
    residual_sd : that of a row of weight 1.
    """

    center: Array
    scale: Array
    coefficients: Array
    inverse_gram: Array
    residuals: Array
    standardized_residuals: Array
    residual_sd: float
    residual_dof: float
    bic: float

    @classmethod
    def fit(
        cls, terms: Array, y: Array, is_fitted: Mask | None = None, weights: Array | None = None
    ) -> "PilotFit":
        """Fit y by a constant and `terms`.

        Parameters
        ----------
        terms : (rows, terms).
        y : (rows,).
        is_fitted : (rows,), by default every row.
        weights : (rows,), inverse variances near 1.
        """
        is_fitted = np.ones(len(y), dtype=bool) if is_fitted is None else is_fitted
        weights = np.ones(len(y)) if weights is None else weights
        center, span = terms[is_fitted].mean(axis=0), np.ptp(terms[is_fitted], axis=0)
        scale = np.where(span > 0, span, 1)
        design, offset = _add_constant((terms - center) / scale), y[is_fitted].mean()
        weighted = design[is_fitted].T * weights[is_fitted]
        gram = weighted @ design[is_fitted]
        inverse_gram = np.linalg.inv(gram + _RIDGE_PENALTY * np.eye(len(gram))).astype(float)
        coefficients = inverse_gram @ (weighted @ (y[is_fitted] - offset))
        coefficients[0] += offset
        residuals, variances = y - design @ coefficients, np.vecdot(design @ inverse_gram, design)

        row_count, parameter_count = is_fitted.sum(), (weights * variances)[is_fitted].sum()
        rss = max(float(weights[is_fitted] @ np.square(residuals[is_fitted])), 1e-300)
        dof = max(row_count - parameter_count, 1e-3)
        return cls(
            center,
            scale,
            coefficients,
            inverse_gram,
            residuals,
            standardize_residuals(residuals, variances, weights, is_fitted),
            np.sqrt(rss / dof),
            dof,
            row_count * np.log(rss / row_count) + parameter_count * np.log(row_count),
        )

    def predict(self, terms: Array) -> tuple[Array, Array]:
        """Return the predictions at `terms`, and their variances over the noise variance."""
        design = _add_constant((terms - self.center) / self.scale)
        return design @ self.coefficients, np.vecdot(design @ self.inverse_gram, design)


def standardize_residuals(
    residuals: Array, variances: Array, weights: Array, is_fitted: Mask
) -> Array:
    """Divide each residual by its SD, which has the same distribution whether fitted or not.

    Parameters
    ----------
    residuals, weights, is_fitted : (rows,).
    variances : (rows,), those of the predictions, over the noise variance.
    """
    leverages = weights * np.abs(variances)
    factors = np.where(is_fitted, np.maximum(1 - leverages, 1e-12), 1 + leverages)
    return residuals * np.sqrt(weights / factors)


def _add_constant(terms: Array) -> Array:
    return np.column_stack([np.ones(len(terms)), terms])
