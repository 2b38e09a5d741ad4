"""The schemes and the deletion formula, against refits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitsweep.regression.candidates.base import Candidate
from fitsweep.regression.candidates.polynomial import PolynomialCandidate, build_least_squares_spec
from fitsweep.regression.cross_validation import (
    LeaveOneGroupOut,
    LeaveOneOut,
    compute_deleted_residuals,
    select_scheme,
)
from fitsweep.tables.frames import build_dataset


def simulate_table(seed, group_count):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=(40, 2)), rng.uniform(0.2, 5, 40)
    groups = np.r_[np.arange(24) % group_count, rng.integers(group_count, size=16)]
    return build_dataset(x, x[:, 0] ** 2 + rng.normal(size=40), groups, weights)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(seed=st.integers(0, 1000), group_count=st.integers(2, 24), degree=st.integers(0, 2))
def test_deletion_formula_equals_refitting_without_each_group(seed, group_count, degree):
    data = simulate_table(seed, group_count)
    candidate = PolynomialCandidate(build_least_squares_spec(data, degree))
    shortcut = candidate.cross_validate(data, LeaveOneGroupOut())
    refitted = Candidate.cross_validate(candidate, data, LeaveOneGroupOut())
    np.testing.assert_allclose(
        shortcut.out_of_fold_predictions, refitted.out_of_fold_predictions, atol=1e-9
    )
    assert shortcut.effective_parameters == pytest.approx(refitted.effective_parameters)


def test_row_that_alone_determines_a_coefficient_is_predicted_by_the_mean():
    rng = np.random.default_rng(0)
    data = build_dataset(np.c_[rng.normal(size=10), np.arange(10) == 4], rng.normal(size=10))
    fit = PolynomialCandidate(build_least_squares_spec(data, 1)).cross_validate(data, LeaveOneOut())
    assert fit.out_of_fold_predictions[4] == pytest.approx(np.delete(data.y, 4).mean())


@pytest.mark.parametrize("dependence", ["none", "groups", "times"])
def test_baseline_is_the_mean_of_each_folds_training_rows(dependence):
    data = simulate_table(0, 7)
    times = np.arange(40.0) if dependence == "times" else None
    data = replace(data, groups=data.groups if dependence == "groups" else None, times=times)
    scheme, expected = select_scheme(data), np.full(40, np.nan)
    for train, test in scheme.iter_splits(data):
        assert not (train & test).any()
        expected[test] = np.average(data.y[train], weights=data.weights[train])
    np.testing.assert_allclose(scheme.predict_baseline(data), expected)


@pytest.mark.parametrize("fold_size", [1, 2])
def test_leverage_of_one_gives_nan_however_it_is_rounded(fold_size):
    leverages = np.r_[0.5, 1 + np.arange(-100, 101) * np.finfo(float).eps]
    terms = np.zeros((len(leverages), fold_size, 2))
    terms[:, 0, 0] = 1
    weights, folds = leverages.repeat(fold_size), np.arange(len(leverages)).repeat(fold_size)
    deleted = compute_deleted_residuals(
        lambda rows: (np.ones(len(rows)), terms.reshape(-1, 2)[rows]), weights, folds, 2
    )
    assert deleted[0] == pytest.approx(2)
    assert np.isnan(deleted[fold_size:]).all()
