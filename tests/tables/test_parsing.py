from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitsweep.core.errors import InputError
from fitsweep.tables.frames import build_dataset
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.dates import parse_dates
from fitsweep.tables.parsing.numbers import parse_numbers
from fitsweep.tables.prediction_input import load_prediction_input


def build_csv(cells, delimiter=";"):
    return f"x{delimiter}y\n" + "".join(
        f'"{cell}"{delimiter}{index * index}\n' for index, cell in enumerate(cells)
    )


@pytest.mark.slow
@given(
    st.lists(st.from_regex(r"-?[0-9]{1,25}\.[0-9]{0,25}(e-?[0-9]{1,2})?", fullmatch=True)),
    st.sampled_from(".,"),
)
def test_numbers_round_as_float_does(cells, symbol):
    cells += ["9007199254740993.0000000001", "2.2250738585072011e-308"]
    values, _ = parse_numbers(pa.array([cell.replace(".", symbol) for cell in cells]), symbol)
    assert values.tolist() == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "2,5"], [1234.5, 1234, 2.5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\u202f234,5", "1 000", "1'000"], [1234.5, 1000, 1000]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["−2", "(3.5)", "4-", "+5", "１２", "1.5D+02", ".5"], [-2, -3.5, -4, 5, 12, 150, 0.5]),
        (["$1,200.50", "-$3", "0"], [1200.5, -3, 0]),
        (["12%", "7.5 %"], [12, 7.5]),
    ],
)
def test_number_formats(load_table, cells, values):
    assert load_table(build_csv(cells)).x[:, 0].tolist() == values


@pytest.mark.parametrize("cell", ["abc", "10²", "1_0", "inf", "1e999", "2,5", "<0.1", "-", "5%"])
def test_text_among_numbers_is_rejected_with_location(load_table, cell):
    with pytest.raises(InputError, match=f"row 4, column 'x': '{cell}' is not"):
        load_table(build_csv(["1.5", "2.5", cell, "3.5"]))


@pytest.mark.parametrize("index", [0, 2])
def test_text_in_first_or_last_row_is_rejected(load_table, index):
    rows = ["1,2", "3,4", "5,6"]
    rows[index] = "7,oops"
    with pytest.raises(InputError, match=f"row {index + 2}, column 'y': 'oops'"):
        load_table("\n".join(["x,y", *rows]))


def test_mostly_censored_column_is_numeric(load_table):
    content = build_csv(["ND"] * 6 + ["1.5", "2.5", "3.5"])
    with pytest.raises(InputError, match="--missing='ND'"):
        load_table(content, features=["x"])
    assert load_table(content, features=["x"], missing=["ND"]).rows_dropped == 6
    assert load_table(content, text=["x"]).features[0].levels == ("1.5", "2.5", "3.5", "ND")


@pytest.mark.parametrize("symbol", ".,")
def test_ambiguous_separator_needs_option_or_other_column(load_table, symbol):
    content = build_csv([f"1{symbol}234", f"5{symbol}678"])
    with pytest.raises(InputError, match=r"row 2, column 'x'.*--decimal"):
        load_table(content)
    assert load_table(content, decimal=symbol).x[0, 0] == 1.234
    assert load_table(content + f"9;0{symbol}5\n").x[0, 0] == 1.234


