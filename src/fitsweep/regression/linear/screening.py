"""Feature screening: which columns get nonlinear terms and interactions, at any table width."""

from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.linear.terms import Product, multiply_columns
from fitsweep.regression.linear.transforms import FeatureTransform, TargetTransform, is_nonbinary
from fitsweep.tables.dataset import Dataset

# Up to this many features each get a spline and a length scale.
MAX_ACTIVE_FEATURES = 30
_MAX_ACTIVE_LEVELS, _MAX_PRODUCTS, _SHORTLIST_SIZE = 20, 12, 200
_BAND_SIZE = 64


@dataclass(frozen=True)
class Screening:
    """Each field holds column indices.

    active_columns : those that get more than a linear term; in a wide table, the significant ones.
    products : the significant squares and products of two columns.
    log_columns : those whose log may be taken.
    """

    active_columns: tuple[int, ...]
    products: tuple[Product, ...]
    log_columns: tuple[int, ...]


def screen_features(data: Dataset, weights: Array) -> Screening:
    """Select linear terms, and then products, by forward selection. `weights` have a mean of 1."""
    features, roots = np.array(data.feature_indices, dtype=np.int64), np.sqrt(weights)
    z = FeatureTransform.fit_identity(data.x).transform(data.x)
    y = TargetTransform.fit_identity(data.y).transform(data.y) * roots
    constant = roots[:, None] / np.linalg.norm(roots)
    max_linear_count = MAX_ACTIVE_FEATURES - _MAX_PRODUCTS
    linear, basis = select_forward(z * roots[:, None], y, constant, len(features), max_linear_count)

    residuals = (y - basis @ (basis.T @ y)) * roots
    shortlist, pair_count = _shortlist_products(z, residuals, features)
    terms = multiply_columns(z, shortlist) * roots[:, None]
    selected = select_forward(terms, y, basis, pair_count, _MAX_PRODUCTS)[0]
    products = tuple(shortlist[index] for index in selected)

    is_active = (np.bincount(features)[features] < _MAX_ACTIVE_LEVELS) & (np.ptp(z, axis=0) > 0)
    if len(data.features) > MAX_ACTIVE_FEATURES:
        significant = [*linear, *(column for product in products for column in product)]
        is_active &= np.isin(features, features[significant])
    return Screening(tuple(np.flatnonzero(is_active).tolist()), products, _find_log_columns(data))


def _shortlist_products(
    z: Array, residuals: Array, features: Indices
) -> tuple[tuple[Product, ...], int]:
    """List the products z_i z_j that covary most with `residuals`, and count the allowed ones."""
    columns, is_squared = (z / np.maximum(z.std(axis=0), 1e-9)).T.copy(), is_nonbinary(z)
    pairs, scores, pair_count = np.empty((0, 2), dtype=np.int64), np.empty(0), 0
    # In bands of the matrix of all pairs, which a wide table could not hold.
    for start in range(0, len(columns), _BAND_SIZE):
        band = slice(start, start + _BAND_SIZE)
        covariances = np.abs((columns[band] * residuals) @ columns[start:].T)
        is_allowed = np.triu(features[band, None] != features[start:])
        np.fill_diagonal(is_allowed, is_squared[band])
        pair_count += int(np.count_nonzero(is_allowed))
        if len(scores) == _SHORTLIST_SIZE:
            is_allowed &= covariances > scores[-1]
        pairs = np.vstack([pairs, start + np.argwhere(is_allowed)])
        scores = np.concatenate([scores, covariances[is_allowed]])
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST_SIZE]
        pairs, scores = pairs[best], scores[best]
    return tuple(map(tuple, pairs.tolist())), pair_count


def _find_log_columns(data: Dataset) -> tuple[int, ...]:
    """Find the positive columns that vary enough, except dates, whose zero is arbitrary."""
    low, high = data.x.min(axis=0), data.x.max(axis=0)
    is_varied = (low < high / THRESHOLDS.min_log_feature_ratio) & (low > high / 1e100)
    is_number = np.array(
        [data.features[index].kind != "date" for index in data.feature_indices], bool
    )
    return tuple(np.flatnonzero(is_nonbinary(data.x) & (low > 0) & is_varied & is_number).tolist())


def select_forward(
    terms: Array, y: Array, basis: Array, search_size: int, max_count: int
) -> tuple[list[int], Array]:
    """Add the best column of `terms` while it lowers the extended BIC (Chen and Chen, 2008).

    basis : (rows, any), orthonormal columns that are in the model already.
    search_size : the number of columns from which `terms` were taken.

    Returns the selected column indices, and `basis` extended by them.
    """
    selected: list[int] = []
    norms = np.square(terms).sum(axis=0)
    residual_norms = norms - np.square(basis.T @ terms).sum(axis=0)
    residuals = y - basis @ (basis.T @ y)
    penalty, min_rss = np.log(len(y)) + 2 * np.log(max(search_size, 1)), 1e-20 * (y @ y)
    while len(selected) < min(max_count, len(norms)) and (rss := residuals @ residuals) > min_rss:
        is_independent = residual_norms > 1e-8 * norms
        gains = np.square(residuals @ terms) / np.where(is_independent, residual_norms, np.inf)
        best, residual_dof = int(gains.argmax()), len(y) - basis.shape[1] - 1
        if residual_dof < 2 or gains[best] <= -rss * np.expm1(-penalty / residual_dof):
            break
        direction = terms[:, best] - basis @ (basis.T @ terms[:, best])
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        residuals = residuals - direction * (direction @ residuals)
        residual_norms -= np.square(direction @ terms)
        selected.append(best)
    return selected, basis
