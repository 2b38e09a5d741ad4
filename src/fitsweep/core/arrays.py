"""The array types that the packages exchange."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Domain = tuple[float, float]
# The number of float64 values per chunk that fits in the CPU cache.
CHUNK_SIZE = 1 << 18


def get_subsample_slice(count: int, max_count: int) -> slice:
    """Return a strided slice that selects evenly spaced items.

    Parameters
    ----------
    count : int
        The length of the sequence.
    max_count : int
        The maximum number of items to select.
    """
    return slice(None, None, -(-count // max_count))


def compute_observed_means(x: Array, axis: int) -> Array:
    """Compute means that ignore NaN, with 0 where every value is NaN.

    Parameters
    ----------
    x : ndarray
        The values.
    axis : int
        The axis to average over. It is kept, with length 1.
    """
    is_observed = ~np.isnan(x)
    total = x.sum(axis, where=is_observed, keepdims=True)
    return total / np.maximum(is_observed.sum(axis, keepdims=True), 1)


def impute_means(x: Array, axis: int, training_x: Array | None = None) -> Array:
    """Replace each NaN by the mean of the observed training values of its feature.

    Parameters
    ----------
    x : ndarray
        The values to impute.
    axis : int
        The axis of the rows.
    training_x : ndarray, optional
        The rows from which the means are computed. By default, `x`.
    """
    means = compute_observed_means(x if training_x is None else training_x, axis)
    return np.where(np.isnan(x), means, x)


@dataclass(frozen=True)
class Sample:
    """A batch of data sets, one per seed.

    Parameters
    ----------
    x : ndarray of shape (seed_count, feature_count, row_count)
        The features.
    y : ndarray of shape (seed_count, row_count)
        The target.
    unpadded_row_counts : ndarray of shape (seed_count,), optional
        Each seed's row count, if these differ. Later rows are padding that repeats earlier rows.
    weights : ndarray of shape (seed_count, row_count), optional
        The weights of the squared errors.
    """

    x: Array
    y: Array
    unpadded_row_counts: Indices | None = None
    weights: Array | None = None

    def __post_init__(self) -> None:
        # numba would recompile each kernel for any other memory layout.
        object.__setattr__(self, "x", np.require(self.x, np.float64, ["C", "W"]))
        object.__setattr__(self, "y", np.require(self.y, np.float64, ["C", "W"]))

    @classmethod
    def from_table(cls, x: Array, y: Array, weights: Array | None = None) -> "Sample":
        """Build a batch of one data set.

        Parameters
        ----------
        x : ndarray of shape (row_count, feature_count)
            The features.
        y : ndarray of shape (row_count,)
            The target.
        weights : ndarray of shape (row_count,), optional
            The weights of the squared errors.
        """
        return cls(x.T[None], y[None], weights=None if weights is None else weights[None])

    @property
    def n_seeds(self) -> int:
        """The batch size."""
        return self.y.shape[0]

    @property
    def n_rows(self) -> int:
        """The row count, including padding."""
        return self.y.shape[1]

    @property
    def row_counts(self) -> Indices:
        """Each seed's row count, excluding padding."""
        if self.unpadded_row_counts is None:
            return np.full(self.n_seeds, self.n_rows)
        return self.unpadded_row_counts

    @property
    def row_weights(self) -> Array:
        """`weights`, or 1 if there are none, with 0 for padding."""
        weights = np.ones_like(self.y) if self.weights is None else self.weights
        if self.unpadded_row_counts is None:
            return weights
        return weights * (np.arange(self.n_rows) < self.unpadded_row_counts[:, None])

    @cached_property
    def normalized_weights(self) -> Array:
        """`row_weights`, scaled to sum to 1 for each seed."""
        if self.weights is None and self.unpadded_row_counts is None:
            return np.full(self.y.shape, 1 / self.n_rows)
        return self.row_weights / self.row_weights.sum(axis=1, keepdims=True)

    @property
    def target_mean(self) -> Array:
        """Each seed's weighted mean of `y`."""
        return np.average(self.y, axis=1, weights=self.weights)

    def take_rows(self, row_indices: Indices) -> "Sample":
        """Select rows.

        Parameters
        ----------
        row_indices : ndarray of shape (selected_count,) or (seed_count, selected_count)
            The rows of every seed, or of each seed.
        """
        indices = np.atleast_2d(row_indices)
        return Sample(
            np.take_along_axis(self.x, indices[:, None], axis=2),
            np.take_along_axis(self.y, indices, axis=1),
            weights=None if self.weights is None else np.take_along_axis(self.weights, indices, 1),
        )