def test_comma_delimiter_implies_decimal_point(load_table):
    data = load_table(build_csv(["305,000", "1,200"], ","))
    assert data.x[:, 0].tolist() == [305000, 1200]
    assert any("--decimal" in note for note in data.notes)


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            ("%Y-%m-%dT%H:%M:%S.%fZ", "mdy"),
            ("%Y-%m-%d %H:%M+0530", "dmy"),
            ("%d/%m/%Y %H:%M", "dmy"),
            ("%m/%d/%y %I:%M:%S %p", "mdy"),
            ("%y.%m.%d", "ymd"),
            ("%d-%b-%y", "mdy"),
            ("%B %d, %Y", "dmy"),
            ("%Y-%m", "dmy"),
            ("%b %Y", "dmy"),
            ("%Y %b", "dmy"),
            ("%Y-%B", "mdy"),
            ("%b-%y", "mdy"),
            ("%YM%m", "dmy"),
            ("%Y年%m月%d日", "dmy"),
        ]
    ),
)
def test_dates_agree_with_strptime(timestamp, style):
    pattern, order = style
    cell = timestamp.strftime(pattern)
    parsed = datetime.strptime(cell, pattern.replace("+0530", "%z"))
    seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    days = parse_dates(pa.array([cell]), (order,))[order]
    assert days[0] == pytest.approx(seconds / 86400, abs=1e-10)


@pytest.mark.parametrize(
    "cell", ["2001 Q2", "2001Q2", "2001-q2", "2001:Q2", "Q2 2001", "Q2-01", "2Q01", "2001 April"]
)
def test_period_is_its_first_day(load_table, cell):
    days = load_table(build_csv([cell, "2001-04-01", "2001-W14"])).x[:, 0]
    assert (days - days[1]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0:02:30", "26:00:00", "-0:00:30", "0:00:01,5"], [2.5, 1560, -0.5, 0.025]),
        (["9:30", "18:05"], [570, 1085]),
        (["12:15 AM", "12:15 p.m.", "2:05:30 PM"], [15, 735, 845.5]),
        (["02:30.0", "59:01.5"], [2.5, 59.025]),
        (["1 day, 2:00:00", "0 days 00:02:30", "-1 days +23:00:00"], [1560, 2.5, -60]),
        (["1h30m", "0 h 5 min", "30s", "24h"], [90, 5, 0.5, 1440]),
    ],
)
def test_durations_are_read_in_minutes(load_table, cells, values):
    data = load_table(build_csv(cells))
    assert data.x[:, 0] == pytest.approx(values, rel=1e-14)
    assert data.features[0].unit_description == "minutes"
    assert load_table(build_csv(cells), "x").y == pytest.approx(values, rel=1e-14)


@pytest.mark.parametrize(
    "cells",
    [["20s", "30s"], ["5 m", "10 m"], ["*", "***"], ["Jan", "Feb"], ["001/2024", "002/2024"]],
)
def test_lookalikes_of_durations_and_dates_are_text(load_table, cells):
    assert load_table(build_csv(cells * 2)).features[0].levels == tuple(sorted(cells))


def test_mixed_duration_formats_are_rejected(load_table):
    with pytest.raises(InputError, match=r"row 2.*'58:10' could be hours and minutes"):
        load_table(build_csv(["58:10", "1:02:03"]))


@pytest.mark.parametrize("symbol", [".", ".a", ".z", "..", "#NULL!", "#DIV/0!", "***", "*"])
def test_missing_tokens_of_other_programs(load_table, symbol):
    data = load_table(f"x,y\n{symbol},1\n2,{symbol}\n3,4\n{symbol},{symbol}\n5,7\n8,9\n")
    assert (data.x[:, 0].tolist(), data.rows_dropped) == ([3, 5, 8], 3)


def test_censored_values_raise_or_warn(load_table):
    content = build_csv(["<0.05", "0.1", "0.3", "0.4"], ",")
    with pytest.raises(InputError, match="biases the fit") as error:
        load_table(content)
    assert "--missing" not in str(error.value)
    assert "biases the fit" in load_table(content, missing=["<0.05"]).notes[0]


def test_date_order_is_inferred_or_required(load_table):
    cells = ["01/02/1970", "03/02/1970"]
    with pytest.raises(InputError, match="--date-order=dmy or --date-order=mdy"):
        load_table(build_csv(cells))
    assert load_table(build_csv(cells), date_order="mdy").x[:, 0].tolist() == [1, 60]
    data = load_table(build_csv([*cells, "13/02/1970"]))
    assert (data.x[:, 0].tolist(), data.options.date_order) == ([31, 33, 43], "dmy")
    with pytest.raises(InputError, match=r"row 4.*'2024-02-30' is not a date"):
        load_table(build_csv(["2024-02-01", "2024-02-02", "2024-02-30"]))


