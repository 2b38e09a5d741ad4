"""Significance tests for large residuals: against a heavy tail, and for clusters and seasons."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import gammaln

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.preprocessing.pilot import compute_ranks

# Hill's estimate on the top quarter of a normal sample is about this. No tail is taken as lighter.
_MIN_TAIL_INDEX = 0.25
_JOINT_COLUMN_COUNTS, _JOINT_NEIGHBOR_COUNT = (2, 5), 3


def find_tail_outliers(
    sizes: Array, false_discovery_rate: float, min_size: float = 0, group_size: float = 1
) -> Indices:
    """Find the sizes that are too large for the Pareto tail of the smaller ones.

    For each k, the k largest are set aside and Hill's estimator is fitted to the top quarter of
    the rest. Log excesses of a Pareto tail are exponential, so with a gamma prior on their rate
    the predictive distribution is Lomax. Benjamini and Hochberg's step-up rule selects k.

    Parameters
    ----------
    sizes : (count,), not negative.
    false_discovery_rate : the tolerated ratio of expected to observed exceedances.
    min_size : no size up to this is an outlier.
    group_size : the number of sizes that share an error, and so count as one discovery.

    Returns the indices of the outliers, largest first.
    """
    order = np.argsort(-sizes, kind="stable")
    logs = np.log(np.maximum(sizes[order], 1e-300))
    sums = np.r_[0, logs.cumsum()]
    counts = 1 + np.arange(max(int(THRESHOLDS.max_outlier_fraction * len(sizes)), 1))
    tail_counts = (len(sizes) - counts) // 4
    thresholds = logs[counts + tail_counts]
    excess_sums = sums[counts + tail_counts] - sums[counts] - tail_counts * thresholds

    prior_index, prior_count = THRESHOLDS.tail_index_prior
    shapes = tail_counts + prior_count
    scales = np.maximum(excess_sums + prior_count * prior_index, shapes * _MIN_TAIL_INDEX)
    expected_counts = (tail_counts + 1) * (1 + (logs[counts - 1] - thresholds) / scales) ** -shapes
    is_rejected = expected_counts <= false_discovery_rate * np.maximum(counts / group_size, 1)
    return order[: counts[is_rejected & (sizes[order[counts - 1]] > min_size)].max(initial=0)]


def is_clustered(suspects: Indices, sizes: Array, x: Array) -> Mask:
    """Test whether each suspect lies in a larger cluster of similar residuals than chance gives.

    Errors strike rows at random, so a cluster is structure that the fit lacks: a peak, a step, a
    season or agreeing replicates. This is a scan statistic: the expected number of chance
    clusters of the observed size, over all neighbor graphs, bounds its p-value.

    Parameters
    ----------
    suspects : the indices of the rows to test.
    sizes : (rows,), the absolute residuals.
    x : (rows, columns), the coordinates in which rows are neighbors.
    """
    row_count, ratio = len(sizes), THRESHOLDS.cluster_size_ratio
    similar_counts = row_count - np.searchsorted(np.sort(sizes), sizes[suspects] / ratio)
    log_chances = []
    for neighbors, branching, choice_count in _iter_neighbor_graphs(suspects, x):
        rows = np.broadcast_to(suspects[:, None], neighbors.shape)
        is_edge = (ratio * sizes[neighbors] > sizes[rows]) & (
            ratio * sizes[rows] > sizes[neighbors]
        )
        edges = np.ones(is_edge.sum()), (rows[is_edge], neighbors[is_edge])
        labels = connected_components(coo_array(edges, (row_count, row_count)), directed=False)[1]
        steps = np.bincount(labels)[labels[suspects]] - 1
        log_chance = _compute_log_draw_chance(
            np.maximum(similar_counts - 1, steps), row_count - 1, steps
        )
        log_chances.append(log_chance + steps * np.log(branching) + np.log(choice_count))
    level = THRESHOLDS.cluster_significance / (len(suspects) * len(log_chances))
    return np.min(log_chances, axis=0) < np.log(level)


def is_seasonal(suspects: Indices, phases: Array) -> Mask:
    """Test whether each suspect's phase is suspect in every cycle, more often than chance gives.

    This needs only two cycles, which are too few for `is_clustered`.

    Parameters
    ----------
    suspects : the indices of the rows to test.
    phases : (rows,), equal for rows that are a whole number of cycles apart.
    """
    _, labels, counts = np.unique(phases, return_inverse=True, return_counts=True)
    sizes = counts[labels[suspects]]
    is_complete = np.bincount(labels[suspects])[labels[suspects]] == sizes
    log_chances = _compute_log_draw_chance(
        len(suspects), len(phases), np.where(is_complete, sizes, 0)
    )
    return log_chances + np.log(len(phases) / sizes) < np.log(THRESHOLDS.cluster_significance)


def _compute_log_draw_chance(marked_count: Indices | int, total: int, draw_count: Indices) -> Array:
    """Compute the log chance that every draw, without replacement, is of a marked row."""
    marked = gammaln(marked_count + 1) - gammaln(marked_count - draw_count + 1)
    return marked - gammaln(total + 1) + gammaln(total - draw_count + 1)


def _iter_neighbor_graphs(suspects: Indices, x: Array) -> Iterator[tuple[Indices, int, int]]:
    """Yield the suspects' neighbors in each column, and in those where they are most concentrated.

    With each graph come the number of ways in which a cluster can grow by a row, and the number
    of graphs from which it was selected.
    """
    # Ties are broken at random, as errors may well be adjacent in the file.
    ranks = compute_ranks(x)
    ranks = ranks + np.random.default_rng(0).uniform(0, 1e-9, x.shape)
    for column in ranks.T:
        order = np.argsort(column)
        positions = np.searchsorted(column[order], column[suspects])
        yield order[np.clip(positions[:, None] + [-1, 1], 0, len(x) - 1)], 1, 1
    columns = np.argsort(ranks[suspects].std(axis=0) / ranks.std(axis=0))
    for count in sorted({min(count, len(columns)) for count in _JOINT_COLUMN_COUNTS} - {1}):
        points = ranks[:, columns[:count]]
        nearest = KDTree(points).query(points[suspects], 1 + _JOINT_NEIGHBOR_COUNT)[1]
        yield np.asarray(nearest)[:, 1:], _JOINT_NEIGHBOR_COUNT, math.comb(len(columns), count)
