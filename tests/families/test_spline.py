"""Splines against scikit-learn's basis, solved in 60-digit arithmetic."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import SplineTransformer
from studies import draw_trial

import fitsweep as fs
from fitsweep.families.spline.basis import evaluate_spline_basis


def compute_exact_mse(train, test, knots, alpha):
    """A tiny ridge term gives the limit alpha -> 0, and identifies the features' intercepts."""
    (x, y, weights), (test_x, test_y, test_weights) = train, test
    designs, penalties = [], []
    for train_column, test_column in zip(x.T[..., None], test_x.T[..., None], strict=True):
        column = np.vstack([train_column, test_column])
        if len(np.unique(train_column)) > 2:
            splines = SplineTransformer(knots, 3, extrapolation="linear").fit(train_column)
            designs.append(splines.transform(column))
            penalties.append(np.diff(np.eye(knots + 2), 2, axis=0))
        elif np.ptp(train_column):
            designs.append(column)
            penalties.append(np.zeros((0, 1)))
    design = np.hstack([*designs, np.ones((len(column), 1))])
    penalty, start = np.zeros((design.shape[1],) * 2), 0
    for block in penalties:
        columns = slice(start, start := start + block.shape[1])
        penalty[columns, columns] = block.T @ block
    with mpmath.workdps(60):
        a = mpmath.matrix(design[: len(y)] * np.sqrt(weights)[:, None])
        system = a.T * a + mpmath.matrix(penalty) * (alpha or 1e-20) + mpmath.eye(a.cols) * 1e-22
        solution = mpmath.lu_solve(system, a.T * mpmath.matrix(y * np.sqrt(weights)))
        fitted = np.array((mpmath.matrix(design) * solution).tolist(), dtype=float)[:, 0]
    squared_errors = np.square(fitted - np.concatenate([y, test_y]))
    return np.average(squared_errors[: len(y)], weights=weights), np.average(
        squared_errors[len(y) :], weights=test_weights
    )


def assert_exact(source, knots, alphas, n_train, seeds=2):
    trials = fs.sweep(source, model=fs.models.Spline(knots, alphas), n_train=n_train, seeds=seeds)
    for trial in trials.trials().itertuples():
        train, test = draw_trial(source, trial.seed, trial.n_train)
        expected = compute_exact_mse(train, test, trial.knots, trial.alpha)
        assert (trial.train_mse, trial.test_mse) == pytest.approx(expected, rel=1e-8, abs=1e-14)


@given(st.integers(2, 30), st.integers(0, 99))
@pytest.mark.slow
def test_basis_matches_sklearn(knots, seed):
    x = np.random.default_rng(seed).normal(5, 3, 40)
    expected = SplineTransformer(knots, 3, extrapolation="linear").fit(x[:9, None])
    actual = evaluate_spline_basis(x, x[:9].min(), x[:9].max(), knots)
    np.testing.assert_allclose(actual.T, expected.transform(x[:, None]), atol=1e-11)


@pytest.mark.slow
def test_one_feature():
    assert_exact(fs.Sine(n_test=60), [2, 5, 12], [1e-8, 0.01, 1e6], [8, 30])


@pytest.mark.slow
def test_alpha_zero_with_more_rows_than_a_chunk():
    assert_exact(fs.Runge(n_test=30), [2, 6], [0], [600], seeds=1)


@pytest.mark.slow
def test_several_features_including_a_binary_one():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(2000, 9, 60), rng.integers(0, 2, 60), rng.exponential(size=60)])
    y = np.sin(x[:, 0] / 5) + x[:, 1] + rng.normal(0, 0.1, 60)
    assert_exact(fs.Table(x, y), [3, 6], [1e-4, 10], [12, 45])


@pytest.mark.slow
def test_repeated_values_groups_and_weights():
    rng = np.random.default_rng(1)
    x, groups = rng.integers(0, 5, 50) ** 2, rng.integers(0, 9, 50)
    table = fs.Table(x, np.sqrt(x) + rng.normal(size=50), groups, weights=rng.uniform(0.1, 5, 50))
    assert_exact(table, [4, 9], [1e-3, 1], [25])


def test_alpha_zero_is_the_limit_of_small_alphas():
    result = fs.sweep(fs.Sine(), model=fs.models.Spline(20, [0, 1e-15]), n_train=8, seeds=20)
    unpenalised, penalised = result.trials().groupby("alpha")["test_mse"].apply(np.array)
    np.testing.assert_allclose(unpenalised, penalised, rtol=1e-6)
    assert result.summary()["underdetermined"].tolist() == [1, 0]


def test_linear_functions_are_unpenalised_and_extrapolated():
    source = fs.Polynomial([1e6, -3], domain=(5, 9), noise=0)
    result = fs.sweep(source, model=fs.models.Spline(7, [1e-3, 1e9]), n_train=[2, 20], seeds=9)
    assert result.trials()["test_mse"].max() < 1e-13


def test_constant_feature_predicts_the_mean():
    y = np.arange(12.0)
    result = fs.sweep(fs.Table(y * 0 + 3, y), model=fs.models.Spline(5, 1), n_train=9, seeds=5)
    actual = result.recommend().iloc[0]
    assert actual["test_mse_mean"] == pytest.approx(actual["baseline_mse"])


def test_too_many_coefficients_are_rejected():
    with pytest.raises(fs.InputError, match=r"knots has 300.*3,020 coefficients"):
        fs.sweep(fs.Friedman(), model=fs.models.Spline(300, 1), n_train=50)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.slow
def test_underdetermined_spline_equals_the_interpolating_plane(copies):
    def draw(rng, n):
        x, y = rng.random((n, 2)), rng.random(n)
        rows = np.arange(n) % 3 if n < 20 else slice(None)
        return x[rows], y[rows]

    methods = {"spline": fs.models.Spline([2, 7], 0), "plane": fs.models.Polynomial(1)}
    result = fs.sweep(fs.Simulation(draw, n_test=20), model=methods, n_train=3 * copies, seeds=300)
    *splines, plane = result.trials()["test_mse"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(splines, [plane, plane], rtol=1e-8)


@pytest.mark.parametrize("alphas", [[1e-12, 1], [1e-3, 1]], ids=str)
@pytest.mark.parametrize("kind", ["independent", "few values", "repeated rows"])
@pytest.mark.slow
def test_several_features_with_rank_deficiency(kind, alphas):
    rng = np.random.default_rng(2)
    x = rng.integers(0, 4 if kind == "few values" else 1000, (60, 2)).astype(float)
    if kind == "repeated rows":
        x = x[np.arange(60) % 9]
    assert_exact(fs.Table(x, rng.normal(size=60)), [5], alphas, [10, 45])


@pytest.mark.slow
def test_several_features_with_more_rows_than_a_chunk():
    rng = np.random.default_rng(3)
    x = rng.random((720, 2))
    table = fs.Table(x, np.sin(5 * x).sum(axis=1), weights=rng.uniform(0.1, 5, 720))
    assert_exact(table, [3], [0, 0.1], [530], seeds=1)
