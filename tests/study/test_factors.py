"""Factors, per-trial setup values, and metrics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from studies import draw_trial

import fitsweep as fs
from fitsweep.models import Polynomial


def draw_coefficients(rng, feature_count=3):
    return {"beta": rng.normal(size=feature_count)}


def draw_linear(rng, n, beta, sd):
    X = rng.normal(size=(n, len(beta)))
    return X, X @ beta + sd * rng.normal(size=n)


def evaluate_linear(X, beta):
    return X @ beta


def build_simulation(truth=evaluate_linear):
    return fs.Simulation(draw_linear, truth, n_test=100, setup=draw_coefficients)


def build_table(test_fraction=0.25):
    x, y, weights = np.random.default_rng(0).uniform(1, 2, (3, 40))
    return fs.Table(x, y, np.arange(40) % 7, test_fraction, weights=weights)


@pytest.mark.parametrize(
    ("source", "factors", "build_alone"),
    [
        (
            fs.Sine(n_test=9),
            {"noise": [0.3, 0.1], "noise_kind": ["heavy", "growing"]},
            lambda **levels: fs.Sine(n_test=9, **levels),
        ),
        (
            fs.Friedman(n_test=9),
            {"n_features": [5, 6], "noise": 2},
            lambda **levels: fs.Friedman(n_test=9, **levels),
        ),
        (
            fs.Synthetic(lambda x, k: np.sin(k * x)),
            {"k": [1, 5]},
            lambda k: fs.Synthetic(lambda x: np.sin(k * x)),
        ),
        (build_table(), {"test_fraction": [0.2, 0.5]}, build_table),
    ],
)
@pytest.mark.slow
def test_scenario_equals_the_study_run_with_its_levels(source, factors, build_alone):
    result = fs.sweep(source, [0, 1], 0.1, [8, 12], 4, factors=factors)
    for table in ("trials", "summary", "recommend", "ranking"):
        scenarios = getattr(result, table)().groupby(list(factors))
        assert len(scenarios) == np.prod([np.size(levels) for levels in factors.values()])
        for levels, rows in scenarios:
            alone = fs.sweep(
                build_alone(**dict(zip(factors, levels, strict=True))), [0, 1], 0.1, [8, 12], 4
            )
            actual = rows.drop(columns=list(factors)).reset_index(drop=True)
            pd.testing.assert_frame_equal(actual, getattr(alone, table)(), check_exact=True)


def test_factor_named_noise_renames_the_noise_component():
    table = fs.sweep(fs.Sine(), 1, 0, 9, 3, factors={"noise": [0.5, 2]}).bias_variance()
    assert table[["noise", "noise_variance"]].to_numpy().tolist() == [[0.5, 0.25], [2, 4]]


def test_levels_can_be_any_objects():
    levels = {"coefficients": [[0, 1], [0, 0, 1]]}
    summary = fs.sweep(fs.Polynomial([1], noise=0), 1, 0, 9, 3, factors=levels).summary()
    assert summary["coefficients"].tolist() == ["[0, 1]", "[0, 0, 1]"]
    assert (summary["test_mse_mean"] < 1e-20).tolist() == [True, False]


def test_setup_values_are_shared_within_a_trial_and_redrawn_between_trials():
    metrics = {
        "beta0": lambda y_true, y_pred, beta: beta[0],
        "error": lambda y_true, y_pred, estimator, beta: np.abs(estimator.coef_ - beta).max(),
    }
    methods = {"sklearn": LinearRegression(), "polynomial": Polynomial(1)}
    factors = {"sd": 0, "feature_count": [2, 4]}
    result = fs.sweep(
        build_simulation(),
        model=methods,
        n_train=[9, 20],
        seeds=5,
        factors=factors,
        metrics=metrics,
    )
    trials = result.trials()
    assert trials[["test_mse", "error"]].to_numpy().max() < 1e-12
    assert trials.groupby("seed")["beta0"].nunique().tolist() == [1] * 5
    assert trials["beta0"].nunique() == 5
    assert result.bias_variance()[["bias2", "variance"]].isna().all().all()


def test_excess_mse_matches_the_closed_form_of_least_squares():
    result = fs.sweep(build_simulation(), 1, 0, 30, 400, factors={"sd": 2})
    row = result.summary().iloc[0]
    # With p Gaussian features and an intercept, the risk is sd² (1 + 1 / n) (n - 2) / (n - p - 2).
    assert row["excess_mse_low"] < 4 * (31 / 30 * 28 / 25 - 1) < row["excess_mse_high"]
    assert row["excess_mse_se"] < row["test_mse_se"]
    assert "excess_mse" not in fs.sweep(build_table(), 1, 0, 9, 2).trials()


@pytest.mark.parametrize("source", [fs.Sine(n_test=20), build_table()], ids=["sine", "table"])
@pytest.mark.slow
def test_metrics_match_a_direct_computation(source):
    metrics = {
        "mae": mean_absolute_error,
        "mismatch": lambda y_true, y_pred, estimator, X: np.abs(
            estimator.predict(X) - y_pred
        ).max(),
    }
    methods = {"mean": Polynomial(0), "line": Polynomial(1), "sklearn": LinearRegression()}
    result = fs.sweep(source, model=methods, n_train=12, seeds=8, metrics=metrics)
    trials, expected = result.trials(), []
    for seed in range(8):
        train, (x, y, weights) = draw_trial(source, seed, 12)
        predictions = LinearRegression().fit(*train).predict(x)
        expected.append(mean_absolute_error(y, predictions, sample_weight=weights))
    mae = trials.pivot(index="seed", columns="model", values="mae")
    np.testing.assert_allclose(mae[["line", "sklearn"]].T, [expected] * 2)
    assert trials["mismatch"].max() < 1e-12

    summary = result.summary().set_index("model").loc["line", ["mae_mean", "mae_se", "mae_median"]]
    assert summary.tolist() == pytest.approx(
        [np.mean(expected), stats.sem(expected), np.median(expected)]
    )
    difference = result.difference((12, "mean", 0, 0), (12, "line", 1, 0), metric="mae")
    interval = stats.ttest_rel(mae["mean"], mae["line"]).confidence_interval()
    assert difference[["low", "high"]].tolist() == pytest.approx(interval)
    ranking = result.ranking()
    np.testing.assert_allclose(
        ranking["mae_difference"], ranking["mae_mean"] - ranking["mae_mean"][0], atol=1e-12
    )


def test_failing_metric_is_reported_and_has_no_mean():
    metrics = {"depth": lambda y_true, y_pred, estimator: estimator.get_depth()}
    with pytest.warns(
        UserWarning, match="metric depth failed 3 times at N = 9, first with AttributeError"
    ):
        summary = fs.sweep(fs.Sine(), 1, 0, 9, 3, metrics=metrics).summary()
    assert summary.filter(like="depth").isna().all().all()
    assert summary["test_mse_mean"].notna().all()


def test_difference_needs_the_level_of_each_factor():
    result = fs.sweep(fs.Sine(), 1, 0, 9, 5, factors={"noise": [0.1, 1]})
    low, high = result.summary().to_dict("records")
    expected = high["test_mse_mean"] - low["test_mse_mean"]
    assert result.difference((1, 9, 1, 0), low)["difference"] == pytest.approx(expected)
    with pytest.raises(fs.InputError, match="noise is a factor, and is not given"):
        result.difference({"n_train": 9, "degree": 1, "alpha": 0}, low)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (fs.Sine(), {"factors": {"nois": [1]}}, "factors.nois is not a parameter.*'noise'"),
        (fs.Sine(), {"factors": {"noise": [-1]}}, "factors.noise has -1"),
        (fs.Sine(), {"factors": {"noise": []}}, "factors.noise is an empty list"),
        (fs.Sine(), {"factors": ["noise"]}, "factors is .*Give a dict"),
        (fs.Sine(), {"factors": {"noise": range(2000)}}, "2,000 scenarios"),
        (fs.Sine(), {"factors": {"alpha": [1]}}, "factors.alpha names a column"),
        (fs.Sine(), {"metrics": {"test_mse": max}}, "metrics.test_mse names a column"),
        (fs.Sine(), {"metrics": {"mae": "mae"}}, "metrics.mae is 'mae'. Give a function"),
        (fs.Sine(), {"metrics": {"m": lambda y, p, beta: 0}}, "metrics.m has the parameter 'beta'"),
        (fs.Sine(), {"factors": {"n_train": [10, 20]}}, "factors.n_train .* as grid.n_train"),
        (fs.Friedman(), {"metrics": {"m": lambda y, p, sample_weight: 0}}, "source has no weights"),
        (build_table(), {"factors": {"noise": [1]}}, "Choose from 'test_fraction'"),
        (build_simulation(), {}, "draw has the parameter 'sd', which has no value"),
        (build_simulation(), {"factors": {"sd": 1, "beta": 1}}, "'beta', which hides that factor"),
        (
            build_simulation(lambda X, beta: X @ beta / 2),
            {"factors": {"sd": 1}},
            r"truth is not the mean of y.*scenario sd=1",
        ),
    ],
)
def test_invalid_arguments_are_rejected(source, arguments, message):
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(source, 1, 0, 9, 2, **arguments)
