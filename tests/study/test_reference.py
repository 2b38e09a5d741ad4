"""Results that were computed independently, in 250-digit arithmetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitsweep as fs
from fitsweep.sources.diabetes import load_glucose

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
CELL = ["n_train", "degree", "alpha"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("sine_trials", fs.Sine()),
        ("sine_1000_seeds", fs.Sine()),
        ("diabetes_glucose_trials", fs.Table(*load_glucose())),
    ],
)
def test_trials_match_the_reference_to_ten_digits(name, source):
    exact = pd.read_csv(REFERENCE / f"{name}.csv")
    by_seed = "seed" in exact
    result = fs.sweep(
        source, exact["degree"], exact["alpha"], exact["n_train"], 5 if by_seed else 1000
    )
    keys = ["seed"] * by_seed + CELL
    exact = exact.set_index(keys)
    actual = (result.trials() if by_seed else result.summary()).set_index(keys)
    np.testing.assert_allclose(
        actual.loc[exact.index, exact.columns], exact, rtol=1e-10, atol=1e-20
    )


@pytest.mark.slow
def test_double_descent_peaks_at_interpolation():
    result = fs.sweep(fs.Sine(), [5, 12, 13, 14, 15, 16, 200], 0, 15, 300, basis="legendre")
    median = result.summary().set_index("degree")["test_mse_median"]
    assert median.idxmax() == 14
    assert 1e8 < median[14] < 1e10
    assert 0.06 < median[200] < 0.11
