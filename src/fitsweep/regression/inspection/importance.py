"""Hierarchical permutation importance: the share of the target's variance that a feature explains.

Permuting a set of features raises the test MSE by twice the variance that they explain. Permuting
one of several correlated features creates unrealistic rows, on which coefficients that cancel no
longer do. So the features are clustered by rank correlation. The root cluster's importance is its
permutation loss, and each cluster divides its own between its children by their permutation losses.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import linkage

from fitsweep.core.arrays import Array, Indices
from fitsweep.regression.inspection.effects import PredictFunction
from fitsweep.regression.preprocessing.pilot import compute_ranks, standardize_columns
from fitsweep.sources.splits import make_splitter
from fitsweep.tables.dataset import Dataset

if TYPE_CHECKING:
    from fitsweep.regression.fitting import TableFit

_TEST_FRACTION, _MAX_SPLITS, _MIN_ROWS = 0.25, 6, 4
_MAX_TRAINING_ROWS, _MIN_TEST_ROWS, _CORRELATION_ROWS = 20_000, 400, 500
# Budgets of predicted rows: in total, for one cluster, and for screening a wide table's features.
_MAX_PREDICTIONS, _MAX_PREDICTIONS_PER_CLUSTER, _SCREENING_PREDICTIONS = 30_000, 3000, 8000
# A test row is repeated with other permutations only within this budget of feature values.
_MAX_REPEATED_CELLS = 100_000
_MAX_LEAVES, _SPLIT_FACTOR = 30, 4


def compute_importance(fitted: "TableFit", data: Dataset) -> dict[str, float]:
    """Compute each feature's share of the target's variance, largest first. They sum to about R².

    Parameters
    ----------
    fitted : the model, which is refitted to the training rows of each split.
    data : the rows to split. The result is empty if they are too few.
    """
    splitter = make_splitter(data, _TEST_FRACTION)
    if len(data.y) < _MIN_ROWS or splitter.n_units < 2:
        return {}
    rng, feature_indices = np.random.default_rng(0), np.array(data.feature_indices, dtype=np.int64)
    sample = data.x[rng.permutation(len(data.y))[:_CORRELATION_ROWS]]
    # The least sensitive features of a wide table share the last leaf, by their sensitivities.
    leaves, sensitivities = np.arange(len(data.features)), np.ones(len(data.features))
    if len(leaves) > _MAX_LEAVES:
        sensitivities = _compute_sensitivities(fitted.predict, sample, feature_indices, len(leaves))
        leaves = np.minimum(np.argsort(np.argsort(-sensitivities, kind="stable")), _MAX_LEAVES - 1)
    column_leaves = leaves[feature_indices]
    children, distances = _build_correlation_tree(sample, column_leaves, leaves.max() + 1)
    clusters = list(np.eye(len(children) + 1, dtype=bool))
    for left, right in children:
        clusters.append(clusters[left] | clusters[right])

    split_count = min(math.ceil(_MIN_TEST_ROWS / splitter.n_test), _MAX_SPLITS)
    row_count = min(_MAX_PREDICTIONS // len(clusters), _MAX_PREDICTIONS_PER_CLUSTER) // split_count
    row_count = min(row_count, max(splitter.n_test, _MAX_REPEATED_CELLS // data.x.shape[1]))
    losses = np.zeros(len(clusters))
    for seed in range(split_count):
        train, test = splitter.split(seed)
        predict = fitted.refit_candidate(data.take_rows(train[:_MAX_TRAINING_ROWS])).predict
        rows = data.take_rows(np.resize(rng.permutation(test), row_count))
        donors = data.x[np.resize(rng.permutation(len(data.y)), row_count)]
        permuted = (np.where(cluster[column_leaves], donors, rows.x) for cluster in clusters)
        losses += _compute_permutation_losses(predict, rows, permuted, data.y) / split_count

    leaf_shares = _compute_cluster_shares(np.maximum(losses, 0), children, distances)[leaves]
    shares = leaf_shares * sensitivities / np.bincount(leaves, sensitivities)[leaves]
    order = np.argsort(-shares, kind="stable")
    return {data.features[index].label: float(shares[index]) for index in order}


def _compute_sensitivities(
    predict: PredictFunction, sample: Array, feature_indices: Indices, feature_count: int
) -> Array:
    """Compute the mean squared change in the prediction from permuting each feature alone.

    By adaptive group testing, so that the cost is not quadratic in `feature_count`: features are
    permuted in groups, and only the most sensitive groups are split and permuted again. The
    members of any other group get equal shares of its change.
    """
    group_count = _MAX_LEAVES * _SPLIT_FACTOR
    round_count = 1 + max(math.ceil(math.log(feature_count / group_count, _SPLIT_FACTOR)), 0)
    budget = _SCREENING_PREDICTIONS // (min(feature_count, group_count) * round_count)
    row_count = min(max(budget, 8), len(sample) - 1)
    rows, donors = sample[:row_count], sample[1 : row_count + 1]
    baseline, sensitivities = predict(rows), np.empty(feature_count)
    features = np.arange(feature_count)
    for _ in range(round_count):
        groups = np.array_split(features, min(group_count, len(features)))
        is_permuted = np.array([np.isin(feature_indices, group) for group in groups])
        predictions = [
            predict(np.concatenate(np.where(batch[:, None], donors, rows)))
            for batch in np.array_split(is_permuted, _SPLIT_FACTOR)
        ]
        changes = np.square(np.concatenate(predictions).reshape(-1, row_count) - baseline)
        sizes, totals = np.array(list(map(len, groups))), changes.mean(axis=1)
        sensitivities[features] = np.repeat(totals / sizes, sizes)
        best = np.argsort(-totals, kind="stable")[:_MAX_LEAVES]
        features = np.sort(np.concatenate([groups[index] for index in best]))
    return sensitivities + 1e-300


def _build_correlation_tree(x: Array, leaves: Indices, leaf_count: int) -> tuple[Indices, Array]:
    """Return each merge's two children and their distance, 1 - |rank correlation|.

    As in `scipy.cluster.hierarchy.linkage`, leaves are numbered first, and then the merges.
    """
    if leaf_count == 1:
        return np.empty((0, 2), dtype=np.int64), np.empty(0)
    ranks = standardize_columns(compute_ranks(x))
    correlations = np.zeros((leaf_count, leaf_count))
    # The upper triangle has no row for the last leaf, which holds most columns of a wide table.
    rows = leaves < leaf_count - 1
    by_column = np.abs(ranks[:, rows].T @ ranks) / len(x)
    np.maximum.at(correlations, (leaves[rows, None], leaves), by_column)
    merges = linkage(np.maximum(1 - correlations[np.triu_indices(leaf_count, 1)], 0), "average")
    return merges[:, :2].astype(np.int64), merges[:, 2]


def _compute_permutation_losses(
    predict: PredictFunction, rows: Dataset, permuted: Iterator[Array], y: Array
) -> Array:
    """Compute half the increase in MSE for each permuted x, relative to the variance of y."""
    low, high, sd = y.min(), y.max(), y.std() or 1.0

    def compute_relative_mse(x: Array) -> float:
        # A polynomial can diverge on a permuted row that is far from the data.
        residuals = (np.clip(predict(x), low, high) - rows.y) / sd
        return float(np.average(np.square(residuals), weights=rows.weights))

    return (np.array(list(map(compute_relative_mse, permuted))) - compute_relative_mse(rows.x)) / 2


def _compute_cluster_shares(losses: Array, children: Indices, distances: Array) -> Array:
    """Divide the loss of the root, which is the last cluster, among all clusters.

    The loss of correlated effects grows as the square of their sum, which favors the larger child.
    So a child's weight is loss**distance * additive_loss**(1 - distance), where its additive loss
    is the sum of its own children's, capped at its loss.
    """
    merges = list(enumerate(zip(children, distances, strict=True), start=len(children) + 1))
    additive_losses, shares = losses.copy(), losses.copy()
    for parent, (pair, _) in merges:
        additive_losses[parent] = min(losses[parent], additive_losses[pair].sum())
    for parent, (pair, distance) in reversed(merges):
        weights = (losses[pair] + 1e-12) ** distance
        weights *= (additive_losses[pair] + 1e-12) ** (1 - distance)
        shares[pair] = shares[parent] * (weights / weights.sum())
    return shares
