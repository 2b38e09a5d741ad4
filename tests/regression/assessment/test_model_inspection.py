"""The diagnostics of a table's model, against statsmodels and plain refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pandas.testing import assert_frame_equal

import fitsweep as fs
from fitsweep.core.parallel import Workers
from fitsweep.regression.assessment import nested_cv
from fitsweep.regression.assessment.model_inspection import inspect_model
from fitsweep.regression.assessment.more_data import estimate_doubling_gain
from fitsweep.regression.assessment.nested_cv import BOOSTED_TREES, PROCEDURE
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.output.summary import fit_model

pytestmark = pytest.mark.slow
LINE = ModelConfig("polynomial", (1,), (0.0,))


@pytest.fixture(autouse=True)
def limit_split_count(monkeypatch):
    monkeypatch.setattr(nested_cv, "_MAX_SPLITS", 5)


def run_inspection(x, y, config=LINE, workers=1, **options):
    table = fs.Table(x, y, **options)
    return inspect_model(fit_model(table.data, config), table, config, Workers(workers))


def make_noisy_line(row_count):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, row_count)
    return x, 1 + 2 * x + rng.standard_normal(row_count)


def test_influence_band_and_split_errors_match_least_squares():
    x, y = make_noisy_line(40)
    result, reference = run_inspection(x, y), sm.OLS(y, sm.add_constant(x)).fit()
    cooks = np.sort(reference.get_influence().cooks_distance[0])[::-1]
    assert result.influential["cooks_distance"].to_numpy() == pytest.approx(cooks[:10])
    band = reference.get_prediction(sm.add_constant(result.band["x"].to_numpy())).summary_frame()
    assert result.band.iloc[:, 2:].to_numpy() == pytest.approx(band.iloc[:, 2:].to_numpy())

    splitter = fs.Table(x, y).splitter
    for seed, error in zip(result.assessment.seeds, result.assessment.errors, strict=True):
        train, test = splitter.split(seed)
        predicted = np.polyval(np.polyfit(x[train], y[train], 1), x[test])
        assert error == pytest.approx(np.mean((predicted - y[test]) ** 2))
    assert result.assessment.verdict is None


def test_better_boosted_trees_are_reported():
    x, y = make_noisy_line(300)
    result = run_inspection(x, y + 10 * np.sin(x)).assessment
    assert result.families["model"].tolist() == [PROCEDURE, BOOSTED_TREES, "the mean"]
    assert result.verdict.startswith("Boosted trees do clearly better")


def test_family_comparison_is_independent_of_worker_count():
    x, y = make_noisy_line(60)
    serial, parallel = (
        run_inspection(x, y + 3 * np.sin(x), ModelConfig(), workers).assessment
        for workers in (1, 2)
    )
    assert {"polynomial", "spline", "kernel"} < set(serial.families["model"])
    assert (serial.errors, serial.more_data) == (parallel.errors, parallel.more_data)
    assert_frame_equal(serial.families, parallel.families, check_exact=True)


@pytest.mark.parametrize("config", [ModelConfig(), ModelConfig("polynomial"), LINE], ids=str)
@pytest.mark.parametrize("row_count", [2, 4, 9])
@pytest.mark.parametrize("slope", [0, 1])
def test_tiny_and_exact_tables_can_be_inspected(config, row_count, slope):
    x = np.arange(row_count, dtype=float)
    result = run_inspection(x, 3 + slope * x, config)
    assert len(result.rows) == row_count
    assert result.assessment is None or "too few" in result.assessment.more_data


@pytest.mark.parametrize("row_count", [60, 200])
def test_doubling_gain_interval_covers_the_analytic_gain(row_count):
    def compute_expected_mse(n):
        return (1 + 1 / n) * (n - 2) / (n - 10 - 2)  # of 10 normal features, in units of the noise

    gain, covered_count = (
        1 - compute_expected_mse(2 * row_count) / compute_expected_mse(row_count),
        0,
    )
    for seed in range(10):
        x = np.random.default_rng(seed).standard_normal((row_count, 11))
        table, splits = (
            fs.Table(x[:, :10], x.sum(axis=1)),
            range(nested_cv.LEARNING_CURVE_SPLIT_COUNT),
        )
        sizes = nested_cv.select_training_sizes(table.data, table.splitter)[-2:]
        pairs = (
            nested_cv.split_dataset(table.data, table.splitter, seed, sizes[-1]) for seed in splits
        )
        errors = np.array(
            [nested_cv.compute_learning_curve(*pair, LINE, sizes)[0] for pair in pairs]
        )
        result = estimate_doubling_gain(sizes, errors, table.splitter)
        covered_count += result.low < gain < result.high < 4 * gain + 0.1
    assert covered_count >= 8


def test_selected_equation_represents_the_polynomial_family():
    x = np.linspace(-1, 1, 16)
    y = 5 * x**2 + np.random.default_rng(0).normal(0, 0.02, 16)
    families = run_inspection(x, y, ModelConfig()).assessment.families.set_index("model")
    assert families.loc["polynomial", "ratio"] == pytest.approx(1, abs=0.2)


def test_residuals_and_training_error_include_the_season():
    months = np.arange(96)
    y = np.random.default_rng(0).normal(months + 30 * np.sin(months * np.pi / 6), 2)
    result = run_inspection(pd.date_range("2015", periods=96, freq="MS"), y, ModelConfig())
    assert result.description.time_components == ["a yearly season"]
    assert np.mean(result.rows["residual"] ** 2) == pytest.approx(result.description.train_mse)
    assert result.description.train_mse == pytest.approx(4, rel=0.35)


def test_residuals_use_the_trend_and_name_an_outlier():
    walk = np.random.default_rng(0).normal(size=60).cumsum()
    result = run_inspection(np.arange(60.0), walk, ModelConfig("polynomial"))
    assert result.description.carried_along
    assert np.mean(result.rows["residual"] ** 2) == pytest.approx(result.description.train_mse)
    x, y = make_noisy_line(30)
    y[4] = 5000
    assert run_inspection(x, y).residuals == "The residuals are dominated by row 4."
