import csv
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fitsweep.core.errors import InputError
from fitsweep.storage.csv_escaping import escape_formula
from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.prediction_input import load_prediction_input
from fitsweep.tables.prediction_output import write_predictions

X, SITE = Feature("x", "number"), Feature("site", "text", ("a", "b", "c"))


def load_input(path, features, **options):
    return load_prediction_input(path, features, ReadOptions(**options), ReadOptions())


def write_and_read_back(inputs, **predictions):
    stream = io.BytesIO()
    write_predictions(
        inputs, {name: np.array(values) for name, values in predictions.items()}, stream
    )
    return list(csv.reader(io.StringIO(stream.getvalue().decode())))


def test_every_row_is_kept_in_order(save_table):
    path = save_table("Site,x\nc,1\nz,-999\n,\na,?\nb,-200\nTotal,-999\n")
    inputs = load_input(path, [X, SITE], missing=("-200",))
    nan = np.nan
    expected = [[1, 0, 1], [-999, 0, 0], [nan] * 3, [nan, 0, 0], [nan, 1, 0], [-999, 0, 0]]
    np.testing.assert_array_equal(inputs.x, expected)
    assert inputs.unseen.tolist() == [False, True, False, False, False, True]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n1.5", [1.5]),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ("x\n1\n2,5\n3\n", [1, 2.5, 3]),
        ("x\n1 000\n2 000\n", [1000, 2000]),
        ('x\n1\n""\n3\n', [1, np.nan, 3]),
        ("x\nNA\n2\n", [np.nan, 2]),
        ("Title\nx\n2\n", [2]),
        ("x,note\n,abc\n2,def\n", [np.nan, 2]),
        ("x,note\nNA,abc\n", [np.nan]),
        ("1.5\n2.5\n", [1.5, 2.5]),
        ("NA\n2.5\n", [np.nan, 2.5]),
        ({"data": [["x"], [1], [None], [3]]}, [1, np.nan, 3]),
    ],
)
def test_small_files(save_table, content, values):
    np.testing.assert_array_equal(load_input(save_table(content), [X]).x[:, 0], values)


def test_text_only_file(save_table):
    inputs = load_input(save_table("site\nb\nnew site\nsite\n"), [SITE])
    assert inputs.unseen.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("content", "message"), [("x\nabc\n1\n", "row 2, column 'x'"), ("z\n1\n", "no column 'x'")]
)
def test_invalid_input_is_rejected(save_table, content, message):
    with pytest.raises(InputError, match=message):
        load_input(save_table(content), [X])


def test_date_order_and_sentinels_are_inherited(save_table):
    training = ReadOptions(sheet="a", delimiter=";", date_order="dmy", missing=(-200,))
    path = save_table("day,x\n01/02/1970,5\n01/02/1970,-200\n")
    inputs = load_prediction_input(path, [Feature("day", "date"), X], ReadOptions(), training)
    np.testing.assert_array_equal(inputs.x, [[31, 5], [31, np.nan]])


def test_output_columns(save_table):
    path = save_table("x;=name;prediction;z\n-1,50;=1+1;007;1.234,5\n2;a,b;?;3\n")
    assert write_and_read_back(
        load_input(path, [X]), prediction=[0.1, np.nan], far=[True, False]
    ) == [
        ["x", "'=name", "prediction (input)", "z", "prediction", "far"],
        ["-1.50", "'=1+1", "007", "1234.5", "0.1", "true"],
        ["2", "a,b", "?", "3", "", "false"],
    ]


@pytest.mark.parametrize("cell", ["=A1", "+cmd", "-1+2", "@x", "\t=1"])
def test_formulas_are_escaped(cell):
    assert escape_formula(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-1.5", "+2e-3", "-1,234.5", "a=b", "温度", ""])
def test_numbers_and_text_are_not_escaped(cell):
    assert escape_formula(cell) == cell


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.text('=-+@a1,"\n語'), st.floats(allow_nan=False)), min_size=1))
def test_output_round_trips(save_table, rows):
    stream = io.StringIO()
    csv.writer(stream).writerows([("x", "note"), *((0.5, text) for text, _ in rows)])
    _, *lines = write_and_read_back(
        load_input(save_table(stream.getvalue()), [X]), p=[p for _, p in rows]
    )
    assert [(text, float(p)) for _, text, p in lines] == [
        (escape_formula(text), p) for text, p in rows
    ]


def test_only_separators_of_numbers_change(save_table):
    path = save_table("x;share;phone;price;count\n1,5;12,5%;+4930123;1 003,50 €;1.200\n")
    assert write_and_read_back(load_input(path, [X]))[1] == [
        "1.5",
        "12.5%",
        "+4930123",
        "1003.50 €",
        "1200",
    ]


@pytest.mark.parametrize(("x", "cells"), [("7", ["7", "1,2"]), ('"7,5"', ["7.5", "1.2"])])
def test_decimal_commas_in_csv_require_a_feature_with_them(save_table, x, cells):
    assert write_and_read_back(load_input(save_table(f'x,options\n{x},"1,2"\n'), [X]))[1] == cells


