"""Prediction and confidence intervals, against published values, statsmodels and simulation."""

from pathlib import Path

import intervals
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import fitsweep as fs
from fitsweep.regression.assessment.residuals import describe_residuals
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.fitting import fit_table
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.noise import estimate_rounding_sd
from fitsweep.regression.schema import dump_record, parse_record
from fitsweep.regression.variance import NORMAL_DISPERSION, fit_variance_function
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[1] / "data" / "cases"
LINE = ModelConfig("polynomial", degrees=(1,), alphas=(0.0,))


def fit_case(name):
    table = pd.read_csv(CASES / f"{name}.csv")
    return fs.BestFit().fit(X := table.drop(columns="y"), table["y"]), X, table["y"]


def test_line_has_the_published_intervals():
    table = pd.read_csv(CASES / "intervals.csv")
    fit, x = fit_table(build_dataset(table["x"], table["y"]), LINE), np.array([[15.0]])
    for kind, expected in (("new", [25.8641, 28.7181]), ("mean", [26.8803, 27.7018])):
        bounds = np.ravel(fit.predict_with_bounds(x, 0.9, kind)[1:])
        assert bounds == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("row_count", [5, 30, 500])
@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize(("kind", "prefix"), [("new", "obs"), ("mean", "mean")])
def test_weighted_intervals_match_statsmodels(row_count, power, kind, prefix):
    rng = np.random.default_rng(row_count)
    x = rng.uniform(1, 20, row_count)
    y, new = rng.normal(3 + 2 * x, x ** (power / 2)), np.linspace(x.min(), 25, 7)[:, None]
    fit, weights = fit_table(build_dataset(x, y, weights=x**-power), LINE), new[:, 0] ** -power
    reference = sm.WLS(y, sm.add_constant(x), x**-power).fit()
    frame = reference.get_prediction(sm.add_constant(new), weights=weights).summary_frame(0.2)
    expected = frame[[f"{prefix}_ci_lower", f"{prefix}_ci_upper"]].to_numpy().T

    np.testing.assert_allclose(fit.predict_with_bounds(new, 0.8, kind, weights)[1:], expected, 1e-9)
    # Without the new rows' weights, their formula is estimated from the training rows.
    np.testing.assert_allclose(fit.predict_with_bounds(new, 0.8, kind)[1:], expected, atol=1e-3)


@pytest.mark.parametrize("has_weights", [True, False])
def test_calibration_interval_is_narrow_at_the_lowest_standard(has_weights):
    table = pd.read_csv(CASES / "error_bars.csv")
    weights = table["area_sd"] ** -2 if has_weights else None
    model = fs.BestFit().fit(table[["conc"]], table["area"], sample_weight=weights)
    low, high = model.predict_interval(pd.DataFrame({"conc": [1, 1000]})).itertuples()
    assert (low.lower, low.upper) == pytest.approx((1.8, 2.2), abs=0.11)
    assert (high.lower, high.upper) == pytest.approx((1770, 2170), abs=90)


def test_fixed_degree_gets_no_estimated_weights():
    table = pd.read_csv(CASES / "error_bars.csv")
    fit = fit_table(build_dataset(table["conc"], table["area"]), LINE)
    intercept = np.polyfit(table["conc"], table["area"], 1)[1]
    assert fit.predict(np.zeros((1, 1))) == pytest.approx(intercept)


@pytest.mark.slow
def test_homoscedastic_noise_rarely_gets_a_variance_function():
    results = []
    for rng in map(np.random.default_rng, range(60)):
        x = rng.uniform(1, 10, rng.integers(5, 200))
        results.append(fit_table(build_dataset(x, rng.normal(x)), LINE).noise.is_homoscedastic)
    assert np.mean(results) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
def test_every_quintile_is_covered_under_heteroscedasticity(family):
    coverage = intervals.measure_heteroscedastic_coverage(lambda x: 0.1 * x, 200, 8, family)
    assert 0.925 < coverage["all"] < 0.975
    assert coverage["worst quintile"] > 0.89


