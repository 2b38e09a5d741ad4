"""The default model of a table that has outliers or replicates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import robustness
from numpy.random import default_rng

import fitsweep as fs
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.fitting import fit_table
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def fit_case(name, **options):
    table = pd.read_csv(CASES / f"{name}.csv")
    return fit_table(build_dataset(table.drop(columns="y"), table["y"]), ModelConfig(**options))


@pytest.mark.parametrize("name", ["outliers_1_of_50", "outlier_feature"])
def test_the_model_is_that_of_the_other_rows(name):
    x = np.array([[2.0, 2], [2, 9], [9, 2]])
    assert fit_case(name).predict(x) == pytest.approx(x @ [1.961, 3.132] - 0.425, abs=0.01)


@pytest.mark.parametrize("shape", robustness.SHAPES)
def test_a_tenth_of_wrong_rows_costs_little(shape):
    assert max(robustness.measure_rmse_ratios(shape, 100, 10, seed=0).values()) < 1.3


def test_a_skewed_target_keeps_its_mean():
    x, y = robustness.CLEAN_TABLES["skewed noise"](default_rng(0), 500)
    assert fs.BestFit().fit(x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.01)


def test_missing_values_are_not_imputed_from_an_outlier():
    rng = default_rng(0)
    x = rng.uniform(1, 10, (60, 2))
    y = rng.normal(5 * x[:, 0], 0.3)
    x[:7, 0], x[20, 0] = np.nan, 1000 * x[20, 0]
    fit = fit_table(build_dataset(x, y, flexible=True), ModelConfig())
    assert fit.outlier_indices.tolist() == [20]
    assert fit.data.x[:7, 0].max() < 10


@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
def test_the_stated_error_is_that_at_a_new_design_point(family):
    fit = fit_case("repeated_settings", family=family)
    assert fit.data.groups.tolist() == np.repeat(np.arange(30), 5).tolist()
    assert 0.6 < fit.compute_cv_mse(fit.selected) < 2.4


@pytest.mark.parametrize("name", ["replicates_30", "replicates_12"])
def test_a_shared_error_is_not_fitted_as_a_curve(name):
    fit = fit_case(name)
    assert fit.selected.effective_parameters < 3.5
    assert 1 < np.sqrt(fit.compute_cv_mse(fit.selected)) < 3


@pytest.mark.parametrize("point_count", [8, 12])
def test_intervals_cover_at_new_design_points(point_count):
    assert robustness.measure_coverage(point_count, 2, 10)["coverage"] > 0.85


@pytest.mark.parametrize("noise_sd", [0.03, 0.3])
@pytest.mark.parametrize("doses", [np.geomspace(0.03, 30, 8), np.linspace(0.1, 3, 8)])
def test_a_dose_response_without_a_shared_error_gets_its_curve(doses, noise_sd):
    x = np.repeat(doses, 4)
    means = 10 / (1 + x**-3)
    predictions = (
        fs.BestFit().fit(x[:, None], default_rng(0).normal(means, noise_sd)).predict(x[:, None])
    )
    assert np.sqrt(np.mean(np.square(predictions - means))) < noise_sd


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("factor", [1, 10])
def test_replicates_and_an_outlier_do_not_hide_each_other(jitter, factor):
    for seed in range(4):
        rng = default_rng(seed)
        points = np.repeat(np.arange(30), rng.integers(1, 9, 30))
        x = rng.uniform(0, 10, (30, 3))[points] + rng.normal(0, jitter, (len(points), 3))
        y = rng.normal(x.sum(axis=1) + rng.normal(size=30)[points], 0.1)
        y[40] *= factor
        fit = fit_table(build_dataset(x, y), ModelConfig("polynomial"))
        assert fit.data.groups is not None
        assert fit.outlier_indices.tolist() == [40] * (factor > 1)
