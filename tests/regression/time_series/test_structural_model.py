"""The structural model, against dense Gaussian formulas and statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.integrate import quad
from scipy.signal import lfilter

from fitsweep.regression.time_series.estimation import estimate_hyperparameters, sample_rows
from fitsweep.regression.time_series.local_level import integrate_slope
from fitsweep.regression.time_series.seasonality import Period, list_periods
from fitsweep.regression.time_series.structural_model import Hyperparameters, StructuralModel
from fitsweep.tables.dataset import Feature

PERIOD = Period("period-12", 12.0, 3)
WHITE_NOISE = Hyperparameters(1.0)
RANDOM_WALK = Hyperparameters(2.0, noise_variance=0.5, level_variance=0.3)
PARAMETERS = {
    "random walk": RANDOM_WALK,
    "decaying": replace(RANDOM_WALK, decay_rate=0.4),
    "seasonal": replace(RANDOM_WALK, periods=(PERIOD,), season_variances=(4.0,), season_drift=0.05),
}


def build_covariance(first, second, origin, parameters):
    """Return the prior covariance of the level plus the seasons, which start at `origin`."""
    earlier = np.minimum.outer(first, second) - origin
    lags = np.subtract.outer(first, second)
    covariance = earlier / parameters.step
    if rate := parameters.decay_rate:
        covariance = np.exp(-rate * np.abs(lags) / parameters.step) / (2 * rate)
    covariance = parameters.level_variance * covariance
    for period, variance in parameters.seasons:
        harmonics = np.arange(1.0, period.harmonic_count + 1)
        waves = np.cos(2 * np.pi * lags[..., None] * harmonics / period.length)
        growth = 1 + parameters.season_drift * earlier / period.length
        covariance += variance * growth * np.average(waves, axis=2, weights=harmonics**-2)
    return covariance


@pytest.fixture(scope="module")
def rows():
    """Irregular and repeated times, with weights of mean 1 and two regressors."""
    rng = np.random.default_rng(0)
    times, weights = rng.integers(0, 90, 80) * 1.3, rng.uniform(0.5, 2, 80)
    regressors = np.column_stack([times, rng.normal(size=80)])
    y = regressors @ [0.1, 2] + np.sin(times / 2) + rng.normal(size=80)
    return times, regressors - regressors.mean(axis=0), y, weights / weights.mean()


def solve_dense(rows, parameters):
    """Return the restricted deviance, and the signal's posterior mean and unscaled variance."""
    times, regressors, y, weights = rows
    signal = build_covariance(times, times, times.min(), parameters)
    covariance = signal + np.diag(parameters.noise_variance / weights)
    design, precision = sm.add_constant(regressors), np.linalg.inv(covariance)
    fit = sm.GLS(y, design, sigma=covariance).fit()
    log_determinants = [
        np.linalg.slogdet(m)[1] for m in (covariance, design.T @ precision @ design)
    ]
    deviance = fit.df_resid * np.log(fit.ssr) + sum(log_determinants)
    mean = fit.params[0] + signal @ precision @ fit.resid
    return deviance, mean, np.diag(signal - signal @ precision @ signal)


@pytest.mark.parametrize("parameters", PARAMETERS.values(), ids=PARAMETERS)
def test_deviance_matches_dense_restricted_likelihood(rows, parameters):
    model = StructuralModel(*rows)
    expected = solve_dense(rows, parameters)[0] - solve_dense(rows, WHITE_NOISE)[0]
    actual = model.compute_deviance(parameters) - model.compute_deviance(WHITE_NOISE)
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("parameters", PARAMETERS.values(), ids=PARAMETERS)
def test_smoother_matches_dense_gaussian_posterior(rows, parameters):
    _, mean, variance = solve_dense(rows, parameters)
    components = StructuralModel(*rows).smooth_components(parameters)
    np.testing.assert_allclose(components.intercept + components.predict(rows[0]), mean, atol=1e-7)
    scale = components.noise_variance / parameters.noise_variance
    np.testing.assert_allclose(components.level.predict(rows[0])[1], scale * variance, atol=1e-7)


