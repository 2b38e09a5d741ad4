"""`--outliers`: what is fitted, and what is reported."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run_cli, run_fit_json

import fitsweep as fs

CASES = Path(__file__).parents[1] / "data" / "cases"
ONE_OUTLIER = CASES / "outliers_1_of_50.csv"
CLEAN_COEFFICIENTS = pytest.approx([-0.425, 1.961, 3.132], abs=1e-3)
LEAST_SQUARES_LINE = "--degree", 1, "--alpha", 0


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--family", "polynomial")])
@pytest.mark.parametrize(
    ("name", "target", "slope"), [("one_wild_target.csv", "y", 2), ("outlier.csv", "abs", 0.050041)]
)
def test_selected_model_names_and_excludes_an_outlier(name, target, slope, flags):
    result = run_fit_json(CASES / name, *flags, target=target)
    assert (result["wild_rows"], result["degree"], result["rows_dropped"]) == ([7], 1, 0)
    assert result["coefficients"][1] == pytest.approx(slope, rel=0.03)
    output = run_cli("fit", CASES / name, "--target", target, *flags).stdout
    assert output.startswith(result["equation"])
    assert "Row 7 is an outlier, and is excluded from the fit." in output


@pytest.mark.parametrize("name", ["outliers_1_of_50.csv", "outlier_feature.csv"])
@pytest.mark.parametrize("flags", [(), (*LEAST_SQUARES_LINE, "--outliers", "exclude")])
def test_error_is_stated_with_and_without_an_excluded_outlier(name, flags):
    result = run_fit_json(CASES / name, *flags)
    assert (result["wild_rows"], result["outliers_excluded"], result["rows_used"]) == (
        [2],
        True,
        49,
    )
    assert result["coefficients"] == CLEAN_COEFFICIENTS
    a, b, y = pd.read_csv(CASES / name).iloc[0]
    mse_with = (49 * result["loo_mse"] + (y - np.dot(result["coefficients"], [1, a, b])) ** 2) / 50
    assert result["loo_mse_with_outliers"] == pytest.approx(mse_with)
    errors = f"{result['loo_mse'] ** 0.5:.3g} without it, and {mse_with**0.5:.3g} with it"
    assert errors in result["alarms"][0]


@pytest.mark.parametrize("flags", [LEAST_SQUARES_LINE, ("--outliers", "include")])
def test_included_outlier_is_reported_with_the_fit_without_it(flags):
    result = run_fit_json(ONE_OUTLIER, *flags)
    assert (result["wild_rows"], result["outliers_excluded"], result["rows_used"]) == (
        [2],
        False,
        50,
    )
    assert result["loo_mse"] > 1e5
    assert "included in the fit" in result["alarms"][0]
    without = result["alternatives"][0]
    assert (without["why"], without["coefficients"]) == ("Without row 2", CLEAN_COEFFICIENTS)


def test_outlier_value_is_printed_but_not_saved(tmp_path):
    output = run_cli("fit", ONE_OUTLIER, "--target", "y", "--out", tmp_path / "model.json").stdout
    assert "Row 2 has y = 3004, but the other rows predict 29.6." in output
    assert "= 3004" not in (tmp_path / "model.json").read_text()


def test_remote_feature_value_is_printed_but_not_saved(tmp_path):
    table = ONE_OUTLIER.with_name("outlier_feature.csv")
    output = run_cli("fit", table, "--target", "y", "--out", tmp_path / "model.json").stdout
    assert "Its a is 673, far from the other rows' 1.02 to 9.97." in output
    assert "is 673" not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize(("policy", "row_count"), [("exclude", 49), ("include", 50)])
def test_best_fit_follows_the_outlier_policy(policy, row_count):
    table = pd.read_csv(ONE_OUTLIER)
    with pytest.warns(fs.OutlierWarning, match=f"Row 0 is an outlier, and is {policy}d"):
        estimator = fs.BestFit(outliers=policy).fit(table[["a", "b"]], table["y"])
    assert estimator.description.rows_used == row_count


def test_unknown_outlier_policy_is_refused():
    with pytest.raises(fs.InputError, match="outliers is 'drop'"):
        fs.BestFit(outliers="drop").fit([[1], [2], [3]], [1, 2, 4])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "status"), [((), "excluded from"), (("--outliers", "include"), "included in")]
)
@pytest.mark.usefixtures("_reduce_nested_splits")
def test_run_follows_the_outlier_policy_and_names_the_row_on_the_page(tmp_path, flags, status):
    run_cli(
        "run",
        ONE_OUTLIER,
        "seeds=4",
        "style.dpi=50",
        "workers=1",
        "--target",
        "y",
        *flags,
        "--out",
        tmp_path / "report",
    )
    model = json.loads((tmp_path / "report" / "model.json").read_text())
    assert model["outliers_excluded"] == (not flags)
    page = (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert f"Row 2 is an outlier, and is {status} the fit" in page
