"""The result files that git tracks."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor
from studies import compute_findings

import fitsweep as fs
from fitsweep.regression.config import ModelConfig
from fitsweep.study.export import round_significant, write_results


@given(st.integers(10**7, 10**8 - 1), st.integers(-20, 20), st.sampled_from([1, -1]))
def test_rounding_errors_never_break_a_tie(digits, exponent, sign):
    tie = sign * float(f"{digits}5e{exponent}")
    nearby = tie + np.spacing(tie) * np.arange(-100, 101)
    assert set(map(round_significant, nearby)) == {sign * float(f"{digits}0e{exponent}")}


@pytest.mark.parametrize(
    ("value", "expected"),
    [(5889.36775, 5889.3677), (5889.367751, 5889.3678), (1.0, 1.0), (0.0, 0.0), (np.inf, np.inf)],
)
def test_other_numbers_round_to_the_nearest(value, expected):
    assert round_significant(value) == expected


def test_axis_values_are_unrounded_and_formulas_are_escaped(tmp_path):
    methods = {
        "=ridge": fs.models.Polynomial([3], [0.123456789012]),
        "tree": fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[2, None]),
    }
    write_results(tmp_path, [compute_findings(fs.Sine(), methods, [25], 5)], {"title": "A"})
    summary = pd.read_csv(tmp_path / "summary.csv", dtype=str, keep_default_na=False)
    assert summary.iloc[:, :5].to_numpy().tolist() == [
        ["25", "'=ridge", "3", "0.123456789012", ""],
        ["25", "tree", "", "", "2"],
        ["25", "tree", "", "", "None"],
    ]
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    best = summary["test_mse_mean"].astype(float).idxmin()
    assert metrics["test_mse"] == float(summary["test_mse_mean"][best])
    assert metrics["model"] == summary["model"][best].lstrip("'")


@pytest.mark.parametrize(("family", "is_stored"), [("polynomial", False), ("spline", True)])
@pytest.mark.slow
def test_selection_errors_are_stored_unless_selected_from_the_grid(family, is_stored, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    grid = fs.models.Polynomial([1], [0])
    findings = compute_findings(fs.Table(x, y), grid, [20], 2, config=ModelConfig(family))
    write_results(tmp_path, [findings], {"model": {"family": family}})
    assert bool(json.loads((tmp_path / "study.json").read_bytes())["procedure"]) == is_stored
