"""Row weights: each multiplies its row's squared error, and weight 0 removes the row."""

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample


def sort_by_weight(sample: Sample) -> Sample:
    """Sort the rows by descending weight, and turn those of weight 0 into padding.

    Householder reflections lose the digits of low-weight rows unless the high-weight rows come
    first. Padding repeats the first row, so it changes no feature's range and cannot overflow.

    Parameters
    ----------
    sample
        The rows. Without weights they are returned unchanged.
    """
    if sample.weights is None:
        return sample
    weights = sample.row_weights
    order = np.argsort(-weights, axis=1, kind="stable")
    weights = np.take_along_axis(weights, order, axis=1)
    rows = sample.take_rows(np.where(weights > 0, order, order[:, :1]))
    return Sample(rows.x, rows.y, np.count_nonzero(weights, axis=1), weights)


def compute_total_weight(sample: Sample) -> Array | Indices:
    """Compute the denominator of the MSE, (seeds,).

    Parameters
    ----------
    sample
        The rows.
    """
    return sample.row_counts if sample.weights is None else sample.row_weights.sum(axis=1)
