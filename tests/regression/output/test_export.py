"""The exported function and spreadsheet formula equal `predict`, for every kind of column."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from commands import run_cli, run_fit_json

import fitsweep as fs

pytestmark = pytest.mark.slow
ROW_COUNT = 36
RNG = np.random.default_rng(0)
NUMBERS = RNG.uniform(1, 9, ROW_COUNT)
ORDER = RNG.permutation(ROW_COUNT)
TIMES = (pd.Timestamp("2021-01-04") + pd.to_timedelta(ORDER * 1_234_567, "s")).round("min")
MONTHS, QUARTERS = (pd.period_range("1999-01", periods=ROW_COUNT, freq=f)[ORDER] for f in "MQ")


def make_levels(*levels, rare=()):
    return [*np.resize(levels, ROW_COUNT - len(rare)), *rare]


COLUMNS = {
    "number": NUMBERS,
    "percent": [f"{value:.1f}%" for value in NUMBERS],
    "currency": [f"${1000 * value:,.2f}" for value in NUMBERS],
    "boolean": make_levels("True", "False"),
    "upper-case boolean": make_levels("TRUE", "FALSE"),
    "text with operators": make_levels("a", "A^2", 'say "{0}"', "x*"),
    "case-sensitive levels": make_levels("AA", "Aa", "aa"),
    "merged spellings": make_levels("east", "south west", rare=["South West", "south-west "]),
    "merged baseline": make_levels("east", "west", rare=["East", "west."]),
    "numeric levels": make_levels("01", "02", "2.50"),
    "ISO date": TIMES.strftime("%Y-%m-%d"),
    "ISO time": TIMES.strftime("%Y-%m-%d %H:%M:%S"),
    "US date": TIMES.strftime("%m/%d/%Y"),
    "compact date": TIMES.strftime("%Y%m%d"),
    "compact time": TIMES.strftime("%Y%m%d%H%M"),
    "compact month": MONTHS.strftime("%Y%m"),
    "week": TIMES.strftime("%G-W%V"),
    **{f"month {form}": MONTHS.strftime(form) for form in ("%Y-%m", "%YM%m", "%m/%Y", "%b %Y")},
    **{f"quarter {form}": QUARTERS.strftime(form) for form in ("%Y Q%q", "Q%q %Y", "%qQ%y")},
    "duration": TIMES.strftime("%H:%M:07"),
    "hours and minutes": TIMES.strftime("%H:%M"),
    "minutes and seconds": TIMES.strftime("%H:%M"),
    "time of day": TIMES.strftime("%I:%M %p"),
}
# A spreadsheet converts these on import only in some locales, or guesses another value.
PYTHON_ONLY_COLUMNS = {
    "day-first date": TIMES.strftime("%d/%m/%Y"),
    "dotted date": TIMES.strftime("%d.%m.%Y"),
    "named month": TIMES.strftime("%d %b %Y"),
    "short month": MONTHS.strftime("%b-%y"),
    "time zone": TIMES.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
    "Japanese date": TIMES.strftime("%Y年%m月%d日"),
    "decimal comma": [f"{value:.2f}".replace(".", ",") for value in NUMBERS],
    "duration in words": [f"{value:.1f} min" for value in NUMBERS],
}
READ_FLAGS = {
    "numeric levels": ("--text", "v"),
    "hours and minutes": ("--duration-format", "hh:mm"),
    "minutes and seconds": ("--duration-format", "mm:ss"),
}


@pytest.fixture(scope="module")
def fitted_tables(tmp_path_factory):
    """Map each kind of column to its table's path, the description, and the predictions."""
    directory, results = tmp_path_factory.mktemp("export"), {}
    other, noise = np.random.default_rng(1).normal(size=(2, ROW_COUNT))
    for index, (kind, cells) in enumerate((COLUMNS | PYTHON_ONLY_COLUMNS).items()):
        path, model_path = directory / f"{index}.csv", directory / f"{index}.json"
        pd.DataFrame({"v": cells, "other": other, "y": 20 + other + noise}).to_csv(
            path, index=False
        )
        flags = ["--features", "v,other", "--degree", 2, "--alpha", 0, "--out", model_path]
        description = run_fit_json(path, *flags, *READ_FLAGS.get(kind, ()))
        predictions = pd.read_csv(io.StringIO(run_cli("predict", model_path, path).stdout))
        results[kind] = path, description, predictions["prediction"].to_numpy()
    return results


