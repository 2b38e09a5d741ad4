import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json
from oracle import ExactFit

CASES = Path(__file__).parents[1] / "data" / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


def fit_least_squares(file, degree, *flags, **options):
    return run_fit_json(file, "--degree", degree, "--alpha", 0, *flags, **options)


def write_table(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "Filip", "Longley", "Wampler1", "Wampler3"])
def test_nist_certified_values(public_data, name):
    certified = json.loads((public_data / "nist/certified.json").read_text())[name]
    intercept = "free" if certified["intercept"] else "none"
    result = fit_least_squares(
        public_data / f"nist/{name}.csv", certified["degree"], "--intercept", intercept
    )
    for key, certified_key in (
        ("coefficients", "coef"),
        ("standard_errors", "coef_sd"),
        ("r2", "r2"),
    ):
        np.testing.assert_allclose(
            result[key], np.array(certified[certified_key], float), 1e-13, 1e-20
        )


@pytest.mark.parametrize("size", [1, 10**3, 10**6])
def test_large_residuals_do_not_reduce_precision(tmp_path, size):
    """Sixth differences are orthogonal to every quintic, so the exact coefficients are all 1."""
    x = np.arange(21)
    residuals = np.convolve(
        np.random.default_rng(0).integers(-9, 9, 15), [1, -6, 15, -20, 15, -6, 1]
    )
    file = write_table(tmp_path / "t.csv", x=x, y=np.polyval([1] * 6, x) + size * residuals)
    assert fit_least_squares(file, 5)["coefficients"] == pytest.approx([1] * 6, rel=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_training_error_decreases_to_zero_in_any_unit(tmp_path, unit):
    table = pd.read_csv(CASES / "large_x_degree9.csv")
    file = write_table(tmp_path / "t.csv", x=table["x"] * unit, y=table["y"])
    errors = [fit_least_squares(file, degree)["train_mse"] for degree in range(10)]
    assert errors == sorted(errors, reverse=True)
    assert errors[9] < 1e-15


@pytest.mark.parametrize(("degree", "alpha"), [(3, 0), (6, 0), (4, 0.01)])
def test_coefficients_are_in_calendar_years(degree, alpha):
    table = pd.read_csv(CASES / "calendar_years.csv")
    result = run_fit_json(
        CASES / "calendar_years.csv", "--degree", degree, "--alpha", alpha, "--scale", "none"
    )
    exact = ExactFit(table["x"].values, table["y"].values, degree, alpha, "none").coefficients
    assert result["coefficients"] == pytest.approx(
        exact.astype(float), rel=1e-7 if alpha else 1e-14
    )


@pytest.mark.parametrize(
    ("name", "degree"), [("rounded_equation", 4), ("calendar_years", 3), ("calendar_years", 9)]
)
def test_printed_equation_reproduces_the_fit(name, degree):
    table = pd.read_csv(CASES / f"{name}.csv")
    text = run_cli("fit", CASES / f"{name}.csv", "--target", "y", "--degree", degree, "--alpha", 0)
    expression = text.stdout.splitlines()[0].removeprefix("y = ").replace("^", "**")
    evaluated = eval(expression, {"x": table["x"].to_numpy(float)})
    exact = ExactFit(table["x"].values, table["y"].values, degree, 0).predict(table["x"].values)
    assert evaluated == pytest.approx(exact.astype(float), abs=1e-6 * table["y"].std())


def test_five_points_determine_degree_four_but_not_five():
    expected = EXPECTED["rounded_equation"]["degree4"]["coef"]
    assert fit_least_squares(CASES / "rounded_equation.csv", 4)["coefficients"] == pytest.approx(
        expected
    )
    result = fit_least_squares(CASES / "rounded_equation.csv", 5)
    assert (result["underdetermined"], result["standard_errors"]) == (True, None)
    assert "underdetermined" in result["notes"][-1]


def test_dropped_rows_are_counted():
    result = fit_least_squares(CASES / "missing_cells.csv", 1)
    expected = EXPECTED["missing_cells"]["degree1_on_5_complete_rows"]
    assert (result["rows_used"], result["rows_dropped"], result["terms"]) == (5, 9, ["1", "x"])
    assert result["coefficients"] == pytest.approx(expected["coef"], rel=1e-13)
    assert result["train_mse"] == pytest.approx(expected["train_mse"], rel=1e-13)


def test_constant_feature_is_reported():
    assert run_fit_json(CASES / "constant_x.csv")["coefficients"] == [100.5]
    result = fit_least_squares(CASES / "constant_x.csv", 2)
    assert result["coefficients"] == pytest.approx([100.5, 0, 0])
    assert any("Constant in every row: 'x'" in note for note in result["notes"])


@pytest.mark.slow
def test_replicates_are_held_out_together():
    file = CASES / "replicates.csv"
    assert run_fit_json(file, "--group", "group", "--alpha", 0)["degree"] == 1
    errors = [
        fit_least_squares(file, degree, "--group", "group")["loo_mse"] for degree in range(1, 7)
    ]
    assert errors == pytest.approx(EXPECTED["replicates"]["leave_group_out_mse_degree_1_to_6"])


@pytest.mark.slow
def test_auto_matches_the_published_leave_one_out_errors(public_data):
    file, flags = public_data / "tables/Auto.csv", ("--features", "horsepower")
    errors = [fit_least_squares(file, d, *flags, target="mpg")["loo_mse"] for d in range(1, 6)]
    assert errors == pytest.approx([24.2315, 19.2482, 19.3350, 19.4244, 19.0332], abs=5e-5)


def test_indicators_of_one_feature_have_no_products(tmp_path):
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(size=30), np.resize(["a", "b", "c"], 30)
    file = write_table(tmp_path / "t.csv", x=x, kind=kind, y=1 + 2 * x + 3 * x * (kind == "c"))
    result = fit_least_squares(file, 2)
    assert result["terms"] == ["1", "x", "[kind=b]", "[kind=c]", "x^2", "x*[kind=b]", "x*[kind=c]"]
    assert result["coefficients"] == pytest.approx([1, 2, 0, 0, 0, 0, 3], abs=1e-12)


@pytest.mark.slow
def test_leave_one_out_with_standard_scaling_is_marked_approximate(tmp_path):
    x, y = np.random.default_rng(0).uniform(size=(2, 20_000))
    file, flags = write_table(tmp_path / "t.csv", x=x, y=y), ("--degree", 2, "--alpha", 1)
    assert run_fit_json(file, *flags, "--scale", "standard")["loo_approximate"]
    assert not run_fit_json(file, *flags)["loo_approximate"]


def test_constant_target_has_no_r2(tmp_path):
    result = run_fit_json(write_table(tmp_path / "t.csv", x=np.arange(9) * 2.0, y=[0.1] * 9))
    assert (result["degree"], result["coefficients"], result["r2"]) == (0, [0.1], None)


def test_out_overwrites_only_a_model_file(tmp_path):
    file = write_table(tmp_path / "t.csv", x=[1, 2, 4], y=[2, 4, 7])
    original_bytes = file.read_bytes()
    assert "not overwritten" in get_cli_error("fit", file, "--target", "y", "--out", file)
    assert file.read_bytes() == original_bytes
    for degree in (0, 1):
        run_fit_json(file, "--degree", degree, "--out", tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["degree"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "with --target"),
        (("--target", "yy"), "Did you mean 'y'"),
        (("--target", "y", "--alpha", "nan"), "--alpha has nan"),
        (("--target", "y", "--degree", "-1"), "--degree has -1"),
        (("--target", "y", "--degree", "16", "--scale", "none"), r"Use degree \d+ or lower"),
    ],
)
def test_invalid_flags_are_refused(flags, message):
    assert re.search(message, get_cli_error("fit", CASES / "calendar_years.csv", *flags))