def test_sentinel_can_be_declared_missing_or_real(load_table):
    content = build_csv(["20,5", "-99,99", "21", "-99,99", "23", "22,5"])
    with pytest.raises(InputError, match=r"row 3.*--missing=-99\.99.*--real=-99\.99"):
        load_table(content)
    assert load_table(content, missing=["-99.99"]).rows_dropped == 2
    assert load_table(content, real=[-99.99]).rows_dropped == 0
    assert load_table(content, missing=["X=-99,99", "y=23"]).x[:, 0].tolist() == [
        20.5,
        21,
        23,
        22.5,
    ]


def test_single_sentinel_gets_a_note(load_table):
    assert any("--missing=-999" in note for note in load_table(build_csv([20, 21, -999, 23])).notes)


@pytest.mark.parametrize(
    "content",
    [
        'x,y,options\n1.125,11,1\n2.250,22,"1,2"\n3.375,34,3\n',
        "x\ty\toptions\n1.125\t11\t1\n2.250\t22\t1,2\n3.375\t34\t3\n",
        "x;y;version\n1,125;11;1.2\n2,250;22;1.3\n3,375;34;1.4\n",
    ],
)
def test_separator_in_unrelated_column_does_not_rescale(load_table, content):
    with pytest.raises(InputError, match=r"row 2, column 'x'.*--decimal"):
        load_table(content, features=["x"])
    symbol = content.splitlines()[1][1]
    assert load_table(content, features=["x"], decimal=symbol).x[:, 0].tolist() == [
        1.125,
        2.25,
        3.375,
    ]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("x;y\n1.125;1\n2.250;2,5\n3.375;3\n", 1125),
        ("x\ty\n1.125\t1,5\n2.250\t2,5\n3.375\t3\n", 1125),
        ('x,y\n"1,125",1\n"2,250",2.5\n"3,375",3\n', 1125),
        ('x,y\n"1,125",1\n"2,250","2,5"\n"3,375",3\n', 1.125),
    ],
)
def test_conclusive_table_separator_applies_to_other_columns(load_table, content, first):
    assert load_table(content).x[0, 0] == first


@pytest.mark.parametrize("sentinel", ["<=5", "x=<=5", "n=0", "x="])
def test_declared_value_may_contain_equals_sign(load_table, sentinel):
    data = load_table(f"x,y\n1,1\n{sentinel.removeprefix('x=')},2\n3,4\n4,7\n", missing=(sentinel,))
    assert data.y.tolist() == [1, 4, 7]


@pytest.mark.parametrize("option", ["missing", "real"])
def test_declared_column_must_exist(load_table, option):
    with pytest.raises(InputError, match=f"--{option} has 'agee=99'.*no column 'agee'.*age"):
        load_table("age,y\n20,1\n99,2\n40,3\n", **{option: ("agee=99",)})


def test_first_row_of_declared_sentinels_is_not_units(load_table):
    assert load_table("x,y\nND,ND\n1,2\n2,5\n3,4\n", missing=("ND",)).rows_dropped == 1


def test_asterisks_in_workbook_are_levels(load_table):
    rows = [["x", "y"], ["*", 1], ["***", 2], ["*", 4], ["***", 3]]
    assert load_table({"data": rows}).features[0].levels == ("*", "***")