def test_variance_function_finds_a_feature_that_the_prediction_ignores():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(2000, 4))
    sd = np.exp(2 * x[:, 3])
    function = fit_variance_function(x, x[:, 0], np.abs(rng.normal(0, sd)), NORMAL_DISPERSION, 3)
    assert np.abs(np.log(function.predict_sd(x, x[:, 0]) / sd)).mean() < 0.08


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_intervals_scale_with_the_units_of_the_target(unit):
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 10, (100, 1))
    y = rng.normal(x, 0.1 * x)[:, 0]
    fits = (fit_table(build_dataset(x, y * scale), LINE) for scale in (1, unit))
    expected, scaled = (np.array(fit.predict_with_bounds(x)) for fit in fits)
    np.testing.assert_allclose(scaled / unit, expected, rtol=1e-6)


def test_distribution_survives_json_and_higher_levels_nest():
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 10, (300, 2))
    fit = fit_table(build_dataset(x, x.sum(axis=1) + x[:, 0] * rng.exponential(size=300)), LINE)
    stored, prediction = parse_record(ResidualDistribution, dump_record(fit.noise)), fit.predict(x)
    sd = stored.predict_sd(x, prediction, fit.predictor.predict_variance(x))
    levels = (0.1, 0.5, 0.9, 0.99, 0.9999)
    bounds = np.array([stored.compute_bounds(x, prediction, sd, level, "new") for level in levels])
    np.testing.assert_array_equal(bounds[2], fit.predict_with_bounds(x, 0.9)[1:])
    assert (np.diff(bounds[:, 0], axis=0) <= 0).all()
    assert (np.diff(bounds[:, 1], axis=0) > 0).all()


@pytest.mark.parametrize(
    ("level", "kind", "key"),
    [(95, "new", "level"), (1, "new", "level"), (np.nan, "new", "level"), (0.9, "ci", "interval")],
)
def test_invalid_interval_options_are_refused(level, kind, key):
    with pytest.raises(fs.InputError) as error:
        ResidualDistribution(1.0, 5).compute_bounds(
            np.ones((1, 1)), np.ones(1), np.ones(1), level, kind
        )
    assert error.value.key == key


@pytest.mark.parametrize(
    ("draw_noise", "expected"),
    [
        (lambda rng, x: rng.normal(size=len(x)), "no heteroscedasticity and no heavy tails"),
        (lambda rng, x: rng.normal(0, 0.1 * x), "largest at high predictions"),
        (lambda rng, x: rng.standard_t(2.5, len(x)), "have heavy tails"),
    ],
)
def test_residual_diagnosis_names_the_pattern(draw_noise, expected):
    rng = np.random.default_rng(3)
    x = rng.uniform(1, 10, 500)
    fit = fit_table(build_dataset(x, 2 * x + draw_noise(rng, x)), LINE)
    assert expected in describe_residuals(fit)


@pytest.mark.slow
@pytest.mark.parametrize("is_relative", [False, True])
def test_inverse_intervals_cover(is_relative):
    assert 0.92 < intervals.measure_inverse_coverage(12, is_relative, repeat_count=60) < 0.98


@pytest.mark.parametrize(
    ("y", "step"),
    [([0.8, 0.9, 12.3], 0.1), ([100, 300], 1), ([1.25e-9, 3e-9], 1e-11), ([np.pi, np.e], 0)],
)
def test_rounding_sd_is_that_of_a_uniform_error(y, step):
    assert estimate_rounding_sd(np.array(y, float)) == pytest.approx(step / 12**0.5, abs=0)


