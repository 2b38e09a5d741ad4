import numpy as np
import pandas as pd
import pytest

from fitsweep.regression.inspection.leakage import describe_target_leakage
from fitsweep.tables.frames import build_dataset

X = np.random.default_rng(0).uniform(1, 10, (150, 3))
NOISE = np.random.default_rng(5).standard_normal(150)


@pytest.mark.parametrize(
    "derive", [np.log, np.sqrt, lambda y: np.round(100 / y, 1), lambda y: (y - 15) ** 2]
)
def test_function_of_the_target_is_reported_as_leakage(derive):
    y = 2 * X[:, 0] + X[:, 1] + NOISE
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "derived": derive(y)})
    (message,) = describe_target_leakage(build_dataset(table, y))
    assert "'derived' is almost exactly a function of 'y'" in message


def test_precise_cause_is_not_reported_as_leakage():
    assert not describe_target_leakage(build_dataset(X[:, 0], 2 * X[:, 0] + 1e-6 * NOISE))
    assert not describe_target_leakage(build_dataset(X, X[:, 0] + 0.03 * NOISE))
    assert not describe_target_leakage(build_dataset(X, 100 * X[:, 0] + X[:, 1] + 0.1 * NOISE))
