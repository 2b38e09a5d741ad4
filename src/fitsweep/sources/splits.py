"""Random train/test splits of a table: by rows, by groups, or by time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from fitsweep.core.arrays import Indices
from fitsweep.core.checks import check_number
from fitsweep.core.errors import InputError
from fitsweep.sources.source import Draw
from fitsweep.tables.dataset import Dataset

# The number of non-overlapping test windows in the test period of a split by time.
TIME_WINDOW_COUNT = 5


class Splitter(ABC):
    """Splits a table into whole units: rows, groups, or the rows of one time.

    Parameters
    ----------
    units
        (rows,), the unit of each row, numbered from 0.
    test_fraction
        The fraction of units in the test set.
    min_test_units
        The minimum number of units in the test set.

    Attributes
    ----------
    n_test
        The maximum number of test rows of a seed.
    overlap
        Splits share rows, so the variance of their mean error is SD² (1 / seeds + overlap).
    """

    unit: str
    n_test: int
    overlap: float

    def __init__(self, units: Indices, test_fraction: float, min_test_units: int = 1) -> None:
        self.test_fraction = check_number(test_fraction, "test_fraction", 0, 1)
        self.units, self.unit_sizes = units, np.bincount(units)
        self.n_rows, self.n_units = len(units), len(self.unit_sizes)
        # As a double, 0.29 is just under 29 / 100.
        self.n_test_units = max(
            math.floor(test_fraction * self.n_units * (1 + 1e-14)), min_test_units
        )

    @abstractmethod
    def split(self, seed: int) -> tuple[Indices, Indices]:
        """Return the training rows, of which size N uses the first N, and the test rows.

        Parameters
        ----------
        seed
            The seed number.
        """

    @abstractmethod
    def compute_max_train_size(self, seeds: Sequence[int]) -> int:
        """Compute the largest training size that every seed can supply.

        Parameters
        ----------
        seeds
            The seed numbers.
        """

    def draw(self, seeds: Sequence[int], n_train: int) -> Draw:
        """Split the table for each seed.

        Parameters
        ----------
        seeds
            The seed numbers.
        n_train
            The number of training rows to keep.

        Returns
        -------
        Draw
            train_rows, (seeds, n_train); test_rows, (seeds, n_test), padded by repeating the last;
            and n_test, (seeds,), the unpadded counts.
        """
        row_type = np.min_scalar_type(self.n_rows)
        train = np.empty((len(seeds), n_train), row_type)
        test = np.empty((len(seeds), self.n_test), row_type)
        test_counts = np.empty(len(seeds), dtype=np.int64)
        for index, seed in enumerate(seeds):
            train_rows, test_rows = self.split(seed)
            train[index], test_counts[index] = train_rows[:n_train], len(test_rows)
            test[index, : len(test_rows)], test[index, len(test_rows) :] = test_rows, test_rows[-1]
        return {"train_rows": train, "test_rows": test, "n_test": test_counts}

    def check_can_draw(self, seeds: Sequence[int], n_train: int) -> None:
        """Raise InputError if a split is empty, or has too few training rows.

        Parameters
        ----------
        seeds
            The seed numbers.
        n_train
            The largest training size.
        """
        if not 0 < self.n_test_units < self.n_units:
            raise InputError(
                f"has {self.test_fraction:g}, which holds out {self.n_test_units} of "
                f"{self.n_units} {self.unit}s. Choose one that leaves {self.unit}s on both sides.",
                "test_fraction",
            )
        if n_train > (max_size := self.compute_max_train_size(seeds)):
            raise InputError(
                f"has {n_train}, but only {max_size} of {self.n_rows} rows are left after the test "
                "split. Lower it, or lower test_fraction.",
                "n_train",
            )


class RowSplitter(Splitter):
    """Shuffles the rows. The overlap is that of Nadeau and Bengio (2003).

    Parameters
    ----------
    n_rows
        The number of rows.
    test_fraction
        The fraction of units in the test set.
    """

    unit = "row"

    def __init__(self, n_rows: int, test_fraction: float) -> None:
        super().__init__(np.arange(n_rows), test_fraction, min_test_units=0)
        self.n_test = self.n_test_units
        self.overlap = self.n_test / max(n_rows - self.n_test, 1)

    def split(self, seed: int) -> tuple[Indices, Indices]:
        order = np.random.default_rng(seed).permutation(self.n_rows)
        return order[: self.n_rows - self.n_test], order[self.n_rows - self.n_test :]

    def compute_max_train_size(self, seeds: Sequence[int]) -> int:
        return self.n_rows - self.n_test


class GroupSplitter(Splitter):
    """Shuffles whole groups. The overlap is that of `RowSplitter`, counting groups.

    Parameters
    ----------
    groups
        (rows,), the group of each row.
    test_fraction
        The fraction of units in the test set.
    """

    unit = "group"

    def __init__(self, groups: Indices, test_fraction: float) -> None:
        super().__init__(np.unique(groups, return_inverse=True)[1], test_fraction)
        self.n_test = int(np.sort(self.unit_sizes)[-self.n_test_units :].sum())
        self.overlap = self.n_test_units / max(self.n_units - self.n_test_units, 1)

    def split(self, seed: int) -> tuple[Indices, Indices]:
        order, train_count = self._shuffle_groups(seed)
        rows = np.argsort(np.argsort(order)[self.units], kind="stable")
        return rows[:train_count], rows[train_count:]

    def compute_max_train_size(self, seeds: Sequence[int]) -> int:
        return min(self._shuffle_groups(seed)[1] for seed in seeds)

    def _shuffle_groups(self, seed: int) -> tuple[Indices, int]:
        """Return this seed's permutation of the groups, and its number of training rows."""
        order = np.random.default_rng(seed).permutation(self.n_units)
        return order, int(self.unit_sizes[order[: -self.n_test_units]].sum())