@pytest.mark.parametrize("unit", [1e-40, 1e50])
def test_coefficients_that_overflow_a_double_are_null(tmp_path, unit):
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 30))
    result = fit_least_squares(write_table(tmp_path / "t.csv", x=x * unit, y=y), 9)
    assert (result["coefficients"][9], result["standard_errors"]) == (None, None)
    evaluated = eval(result["equation"].removeprefix("y = ").replace("^", "**"), {"x": x * unit})
    assert evaluated == pytest.approx(ExactFit(x, y, 9, 0).predict(x).astype(float), abs=1e-6)
    run_cli("fit", tmp_path / "t.csv", "--target", "y", "--degree", 9, "--alpha", 0)


def test_irreproducible_equation_gets_a_warning(tmp_path):
    x, y = np.random.default_rng(0).lognormal(size=(2, 100))
    assert (
        "will not reproduce"
        in fit_least_squares(write_table(tmp_path / "t.csv", x=x, y=y), 30)["notes"][-1]
    )


@pytest.mark.slow
def test_ridge_leave_one_out_is_exact_on_a_large_table(tmp_path):
    table = pd.DataFrame(
        np.random.default_rng(0).uniform(size=(50_000, 11)), columns=list("abcdefghijy")
    )
    table.to_parquet(tmp_path / "t.parquet")
    assert not run_fit_json(tmp_path / "t.parquet", "--degree", 2, "--alpha", 1)["loo_approximate"]


def test_single_text_feature_has_no_powers_and_case_variants_are_noted(tmp_path):
    result = fit_least_squares(
        write_table(tmp_path / "t.csv", site=list("aAaAaA"), y=[1, 3, 1, 3, 1, 3]), 2
    )
    assert (result["terms"], result["coefficients"]) == (["1", "[site=a]"], [3, -2])
    assert any("'A' and 'a'" in note for note in result["notes"])


@pytest.mark.parametrize("degree", [1, 2])
def test_exact_line_is_printed_without_rounding_error(tmp_path, degree):
    (tmp_path / "line.csv").write_text("x,y\n1,2\n2,4\n3,6\n4,8\n")
    assert (
        run_fit_json(tmp_path / "line.csv", "--degree", degree, "--alpha", 0)["equation"]
        == "y = 2*x"
    )