@pytest.mark.parametrize("date_format", ["%Y%m", "%Y%m%d", "%Y%m%d.0", "%Y%m%d%H", "%Y%m%d%H%M%S"])
@pytest.mark.parametrize("is_parquet", [False, True])
def test_compact_dates_in_training_and_prediction(load_table, save_table, date_format, is_parquet):
    cells = pd.date_range("2015-03-17 10:20:30", periods=15, freq="29D").strftime(date_format)
    days = [
        datetime.strptime(cell, date_format).replace(tzinfo=UTC).timestamp() / 86400
        for cell in cells
    ]
    frame = pd.DataFrame(
        {"x": cells.astype(float) if is_parquet else cells, "y": np.arange(15) % 4}
    )
    content = frame.to_parquet() if is_parquet else frame.to_csv(index=False)
    data = load_table(content, time="x")
    assert data.x[:, 0].tolist() == data.times.tolist() == pytest.approx(days, abs=1e-10)
    assert "is read as a date" in data.notes[0]
    inputs = load_prediction_input(save_table(content), data.features, ReadOptions(), data.options)
    assert inputs.x.tolist() == data.x.tolist()


@pytest.mark.parametrize(
    "numbers",
    [
        [20150101, 20150230, 20150301],
        [20150101, 20150102.5, 20150103],
        [20150101, 20160101, 20150101],
        [20000000, 19500000, 20500000],
        [100 * year + quarter for year in range(2001, 2009) for quarter in (1, 2, 3, 4)],
        list(range(201501, 201553)),
    ],
)
def test_numbers_that_are_not_compact_dates(load_table, numbers):
    assert load_table(build_csv(numbers)).x[:, 0].tolist() == numbers


def test_compact_date_detection_can_be_overridden(load_table):
    numbers = [20151231, 20160101, 20160104]
    assert load_table(build_csv(numbers), real=["x=20151231"]).x[:, 0].tolist() == numbers
    assert load_table(build_csv(numbers), "x").y.tolist() == numbers
    students = pd.DataFrame({"id": numbers, "z": [3, 1, 2], "y": [1, 2, 4]})
    assert load_table(students.to_csv(index=False)).column_names == ("z",)
    data = build_dataset(numbers, [1, 2, 4])
    assert data.x[:, 0].tolist() == numbers and "If 20151231 is a date" in data.notes[0]


@pytest.mark.parametrize(
    ("cells", "duration_format", "minutes"),
    [
        (["0:30", "1:00"], "mm:ss", [0.5, 1]),
        (["0:30", "1:00"], "hh:mm", [30, 60]),
        (["58:15", "1:02:30", "-0:30"], "mm:ss", [58.25, 62.5, -0.5]),
        (["17:30", "2:00 PM"], "mm:ss", [17.5, 840]),
    ],
)
def test_duration_format(load_table, cells, duration_format, minutes):
    data = load_table(build_csv(cells), duration_format=duration_format)
    assert (data.x[:, 0].tolist(), data.notes) == (minutes, ())


@pytest.mark.parametrize("cells", [["0:00", "15:30"], ["3:45", "4:10"], ["18:00", "31:20"]])
def test_elapsed_times_with_two_fields_are_rejected(load_table, cells):
    with pytest.raises(InputError, match="--duration-format=mm:ss or --duration-format=hh:mm"):
        load_table(build_csv(cells))


@pytest.mark.parametrize(
    ("cells", "notation"),
    [
        (["1.5", "2"], ""),
        (["1,5", "2"], "0,0"),
        (["$1.5", "$2"], "0.0"),
        (["2001 Q2", "2002 Q1"], "0000 Q0"),
        (["20240101", "20240102", "20240105"], "00000000"),
        (["9:30", "18:05"], "0:00"),
    ],
)
def test_feature_records_its_notation(load_table, cells, notation):
    assert load_table(build_csv(cells)).features[0].notation == notation


def test_notes_that_repeat_for_many_columns_are_merged(load_table):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(20, 30, (70, 66))).add_prefix("w")
    for index in range(65):
        frame.iloc[index, index] = -999
    (note,) = load_table(frame.to_csv(index=False), "w65").notes
    assert note.startswith("Row 2 has -999 in 'w0'") and "64 more columns: 'w1', 'w2'" in note