class TimeSplitter(Splitter):
    """Tests on a random window of the latest times, and trains on the rows before it.

    The training rows are in reverse time order, so that every size ends where the window starts.

    Parameters
    ----------
    times
        (rows,), the rank of each row's time, from 0.
    test_fraction
        The fraction of the times, at the end, in which windows lie.
    """

    unit = "time"
    # Two random windows share 23% of their rows on average, which implies 0.23 / 0.77. The value
    # is higher because only five windows are disjoint, they share training rows, and their errors
    # are autocorrelated. benchmarks/intervals.py measures the coverage.
    overlap = 1.0

    def __init__(self, times: Indices, test_fraction: float) -> None:
        super().__init__(times, test_fraction)
        self._order = np.argsort(times, kind="stable")
        edges = np.concatenate([[0], np.cumsum(self.unit_sizes)])[
            self.n_units - self.n_test_units :
        ]
        window_length = math.ceil(self.n_test_units / TIME_WINDOW_COUNT)
        self._starts, self._ends = edges[:-window_length], edges[window_length:]
        self.n_test = int((self._ends - self._starts).max())

    def split(self, seed: int) -> tuple[Indices, Indices]:
        window = np.random.default_rng(seed).integers(len(self._starts))
        return self._order[: self._starts[window]][::-1], self._order[
            self._starts[window] : self._ends[window]
        ]

    def compute_max_train_size(self, seeds: Sequence[int]) -> int:
        return int(self._starts[0])


def make_splitter(data: Dataset, test_fraction: float) -> Splitter:
    """Select the splitter that keeps dependent rows out of each other's training sets.

    Parameters
    ----------
    data
        The table.
    test_fraction
        The fraction of units in the test set.
    """
    check_single_split_scheme(data)
    if data.times is not None:
        return TimeSplitter(np.unique(data.times, return_inverse=True)[1], test_fraction)
    if data.groups is not None:
        return GroupSplitter(data.groups, test_fraction)
    return RowSplitter(len(data.y), test_fraction)


def check_single_split_scheme(data: Dataset) -> None:
    """Raise InputError if the table has both groups and times.

    Parameters
    ----------
    data
        The table.
    """
    if data.times is not None and data.groups is not None:
        raise InputError(
            f"has {data.time!r}, but the rows have groups too. Keep the time to evaluate "
            "forecasts, or the groups to evaluate predictions for new groups.",
            "time",
        )
