import pickle
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import get_cli_error, run_cli, run_fit_json
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from threadpoolctl import threadpool_info, threadpool_limits

import fitsweep as fs
from fitsweep.regression.assessment.residuals import describe_residuals
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.fitting import fit_table
from fitsweep.regression.output.messages import format_cv_error, format_importance
from fitsweep.tables.frames import build_dataset

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": RNG.uniform(0, 6, 150),
        "shop": RNG.choice(["north", "south", "west"], 150),
        "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, 150), "D"),
    }
)
SINE_TARGET = pd.Series(3 * np.sin(3 * FRAME["size"]) + 2 * (FRAME["shop"] == "west"), name="y")
SINE_TARGET += RNG.normal(0, 0.2, 150)
POLYNOMIAL_KEYS = "degree alpha scale intercept basis equation terms coefficients standard_errors"


@pytest.fixture
def sine_table(tmp_path):
    FRAME.assign(y=SINE_TARGET).to_parquet(tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_estimator_and_command_select_the_same_model(sine_table):
    result, estimator = run_fit_json(sine_table), fs.BestFit().fit(FRAME, SINE_TARGET)
    description = asdict(estimator.description)
    assert [description[key] for key in ("label", "loo_mse")] == [
        result["label"],
        result["loo_mse"],
    ]
    assert result["loo_mse"] < 0.15
    assert list(result["importance"]) == ["size", "shop", "opened"]
    assert {result[key] for key in POLYNOMIAL_KEYS.split()} == {None}
    (polynomial,) = result["alternatives"][:1]
    assert polynomial["equation"].startswith("y = ")
    assert polynomial["loo_mse"] > 5 * result["loo_mse"]


def test_predictions_are_identical_for_every_frame_type():
    expected = pickle.loads(pickle.dumps(fs.BestFit().fit(FRAME, SINE_TARGET))).predict(FRAME)
    for frame in (FRAME, pl.from_pandas(FRAME), pa.table(FRAME), FRAME.to_dict("list")):
        assert (
            fs.BestFit().fit(frame, SINE_TARGET.to_numpy()).predict(frame).tolist()
            == expected.tolist()
        )


@pytest.mark.parametrize("family", ["polynomial", "spline", "kernel"])
def test_requested_family_is_returned(sine_table, family):
    assert run_fit_json(sine_table, "--family", family)["family"] == family


def test_polynomial_flags_imply_that_family_and_conflict_with_others(sine_table):
    assert run_fit_json(sine_table, "--scale", "standard")["family"] == "polynomial"
    flags = "--target", "y", "--family", "spline", "--degree", 2
    assert "--degree is for polynomials" in get_cli_error("fit", sine_table, *flags)


def test_intervals_cover_rows_with_missing_values(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2400, 3)), columns=list("abc"))
    table["y"] = 3 * table["a"] + table["b"] + rng.normal(0, 0.5, 2400)
    table.loc[::3, "b"] = np.nan
    table[:400].to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--out", tmp_path / "m.json")
    assert (result["rows_used"], result["rows_dropped"]) == (400, 0)
    new = table[400:].join(fs.load_model(tmp_path / "m.json").predict_interval(table[400:]))
    coverage = new["y"].between(new["lower"], new["upper"]).groupby(new["b"].isna()).mean()
    assert coverage.tolist() == pytest.approx([0.95, 0.95], abs=0.03)
    assert "imputed" in run_cli("predict", tmp_path / "m.json", tmp_path / "t.csv").stderr


