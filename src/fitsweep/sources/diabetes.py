"""The diabetes table of Efron, Hastie, Johnstone and Tibshirani (2004), in its original units."""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.sources.table import Table
from fitsweep.tables.dataset import Dataset, Feature

FEATURES = ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6")
GLUCOSE = "s6"


def load_diabetes() -> tuple[Array, Array]:
    """Return the features, (442, 10), and the disease progression a year later, (442,)."""
    from sklearn import datasets

    return datasets.load_diabetes(return_X_y=True, scaled=False)


def load_glucose() -> tuple[Array, Array]:
    """Return blood glucose, (442,), and the disease progression a year later, (442,)."""
    x, y = load_diabetes()
    return x[:, FEATURES.index(GLUCOSE)], y


def load_diabetes_table(test_fraction: float = 0.25) -> Table:
    """Build a source with all ten features.

    Parameters
    ----------
    test_fraction
        The fraction of rows that each seed tests on.
    """
    return _build_table(*load_diabetes(), FEATURES, test_fraction)


def load_glucose_table(test_fraction: float = 0.25) -> Table:
    """Build a source with blood glucose as its only feature.

    Parameters
    ----------
    test_fraction
        The fraction of rows that each seed tests on.
    """
    x, y = load_glucose()
    return _build_table(x[:, None].copy(), y, ("glucose",), test_fraction)


def _build_table(x: Array, y: Array, names: tuple[str, ...], test_fraction: float) -> Table:
    features = tuple(Feature(name, "number") for name in names)
    return Table.from_dataset(
        Dataset(x, y, "progression", features, np.arange(len(y)) + 1), test_fraction
    )
