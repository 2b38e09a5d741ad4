import warnings

import numpy as np
import pandas as pd
import pytest
from oracle import ExactFit
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitsweep as fs

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-2, 5, (80, 2)), columns=["a", "b"])
Y = 3 + X["a"] * X["b"] - 2 * X["b"] ** 2
NOISY_Y = Y + RNG.standard_normal(80)


@pytest.mark.slow
@parametrize_with_checks([fs.PolynomialRidge(), fs.PolynomialRidgeCV(), fs.BestFit()])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_coefficients_are_in_the_units_of_x():
    model = fs.PolynomialRidge(2).fit(X, Y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.powers_.tolist() == [[1, 0], [0, 1], [2, 0], [1, 1], [0, 2]]
    assert [model.intercept_, *model.coef_] == pytest.approx([3, 0, 0, 0, 1, -2], abs=1e-12)


def test_ridge_matches_a_well_conditioned_scikit_learn_pipeline():
    pipeline = make_pipeline(MinMaxScaler(), PolynomialFeatures(3), Ridge(0.5)).fit(X, NOISY_Y)
    actual = fs.PolynomialRidge(3, 0.5).fit(X, NOISY_Y)
    assert actual.predict(X + 1) == pytest.approx(pipeline.predict(X + 1), rel=1e-10)


def test_underdetermined_fit_is_flagged_and_has_minimum_norm():
    model = fs.PolynomialRidge(4).fit(X[:9], NOISY_Y[:9])
    exact = ExactFit(X[:9].values, NOISY_Y[:9].values, 4, 0).predict(X[9:20].values)
    assert model.underdetermined_
    assert model.predict(X[9:20]) == pytest.approx(exact.astype(float), rel=1e-9)


def test_estimators_work_in_pipelines_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), fs.PolynomialRidge())
    search = GridSearchCV(pipeline, {"polynomialridge__degree": np.arange(5)}).fit(X, NOISY_Y)
    assert search.best_params_ == {"polynomialridge__degree": 2}
    assert make_pipeline(StandardScaler(), fs.PolynomialRidgeCV()).fit(X, NOISY_Y)[-1].degree_ == 2


def test_groups_prevent_leakage_between_replicates():
    rng = np.random.default_rng(4)
    groups = np.repeat(np.arange(8), 5)
    x, y = groups[:, None], groups + rng.normal(0, 0.5, 8)[groups] + rng.normal(0, 0.01, 40)
    assert fs.PolynomialRidgeCV(alphas=[0]).fit(x, y).degree_ > 4
    assert fs.PolynomialRidgeCV(alphas=[0]).fit(x, y, groups=groups).degree_ == 1


def test_invalid_parameter_is_named_in_the_error():
    with pytest.raises(ValueError, match=r"degree has 1\.5"):
        fs.PolynomialRidge(1.5).fit(X, Y)


def test_dates_are_days_since_1970_for_every_resolution():
    days = pd.date_range("1970-01-11", periods=40)
    frame = pd.DataFrame({"day": days.as_unit("s"), "other": np.sin(np.arange(40))})
    model = fs.PolynomialRidge(1).fit(frame, np.arange(40))
    assert [model.intercept_, *model.coef_] == pytest.approx([-10, 1, 0], abs=1e-12)
    assert model.predict(frame.assign(day=days.as_unit("ns").tz_localize("UTC")))[
        3
    ] == pytest.approx(3)
    assert (
        fs.Table(frame, np.arange(40)).x[0, 0] == fs.Table(days.values, np.arange(40)).x[0, 0] == 10
    )


@pytest.mark.parametrize("extra", [np.full(20, 5), np.arange(20) % 2])
def test_uninformative_column_does_not_prevent_a_nonlinear_fit(extra):
    x = np.column_stack([np.linspace(0.5, 10, 20), extra])
    y = np.sin(x[:, 0]) + 0.05 * np.random.default_rng(0).standard_normal(20)
    assert fs.PolynomialRidgeCV().fit(x, y).score(x, y) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("feature_count", [28, 50])
def test_wide_table_error_is_close_to_ridge_cv(feature_count):
    ratios = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((330, feature_count))
        y = x @ rng.standard_normal(feature_count) + 0.1 * rng.standard_normal(330)
        estimators = (
            fs.PolynomialRidgeCV(),
            make_pipeline(MinMaxScaler(), RidgeCV(np.logspace(-6, 2, 9))),
        )
        actual, reference = (
            1 - estimator.fit(x[:30], y[:30]).score(x[30:], y[30:]) for estimator in estimators
        )
        ratios.append(actual / reference)
    assert np.median(ratios) < 1.2


def test_reprs_are_short_for_a_wide_table():
    x = np.random.default_rng(0).standard_normal((120, 80))
    estimator = fs.BestFit("polynomial").fit(x, x.sum(axis=1))
    assert repr(estimator.model_) == "<Model of 'y' on 80 features>"
    assert repr(estimator.description).endswith("120 rows, 80 features>")
    assert len(repr(estimator.description)) < 150


def test_warnings_can_be_filtered_by_class():
    table = X.assign(shop=np.resize(["north", "south"], 80))
    y = Y.where(X.index != 3, 1e5)
    with warnings.catch_warnings():
        warnings.simplefilter("error", fs.FitsweepWarning)
        with pytest.raises(fs.OutlierWarning, match="Row 3 is an outlier"):
            fs.BestFit().fit(table, y)
        warnings.simplefilter("ignore", fs.OutlierWarning)
        estimator = fs.BestFit().fit(table, y)
        with pytest.raises(fs.DataWarning, match="'west'"):
            estimator.predict(table.assign(shop="west"))
