"""The rows of one or more groups, laid out for the solver."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array, Indices
from fitsweep.curves.projection import Rows


@dataclass(frozen=True)
class GroupedData:
    """Rows sorted by group and feature, with replicates merged into their weighted mean.

    Merging is exact: a curve's RSS is that of the means plus the pure error.

    Parameters
    ----------
    x : (feature_count, point_count)
    y, root_weights : (point_count,)
    offsets : (group_count + 1,)
        Group g has the points `offsets[g]:offsets[g + 1]`, and at least one.
    pure_error : (group_count,)
        The weighted sum of squares of the replicates about their means.
    row_counts : (group_count,)
        The number of rows before merging.
    """

    x: Array
    y: Array
    root_weights: Array
    offsets: Indices
    pure_error: Array
    row_counts: Indices

    @classmethod
    def from_rows(
        cls, x: Array, y: Array, weights: Array | None = None, groups: Indices | None = None
    ) -> "GroupedData":
        """Sort and merge rows.

        Parameters
        ----------
        x : (row_count, feature_count)
        y : (row_count,)
        weights : (row_count,), optional
            Positive inverse variances, up to a factor.
        groups : (row_count,), optional
            Codes from 0 to group_count - 1, each of which occurs.
        """
        groups = np.zeros(len(y), np.int64) if groups is None else groups
        keys = groups.astype(np.int64)
        for index, column in enumerate(x.T):
            if index:
                keys = np.unique(keys, return_inverse=True)[1]
            ranks, levels = pd.factorize(column, sort=True)
            keys = keys * len(levels) + ranks
        order = np.argsort(keys, kind="stable")
        y, weights = y[order], np.ones(len(y)) if weights is None else weights[order]
        is_first = np.diff(keys[order], prepend=-1) != 0
        points, first_rows = np.cumsum(is_first) - 1, order[is_first]
        point_weights = np.bincount(points, weights)
        means = np.bincount(points, weights * y) / point_weights
        return cls(
            np.ascontiguousarray(x[first_rows].T, float),
            means,
            np.sqrt(point_weights),
            _accumulate_offsets(np.bincount(groups[first_rows])),
            np.bincount(groups[order], weights * np.square(y - means[points])).astype(float),
            np.bincount(groups),
        )

    @property
    def rows(self) -> Rows:
        """The arrays that the kernels take."""
        return self.x, self.y, self.root_weights, self.offsets

    @property
    def group_count(self) -> int:
        return len(self.row_counts)

    @cached_property
    def point_counts(self) -> Indices:
        """The number of distinct feature values in each group."""
        return np.diff(self.offsets)

    @cached_property
    def design_offsets(self) -> Indices:
        """The boundaries of the runs of groups that have equal features and weights."""
        counts = self.point_counts
        if self.group_count == 1:
            return np.arange(2)
        previous = np.arange(len(self.y)) - np.repeat(counts, counts)
        differs = (self.x != self.x[:, previous]).any(axis=0)
        differs |= self.root_weights != self.root_weights[previous]
        is_new = np.logical_or.reduceat(differs, self.offsets[:-1])
        is_new |= np.diff(counts, prepend=0) != 0
        return np.append(np.flatnonzero(is_new), self.group_count)

    def reduce_groups(self, function: np.ufunc, values: Array) -> Array:
        """Reduce `values`, of shape (..., point_count), to (..., group_count) with `function`."""
        return function.reduceat(values, self.offsets[:-1], axis=-1)

    def select_groups(self, groups: Indices) -> "GroupedData":
        """Select the groups with the increasing indices `groups`."""
        if len(groups) == self.group_count:
            return self
        counts = self.point_counts[groups]
        offsets = _accumulate_offsets(counts)
        points = np.arange(offsets[-1]) + np.repeat(self.offsets[groups] - offsets[:-1], counts)
        return self._select_points(points, offsets, groups)

    def subsample_points(self, max_point_count: int) -> "GroupedData":
        """Keep at most `max_point_count` points of each group, by stratified sampling.

        Evenly spaced points would alias a periodic curve.
        """
        if self.point_counts.max() <= max_point_count:
            return self
        counts = np.minimum(self.point_counts, max_point_count)
        offsets = _accumulate_offsets(counts)
        strata = np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)
        jitter = np.random.default_rng(0).uniform(0, 0.999, max_point_count)[strata]
        positions = (strata + jitter) * np.repeat(self.point_counts / counts, counts)
        points = np.repeat(self.offsets[:-1], counts) + positions.astype(np.int64)
        return self._select_points(points, offsets, np.arange(self.group_count))

    def pool_groups(self) -> "GroupedData":
        """Merge all groups into one."""
        pooled = GroupedData.from_rows(self.x.T, self.y, np.square(self.root_weights))
        pure_error = pooled.pure_error + self.pure_error.sum()
        return GroupedData(*pooled.rows, pure_error, self.row_counts.sum(keepdims=True))

    def _select_points(self, points: Indices, offsets: Indices, groups: Indices) -> "GroupedData":
        return GroupedData(
            self.x.take(points, axis=1),
            self.y[points],
            self.root_weights[points],
            offsets,
            self.pure_error[groups],
            self.row_counts[groups],
        )


def _accumulate_offsets(counts: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(counts)])
