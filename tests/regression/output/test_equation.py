"""The printed equation and its coefficient table."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from commands import get_cli_error, run_cli, run_fit_json

import fitsweep as fs

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "dose": RNG.uniform(1, 9, 60),
        "year": RNG.integers(1990, 2020, 60),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, 60), "D"),
        "class": np.resize(["a", "A^2", 'say "{0}"'], 60),
        "2 words": RNG.normal(size=60),
    }
)
TABLE["y"] = 20 + TABLE["dose"] ** 2 + np.resize([0, 3, 6], 60) + RNG.normal(size=60)
TABLE["growth"] = np.exp(0.7 * TABLE["dose"] + RNG.normal(0, 0.1, 60))
LEAST_SQUARES_OF_DEGREE = ("--alpha", 0, "--degree")
MODEL_SPECIFICATIONS = {
    "every kind": ("y", "dose,year,day,class,2 words", *LEAST_SQUARES_OF_DEGREE, 2),
    "years": ("y", "year", *LEAST_SQUARES_OF_DEGREE, 5),
    "dates": ("y", "day", *LEAST_SQUARES_OF_DEGREE, 3),
    "ridge": ("y", "dose", "--degree", 4, "--alpha", 0.1),
    "transforms": ("log10(y)", "log(dose),sqrt(year)", *LEAST_SQUARES_OF_DEGREE, 2),
    "root": ("sqrt(y)", "dose,log10(dose)", *LEAST_SQUARES_OF_DEGREE, 1),
    "chosen log": ("growth", "dose"),
}


def evaluate_formula(formula, cells):
    """Dates are serial numbers there, and a text is in double quotes that it doubles."""

    def compute_serial_number(*date):
        return (datetime.date(*date) - datetime.date(1899, 12, 30)).days

    parts = re.split(r'("(?:[^"]|"")*")', formula.removeprefix("="))
    parts[::2] = [part.replace("^", "**") for part in parts[::2]]
    parts[1::2] = [repr(text[1:-1].replace('""', '"')) for text in parts[1::2]]
    functions = {
        "LN": np.log,
        "LOG10": np.log10,
        "SQRT": np.sqrt,
        "EXP": np.exp,
        "DATE": compute_serial_number,
    }
    functions |= {"MIN": np.minimum, "TRIM": np.char.strip, "LOWER": np.char.lower}
    return eval("".join(parts), functions | {"MAX": np.maximum, "EXACT": np.equal} | cells)


@pytest.fixture(scope="module", params=MODEL_SPECIFICATIONS)
def model(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("equation")
    TABLE.to_csv(directory / "t.csv", index=False)
    target, features, *flags = MODEL_SPECIFICATIONS[request.param]
    run_fit_json(
        directory / "t.csv",
        "--features",
        features,
        *flags,
        "--out",
        directory / "m.json",
        target=target,
    )
    return fs.load_model(directory / "m.json")


def test_spreadsheet_formula_matches_predict(model):
    sheet = TABLE.assign(day=(TABLE["day"] - pd.Timestamp("1899-12-30")).dt.days)
    assignments = re.findall(
        r"(?:^|, | and )(.+?) in ([A-Z]2)", model.description.spreadsheet_cells
    )
    cells = {
        cell: sheet[name].to_numpy(str if name == "class" else float) for name, cell in assignments
    }
    result = evaluate_formula(model.description.spreadsheet, cells)
    assert result == pytest.approx(model.predict(TABLE), rel=1e-6)


def test_python_function_matches_predict(model):
    namespace = {}
    exec(model.description.python, namespace)
    columns = (TABLE[name] for name in dict.fromkeys(feature.name for feature in model.features))
    assert namespace["predict"](*columns) == pytest.approx(model.predict(TABLE), rel=1e-6)


def test_coefficient_table_has_the_centering_and_digits_of_the_equation(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    result = run_fit_json(tmp_path / "t.csv", "--features", "year", *LEAST_SQUARES_OF_DEGREE, 5)
    assert result["terms"][:3] == ["1", "year", "year^2"]
    center = float(re.fullmatch(r"\(year - (\d+)\)", result["table"][1]["name"])[1])
    powers = np.vander(TABLE["year"] - center, 6, increasing=True)
    expected = sm.OLS(TABLE["y"], powers).fit()
    printed = pd.DataFrame(result["table"])
    assert powers @ printed["coefficient"].astype(float) == pytest.approx(
        expected.predict(), rel=1e-6
    )
    assert printed["standard_error"].astype(float).tolist() == pytest.approx(expected.bse, rel=1e-3)
    assert all(text.lstrip("-") in result["equation"] for text in printed["coefficient"])


def test_legend_states_date_origin_and_baseline_level(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target", "y", "--features", "day,class", *LEAST_SQUARES_OF_DEGREE, 1
    output = run_cli("fit", tmp_path / "t.csv", *flags).stdout
    assert "day is in days since 1970-01-01" in output
    assert "the baseline is 'A^2'" in output


def test_spreadsheet_formula_reads_percentages_as_fractions(tmp_path):
    (tmp_path / "t.csv").write_text("share,y\n5%,10\n10%,20\n30%,60\n")
    flags = "--target", "y", *LEAST_SQUARES_OF_DEGREE, 1, "--formula", "spreadsheet"
    formula = run_cli("fit", tmp_path / "t.csv", *flags).stdout
    assert evaluate_formula(formula, {"A2": 0.12}) == pytest.approx(24)


def test_formula_flag_is_refused_without_an_equation(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target", "y", "--features", "dose", "--family", "kernel", "--formula", "python"
    assert "--family polynomial" in get_cli_error("fit", tmp_path / "t.csv", *flags)