@pytest.mark.parametrize("name", ["random walk", "decaying"])
def test_level_between_and_after_knots_matches_dense_gaussian_process(rows, name):
    times, _, y, weights = rows
    parameters = PARAMETERS[name]
    components = StructuralModel(times, np.empty((80, 0)), y, weights).smooth_components(parameters)
    new = np.array([40.1, times.max() + 0.5, times.max() + 20])
    covariance = build_covariance(times, times, times.min(), parameters)
    covariance += np.diag(parameters.noise_variance / weights)
    cross = build_covariance(new, times, times.min(), parameters)
    gains = np.linalg.solve(covariance, cross.T).T
    intercept = sm.GLS(y, np.ones(80), sigma=covariance).fit().params[0]
    expected = np.diag(build_covariance(new, new, times.min(), parameters) - gains @ cross.T)
    expected = expected * components.noise_variance / parameters.noise_variance

    mean, variance = replace(components.level, drift_variance=0.0).predict(new)
    np.testing.assert_allclose(components.intercept + mean, intercept + gains @ (y - intercept))
    np.testing.assert_allclose(variance[1:], expected[1:])
    # Between knots their errors are taken as perfectly correlated, which is an upper bound.
    assert expected[0] <= variance[0] < 1.5 * expected[0]


def test_local_linear_trend_matches_statsmodels():
    rng = np.random.default_rng(1)
    y = rng.normal(0, 0.1, 100).cumsum().cumsum() + rng.normal(size=100)
    parameters = Hyperparameters(
        1.0, level_variance=0.2, slope_variance=0.01, slope_decay_rate=1e-5
    )
    components = StructuralModel(
        np.arange(100.0), np.empty((100, 0)), y, np.ones(100)
    ).smooth_components(parameters)
    # In continuous time the slope's noise within a step adds a third of itself to the level's.
    expected = sm.tsa.UnobservedComponents(y, "lltrend").smooth([1, 0.2 + 0.01 / 3, 0.01])
    level = components.intercept + components.predict(np.arange(110.0))
    np.testing.assert_allclose(
        level, np.r_[expected.level.smoothed, expected.forecast(10)], atol=2e-3
    )


@pytest.mark.parametrize("decay_rate", [0.01, 0.5])
def test_integrated_slope_matches_quadrature(decay_rate):
    def compute_response(time):
        return -np.expm1(-decay_rate * time) / decay_rate

    variance = quad(lambda time: compute_response(time) ** 2, 0, 7)[0]
    actual = np.ravel(integrate_slope(np.array([7.0]), decay_rate))
    np.testing.assert_allclose(actual, [compute_response(7), variance])


@pytest.mark.parametrize("amplitude", [0, 2])
@pytest.mark.parametrize("autocorrelation", [0, 0.6, 1])
def test_estimation_selects_the_true_components(autocorrelation, amplitude):
    times, noise = np.arange(300.0), np.random.default_rng(0).normal(size=300)
    y = lfilter([1], [1, -autocorrelation], noise) + amplitude * np.sin(times * np.pi / 6)
    model = StructuralModel(times, times[:, None], y, np.ones(300))
    parameters = estimate_hyperparameters(model, (Period("period-7", 7.0, 3), PERIOD), 1.0)
    assert parameters.has_level == (autocorrelation > 0)
    assert (parameters.decay_rate > 0) == (0 < autocorrelation < 1)
    assert [period for period, _ in parameters.seasons] == [PERIOD] * (amplitude > 0)


def convert_to_days(dates):
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


@pytest.mark.parametrize(
    ("frequency", "count", "expected"),
    [
        ("YS", 30, {}),
        ("QS", 12, {"yearly": 2}),
        ("MS", 15, {}),
        ("ME", 24, {"yearly": 6}),
        ("W", 120, {"yearly": 12}),
        ("B", 60, {"weekly": 3}),
        ("h", 24 * 21, {"weekly": 6, "daily": 12}),
    ],
)
def test_periods_are_those_that_the_dates_resolve(frequency, count, expected):
    days = convert_to_days(pd.date_range("2001", periods=count, freq=frequency))
    periods = list_periods(Feature("date", "date"), days)
    assert {period.name: period.harmonic_count for period in periods} == expected


def test_yearly_terms_repeat_exactly_across_leap_years():
    days = convert_to_days(pd.date_range("1965", periods=120, freq="MS"))
    terms = list_periods(Feature("date", "date"), days)[0].build_terms(days)
    np.testing.assert_allclose(terms[12:], terms[:-12], atol=1e-12)


def test_sample_keeps_the_latest_times_whole_and_spans_the_rest():
    times = np.repeat(np.arange(1000.0), 2)
    sampled = times[sample_rows(times, max_times=100, max_rows=1000)]
    assert len(sampled) == 200
    np.testing.assert_array_equal(sampled[-100:], times[-100:])
    assert sampled.min() < 100