@pytest.fixture(scope="module")
def recalculated_directory(fitted_tables, tmp_path_factory):
    """Append the formula to each row of each table, and let LibreOffice evaluate them all."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice (soffice) is not on the PATH")
    directory = tmp_path_factory.mktemp("libreoffice")
    for kind in COLUMNS:
        path, description, _ = fitted_tables[kind]
        header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        for number, row in enumerate(rows, start=2):
            row.append(re.sub(r"\b([AB])2\b", rf"\g<1>{number}", description["spreadsheet"]))
        with (directory / path.name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([[*header, "formula"], *rows])
    subprocess.run(
        [
            *("soffice", f"-env:UserInstallation={(directory / 'profile').as_uri()}", "--headless"),
            # Comma-separated UTF-8 in US English; detect dates and percentages; evaluate formulas.
            "--infilter=CSV:44,34,76,1,,1033,false,true,false,false,false,0,true",
            *("--convert-to", "xlsx", "--outdir", directory, *directory.glob("*.csv")),
        ],
        check=True,
        capture_output=True,
        timeout=300,
    )
    return directory


@pytest.mark.parametrize("kind", COLUMNS | PYTHON_ONLY_COLUMNS)
@pytest.mark.parametrize("dtype", [None, str])
def test_python_function_matches_predict(fitted_tables, kind, dtype):
    path, description, expected = fitted_tables[kind]
    table, namespace = pd.read_csv(path, dtype=dtype), {}
    exec(description["python"], namespace)
    assert namespace["predict"](table["v"], table["other"]) == pytest.approx(expected, rel=1e-6)
    assert namespace["predict"](*table.iloc[0, :2]) == pytest.approx(expected[0], rel=1e-6)


@pytest.mark.parametrize("kind", COLUMNS)
def test_spreadsheet_formula_matches_predict_in_libreoffice(
    fitted_tables, recalculated_directory, kind
):
    path, _, expected = fitted_tables[kind]
    sheet = pd.read_excel(recalculated_directory / f"{path.stem}.xlsx", engine="openpyxl")
    assert sheet["formula"].to_numpy() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "values",
    [TIMES, TIMES.tz_localize("Asia/Tokyo"), TIMES - TIMES.min(), NUMBERS > 4],
    ids=["datetime", "time zone", "timedelta", "boolean"],
)
def test_python_function_takes_the_typed_columns_of_a_parquet_file(tmp_path, values):
    table = pd.DataFrame({"v": values, "y": NUMBERS})
    table.to_parquet(path := tmp_path / "table.parquet")
    flags = "--degree", 1, "--alpha", 0, "--out", tmp_path / "model.json"
    exec(run_fit_json(path, *flags)["python"], namespace := {})
    expected = pd.read_csv(io.StringIO(run_cli("predict", tmp_path / "model.json", path).stdout))
    assert namespace["predict"](table["v"]) == pytest.approx(expected["prediction"], rel=1e-6)


def test_python_function_clips_to_the_target_range_and_omits_missingness_indicators():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["a", "b"])
    counts = np.maximum(np.round(3 * table["a"] + table["b"] + rng.normal(0, 2, 200) - 2), 0)
    estimator = fs.BestFit().fit(table.assign(b=table["b"].where(table.index % 9 > 0)), counts)
    assert "[missing(b)]" in estimator.description.equation
    exec(estimator.description.python, namespace := {})
    rows = pd.DataFrame({"a": [-20.0, 5], "b": [1.0, 5]})
    assert namespace["predict"](rows["a"], rows["b"]) == pytest.approx(estimator.predict(rows))
    assert estimator.predict(rows)[0] == 0
