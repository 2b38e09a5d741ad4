"""The coefficient table, against statsmodels and closed forms."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from commands import run_cli, run_fit_json

import fitsweep as fs

CASES = Path(__file__).parents[2] / "data" / "cases"
LEAST_SQUARES_LINE = "--degree", 1, "--alpha", 0


def assert_inference_matches(result, expected):
    assert result["residual_dof"] == expected.df_resid
    for key, values in (
        ("standard_errors", expected.bse),
        ("confidence_intervals", expected.conf_int()),
        ("t_values", expected.tvalues),
        ("p_values", expected.pvalues),
    ):
        np.testing.assert_allclose(result[key], values, rtol=1e-8)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("intercept", ["free", "none"])
def test_specified_model_has_classical_inference_with_hc3_beside_it(
    tmp_path, is_weighted, intercept
):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 9, (40, 3)), columns=["a", "b", "w"])
    table["y"] = 1 + table["a"] + rng.normal(0, table["a"])
    table.to_csv(path := tmp_path / "table.csv", index=False)
    flags = "--features", "a,b", "--intercept", intercept, *["--weights", "w"] * is_weighted
    result = run_fit_json(path, *LEAST_SQUARES_LINE, *flags)
    design = sm.add_constant(table[["a", "b"]]) if intercept == "free" else table[["a", "b"]]
    expected = sm.WLS(table["y"], design, table["w"] if is_weighted else 1).fit()
    assert_inference_matches(result, expected)
    np.testing.assert_allclose(result["hc3_standard_errors"], expected.HC3_se, rtol=1e-8)
    assert (result["standard_error_type"], result["chi_square"]) == ("classical", None)
    printed = pd.DataFrame(result["table"])[["lower", "upper", "t_value", "p_value"]].astype(float)
    reference = np.column_stack([expected.conf_int(), expected.tvalues, expected.pvalues])
    np.testing.assert_allclose(printed, reference, rtol=1e-3)


def test_selected_unweighted_model_has_hc3_under_heteroscedasticity(monkeypatch):
    monkeypatch.setattr("fitsweep.regression.fitting.try_weighted_fit", lambda *_: None)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 300)
    y = 10 * x - 20 + rng.normal(0, 0.2 + x)
    result = vars(fs.BestFit().fit(x[:, None], y).description)
    assert result["standard_error_type"] == "HC3"
    assert_inference_matches(result, sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3", use_t=True))


def test_known_sds_give_chi_square_and_absolute_standard_errors():
    arguments = CASES / "absolute_sigma.csv", "--sd", "sd"
    result = run_fit_json(*arguments)
    assert result["standard_errors"] == pytest.approx([0.049, 0.019], abs=5e-4)
    assert result["absolute_standard_errors"] == pytest.approx([0.593, 0.225], abs=5e-4)
    assert (result["chi_square"], result["residual_dof"]) == (pytest.approx(0.0205, abs=5e-5), 3)
    output = run_cli("fit", *arguments, "--target", "y").stdout
    assert "absolute SE" in output
    assert f"Chi-square: {result['chi_square']:.4g} on 3 residual degrees of freedom" in output


def test_chi_square_counts_rows_even_where_the_jackknife_counts_groups(tmp_path):
    x = np.arange(40.0)
    y = np.random.default_rng(0).normal(2 * x)
    pd.DataFrame({"x": x, "g": x % 8, "sd": 1, "y": y}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    result = run_fit_json(path, "--group", "g", "--sd", "sd", *LEAST_SQUARES_LINE)
    assert (result["chi_square_dof"], result["residual_dof"]) == (38, 7)


def test_exact_fit_has_no_infinite_statistics(tmp_path):
    (path := tmp_path / "line.csv").write_text("x,y\n1,2\n2,4\n3,6\n4,8\n")
    result = run_fit_json(path, *LEAST_SQUARES_LINE)
    assert result["confidence_intervals"][1] == pytest.approx([2, 2])
    assert "y = 2*x" in run_cli("fit", path, "--target", "y").stdout


@pytest.mark.parametrize("flags", [("--degree", 2, "--alpha", 0), ()])
def test_weighted_coefficients_and_standard_errors_match_statsmodels(tmp_path, flags):
    x = np.linspace(1, 9, 40)
    sd = 0.01 * x**2
    y = np.random.default_rng(1).normal(1 + x - 0.5 * x**2, sd)
    pd.DataFrame({"x": x, "sd": sd, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--sd", "sd", *flags)
    expected = sm.WLS(y, np.vander(x, 3, increasing=True), weights=sd**-2).fit()
    assert result["coefficients"] == pytest.approx(expected.params, rel=1e-9)
    assert result["standard_errors"] == pytest.approx(expected.bse, rel=1e-9)
    assert result["r2"] == pytest.approx(expected.rsquared, rel=1e-9)
    for estimator in (fs.PolynomialRidge(2), fs.PolynomialRidgeCV([2], [0]), fs.BestFit()):
        predicted = estimator.fit(x[:, None], y, sample_weight=sd**-2).predict(x[:, None])
        assert predicted == pytest.approx(expected.predict(), rel=1e-9)


def test_grouped_standard_errors_match_the_cluster_jackknife(tmp_path):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    x = groups + rng.uniform(size=48)
    y = x + rng.normal(size=12)[groups] + rng.normal(0, 0.1, 48)
    pd.DataFrame({"x": x, "g": groups, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--group", "g", "--degree", 1, "--alpha", 0)
    deletion_changes = [
        np.polyfit(x[groups != g], y[groups != g], 1) - np.polyfit(x, y, 1) for g in range(12)
    ]
    expected = np.sqrt(np.square(deletion_changes).sum(axis=0) * 11 / 12)[::-1]
    assert result["standard_errors"] == pytest.approx(expected, rel=1e-9)
    assert (result["standard_error_type"], result["residual_dof"]) == ("group jackknife", 11)


def test_p_value_that_underflows_is_printed_as_a_bound(tmp_path):
    x = np.arange(500.0)
    table = pd.DataFrame({"x": x, "y": x + np.random.default_rng(0).normal(size=500)})
    table.to_csv(tmp_path / "table.csv", index=False)
    output = run_cli("fit", tmp_path / "table.csv", "--target", "y", *LEAST_SQUARES_LINE).stdout
    assert re.search(r"< 1e-300 .* x\n", output)
