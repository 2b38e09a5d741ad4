"""Model files of release 0.3.1 keep their predictions, and documented JSON keys their names."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from commands import run_cli, run_fit_json

import fitsweep as fs

DATA = Path(__file__).parents[1] / "data"
STORED_MODELS = sorted((DATA / "stored" / "models-3").glob("*.json"))
PREDICTION_COLUMNS = ["prediction", "lower", "upper", "extrapolated"]
DESCRIPTION_KEYS = {
    *("target", "features", "family", "label", "loo_mse", "held_out_as", "loo_approximate"),
    *("groups", "baseline_mse", "unweighted_mse", "miss_by_prediction", "train_mse", "r2"),
    *("residual_sd", "importance", "alternatives", "carried_along", "rows_used", "rows_dropped"),
    *("wild_rows", "notes", "alarms", "cautions", "degree", "alpha", "scale", "intercept"),
    *("basis", "chosen", "on_grid", "equation", "python", "spreadsheet", "legend"),
    *("spreadsheet_cells", "table", "terms", "coefficients", "standard_errors", "underdetermined"),
}
TERM_KEYS = {"name", "coefficient", "standard_error"}
ALTERNATIVE_KEYS = {
    *("why", "loo_mse", "equation", "python", "spreadsheet", "spreadsheet_cells", "terms"),
    "coefficients",
}

for_each_stored_model = pytest.mark.parametrize("path", STORED_MODELS, ids=lambda path: path.stem)


def assert_predictions_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-12, check_dtype=False)


def test_stored_models_cover_every_family():
    families = {json.loads(path.read_text())["family"] for path in STORED_MODELS}
    assert families == {"polynomial", "spline", "kernel", "blend"}


@for_each_stored_model
@pytest.mark.filterwarnings("ignore::fitsweep.DataWarning")
def test_version_3_model_keeps_its_predictions_and_intervals(path):
    model, expected = fs.load_model(path), pd.read_csv(path.with_suffix(".csv"))
    rows = expected.loc[:, :"row"]
    assert model.predict(rows) == pytest.approx(expected["prediction"], rel=1e-9, nan_ok=True)
    assert_predictions_equal(model.predict_interval(rows), expected[PREDICTION_COLUMNS])
    assert_predictions_equal(
        model.predict_interval(rows, interval="mean")[["lower", "upper"]].add_prefix("mean_"),
        expected[["mean_lower", "mean_upper"]],
    )


@for_each_stored_model
def test_version_3_model_keeps_its_predict_command_output(path, tmp_path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    expected.loc[:, :"row"].to_csv(tmp_path / "new.csv", index=False)
    actual = pd.read_csv(io.StringIO(run_cli("predict", path, tmp_path / "new.csv").stdout))
    assert_predictions_equal(actual[PREDICTION_COLUMNS], expected[PREDICTION_COLUMNS])


@for_each_stored_model
def test_version_3_model_keeps_its_description(path):
    description, stored = fs.load_model(path).description, json.loads(path.read_text())
    for key in DESCRIPTION_KEYS - {"table", "alternatives"}:
        assert getattr(description, key) == stored[key], key
    for key, item_keys in (("table", TERM_KEYS), ("alternatives", ALTERNATIVE_KEYS)):
        items = getattr(description, key)
        assert [{name: getattr(item, name) for name in item_keys} for item in items] == stored[key]


def test_fit_json_and_model_file_have_the_documented_keys(tmp_path):
    path = tmp_path / "model.json"
    printed = run_fit_json(DATA / "cases" / "one_wild_target.csv", "--degree", 1, "--out", path)
    stored = json.loads(path.read_text())
    assert printed.keys() >= DESCRIPTION_KEYS
    assert printed["table"][0].keys() >= TERM_KEYS
    assert printed["alternatives"][0].keys() >= ALTERNATIVE_KEYS
    assert {key: stored[key] for key in printed} == printed