def test_tied_replicates_get_an_interval_no_narrower_than_their_rounding():
    model, X, _ = fit_case("tied_replicates")
    outer, inner = (model.predict_interval(X, interval=kind) for kind in ("new", "mean"))
    assert (outer["upper"] - outer["lower"]).min() >= 0.1
    assert ((outer["lower"] <= inner["lower"]) & (inner["upper"] <= outer["upper"])).all()


@pytest.mark.slow
@pytest.mark.parametrize("has_doses", [False, True])
def test_confidence_band_covers_smooth_curves(has_doses):
    assert np.mean(list(intervals.measure_band_coverage(has_doses, 6).values())) > 0.9


def test_three_rows_get_an_equation_with_finite_intervals():
    model, X, _ = fit_case("three_rows")
    assert model.description.degree <= 1
    assert np.isfinite(model.predict_interval(X)[["lower", "upper"]]).all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "feature_count"), [(4, 1), (5, 2), (6, 1)])
def test_intervals_cover_on_tiny_tables(row_count, feature_count):
    assert intervals.measure_tiny_coverage(row_count, feature_count, 50) > 0.93


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", intervals.MISSINGNESS_MECHANISMS)
@pytest.mark.parametrize("share", [0.04, 0.4])
def test_intervals_cover_rows_with_missing_values(mechanism, share):
    assert intervals.measure_missing_coverage(mechanism, share, 200, 4) > 0.85


def test_informative_missingness_gets_an_indicator():
    model, X, y = fit_case("informative_missing")
    rows = model.predict_interval(X).assign(y=y)[X["b"].isna()]
    assert "missing(b)" in model.description.equation
    assert rows["y"].between(rows["lower"], rows["upper"]).mean() >= 0.85


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("draw_target", "maximum"),
    [
        (lambda rng, x: rng.poisson(40 - 30 * x), np.inf),
        (lambda rng, x: rng.poisson(3 * x), np.inf),
        (lambda rng, x: rng.binomial(20, expit(4 * x - 2)) / 20, 1),
        (lambda rng, x: rng.beta(30 * (0.3 + 0.5 * x), 30 * (0.7 - 0.5 * x)), 1),
    ],
)
def test_counts_and_proportions_stay_in_their_range(draw_target, maximum, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=60)
    model = fs.BestFit().fit(x[:, None], draw_target(rng, x))
    values = model.predict_interval(np.linspace(-3, 4)[:, None]).drop(columns="extrapolated")
    assert 0 <= values.min(axis=None) <= values.max(axis=None) <= maximum
    assert (values["lower"] < values["upper"]).all()


@pytest.mark.parametrize(("noise", "is_integer"), [(0.002, False), (0, True)])
def test_precise_line_is_not_bounded_by_its_units(noise, is_integer):
    x = np.arange(20.0)[:, None]
    intercept, slope = (3, 2) if is_integer else (0.2, 0.03)
    model = fs.BestFit().fit(x, np.random.default_rng(0).normal(intercept + slope * x[:, 0], noise))
    expected = intercept + slope * np.array([-50, 100])
    assert model.predict([[-50], [100]]) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("shape", [(40, 30), (100, 200), (100, 1500)])
def test_intervals_of_a_wide_table_cover_and_are_not_inflated(shape):
    row_count, coverages, width_ratios = shape[0], [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        factors = rng.normal(size=(row_count + 200, 5))
        x = rng.normal(factors @ rng.normal(0, 0.3, (5, shape[1])))
        y = rng.normal(2 * factors[:, 0] + factors[:, 1])
        model = fs.BestFit().fit(x[:row_count], y[:row_count])
        rows = model.predict_interval(x[row_count:]).assign(y=y[row_count:])
        coverages.append(rows["y"].between(rows["lower"], rows["upper"]).mean())
        rmse = np.sqrt(np.square(rows["y"] - rows["prediction"]).mean())
        width_ratios.append((rows["upper"] - rows["lower"]).mean() / (2 * 1.96 * rmse))
    assert np.mean(coverages) > 0.92
    assert np.mean(width_ratios) < 1.7