@pytest.mark.parametrize("missing", ["-200", "x=-200"])
@pytest.mark.parametrize("real", ["-200.0", "x=-200"])
def test_missing_option_overrides_training_real_option(save_table, missing, real):
    options, training = ReadOptions(missing=(missing,)), ReadOptions(real=(real, "y=99"))
    inputs = load_prediction_input(save_table("x\n5\n-200\n"), [X], options, training)
    np.testing.assert_array_equal(inputs.x[:, 0], [5, np.nan])


def test_level_variant_matches_only_if_unique(save_table):
    zone = Feature("zone", "text", ("01", "1", "-2", "true"))
    inputs = load_input(save_table("zone,x\n1,0\n1.0,0\n-2.0,0\n-002,0\nTRUE,0\n"), [zone])
    assert inputs.unseen.tolist() == [False, True, False, False, False]
    assert (inputs.x @ [1, 2, 3]).tolist() == [1, 0, 2, 2, 3]


def test_names_that_differ_by_case_are_distinct(save_table):
    features = [Feature("t", "number"), Feature("T", "number")]
    assert load_input(save_table("T,t\n1,2\n"), features).x.tolist() == [[2, 1]]
    with pytest.raises(InputError, match="no column 'T'"):
        load_input(save_table("t,z\n1,2\n"), features)


@pytest.mark.parametrize("x", [np.float32([1.125]), np.float16([1.125]), [Decimal("1.125")]])
def test_native_number_ignores_decimal_separator(save_table, x):
    content = pd.DataFrame({"x": x, "z": ["0,5"]}).to_parquet()
    assert load_input(save_table(content), [X]).x.tolist() == [[1.125]]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_native_duration_is_converted_to_model_unit(save_table, unit):
    path = save_table(
        pd.DataFrame({"x": pd.to_timedelta(["36h", None]).as_unit(unit)}).to_parquet()
    )
    np.testing.assert_array_equal(
        load_input(path, [Feature("x (days)", "number")]).x, [[1.5], [np.nan]]
    )
    with pytest.raises(InputError, match="column 'x' holds durations"):
        load_input(path, [X])
    assert load_input(path, [Feature("x", "duration", unit="minutes")]).x[0, 0] == 36 * 60


@pytest.mark.parametrize(
    ("unit", "from_text", "from_workbook"), [("%", 7, 7), (None, 7, 0.07)], ids=["now", "version 1"]
)
def test_percentages_use_model_unit(save_table, unit, from_text, from_workbook):
    share = [Feature("x", "number", unit=unit)]
    assert load_input(save_table("x\n7%\n"), share).x[0, 0] == from_text
    assert load_input(save_table({"data": [["x"], [(0.07, "0%")]]}), share).x[0, 0] == from_workbook


def test_percentages_and_unitless_numbers_are_not_mixed(save_table):
    for content in ("x\n7%\n", {"data": [["x"], [(0.07, "0.0%")]]}):
        with pytest.raises(InputError, match="holds percentages"):
            load_input(save_table(content), [X])
    share = [Feature("x", "number", unit="%")]
    assert "12%" in load_input(save_table("x\n7\n"), share).notes[0]
    with pytest.raises(InputError, match="could be fractions"):
        load_input(save_table("x\n0.07\n"), share)


def test_transforms_apply_to_raw_column(save_table):
    features = [X, Feature("x", "number", transform="log10")]
    assert load_input(save_table("x\n1000\n"), features).x.tolist() == [[1000, 3]]
    with pytest.raises(InputError, match=r"row 3, column 'x': log10\(x\) needs a value above 0"):
        load_input(save_table("x\n1\n0\n"), features)


def test_known_level_has_priority_over_missing_token(save_table):
    old = Feature("x", "text", (".", "0:02:30"), unit=None)
    assert load_input(save_table("x,z\n.,1\n0:02:30,1\n"), [old]).x.tolist() == [[0], [1]]


def test_workbook_booleans_are_numbers(save_table):
    rows = [["x"], [0.5], [True], [False]]
    assert load_input(save_table({"data": rows}), [X]).x[:, 0].tolist() == [0.5, 1, 0]


@pytest.mark.parametrize(
    ("decimal", "content", "expected"),
    [
        (".", "x\n27.102\n", 27.102),
        (".", "x;z\n27.102;a\n", 27.102),
        (".", "x\n27,102\n", 27102),
        (",", "x\n27,102\n", 27.102),
        (",", "x;z\n27.102;a\n", 27102),
        (",", "x,z\n27.102,a\n", 27.102),
        (",", "x\n27.1\n", 27.1),
        (None, "x\n27.102\n", 27.102),
    ],
)
def test_training_separator_resolves_only_ambiguous_numbers(save_table, decimal, content, expected):
    path = save_table(content)
    inputs = load_prediction_input(path, [X], ReadOptions(), ReadOptions(decimal=decimal))
    assert inputs.x.tolist() == [[expected]]
    assert any("thousands" in note for note in inputs.notes) == (expected > 1000)


def test_two_field_duration_is_hours_for_a_model_without_notation(save_table):
    path = save_table("x\n0:30\n")
    assert load_input(path, [Feature("x", "duration", unit="minutes")]).x.tolist() == [[30]]
    with pytest.raises(InputError, match="--duration-format"):
        load_input(path, [Feature("x", "duration", unit="minutes", notation="0:00:00")])
