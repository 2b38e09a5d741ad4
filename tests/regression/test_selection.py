"""The model that is selected for tables with a known true function."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fitsweep.regression import fitting, model_search
from fitsweep.regression.candidates import ridge
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import LeaveOneOut
from fitsweep.regression.output.summary import fit_model
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[1] / "data" / "cases"
FAMILIES = ["auto", "spline", "kernel"]


def simulate_table(truth, row_count, noise, feature_count=1, low=0.0, high=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(low, high, (row_count, feature_count))
    return build_dataset(x, truth(*x.T) + noise * rng.normal(size=row_count))


def fit_table(data, family="auto", **settings):
    return fitting.fit_table(data, ModelConfig(family, **settings))


def select_name(data):
    return fit_table(data).selected.candidate.name


def compute_wave(x, *others):
    return np.sin(9 * x) + sum(others)


def compute_excess_mse(fit, truth, feature_count=1, low=0.0, high=1.0):
    new = simulate_table(truth, 500, 0, feature_count, low, high, seed=99)
    return np.mean((fit.predict(new.x) - new.y) ** 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "feature_count", "expected"),
    [
        (lambda x: 3 + 5 * x, 1, "linear"),
        (lambda x: 2 + 4 * x - 9 * x**2, 1, "degree 2"),
        (lambda x: 2 + 3 * x + 8 * x**2, 1, "degree 2"),
        (lambda a, b, c: a + 2 * b + 3 * c, 3, "linear"),
    ],
)
def test_noisy_polynomial_on_30_rows_is_usually_selected(truth, feature_count, expected):
    tables = [simulate_table(truth, 30, 0.3, feature_count, seed=seed) for seed in range(25)]
    assert np.mean([select_name(data) == expected for data in tables]) >= 0.8


@pytest.mark.parametrize(
    ("degree", "expected"), [(1, "linear"), (2, "degree 2"), (5, "degree 5"), (9, "degree 9")]
)
def test_exact_polynomial_is_selected(degree, expected):
    assert select_name(simulate_table(lambda x: (x - 0.3) ** degree + x, 30, 0)) == expected


def test_high_degree_with_few_residual_dof_must_be_exact():
    x = np.linspace(-1, 1, 8)
    quartic, noise = x**4 - x**2 + x / 5, np.random.default_rng(0).normal(0, 0.012, 8)
    assert select_name(build_dataset(x, quartic)) == "degree 4"
    assert select_name(build_dataset(x, quartic + noise)) != "degree 4"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("skewed_feature", "linear, log features"),
        ("qpcr_standards", "linear, log features"),
        ("error_bars", "linear"),
        ("inverse", "degree 2"),
    ],
)
def test_cases_get_their_equations(name, expected):
    values = pd.read_csv(CASES / f"{name}.csv").to_numpy()
    assert select_name(build_dataset(values[:, 0], values[:, 1])) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transform", "expected"),
    [(np.exp, "linear, log features, log target"), (np.asarray, "linear, log target")],
)
def test_power_laws_and_exponentials_are_usually_linear_in_logs(transform, expected):
    logs = [simulate_table(lambda x: 1 + 0.7 * x, 80, 0.1, high=6, seed=s) for s in range(9)]
    names = [select_name(replace(log, x=transform(log.x), y=np.exp(log.y))) for log in logs]
    assert names.count(expected) >= 5


def test_log_of_a_date_is_never_taken():
    logs = simulate_table(lambda a, b: a + 0.1 * b, 100, 0.01, feature_count=2, high=4)
    days = pd.Timestamp("1990-01-01") + pd.to_timedelta((3000 * logs.x[:, 1]).round(), "D")
    data = build_dataset(pd.DataFrame({"dose": np.exp(logs.x[:, 0]), "day": days}), logs.y)
    assert fit_table(data).trend_fit.predictor.spec.log_columns == (0,)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_fits_a_wave(family):
    fit = fit_table(simulate_table(compute_wave, 200, 0.1, feature_count=2), family)
    assert not fit.selected.candidate.is_parametric
    assert family in ("auto", fit.selected.candidate.family)
    assert compute_excess_mse(fit, compute_wave, 2) < 0.003
    assert fit.selected.cv_mse == pytest.approx(0.011, rel=0.3)


@pytest.mark.parametrize("family", ["spline", "kernel"])
def test_line_is_extrapolated_as_a_line(family):
    predictor = fit_table(simulate_table(lambda x: 2 * x - 1, 100, 0.05), family).predictor
    np.testing.assert_allclose(predictor.predict(np.array([[-3.0], [5.0]])), [-7, 9], rtol=0.1)
    inside, outside = predictor.predict_variance(np.array([[0.5], [5.0]]))
    assert outside > 10 * inside


@pytest.mark.slow
@pytest.mark.parametrize("truth", [lambda x: 100 * x / (1 + x), lambda x: -100 * np.expm1(-x / 2)])
def test_saturating_curve_is_extrapolated_monotonically(truth):
    for seed in range(8):
        fit = fit_table(simulate_table(truth, 40, 3, low=0.1, high=10, seed=seed))
        curve = fit.predict(np.linspace(0.1, 30)[:, None])
        assert (np.maximum.accumulate(curve) - curve).max() < 5
        assert curve[-1] < 150


def test_steep_growth_continues_beyond_the_data():
    def compute_growth(x):
        return np.exp(12 * x - 3 * x**2)

    x, new = np.linspace(0, 1, 20), np.array([[1.15]])
    y = compute_growth(x) * np.random.default_rng(0).lognormal(0, 0.01, 20)
    assert fit_table(build_dataset(x, y)).predict(new) == pytest.approx(
        compute_growth(new[0]), rel=0.2
    )


def test_stack_of_a_positive_target_predicts_positive_values():
    logs = simulate_table(lambda age, size: 3 - 3 * age + np.sin(5 * size), 150, 0.2, 2)
    fit = fit_table(replace(logs, y=np.exp(logs.y)))
    predictions = fit.predict(np.random.default_rng(0).uniform(-5, 6, (500, 2)))
    assert 0 < predictions.min() < predictions.max() < 100 * np.exp(logs.y).max()


@pytest.mark.slow
@pytest.mark.parametrize("feature_count", [19, 120])
@pytest.mark.parametrize(
    "truth", [lambda a, b, *_: 3 * a**2 + b, lambda a, b, c, *_: 3 * a * c + b]
)
def test_square_or_product_is_found_among_many_features(truth, feature_count):
    model = fit_model(simulate_table(truth, 300, 0.2, feature_count, low=-1), ModelConfig())
    assert compute_excess_mse(model.table_predictor, truth, feature_count, low=-1) < 0.02
    assert any("'x0'" in note for note in model.description.cautions) == (feature_count > 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cycle_count", "feature_count", "row_count"), [(10, 2, 300), (6, 4, 200), (20, 3, 600)]
)
def test_oscillation_is_found_beside_other_features(cycle_count, feature_count, row_count):
    def compute_oscillation(first, angle, *_):
        return 5 * np.sin(2 * np.pi * cycle_count * angle) + 3 * first

    fit = fit_table(simulate_table(compute_oscillation, row_count, 0.4, feature_count))
    assert compute_excess_mse(fit, compute_oscillation, feature_count) < 0.4**2


def test_oscillation_case_reaches_its_noise_level():
    table = pd.read_csv(CASES / "oscillation.csv")
    fit = fit_table(build_dataset(table.drop(columns="y"), table["y"]))
    assert fit.selected.cv_mse**0.5 < 0.5


@pytest.mark.slow
def test_text_levels_are_shrunk_beside_a_curve():
    rng = np.random.default_rng(0)
    x, level, effects = rng.normal(size=400), rng.integers(100, size=400), rng.normal(0, 0.4, 100)
    truth = 3 * x**2 + effects[level]
    frame = pd.DataFrame({"x": x, "shop": [f"shop {index}" for index in level]})
    data = build_dataset(frame, truth + rng.normal(size=400), flexible=True)
    # Least squares would have an excess MSE of about 100 / 400, and one mean for all levels 0.16.
    assert np.mean((fit_table(data).predict(data.x) - truth) ** 2) < 0.13


@pytest.mark.parametrize("is_last", [False, True])
def test_included_outlier_is_fitted_but_does_not_affect_selection(is_last):
    data = simulate_table(lambda x: 1 + 2 * x, 50, 0.1)
    data.y[int(data.x.argmax()) if is_last else 3] = 5000
    line = np.polyval(np.polyfit(data.x[:, 0], data.y, 1), data.x[:, 0])
    np.testing.assert_allclose(fit_table(data, outliers="include").predict(data.x), line, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("value", [10, 500, -1e6])
@pytest.mark.parametrize("truth", [lambda x: 1 + 2 * x, lambda x: 9 * (x - 0.4) ** 2, compute_wave])
def test_feature_outlier_does_not_affect_the_model(truth, value):
    data = simulate_table(truth, 100, 0.1)
    clean = data.take_rows(np.delete(np.arange(100), 3))
    data.x[3] = value
    np.testing.assert_allclose(fit_table(data).predict(clean.x), fit_table(clean).predict(clean.x))


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_discount_noisy_rows(family):
    data, is_noisy = simulate_table(compute_wave, 200, 0.05), np.arange(200) % 2 == 0
    y = data.y + is_noisy * np.random.default_rng(1).normal(0, 5, 200)
    weights = np.where(is_noisy, 1 / 25, 400.0)
    fit = fit_table(replace(data, y=y, weights=weights), family)
    assert compute_excess_mse(fit, compute_wave) < 0.002
    leverage_sum = fit.predictor.predict_variance(data.x) @ weights
    assert leverage_sum == pytest.approx(fit.selected.effective_parameters, rel=0.6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("jitter", [0, 0.002])
def test_rows_of_a_group_do_not_leak_across_folds(family, jitter):
    points, rng = simulate_table(lambda a, b: 4 * a + 4 * b, 30, 1, 2), np.random.default_rng(1)
    groups = np.repeat(np.arange(30), 5)
    x = points.x[groups] + jitter * rng.normal(size=(150, 2))
    y = points.y[groups] + 0.02 * rng.normal(size=150)
    fit = fit_table(build_dataset(x, y, groups=groups), family)
    assert 0.5 < fit.selected.cv_mse < 2
    assert compute_excess_mse(fit, lambda a, b: 4 * a + 4 * b, 2) < 0.6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("row_count", [2, 3, 5, 8])
def test_tiny_constant_and_collinear_tables_get_finite_results(family, row_count):
    data, ones = simulate_table(lambda a, b: a + b, row_count, 0.1, 2), np.ones(row_count)
    for x, y in [(data.x, data.y), (data.x[:, [0, 0]], data.y), (ones, data.y), (data.x, ones)]:
        fit = fit_table(build_dataset(x, y), family)
        new = 2 * fit.data.x
        assert np.isfinite(fit.selected.out_of_fold_predictions).all()
        assert np.isfinite(fit.predictor.predict_variance(new)).all()
        assert np.abs(fit.predict(new)).max() < 100
    np.testing.assert_allclose(fit.predict(new), 1)


@pytest.mark.parametrize("feature_count", [1, 2])
@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_fit_is_invariant_to_units_and_row_order(unit, feature_count):
    data = simulate_table(lambda *x: 2 + compute_wave(*x), 60, 0.1, feature_count)
    other = fit_table(replace(data, x=data.x[::-1] * unit, y=data.y[::-1] * unit))
    expected = fit_table(data).predict(data.x)
    np.testing.assert_allclose(other.predict(data.x * unit) / unit, expected, rtol=1e-5)


@pytest.mark.slow
def test_large_table_is_selected_on_a_sample_and_fitted_to_all_rows(monkeypatch):
    monkeypatch.setattr(model_search, "_MAX_SELECTION_ROWS", 150)
    monkeypatch.setattr(ridge, "_MAX_CACHED_ROWS", 500)
    data, fractions = simulate_table(lambda x: compute_wave(x) + x**2, 6000, 0.3), []
    model = fit_model(data, ModelConfig(), fractions.append)
    fit = model.table_predictor
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert compute_excess_mse(fit, lambda x: compute_wave(x) + x**2) < 0.09 * 30 / 6000
    assert fit.selected.cv_mse == pytest.approx(0.09, rel=0.06)
    assert not model.description.cautions

    sampled = fit.selected.candidate.cross_validate(data, LeaveOneOut(max_test_rows=3000))
    assert np.isfinite(sampled.out_of_fold_predictions).sum() == 3000
    assert sampled.cv_mse == pytest.approx(0.09, rel=0.1)
    monkeypatch.setattr(ridge, "_MAX_OPERATIONS", 1e5)
    assert "drawn at random" in fit_model(data, ModelConfig()).description.cautions[0]


def test_cv_results_agree_with_the_reported_error_and_with_refits():
    data = simulate_table(compute_wave, 40, 0.1, feature_count=2)
    description = fit_model(data, ModelConfig()).description
    scores = pd.DataFrame(map(vars, description.cv_results)).set_index("candidate")
    design = np.c_[np.ones(40), data.x]
    errors = [
        design[row] @ np.linalg.lstsq(np.delete(design, row, 0), np.delete(data.y, row))[0] - y
        for row, y in enumerate(data.y)
    ]
    assert scores.index.is_unique
    assert scores["cv_mse"]["linear"] == pytest.approx(np.square(errors).mean())
    assert scores["cv_mse"]["stack"] == description.loo_mse < description.alternatives[0].loo_mse
    assert scores["weight"].sum() == pytest.approx(1)
