"""Small tables on which tools go wrong, under default settings."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json

import fitsweep as fs

pytestmark = pytest.mark.slow
CASES = Path(__file__).parents[1] / "data" / "cases"
STANDARDS_ONLY = "--features", "log10(Quantity)", "--where", "Task=STANDARD"


@pytest.fixture
def fit_case(tmp_path):
    def fit_and_load(name, target, *flags):
        run_fit_json(CASES / name, *flags, "--out", tmp_path / "model.json", target=target)
        return fs.load_model(tmp_path / "model.json")

    return fit_and_load


@pytest.mark.parametrize(
    ("name", "target", "flags", "line"),
    [
        ("kinetic_clock.csv", "A1", ("--degree", 1), [0.067484, 0.031193]),
        ("stata_dots.csv", "sbp", (), [100.3696, 0.590762]),
        ("blocks.txt", "Signal", (), [0.352045, 1.505762]),
        ("two_unit_rows.csv", "Signal", (), [0.352045, 1.505762]),
        ("percent.csv", "y", (), [0, 2]),
        ("percent.xlsx", "y", (), [0, 2]),
        ("qpcr_standards.csv", "CT", ("--features", "log10(Quantity)"), [39.8143, -3.38330]),
        ("outlier.csv", "abs", ("--drop-rows", 7), [0.008567, 0.050041]),
        ("error_bars.csv", "area", ("--sd", "area_sd"), [0.011150, 1.962795]),
    ],
)
def test_selected_model_is_the_least_squares_line(name, target, flags, line):
    result = run_fit_json(CASES / name, *flags, target=target)
    assert result["coefficients"] == pytest.approx(line, rel=2e-6, abs=1e-6)
    assert result["standard_errors"] is not None


def test_kinetic_curve_reports_its_rate_per_minute():
    output = run_cli("fit", CASES / "kinetic_clock.csv", "--target", "A1").stdout
    assert "A1 = 0.0674835165 + 0.0311934066*Time" in output
    assert "Time is in minutes" in output


def test_quarters_are_read_as_dates(fit_case):
    predicted = fit_case("quarters.csv", "Sales").predict({"Quarter": ["2005 Q1"]})
    assert predicted == pytest.approx([180.8], abs=0.2)


def test_line_break_in_a_header_does_not_change_the_fit():
    assert run_fit_json(CASES / "header_line_break.csv")["coefficients"] == pytest.approx([0, 2, 1])


def test_sentinels_and_nondetects_are_refused():
    output = get_cli_error("fit", CASES / "spss_codes.csv", "--target", "sbp")
    assert all(code in output for code in ("888888", "988888", "999999"))
    assert "bias" in get_cli_error("fit", CASES / "nondetects.csv", "--target", "phosphorus")


@pytest.mark.parametrize("flags", [(), ("--family", "polynomial")])
def test_weak_date_trend_is_reported(flags):
    output = run_cli("fit", CASES / "dates_percent.csv", "--target", "Share", *flags).stdout
    assert "- 0.069439" in output


def test_standards_over_decades_get_a_line_in_log_x(fit_case):
    model = fit_case("qpcr_standards.csv", "CT")
    assert model.predict({"Quantity": [15_000]}) == pytest.approx([25.69], abs=0.01)
    assert "log" in model.description.equation


def test_saturating_curve_is_monotonic(fit_case):
    predicted = fit_case("saturating.csv", "rate").predict(np.linspace(0.02, 1.1, 200))
    assert (np.diff(predicted) > 0).all()
    assert predicted[-1] == pytest.approx(200, abs=15)


def test_skewed_feature_is_log_transformed(fit_case):
    x = np.array([0.05, 1, 20])
    assert fit_case("skewed_feature.csv", "y").predict(x) == pytest.approx(np.log(x), abs=0.15)


def test_identifier_column_is_not_a_feature():
    result = run_fit_json(CASES / "id_column.csv")
    assert result["terms"] == ["1", "x0", "x1"]
    assert result["coefficients"][1:] == pytest.approx([3, 3], abs=0.5)
    assert result["loo_mse"] == pytest.approx(9, rel=0.2)


def test_replicates_do_not_leak_across_folds():
    result = run_fit_json(CASES / "repeated_settings.csv")
    assert result["coefficients"][1:] == pytest.approx([1] * 4, abs=0.5)
    assert 0.6 < result["loo_mse"] < 2.4


def test_random_walk_forecast_stays_at_the_last_value_with_widening_intervals(fit_case):
    table = pd.read_csv(CASES / "walk.csv")
    days = pd.date_range(table["date"].iloc[-1], periods=31)[1:]
    model = fit_case("walk.csv", "price")
    assert (model.description.carried_along, model.description.alternatives) == ("date", [])
    result = model.predict_interval({"date": days})
    assert result["prediction"].tolist() == pytest.approx([table["price"].iloc[-1]] * 30, abs=3)
    assert (np.diff(result["upper"] - result["lower"]) > 0).all()


@pytest.mark.parametrize("flags", [(), ("--sd", "area_sd"), ("--features", "conc")])
def test_low_standard_gets_a_narrow_interval(fit_case, flags):
    result = fit_case("error_bars.csv", "area", *flags).predict_interval({"conc": [1]})
    assert result[["lower", "upper"]].iloc[0].tolist() == pytest.approx([1.8, 2.2], abs=0.12)


def test_estimated_weights_match_the_error_bars_and_leave_train_mse_unweighted(fit_case):
    table, model = pd.read_csv(CASES / "error_bars.csv"), fit_case("error_bars.csv", "area")
    result = model.description
    assert result.coefficients == pytest.approx([0.011150, 1.962795], abs=0.01)
    min_sd = float(result.notes[-1].partition("SD from about ")[2].split()[0])
    assert min_sd == pytest.approx(table["area_sd"].min(), rel=0.3)
    assert result.train_mse == pytest.approx(((table["area"] - model.predict(table)) ** 2).mean())


def test_inverse_prediction_matches_the_reference(fit_case):
    model = fit_case("inverse.csv", "signal", "--degree", 2, "--alpha", 0)
    assert model.predict_inverse([0.1])["prediction"][0] == pytest.approx(21.2627, abs=5e-5)


@pytest.mark.parametrize(
    ("interval", "bounds"), [("new", [25.8641, 28.7181]), ("mean", [26.8803, 27.7018])]
)
def test_intervals_match_the_reference_at_90_percent(fit_case, tmp_path, interval, bounds):
    fit_case("intervals.csv", "y", "--degree", 1, "--alpha", 0)
    (tmp_path / "new.csv").write_text("x\n15\n")
    flags = "--level", 0.9, "--interval", interval
    output = run_cli("predict", tmp_path / "model.json", tmp_path / "new.csv", *flags).stdout
    result = pd.read_csv(io.StringIO(output))
    assert result[["lower", "upper"]].iloc[0].tolist() == pytest.approx(bounds, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "target", "flags", "line", "row_count"),
    [
        ("time_in_preamble.txt", "A1", ("--features", "Time"), [0.049818, 0.029955], 11),
        ("aborted_run_padding.txt", "A1", ("--features", "Time"), [0.046645, 0.003067], 12),
        ("qpcr_unknowns.csv", "CT", STANDARDS_ONLY, [39.8711, -3.40686], 15),
    ],
)
def test_instrument_export_gives_the_reference_line(name, target, flags, line, row_count):
    result = run_fit_json(CASES / name, *flags, "--degree", 1, "--alpha", 0, target=target)
    assert result["coefficients"] == pytest.approx(line, rel=2e-6, abs=1e-6)
    assert result["rows_used"] == row_count


def test_unknowns_are_read_with_the_decimal_separator_of_the_standards(fit_case, tmp_path):
    model = fit_case("qpcr_unknowns.csv", "CT", *STANDARDS_ONLY)
    assert model.description.standard_errors == pytest.approx([0.1263, 0.03392], rel=1e-3)
    arguments = tmp_path / "model.json", CASES / "qpcr_unknowns_new.csv", "--inverse"
    quantity = 10 ** ((39.8711 - 27.102) / 3.40686)
    result = pd.read_csv(io.StringIO(run_cli("predict", *arguments).stdout))
    assert result["prediction"][0] == pytest.approx(quantity, rel=1e-3)


def test_minutes_and_seconds_need_the_duration_format():
    path = CASES / "minutes_seconds.csv"
    assert "--duration-format" in get_cli_error("fit", path, "--target", "od")
    flags = "--duration-format", "mm:ss", "--degree", 1, "--alpha", 0
    assert run_fit_json(path, *flags, target="od")["coefficients"][1] == pytest.approx(
        0.030078, abs=1e-6
    )


def test_exported_function_merges_the_spellings_of_a_level():
    exec(run_fit_json(CASES / "stray_level.csv")["python"], namespace := {})
    assert namespace["predict"](7.22, "South") == pytest.approx(17.21, abs=0.005)


def test_seasonal_forecast_is_accurate_and_not_marked_extrapolated(fit_case):
    model = fit_case("seasonal_sales.csv", "sales")
    assert "a yearly season" in model.description.time_components
    assert any("+1.455 a month" in line for line in model.description.legend)
    new_rows = pd.read_csv(CASES / "seasonal_sales_new.csv")
    result = model.predict_interval(new_rows)
    assert np.sqrt(np.mean((result["prediction"] - new_rows["actual"]) ** 2)) < 6.5
    assert not result["extrapolated"].any()
    assert model.predict_interval({"month": ["2010-01"]})["extrapolated"].all()


@pytest.mark.parametrize(
    ("name", "outliers", "slopes", "rmse"),
    [
        ("outliers_11_of_500.csv", range(2, 13), [2, 3], 1),
        ("exact_no_outliers.csv", [], [2, 3], 0),
        ("counting_feature.csv", [], [2, 0.9], None),
        ("skewed_no_outliers.csv", [], None, None),
        ("replicates_30.csv", [], None, 2),
        ("replicates_12.csv", [], None, 2),
        ("peak_x.csv", [], None, 0.41),
        ("oscillation.csv", [], None, 0.4),
    ],
)
def test_default_model_matches_the_generating_process(name, outliers, slopes, rmse):
    result = run_fit_json(CASES / name)
    assert sorted(result["wild_rows"]) == list(outliers)
    assert slopes is None or result["coefficients"][1:] == pytest.approx(slopes, rel=0.1)
    assert rmse is None or result["loo_mse"] ** 0.5 == pytest.approx(rmse, rel=0.3, abs=1e-9)
