import io
import json

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json
from scipy import stats

import fitsweep as fs


def run_predict(model_path, file):
    return pd.read_csv(io.StringIO(run_cli("predict", model_path, file).stdout))


@pytest.fixture
def model_path(tmp_path):
    rng = np.random.default_rng(0)
    days, shop = np.arange(60), np.resize(["north", "south"], 60)
    sales = 10 + 0.5 * days + 4 * (shop == "south") + rng.normal(0, 1e-3, 60)
    table = {
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        "shop": shop,
        "y": sales,
    }
    pd.DataFrame(table).to_csv(tmp_path / "sales.csv", index=False)
    run_fit_json(
        tmp_path / "sales.csv", "--degree", 1, "--alpha", 0, "--out", tmp_path / "model.json"
    )
    return tmp_path / "model.json"


def test_every_row_is_kept_and_extrapolation_is_marked(model_path, tmp_path):
    new = tmp_path / "new.csv"
    new.write_text(
        "note,shop,day\na,south,2024-01-11\nb,north,\nc,east,2024-01-11\nd,north,2025-01-01\n"
    )
    result = run_predict(model_path, new)
    assert result["note"].tolist() == list("abcd")
    assert result["prediction"].tolist() == pytest.approx(
        [19, np.nan, 15, 193], abs=0.02, nan_ok=True
    )
    assert result["extrapolated"].tolist() == [False, False, True, True]
    with pytest.warns(fs.DataWarning, match="new to the model, such as 'east'"):
        from_api = fs.load_model(model_path).predict_interval(pd.read_csv(new))
    pd.testing.assert_frame_equal(from_api, result[from_api.columns])


def test_prediction_interval_of_a_line_matches_the_closed_form(tmp_path):
    x, y = np.array([1.0, 2, 4, 7, 8]), np.array([2.0, 4, 7, 11, 15])
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    run_fit_json(tmp_path / "t.csv", "--degree", 1, "--alpha", 0, "--out", tmp_path / "m.json")
    line = stats.linregress(x, y)
    fitted = line.intercept + line.slope * x
    squared_deviations = np.square(x - x.mean())
    margin = stats.t.ppf(0.975, 3) * np.sqrt(
        np.square(y - fitted).sum() / 3 * (1.2 + squared_deviations / squared_deviations.sum())
    )
    result = run_predict(tmp_path / "m.json", tmp_path / "t.csv")
    np.testing.assert_allclose(result[["lower", "upper"]].T, [fitted - margin, fitted + margin])


def test_unseen_levels_and_missing_values_are_reported(model_path, tmp_path):
    (tmp_path / "new.csv").write_text("shop,day\neast,2024-01-11\nnorth,\n")
    stderr = run_cli("predict", model_path, tmp_path / "new.csv").stderr
    assert "such as 'east'. Those rows are predicted as 'north'" in stderr
    assert "1 of 2 rows have a missing feature value" in stderr
    assert len(stderr.splitlines()) == 2


def test_blank_line_in_a_single_column_file_is_a_row(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,4\n4,8\n")
    (tmp_path / "new.csv").write_text("x\n1\n\n3\n\n")
    run_fit_json(tmp_path / "t.csv", "--degree", 1, "--alpha", 0, "--out", tmp_path / "m.json")
    result = run_predict(tmp_path / "m.json", tmp_path / "new.csv")["prediction"].tolist()
    assert result == pytest.approx([2, np.nan, 6], nan_ok=True)


def test_truncated_foreign_or_newer_model_file_is_refused(model_path, tmp_path):
    text, data = model_path.read_text(), tmp_path / "sales.csv"
    content = json.loads(text)
    wrong_shape = content | {
        "predictor": {"polynomial": content["predictor"]["polynomial"] | {"basis": [1]}}
    }
    for corrupted, message in (
        (text[:200], "truncated"),
        (json.dumps(wrong_shape), "damaged"),
        ("{}", "not a fitsweep model"),
        (json.dumps(content | {"format_version": 99}), "Upgrade fitsweep"),
    ):
        model_path.write_text(corrupted)
        assert message in get_cli_error("predict", model_path, data)
    assert "not a fitsweep model" in get_cli_error("predict", data, model_path)
    assert "No such file" in get_cli_error("predict", tmp_path / "absent.json", data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("save", ["to_csv", "to_parquet", "to_excel"])
def test_frame_and_saved_file_get_the_same_predictions(tmp_path, save):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=30),
            "flag": rng.random(30) < 0.5,
            "zone": rng.integers(1, 4, 30),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 999, 30), "h"),
        }
    )
    y = frame["x"] + 100 * frame["flag"] + 7 * (frame["zone"] == 2) + frame["day"].dt.day_of_year
    y += frame["day"].dt.hour / 24
    file, output_path = tmp_path / "table.xlsx", tmp_path / "model.json"
    getattr(frame.assign(y=y), save)(file, index=False)
    run_fit_json(
        file, "--degree", 1, "--alpha", 0, "--text", "zone", "--missing=-200", "--out", output_path
    )
    model = fs.load_model(output_path)
    for converted in (frame, frame.astype(object), frame.astype(str), frame.convert_dtypes()):
        assert model.predict(converted) == pytest.approx(y.tolist(), abs=1e-6)
    assert model.predict(frame.astype({"zone": "category"})[:0]).shape == (0,)

    frame.loc[0, "zone"], frame.loc[1, "x"] = np.nan, -200
    expected = pytest.approx([np.nan, np.nan, *y[2:]], abs=1e-6, nan_ok=True)
    assert model.predict(frame.to_dict("list")) == expected
    frame.to_csv(tmp_path / "new.csv", index=False)
    assert run_predict(output_path, tmp_path / "new.csv")["prediction"].tolist() == expected


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"day": ["soon"], "shop": ["north"]}, "row 0, column 'day': 'soon' is not a date"),
        ({"day": ["2024-01-01"]}, "no column 'shop'"),
        ([["a", 1]], "is not a date"),
        ([1, 2, 3], "rows of 2 columns"),
    ],
)
def test_invalid_input_is_refused_in_python(model_path, X, message):
    with pytest.raises(fs.InputError, match=message):
        fs.load_model(model_path).predict(X)