@pytest.mark.parametrize("flags", [(), ("--degree", 6, "--alpha", 0)])
def test_model_no_better_than_the_mean_raises_an_alarm(tmp_path, flags):
    table = pd.DataFrame(
        {"x": np.linspace(0, 1, 14), "y": np.random.default_rng(1).normal(size=14)}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    (alarm,) = run_fit_json(tmp_path / "t.csv", *flags)["alarms"]
    assert "the mean" in alarm
    assert alarm in run_cli("fit", tmp_path / "t.csv", "--target", "y", *flags).stdout


def test_untried_degree_is_reported(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("x")
    table.assign(y=table["x0"]).to_csv(tmp_path / "t.csv", index=False)
    assert (
        "Degree 2 was not tried"
        in run_fit_json(tmp_path / "t.csv", "--family", "polynomial")["notes"][-1]
    )


def test_strong_shrinkage_reports_the_least_squares_alternative(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(25, 12))
    y = 0.5 * x.sum(axis=1) + rng.normal(0, 1.5, 25)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--degree", 1)
    assert result["alpha"] > 0
    least_squares = run_fit_json(tmp_path / "t.csv", "--degree", 1, "--alpha", 0)
    assert [other["equation"] for other in result["alternatives"]] == [least_squares["equation"]]


def test_model_of_boolean_column_predicts_its_csv_export(tmp_path):
    frame = FRAME[["size"]].assign(west=FRAME["shop"] == "west")
    estimator = fs.BestFit("polynomial").fit(frame, SINE_TARGET)
    estimator.save(tmp_path / "model.json")
    frame.to_csv(tmp_path / "new.csv", index=False)
    output = run_cli("predict", tmp_path / "model.json", tmp_path / "new.csv").stdout
    predicted = [float(line.split(",")[2]) for line in output.splitlines()[1:]]
    assert predicted == pytest.approx(estimator.predict(frame))


def test_feature_outlier_is_excluded_with_a_warning():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 10, (40, 1))
    y = 1 + 2 * x[:, 0] + rng.normal(size=40)
    x[0] = 5000
    with pytest.warns(fs.OutlierWarning, match="Row 0 is an outlier"):
        result = fs.BestFit().fit(x, y).description
    assert result.wild_rows == [0]
    assert result.coefficients == pytest.approx(np.polyfit(x[1:, 0], y[1:], 1)[::-1])


def test_best_polynomial_alternative_beats_the_mean():
    celsius = np.arange(0.0, 361, 20)
    pressure = np.exp(18 - 7200 / (celsius + 273))
    pressure *= np.random.default_rng(0).normal(1, 0.01, len(celsius))
    result = fs.BestFit().fit(celsius[:, None], pressure).description
    assert result.alternatives[0].loo_mse < result.baseline_mse / 100


@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
@pytest.mark.parametrize("design", ["no signal", "two values", "five values"])
def test_intervals_cover_when_predictions_are_tied(family, design):
    rng = np.random.default_rng(0)
    value_count = {"no signal": 10**6, "two values": 2, "five values": 5}[design]
    x = rng.integers(value_count, size=(3300, 1)) / value_count
    y = (design != "no signal") * 4 * x[:, 0] ** 2 + rng.normal(size=len(x))
    interval = fs.BestFit(family).fit(x[:300], y[:300]).predict_interval(x[300:])
    assert 0.92 < np.mean((interval.lower < y[300:]) & (y[300:] < interval.upper)) < 0.98


def test_saturating_curve_is_rarely_extrapolated_as_a_parabola():
    non_monotonic_count = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0.02, 1, (30, 1))
        model = fs.BestFit().fit(x, 1 - np.exp(-x[:, 0] / 0.35) + rng.normal(0, 0.05, 30))
        non_monotonic_count += model.predict([[2.0]])[0] < 0.7
    assert non_monotonic_count <= 5


@pytest.mark.parametrize("seed", range(12))
def test_selected_polynomial_has_bounded_leave_one_out_error(seed):
    rng = np.random.default_rng(seed)
    x = rng.gamma(3, 8, 100)
    y = (x > 14) * -100 * np.sin((x - 14) / 4) * np.exp((14 - x) / 15) + rng.normal(0, 20, 100)
    selected = fs.PolynomialRidgeCV().fit(x[:, None], y)
    fixed = fs.PolynomialRidge(selected.degree_, selected.alpha_)
    out_of_fold_predictions = cross_val_predict(fixed, x[:, None], y, cv=LeaveOneOut())
    assert np.mean(np.square(out_of_fold_predictions - y)) < 1.3 * y.var()


