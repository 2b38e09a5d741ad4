import io
import json
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli

import fitsweep as fs

pytestmark = pytest.mark.filterwarnings("ignore:Kept 30 rows")
DATA = Path(__file__).parents[2] / "data"
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (120, 2)), columns=["a", "b"])
NOISE = RNG.normal(size=120)
X_WITH_MISSING = X.assign(b=X["b"].where(np.arange(120) % 4 > 0))
DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=120)})
TABLES = {
    "line": (X, X["a"] + 0.1 * NOISE),
    "oscillation": (X, np.sin(3 * X["a"]) * X["b"] + 0.1 * NOISE),
    "power law": (X, X["a"] ** 3.5 / X["b"] ** 1.5 * np.exp(0.1 * NOISE)),
    "missing values": (X_WITH_MISSING, X["a"] * X["b"] + 0.1 * NOISE),
    "saturation": (X[["a"]], 9 * X["a"] ** 6 / (3**6 + X["a"] ** 6) + 0.1 * NOISE),
    "walk": (DAYS, NOISE.cumsum()),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
@pytest.mark.parametrize("table", TABLES)
def test_saved_model_round_trips(tmp_path, table, family):
    x, y = TABLES[table]
    estimator = fs.BestFit(family).fit(x, y)
    estimator.save(tmp_path / "model.json")
    model = fs.load_model(tmp_path / "model.json")
    pd.testing.assert_frame_equal(
        model.predict_interval(x), estimator.predict_interval(x), rtol=1e-9
    )
    assert model.description == estimator.description


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("workbook_percent", "percent.xlsx"),
        ("text_percent", "percent.csv"),
        ("ridge_groups", "replicates.csv"),
    ],
)
def test_version_1_model_keeps_its_predictions(name, table):
    stored = DATA / "stored" / "models-1" / name
    output = run_cli("predict", stored.with_suffix(".json"), DATA / "cases" / table).stdout
    actual, expected = pd.read_csv(io.StringIO(output)), pd.read_csv(stored.with_suffix(".csv"))
    pd.testing.assert_frame_equal(actual.iloc[:, -4:], expected.iloc[:, -4:], rtol=1e-12)


def test_version_2_model_predicts_a_new_level_as_the_baseline():
    stored = DATA / "stored" / "models-2"
    expected = pd.read_csv(stored / "shops.csv")
    with pytest.warns(fs.DataWarning, match="predicted as 'east'"):
        actual = fs.load_model(stored / "shops.json").predict_interval(expected[["x", "shop"]])
    pd.testing.assert_frame_equal(actual, expected.iloc[:, -4:], rtol=1e-12)


@pytest.mark.parametrize("level_count", [8, 40])
def test_new_level_is_predicted_as_the_average_with_a_wide_interval(level_count, tmp_path):
    rng, shops = np.random.default_rng(0), np.arange(400) % level_count
    effects = np.linspace(-15, 15, level_count)
    table = pd.DataFrame({"x": rng.random(400), "shop": [f"s{index:02}" for index in shops]})
    table.assign(y=100 + 4 * table.x + effects[shops] + rng.normal(size=400)).to_csv(
        tmp_path / "t.csv", index=False
    )
    (tmp_path / "new.csv").write_text("x,shop\n0.5,new\n,new\n0.5,\n")
    run_cli("fit", tmp_path / "t.csv", "--target", "y", "--out", tmp_path / "m.json")
    result = run_cli("predict", tmp_path / "m.json", tmp_path / "new.csv")
    rows = pd.read_csv(io.StringIO(result.stdout))
    assert rows.prediction[0] == pytest.approx(102, abs=0.7)
    assert rows.lower[0] < 102 - 15 and rows.upper[0] > 102 + 15 and rows.extrapolated[0]
    assert rows.prediction[1:].isna().all()
    assert "predicted as the average level" in result.stderr
    assert "2 of 3 rows have a missing feature value" in result.stderr


def test_version_1_model_keeps_its_description():
    """Degree 2 and alpha 0, fitted to y = 1 + x² + 2 (kind is b), plus residuals of ±0.01."""
    path = DATA / "stored" / "model-1.json"
    model, stored = fs.load_model(path), json.loads(path.read_text())
    assert model.predict({"x": [0.5, 3], "kind": ["a", "b"]}) == pytest.approx([1.25, 12], abs=0.02)
    for key in list(stored)[2 : list(stored).index("features")]:
        assert getattr(model.description, key) == stored[key]
    assert model.description.family == "polynomial"


def iter_leaves(content, path=()):
    """Yield the container, key and path of each value, taking only the first item of a list."""
    for key in list(content) if isinstance(content, dict) else range(len(content))[:1]:
        yield content, key, (*path, key)
        if isinstance(content[key], dict | list):
            yield from iter_leaves(content[key], (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("table", ["line", "saturation", "oscillation", "missing values", "walk"])
def test_value_of_the_wrong_type_is_refused_and_a_null_is_refused_or_optional(tmp_path, table):
    path, (x, y) = tmp_path / "model.json", TABLES[table]
    fs.BestFit().fit(x, y).save(path)
    content = json.loads(path.read_text())
    for container, key, keys in iter_leaves(content):
        original = container[key]
        container[key] = [{"unexpected": "text"}] if isinstance(original, str | None) else "text"
        path.write_text(json.dumps(content))
        with pytest.raises(fs.InputError, match=r"model\.json"):
            fs.load_model(path)
            pytest.fail(f"{keys} was accepted")
        container[key] = None
        path.write_text(json.dumps(content))
        with suppress(fs.InputError):
            assert np.isfinite(fs.load_model(path).predict_interval(x[:4])["prediction"]).all(), (
                keys
            )
        container[key] = original


@pytest.mark.parametrize("name", ["null_scale_model.json", "null_name_model.json"])
def test_version_3_file_with_a_null_is_refused(name):
    rows = DATA / "cases" / "private_rows_new.csv"
    assert name in get_cli_error("predict", DATA / "cases" / name, rows)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["polynomial", "spline", "kernel"])
def test_compiled_kernels_accept_nonfinite_input(family):
    predictor = fs.BestFit(family).fit(*TABLES["oscillation"]).model_.table_predictor.predictor
    x = np.array([[np.nan, np.nan], [np.inf, -np.inf], [1e308, 2], [2, 2]])
    with np.errstate(all="ignore"):
        predictions = predictor.predict(x)
    assert np.isnan(predictions[0])
    assert predictions[3] == pytest.approx(predictor.predict(x[3:])[0])


def test_description_quotes_no_training_value():
    table = X.assign(y=(X["a"] * X["b"] + 0.3 * X["a"] * NOISE).where(X.index != 5, 987.654))
    with pytest.warns(fs.OutlierWarning, match="987.654"):
        description = fs.BestFit().fit(X, table["y"]).description
    text = json.dumps(asdict(description))
    numbers = np.array(re.findall(r"\d+\.\d+", text), float)
    assert not np.isclose(numbers[:, None], table.to_numpy().ravel(), rtol=1e-7, atol=0).any()


@pytest.mark.slow
def test_fitting_and_storing_do_not_import_the_reader():
    code = (
        "import sys, fitsweep.regression.output.summary, fitsweep.regression.output.serialization;"
        "print(*sorted(name for name in sys.modules if name.startswith('fitsweep.tables.')))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert loaded.stdout.split() == ["fitsweep.tables.dataset", "fitsweep.tables.options"]
