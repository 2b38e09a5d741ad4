"""A fixed table as a source: each seed is a random train/test split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fitsweep.core.arrays import Indices, Sample, impute_means
from fitsweep.core.errors import InputError
from fitsweep.sources.source import Draw, Source, check_factor_names
from fitsweep.sources.splits import make_splitter
from fitsweep.tables.dataset import Dataset

# More test rows than this add little precision, and cost time on every seed.
_MAX_DEFAULT_TEST_ROWS = 25_000


@dataclass(frozen=True)
class TableSample(Sample):
    """Rows of a table.

    Parameters
    ----------
    row_indices
        (seeds, rows), the index of each row in the table.
    """

    row_indices: Indices | None = None


class Table(Source):
    """A table that each seed splits into training and test rows.

    Parameters
    ----------
    X
        (rows, features) or (rows,), as an array or any data frame.
    y
        (rows,).
    groups
        A label for each row. The rows of one group stay on one side of every split.
    test_fraction
        The fraction of rows, groups or times in the test set.
    time
        A column name, or a value for each row. Splits then test on later rows than they train on.
    weights
        The weight of each row's squared error.
    """

    data: Dataset
    overlap: float

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        test_fraction: float = 0.25,
        *,
        time: Any = None,
        weights: Any = None,
    ) -> None:
        from fitsweep.tables.frames import build_dataset

        self._set_data(build_dataset(X, y, groups, weights, time), test_fraction)

    @classmethod
    def from_dataset(cls, data: Dataset, test_fraction: float | None = None) -> Self:
        """Build a source from a table that is already parsed.

        Parameters
        ----------
        data
            The table.
        test_fraction
            By default 0.25, reduced on a large table to give at most 25,000 test rows.
        """
        if test_fraction is None:
            row_count = len(data.y)
            test_fraction = min(0.25, _MAX_DEFAULT_TEST_ROWS / row_count) if row_count >= 4 else 0.5
        table = cls.__new__(cls)
        table._set_data(data, test_fraction)
        return table

    def apply_factors(self, factors: Mapping[str, Any]) -> Self:
        check_factor_names(factors, ["test_fraction"])
        if not factors:
            return self
        table = self.from_dataset(self.data, factors["test_fraction"])
        table._factors = dict(factors)
        return table

    def _set_data(self, data: Dataset, test_fraction: float) -> None:
        if len(data.y) < 2:
            raise InputError(f"The table has {len(data.y)} row, and a split needs 2. Add rows.")
        self._constructor_call = (), {}  # releases the caller's copy of the table
        self.data, self.splitter = data, make_splitter(data, test_fraction)
        self.x = impute_means(data.x, axis=0) if np.isnan(data.x).any() else data.x
        self.y, self.feature_names, self.target_name = data.y, data.column_names, data.target
        self.n_test, self.overlap = self.splitter.n_test, self.splitter.overlap

    def draw(self, seeds: Sequence[int], n_train: Sequence[int]) -> Draw:
        return self.splitter.draw(seeds, n_train[-1])

    def get_training_sample(self, draw: Draw, n_train: int) -> Sample:
        return self._take_sample(draw["train_rows"][:, :n_train])

    def get_test_sample(self, draw: Draw) -> Sample:
        return self._take_sample(draw["test_rows"], np.array(draw["n_test"]))

    def check_can_draw(self, seeds: Sequence[int], n_train: int) -> None:
        self.splitter.check_can_draw(seeds, n_train)

    def _take_sample(self, rows: Indices, unpadded_row_counts: Indices | None = None) -> Sample:
        data = self.data
        weights = None if data.weights is None else data.weights.take(rows)
        x = data.x.take(rows, axis=0).swapaxes(1, 2)
        return TableSample(x, data.y.take(rows), unpadded_row_counts, weights, rows)
