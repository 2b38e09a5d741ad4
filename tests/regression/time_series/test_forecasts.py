"""Forecasts of whole models: levels, seasons, their intervals, and what model.json holds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import fitsweep as fs
from fitsweep.core.errors import InputError
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.fitting import fit_table
from fitsweep.regression.output.summary import fit_model
from fitsweep.regression.predictor import dump_predictor, parse_predictor
from fitsweep.regression.time_series.predictor import TimeSeriesPredictor
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"
LINE = ModelConfig("polynomial", degrees=(1,), alphas=(0.0,))
STEPS = np.arange(150.0)
WALK = np.random.default_rng(0).normal(size=len(STEPS)).cumsum()
slow = pytest.mark.slow


def build_dates(count, frequency="D"):
    return pd.DataFrame({"date": pd.date_range("2015", periods=count, freq=frequency)})


def fit_and_forecast(X, y, horizon):
    """Fit all but the last `horizon` rows. Return the fit, and its RMSE and coverage on those."""
    data = build_dataset(X, y, flexible=True)
    fit = fit_table(data.take_rows(np.arange(len(y) - horizon)), ModelConfig())
    prediction, lower, upper = fit.predict_with_bounds(data.x[-horizon:])
    actual = data.y[-horizon:]
    coverage = np.mean((lower <= actual) & (actual <= upper))
    return fit, np.sqrt(np.mean((actual - prediction) ** 2)), coverage


@slow
@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
def test_random_walk_is_forecast_by_its_last_value(family):
    table = pd.read_csv(CASES / "walk.csv", parse_dates=["date"])
    future = pd.DataFrame({"date": pd.date_range(table["date"].max(), periods=31)[1:]})
    result = fs.BestFit(family).fit(table[["date"]], table["price"]).predict_interval(future)
    assert result["prediction"].to_numpy() == pytest.approx(table["price"].iloc[-1], abs=0.1)
    # For steps of SD s, the half width after h of them is about 1.96 s sqrt(h).
    expected = 1.96 * table["price"].diff().std() * np.sqrt(np.arange(1, 31))
    assert (result["upper"] - result["prediction"]).to_numpy() == pytest.approx(expected, rel=0.2)


def test_seasonal_sales_get_their_slope_and_a_yearly_season():
    table = pd.concat(pd.read_csv(CASES / f"seasonal_sales{end}.csv") for end in ("", "_new"))
    X = pd.DataFrame({"month": pd.to_datetime(table["month"].to_numpy())})
    fit, rmse, coverage = fit_and_forecast(X, table["sales"].fillna(table["actual"]).to_numpy(), 12)
    assert fit.predictor.list_components() == ["a yearly season"]
    monthly_slope = np.diff(fit.predictor.trend.predict(np.array([[0], [365.2425 / 12]])))
    assert monthly_slope == pytest.approx(1.45, abs=0.02)
    assert rmse < 5.5
    assert coverage > 0.85


@slow
def test_weekly_and_daily_seasons_are_found_together():
    rng, hours = np.random.default_rng(0), np.arange(24 * 35)
    mean = 4 * np.sin(hours * np.pi / 12) ** 3 + 3 * np.sin(hours * np.pi / 84)
    fit, rmse, coverage = fit_and_forecast(build_dates(len(hours), "h"), rng.normal(mean), 168)
    assert fit.predictor.list_components() == ["a weekly season", "a daily season"]
    assert rmse < 1.15
    assert coverage > 0.9


@slow
@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_season_is_additive_or_multiplicative_as_the_data_are(is_multiplicative):
    rng, months = np.random.default_rng(0), np.arange(120)
    z = rng.normal(0.02 * months + np.resize(rng.normal(0, 0.2, 12), 120), 0.03)
    y = np.exp(z) if is_multiplicative else z + 1
    fit, rmse, coverage = fit_and_forecast(build_dates(120, "MS"), y, 24)
    assert fit.predictor.is_multiplicative == is_multiplicative
    assert rmse < 0.045 * (y[-24:].mean() if is_multiplicative else 1)
    assert coverage > 0.85


@slow
def test_season_is_found_in_irregular_rows_and_in_decimal_years():
    rng = np.random.default_rng(0)
    years = np.sort(rng.uniform(2001, 2009, 200))
    y = rng.normal(3 * np.sin(2 * np.pi * years))
    dates = pd.to_datetime((years - 1970) * 365.2425, unit="D").floor("D")
    for X in (years, pd.DataFrame({"date": dates})):
        assert fit_and_forecast(X, y, 40)[1] < 1.25


@slow
@pytest.mark.parametrize(
    ("frequency", "simulate"),
    [
        ("D", lambda steps: steps.cumsum()),
        ("MS", lambda steps: (steps + 0.3).cumsum()),
        ("MS", lambda steps: 100 * np.exp((0.02 + 0.03 * steps).cumsum())),
    ],
    ids=["random walk", "drift", "compound growth"],
)
def test_intervals_cover_and_no_season_is_invented(frequency, simulate):
    steps = np.random.default_rng(0).normal(size=(12, 130))
    fits, _, coverages = zip(
        *(fit_and_forecast(build_dates(130, frequency), simulate(row), 24) for row in steps),
        strict=True,
    )
    assert np.mean(coverages) > 0.85
    assert not any(fit.predictor.seasons for fit in fits)


@slow
def test_carbon_dioxide_is_forecast_six_years_ahead():
    months = sm.datasets.co2.load_pandas().data["co2"].resample("MS").mean().dropna()
    fit, rmse, coverage = fit_and_forecast(
        months.index.to_frame(name="date"), months.to_numpy(), 72
    )
    assert fit.predictor.list_components() == ["a yearly season", "a local level"]
    assert rmse < 2.5
    assert coverage > 0.85


@slow
def test_panel_shares_its_level_and_keeps_its_unit_effects():
    rng = np.random.default_rng(0)
    table = build_dates(60).merge(pd.DataFrame({"unit": list("abcdefgh")}), how="cross")
    y = rng.normal(rng.normal(size=(60, 1)).cumsum(axis=0) + rng.normal(0, 5, 8), 0.5).ravel()
    fit, rmse, _ = fit_and_forecast(table, y, 8)
    assert fit.predictor.has_level
    assert fit.noise.scale == pytest.approx(0.5, rel=0.2)
    assert rmse < 2.5


@slow
@pytest.mark.parametrize("effect", [lambda t: 0.1 * (t - 18) ** 2, lambda t: 10 * np.sin(t / 3)])
def test_curved_effect_is_fitted_beside_a_season_and_a_level(effect):
    rng = np.random.default_rng(0)
    temperature = rng.uniform(0, 35, 300)
    y = effect(temperature) + np.resize([0, 1, 1, 2, 5, -4, -5], 300)
    y += rng.normal(0, 0.3, 300).cumsum()
    assert fit_and_forecast(build_dates(300).assign(temperature=temperature), y, 7)[1] < 1.5


@slow
@pytest.mark.parametrize("is_time_a_feature", [False, True])
def test_other_features_keep_their_effect(is_time_a_feature):
    z = np.random.default_rng(1).normal(size=len(STEPS))
    x = np.column_stack([z, STEPS][: 1 + is_time_a_feature])
    fit = fit_table(build_dataset(x, z + 0.5 * WALK, time=STEPS), ModelConfig())
    effect = fit.predict(x + np.eye(x.shape[1])[0]) - fit.predict(x)
    # With a level, generalized least squares in effect regresses the differences.
    assert effect.mean() == pytest.approx(1, abs=0.1 if is_time_a_feature else 0.3)


def test_time_that_is_no_feature_widens_intervals_to_the_forecast_error():
    z = np.random.default_rng(1).normal(size=len(STEPS))
    y = np.random.default_rng(2).normal(z + 0.03 * STEPS)
    fit = fit_table(build_dataset(z, y, time=STEPS), LINE)
    assert fit.noise.scale == pytest.approx(np.sqrt(fit.selected.cv_mse), rel=0.03)


def test_fixed_degree_predicts_by_its_equation_and_is_scored_on_later_rows():
    model = fit_model(build_dataset(STEPS, WALK, time=STEPS), LINE)
    np.testing.assert_allclose(model.predict(STEPS), np.polyval(np.polyfit(STEPS, WALK, 1), STEPS))
    errors, baseline_errors = [], []
    for start in range(60, 150, 15):
        line, test = np.polyfit(STEPS[:start], WALK[:start], 1), slice(start, start + 15)
        errors.append(WALK[test] - np.polyval(line, STEPS[test]))
        baseline_errors.append(WALK[test] - WALK[:start].mean())
    assert model.description.loo_mse == pytest.approx(np.mean(np.square(errors)))
    assert model.description.baseline_mse == pytest.approx(np.mean(np.square(baseline_errors)))
    bounds = model.predict_interval(STEPS)
    assert np.mean((bounds["lower"] < WALK) & (bounds["upper"] > WALK)) > 0.9


@slow
def test_declared_time_with_independent_noise_keeps_the_least_squares_interval():
    y = np.random.default_rng(0).normal(0.05 * STEPS)
    fit = fit_table(build_dataset(STEPS, y, time=STEPS), ModelConfig())
    expected = sm.OLS(y, sm.add_constant(STEPS)).fit().get_prediction([1, 170])
    # Selecting the line costs one degree of freedom.
    margin = stats.t.ppf(0.975, len(y) - 3) * expected.se_obs
    bounds = fit.predict_with_bounds(np.array([[170.0]]))[1:]
    np.testing.assert_allclose(bounds, expected.predicted_mean + np.array([-margin, margin]))


@slow
def test_training_error_is_that_of_the_trend_alone():
    description = fit_model(build_dataset(build_dates(len(WALK)), WALK), ModelConfig()).description
    assert (description.degree, description.time_components) == (0, ["a local level"])
    assert description.train_mse == pytest.approx(WALK.var())


def test_too_few_times_are_refused():
    with pytest.raises(InputError, match="only 3 distinct values"):
        fit_table(build_dataset(STEPS, WALK, time=STEPS % 3), LINE)


@pytest.fixture(scope="module")
def seasonal_walk():
    """Without noise, so that the smoothed level and season add up to each target."""
    y = WALK + 0.5 * STEPS + np.resize(np.random.default_rng(1).normal(0, 3, 12), len(STEPS))
    return fit_table(build_dataset(build_dates(len(STEPS), "MS"), y), ModelConfig())


def test_stored_predictor_gives_the_same_means_and_variances(seasonal_walk):
    predictor, x = seasonal_walk.predictor, np.linspace(15_000, 23_000)[:, None]
    stored = parse_predictor(json.loads(json.dumps(dump_predictor(predictor))))
    assert stored.list_components() == ["a yearly season", "a local level"]
    for method in ("predict", "predict_variance", "predict_process_variance"):
        np.testing.assert_array_equal(getattr(stored, method)(x), getattr(predictor, method)(x))


def test_stored_predictor_does_not_determine_the_training_targets(seasonal_walk):
    predictor, data = seasonal_walk.predictor, seasonal_walk.data
    value_count = predictor.level.means.size + predictor.seasons[0].coefficients.size
    assert value_count < 0.85 * len(data.y)
    # The steps have SD 1.
    assert 0.15 < np.median(np.abs(predictor.predict(data.x) - data.y)) < 0.5


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content["level"]["means"].pop(),
        lambda content: content["level"].update(diffusion=None),
        lambda content: content["seasons"][0]["coefficients"].pop(),
    ],
    ids=["short level", "null diffusion", "short season"],
)
def test_damaged_predictor_is_refused(seasonal_walk, damage):
    content = seasonal_walk.predictor.to_json()
    damage(content)
    with pytest.raises(ValueError, match="validation error"):
        TimeSeriesPredictor.from_json(content)
