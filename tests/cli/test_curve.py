"""`fitsweep fit --curve`, on tables with known answers."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json

import fitsweep as fs

CASES = Path(__file__).parents[1] / "data" / "cases"
COMPOUNDS = CASES / "two_compounds.csv", "--target", "response"


def list_estimates(description, name):
    rows = [row for row in description["parameters"] if row["parameter"] == name]
    return [row[key] for row in rows for key in ("estimate", "standard_error")]


@pytest.mark.parametrize(
    ("file", "target", "flags", "name", "expected"),
    [
        ("michaelis_menten", "velocity", ["michaelis_menten"], "vmax", [3.9109, 0.0558]),
        ("michaelis_menten", "velocity", ["v*conc/(k + conc)"], "k", [0.017887, 0.000993]),
        ("viability_4pl", "viability", ["logistic4"], "ec50", [0.1203, 0.0221]),
        (
            "two_compounds",
            "response",
            ["logistic4", "--by", "compound"],
            "ec50",
            [0.3363, 0.0312, 1.457, 0.171],
        ),
        (
            "prism_subcolumns",
            "value",
            ["logistic4", "--stack", "Control:Treated", "--by", "series"],
            "ec50",
            [0.3363, 0.0312, 1.457, 0.171],
        ),
    ],
)
def test_reference_estimates(file, target, flags, name, expected):
    description = run_fit_json(CASES / f"{file}.csv", "--curve", *flags, target=target)
    assert (description["family"], description["curve"]) == ("curve", flags[0])
    assert list_estimates(description, name) == pytest.approx(expected, rel=3e-3)


def test_standard_curve_is_read_back(tmp_path):
    model, unknowns = tmp_path / "model.json", tmp_path / "unknowns.csv"
    run_cli(
        "fit", CASES / "elisa_5pl.csv", "--target", "od", "--curve", "logistic5", "--out", model
    )
    unknowns.write_text("sample,od\nA,1.0\n")
    row = pd.read_csv(io.StringIO(run_cli("predict", model, unknowns, "--inverse").stdout)).iloc[0]
    assert [row.prediction, row.lower, row.upper] == pytest.approx([2.201, 2.12, 2.29], abs=0.01)


def test_groups_are_printed_saved_and_read_back(tmp_path):
    model, table = tmp_path / "model.json", tmp_path / "parameters.csv"
    flags = "--curve", "logistic4", "--by", "compound", "--shared", "top,bottom,hill"
    constraints = "--bounds", "bottom=0:", "--start", "ec50=1"
    text = run_cli(
        "fit", *COMPOUNDS, *flags, *constraints, "--out", model, "--parameters", table
    ).stdout
    assert "F(1, 43)" in text
    assert "ec50, B / A" in text
    stored = pd.DataFrame(json.loads(model.read_text())["parameters"])
    pd.testing.assert_frame_equal(pd.read_csv(table), stored)
    middle = stored.estimate[:2].mean()
    (tmp_path / "new.csv").write_text(f"compound,response\nB,{middle}\nA,{middle}\nC,{middle}\n")
    output = run_cli("predict", model, tmp_path / "new.csv", "--inverse").stdout
    expected = [*stored.estimate[[6, 2]], np.nan]
    assert pd.read_csv(io.StringIO(output)).prediction.tolist() == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.parametrize("flags", [(), ("--inverse",)])
def test_each_row_without_a_curve_is_reported_once(flags, tmp_path):
    table, model, new = (tmp_path / name for name in ("plate.csv", "model.json", "new.csv"))
    table.write_text(COMPOUNDS[0].read_text() + "D,1,30\nD,2,20\n")
    run_fit_json(
        table, "--curve", "logistic4", "--by", "compound", "--out", model, target="response"
    )
    missing = "no value of response or compound" if flags else "a missing feature value"
    for group, expected in {
        "C": "have a level of 'compound' that is new to the model, such as 'C'. Those rows",
        "D": "are in a group to which no curve could be fitted, and",
        "": f"have {missing}, and",
    }.items():
        new.write_text(f"compound,dose,response\nA,1,50\n{group},1,50\n{group},2,40\n")
        stderr = run_cli("predict", model, new, *flags).stderr
        notes = stderr.replace("Predictions are of dose.\n", "")
        assert notes == f"2 of 3 rows {expected} get no prediction.\n"


@pytest.fixture
def degenerate_fit(tmp_path):
    """Return the output of a fit with two constant groups and an unfitted one, and its model."""
    table, model = tmp_path / "plate.csv", tmp_path / "model.json"
    doses = [0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30] * 3
    rows = "".join(f"const,{dose},50\nzero,{dose},0\n" for dose in doses)
    table.write_text(COMPOUNDS[0].read_text() + rows + "few,1,30\nfew,2,20\n")
    flags = "--target", "response", "--curve", "logistic4", "--by", "compound", "--out", model
    return run_cli("fit", table, *flags).stdout, model


def test_inverse_of_constant_unfitted_and_new_groups(degenerate_fit):
    model = fs.load_model(degenerate_fit[1])
    groups = ["const", "zero", "const", "few", "new"]
    rows = {"compound": groups, "dose": [1] * 5, "response": [50, 0, 51, 50, 50]}
    with pytest.warns(fs.DataWarning, match="new to the model"):
        actual, forward = model.predict_inverse(rows), model.predict_interval(rows)
    assert actual[["prediction", "lower", "upper"]].isna().all(axis=None)
    assert actual["solutions"].tolist() == [np.inf, np.inf, 0, 0, 0]
    assert actual["extrapolated"].tolist() == [False, False, True, False, True]
    assert forward["extrapolated"].tolist() == [False] * 4 + [True]


def test_zero_standard_error_is_not_reported_as_fixed(degenerate_fit):
    assert "fixed" not in degenerate_fit[0]


def test_fixed_parameter_and_its_derived_value_are_marked(tmp_path):
    flags = "--curve", "exponential", "--fix", "rate=-1", "--out", (model := tmp_path / "m.json")
    lines = run_cli("fit", *COMPOUNDS, *flags).stdout.splitlines()
    assert [line.split()[0] for line in lines if line.endswith(" fixed")] == ["rate", "half_life"]
    content = json.loads(model.read_text())
    assert [row.pop("fixed") for row in content["parameters"]] == [False, True, False, True]
    model.write_text(json.dumps(content))
    assert fs.load_model(model).description.parameters[1].estimate == -1


def test_printed_digits_resolve_the_standard_error(tmp_path):
    t = np.linspace(0, 10, 27)
    y = np.random.default_rng(0).normal(100 * np.exp(-((t - 5) ** 2) / 2))
    pd.DataFrame({"x": t + 1.7e9, "y": y}).to_csv(file := tmp_path / "peak.csv", index=False)
    flags = "--target", "y", "--curve", "gaussian", "--out", tmp_path / "m.json"
    lines = run_cli("fit", file, *flags).stdout.splitlines()
    cells = {line.split()[0]: line.split()[1:] for line in lines if line}
    rows = {row.parameter: row for row in fs.load_model(flags[-1]).description.parameters}
    center = rows["center"]
    assert [float(cells["center"][index]) for index in (0, 2, 4)] == pytest.approx(
        [center.estimate, center.lower, center.upper], rel=0, abs=center.standard_error / 10
    )
    assert cells["height"][0] == f"{rows['height'].estimate:.5g}"


def test_score_names_the_cause_of_no_predictions(degenerate_fit, tmp_path):
    for group, cause in {
        "new": "have a group or level that is new to the model",
        "few": "are in a group without a fitted curve",
    }.items():
        (file := tmp_path / "new.csv").write_text(f"compound,dose,response\n{group},1,50\n")
        assert f"1 of 1 rows {cause}" in get_cli_error("score", degenerate_fit[1], file)


@pytest.mark.parametrize(
    ("curve", "origin", "problem"),
    [("sinusoid", 1_700_000_000, "did not converge"), ("exponential", 2000, "not determined")],
)
def test_feature_far_from_zero_gets_advice_on_its_origin(curve, origin, problem, tmp_path):
    t = np.linspace(0, 10, 27)
    mean = 50 * np.sin(1.3 * t + 1) if curve == "sinusoid" else 100 * np.exp(-0.1 * t) + 5
    table = pd.DataFrame({"x": t + origin, "y": np.random.default_rng(0).normal(mean)})
    table.to_csv(file := tmp_path / "offset.csv", index=False)
    alarms = run_fit_json(file, "--curve", curve, target="y")["alarms"]
    assert any(
        problem in text and f"subtract an origin such as {origin}," in text for text in alarms
    )
    table.assign(x=t).to_csv(file, index=False)
    assert run_fit_json(file, "--curve", curve, target="y")["alarms"] == []


def test_feature_near_zero_gets_no_advice_on_its_origin(degenerate_fit):
    assert "is open. Extend the range" in degenerate_fit[0]
    assert "origin" not in degenerate_fit[0]


def test_log_target_and_a_counting_feature(tmp_path):
    t = np.arange(1, 13)
    table = pd.DataFrame({"t": t, "other": np.sin(t), "y": 3 * np.exp(-0.2 * t**1.5)})
    table.to_csv(file := tmp_path / "decay.csv", index=False)
    flags = "--curve", "a - k*t^n", "--fix", "n=1.5", "--out", tmp_path / "model.json"
    description = run_fit_json(file, *flags, target="log(y)")
    assert [row["estimate"] for row in description["parameters"]] == pytest.approx(
        [np.log(3), 0.2, 1.5]
    )
    assert description["residual_dof"] == 10
    assert fs.load_model(tmp_path / "model.json").predict({"t": t}) == pytest.approx(table.y)


def test_outlier_is_fitted_unless_excluded(tmp_path):
    table = pd.read_csv(COMPOUNDS[0])
    table.loc[4, "response"] = 5000
    table.to_csv(file := tmp_path / "plate.csv", index=False)
    flags = "--curve", "logistic4", "--by", "compound"
    for policy, row_count in [((), 48), (("--outliers", "exclude"), 47)]:
        description = run_fit_json(file, *flags, *policy, target="response")
        assert (description["wild_rows"], description["rows_used"]) == ([6], row_count)


def test_unused_text_column_suggests_groups():
    assert "pass --by compound" in run_cli("fit", *COMPOUNDS, "--curve", "logistic4").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--curve", "a*doze^b"], "Did you mean 'dose'"),
        (["--curve", "a*dose + 9^9^9^9"], "--curve 'a*dose + 9^9^9^9' has a constant"),
        (["--curve", "logistic4", "--fix", "hil=1"], "--fix has 'hil'"),
        (["--curve", "logistic4", "--bounds", "top=5"], "NAME=LOW:HIGH"),
        (["--curve", "logistic4", "--shared", "top"], "--shared ties"),
        (["--curve", "logistic4", "--degree", "2"], "--degree"),
        (["--curve", "logistic4", "--time", "dose"], "--time"),
        (["--by", "compound"], "--by"),
        (["--family", "curve"], "--curve"),
        (["--degree", "1", "--parameters", "table.csv"], "--parameters"),
    ],
)
def test_invalid_flags_are_rejected(flags, message):
    assert message in get_cli_error("fit", *COMPOUNDS, *flags)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [("--where", "compound=A"), ("--by", "compound", "--shared", "top")]
)
def test_run_stores_the_model_of_fit(flags, tmp_path):
    flags = "--curve", "logistic4", "--fix", "bottom=0", *flags
    run_cli(
        "run",
        *COMPOUNDS,
        *flags,
        "seeds=8",
        "style.dpi=50",
        "workers=1",
        "--out",
        tmp_path / "report",
    )
    (model,) = (tmp_path / "report").rglob("model.json")
    expected = run_fit_json(COMPOUNDS[0], *flags, target="response")["parameters"]
    assert json.loads(model.read_text())["parameters"] == expected
    assert "ec50" in (tmp_path / "report" / "index.html").read_text()