@pytest.mark.parametrize("seed", range(10))
def test_noiseless_rows_do_not_select_a_high_degree(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (80, 1))
    y = np.maximum(x[:, 0] - 5 + rng.normal(0, 0.7, 80), 0)
    assert 4 < fs.BestFit().fit(x, y).predict([[12.0]])[0] < 12


def test_reported_rmse_is_unweighted():
    rng = np.random.default_rng(0)
    x, sd = rng.uniform(0, 10, (600, 1)), rng.choice([0.1, 2], 600)
    model = fs.BestFit().fit(x, x[:, 0] + rng.normal(0, sd), sample_weight=sd**-2)
    result = model.description
    assert result.unweighted_mse == pytest.approx(np.mean(sd**2), rel=0.15)
    assert f"RMSE is {result.unweighted_mse**0.5:.3g}, or" in format_cv_error(result)
    assert "no heavy tails" in describe_residuals(model.model_.table_predictor)


def test_curve_through_few_design_points_warns_about_interpolation():
    rng = np.random.default_rng(0)
    design_points = rng.uniform(0, 10, 5)
    x, noise = np.repeat(design_points, 5)[:, None], rng.normal(0, 0.1, 25)
    overfitted = fs.BestFit().fit(x, np.repeat(design_points + rng.normal(size=5), 5) + noise)
    assert "holds at the 5 values" in overfitted.description.cautions[0]
    assert not fs.BestFit().fit(x, x[:, 0] + noise).description.cautions


def test_intervals_cover_a_geometric_random_walk():
    days, covered = pd.DataFrame({"date": pd.date_range("2020", periods=150)}), []
    for seed in range(12):
        y = 100 * np.exp(np.random.default_rng(seed).normal(0.02, 0.04, 150).cumsum())
        interval = fs.BestFit().fit(days[:120], y[:120]).predict_interval(days[120:])
        covered.append((interval.lower < y[120:]) & (y[120:] < interval.upper))
    assert np.mean(covered) > 0.88


def test_cv_results_list_every_candidate_and_the_stacking_weights(sine_table):
    estimator = fs.BestFit().fit(FRAME, SINE_TARGET)
    results = estimator.cv_results_
    assert list(results) == ["candidate", "cv_mse", "complexity", "weight"]
    assert results.to_dict("records") == run_fit_json(sine_table)["cv_results"]
    assert results["candidate"].is_unique
    assert results["weight"].sum() == pytest.approx(1)
    for name, weight in results.query("weight > 0")[["candidate", "weight"]].to_numpy():
        assert f"{name} (weight {weight:.2f})" in estimator.description.method


def test_summary_states_the_direction_of_each_effect():
    x = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 3)), columns=list("abc"))
    description = fs.BestFit().fit(x, 3 * x["a"] - 2 * x["b"] + 2 * x["c"] ** 2).description
    expected = {"a": "increasing", "b": "decreasing", "c": "non-monotonic"}
    assert description.effect_directions == expected
    assert "%, decreasing)" in format_importance(description)


def test_file_with_more_features_than_a_polynomial_allows(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(260, 1200)).round(3)).add_prefix("gene")
    table["y"] = 3 * table["gene7"] + 2 * table["gene1100"] + rng.normal(0, 0.5, 260)
    table[:60].to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--out", tmp_path / "m.json")
    assert list(result["importance"])[:2] == ["gene7", "gene1100"]
    assert not result["alternatives"]
    errors = fs.load_model(tmp_path / "m.json").predict(table[60:]) - table["y"][60:]
    assert np.sqrt(np.square(errors).mean()) < 0.75


def test_fit_uses_one_blas_thread_and_restores_the_limit():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    data, observed = build_dataset(np.arange(9.0), np.sqrt(np.arange(9.0))), []
    with threadpool_limits(2, "blas"):
        before = get_thread_counts()
        fit_table(data, ModelConfig(), lambda _: observed.extend(get_thread_counts()))
        assert get_thread_counts() == before
    assert set(observed) == {1}
