import csv
import gzip
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fitsweep.core.errors import InputError
from fitsweep.tables import raw_table
from fitsweep.tables.formats import cell_types, detection, tokenizer
from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns, ReadOptions

CLEAN = "x,y\n1.5,10\n2.25,-20\n4,30.5\n"
BODY = CLEAN.removeprefix("x,y\n")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["x", "y"], [1.5, 10], [2.25, -20], [4, 30.5]]
fixture_settings = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

EQUIVALENT_FILES = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "quoted decimal commas": 'x,y\n"1,5",10\n"2,25",-20\n4,"30,5"\n',
    "bars": CLEAN.replace(",", "|"),
    "aligned": "   x     y\n 1.5    10\n2.25\t  -20\n   4  30.5  \n",
    "aligned with tabs": "x\t\ty\n1.5\t\t10\n2.25\t-20\n4\t\t30.5\n",
    "stray spaces": " x , y \n1.5 , 10\n 2.25,\u00a0-20\n4, 30.5 ",
    "capitals": CLEAN.upper(),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Results of 2024, run 3\n\n" + CLEAN,
    "padded title": "Results;\n;\n" + EUROPEAN,
    "title that names the target": "y\n" + CLEAN,
    "export details": "Exported,2024-01-05\nSamples,3\n1,2\nTarget,y\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# one, two\n#three\nx,y\n1.5,10\n# a, b\n2.25,-20\n4,30.5\n# end\n",
    "many comments": "# a line\n" * 1000 + CLEAN,
    "savetxt": "# made by a script\n# x y\n" + BODY.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "write.table": '"x" "y"\n"1" 1.5 10\n"2" 2.25 -20\n"3" 4 30.5\n',
    "pandas index": ",x,y\n0,1.5,10\n1,2.25,-20\n2,4,30.5\n",
    "units": "x,y\nkg,m/s\n" + BODY,
    "group names": "inputs,outputs\n" + CLEAN,
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "empty margins": ",,,\n,x,y,\n,1.5,10,\n,2.25,-20,\n,4,30.5,\n,,,\n,,,\n",
    "trailing commas on data": "x,y\n" + BODY.replace("\n", ",\n"),
    "total": CLEAN + "Total,20.5\n",
    "footnote": CLEAN + "\nSource: the laboratory\n",
    "rows of units": "x,y\nkg,m/s\n,Avg\n(raw),(raw)\n" + BODY,
    "lone units": "x,y\n,mV\n,Avg\n" + BODY,
    "line break in a name": '"x\n",y\n' + BODY,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "block after others": "Mode,fast\nGain,3\n\nPlate\n,1,2,3\nA,5,6,7\n\nData\n" + CLEAN,
    "block before others": CLEAN + "\nSummary\nwell,slope,r2\nA1,3,0.9\nA2,4,0.8\n",
    "grid below": CLEAN + "\n,1,2,3\nA,5,6,7\nB,8,9,1\n",
    "results below": CLEAN + "\nslope,0.5\nlag,3\n",
    "block with a short summary": CLEAN + "\nstatistic,y\nmean,6.8\n",
    "block after details that name it": "Target,y\nGain,3\n\n" + CLEAN,
    "column name in preamble": "Date,1/5/2024\nx,9:00\nGain,3\nLamp,7\n\n420\n\n" + CLEAN,
    "target name in preamble": "Mode,fast\ny,9:00\nGain,3\nLamp,7\nSlit,2\n\nData\n" + CLEAN,
    "target name in trailer": CLEAN + "\nEnd,run\ny,9:00\nGain,3\nLamp,7\nSlit,2\n",
    "block far down": "a;b;c\n" + "1;2;3\n" * 400 + "\n" + CLEAN + "\nEnd\n",
    "blocks on a sheet": {"s": [["a", "b", "c"], *[[1, 2, 3]] * 400, [], *ROWS, [], ["p", "q"]]},
    "hidden copy": {"_old": [*ROWS, [9, 9]], "data": ROWS},
    "workbook": {"data": ROWS},
    "later sheet": {"empty": [], "notes": [["About"], ["y is the yield"]], "data": ROWS},
    "offset sheet": {"data": [["Title"], [], *([None, *row] for row in ROWS)]},
    "numbers as text": {"data": [["x", "y"], ["1,5", 10], [2.25, "-20"], [4, 30.5]]},
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_all_layouts_give_same_dataset(load_table, content):
    data = load_table(content)
    assert data.x.tolist() == [[1.5], [2.25], [4]]
    assert data.y.tolist() == [10, -20, 30.5]
    assert (data.features[0].name.lower(), data.rows_dropped) == ("x", 0)


@pytest.mark.parametrize("target", ["column2", "2"])
@pytest.mark.parametrize(
    "content",
    [BODY, "A title\n" + BODY, EUROPEAN[4:], BODY.replace(",", "  "), {"data": ROWS[1:]}],
)
def test_table_without_header(load_table, content, target):
    assert load_table(content, target).y.tolist() == [10, -20, 30.5]


def test_numeric_header_must_be_declared(load_table):
    content = "0,1\n" + BODY
    with pytest.raises(InputError, match="--header"):
        load_table(content, "1")
    assert load_table(content, "1", header=1).y.tolist() == [10, -20, 30.5]
    assert load_table(content, "column2", header=0).y.tolist() == [1, 10, -20, 30.5]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("€", "utf-8"),
        ("Temp °C", "cp1252"),
        ("año", "cp1252"),
        ("温度", "cp932"),
        ("销售额", "gb18030"),
        ("Größe", "utf-16"),
        ("Größe", "cp1252"),
        ("µM", "cp1252"),
        ("μM", "utf-8"),
        ("温度", "utf-8"),
        ("データ", "cp932"),
    ],
)
def test_encoding_detection(load_table, name, encoding):
    assert load_table(f"x,{name}\n{BODY}".encode(encoding), name).target == name


@pytest.mark.parametrize("text", ["été", "ÄÖÜ", "µ", "°±×"])
def test_valid_utf8_is_read_as_utf8(load_table, text):
    data = load_table(
        "s,x,y\n" + "".join(f"{text},{index},{index % 3}\n" for index in range(5, 50))
    )
    assert (data.features[0].levels, data.notes) == ((text,), ())


def test_quoted_cell_is_not_a_comment(load_table):
    data = load_table('s,y,z\n"# 1",1,\n"#",2,\n# 1,9,\n"# 1",3\n"#",5,\n', features=["s"])
    assert (data.y.tolist(), data.features[0].levels) == ([1, 2, 3, 5], ("#", "# 1"))


def test_declared_encoding(load_table):
    assert load_table(f"x,вес\n{BODY}".encode("cp1251"), "вес", encoding="cp1251").target == "вес"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("x,y\n", {}, "no rows of data"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "row 3: 3 cells.*--delimiter"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "row 2: 4 cells"),
        ("x z y\n1 2 3\n4 5\n6 7 8\n", {}, "row 3: 2 cells"),
        ('x,y,s\n1,2,a\n3,4,"b\n5,6,c\n7,8,"d\n9,1,e\n', {}, "row 3: a quote"),
        ("x,yield\n1,2\n", {}, "no column 'y'.*'yield'"),
        ("x,y,y\n1,2,3\n", {}, r"y \(column 2\)"),
        ("x,y\n1,2\n2,3\n4,7\n5,1\n12,13\n", {}, "row 6.*--footer=1"),
        (CLEAN, {"header": 9}, "--header is 9"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (b"x,y\n\xe9,1\n", {"encoding": "utf-8"}, "not utf-8 text"),
        (b"PK\x03\x04broken", {}, "as a workbook"),
        (b"PAR1\x15broken", {}, "as Parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cannot be decompressed"),
        (CLEAN + "\n" + CLEAN, {}, "ends in row 4.*header in row 6.*--header"),
        ("x,y\n1,2\n2,5\n\nDay 2\n3,4\n5,6\n", {}, "row 5.*'Day 2' is not a number"),
        ("x,y\n1,2\n2,5\n\nlo,4\nhi,1\n5,6\n7,7\n8,1\n", {}, "row 5.*'lo' is not a number"),
        ("s,y\na,<0.05\nb,<0.01\na,1\nb,2\n", {}, "row 2.*biases"),
        ("x,y\n<1,<2\n2,3\n4,5\n", {}, "row 2.*biases"),
        ({"a": ROWS, "b": ROWS}, {}, "'a' or 'b'.*--sheet"),
        ({"data": ROWS}, {"sheet": "date"}, "Did you mean 'data'"),
    ],
)
def test_errors_name_the_cause(load_table, content, options, message):
    with pytest.raises(InputError, match=message):
        load_table(content, **options)


def test_options_override_layout_detection(load_table):
    sheets = {"a": ROWS, "B": ROWS[:3]}
    assert len(load_table(sheets, sheet="b").y) == len(load_table(sheets, sheet=2).y) == 2
    assert len(load_table({"_old": ROWS, "b": ROWS[:3]}, sheet=1).y) == 2
    assert len(load_table({"_old": ROWS, "b": ROWS[:3]}, sheet="_old").y) == 3
    two_blocks = CLEAN + "\n" + CLEAN + "5,6\n"
    assert [len(load_table(two_blocks, header=line).y) for line in (1, 6)] == [3, 4]
    assert len(load_table(CLEAN + "1,2,3\n", footer=1).y) == 3
    assert len(load_table(CLEAN.replace(",", ":"), delimiter=":").y) == 3


def test_size_limits(load_table, monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 2 rows"):
        load_table(CLEAN)
    monkeypatch.setattr(detection, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        load_table(CLEAN)


def test_row_numbers_match_source(load_table):
    data = load_table('Title\n\nx,y,s\n1,2,"two\nlines"\n\n,,\n# note\n5,6,a\n,,\n', features=["x"])
    assert (data.row_numbers.tolist(), data.rows_dropped) == ([4, 9], 1)
    assert load_table({"data": [[], ["Title"], *ROWS]}).row_numbers.tolist() == [4, 5, 6]


def test_native_numbers_ignore_decimal_separator(load_table):
    rows = [["x", "y"], [1.234, "1,5"], [5.678, "2,5"], ["3,5", "4"]]
    assert load_table({"data": rows}).x[:, 0].tolist() == [1.234, 5.678, 3.5]


def test_workbook_dates(load_table):
    rows = [["day", "y"], [date(1970, 1, 3), 1], [datetime(1970, 2, 1, 6), 2]]
    assert load_table({"data": rows}).x[:, 0].tolist() == [2, 31.25]


def test_workbook_times_and_percentages(load_table):
    rows = [
        ["clock", "elapsed", "share", "label", "y"],
        [time(18, 30), (timedelta(hours=26), "[h]:mm:ss"), (0.07, "0%"), (7, '0"%"'), 1],
        [time(0, 0, 30), (timedelta(seconds=150), "[h]:mm:ss"), "12.5%", (12, '0"%"'), 2],
    ]
    data = load_table({"data": rows})
    assert data.x.tolist() == [[1110, 1560, 7, 7], [0.5, 2.5, 12.5, 12]]
    assert [feature.unit for feature in data.features] == ["minutes", "minutes", "%", ""]


def test_parquet_types(tmp_path):
    columns = {
        "single": pa.array([0.1, 0.2, 0.7, 0.3], pa.float32()),
        "money": [Decimal("1.250"), Decimal("2.500"), Decimal("3.125"), Decimal(1)],
        "count": [5, 0, 7, None],
        "when": pa.array([0, 43200, 86400, 0], pa.timestamp("s", "Asia/Tokyo")),
        "day": [date(1970, 1, 2), date(1970, 1, 4), date(1970, 1, 5), None],
        "clock": [time(0, 2, 30), time(1), time(2), None],
        "flag": [True, False, True, True],
        "site": pa.array(["a", "b", "b", "a"]).dictionary_encode(),
        "y": [1 / 3, 1e-300, 2.0, 3.0],
        "__index_level_0__": [3, 8, 9, 11],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    data = load_dataset(tmp_path / "t.parquet", Columns("y"))
    assert data.x.tolist() == [
        [0.1, 1.25, 5, 0, 1, 2.5, 1, 0],
        [0.2, 2.5, 0, 0.5, 3, 60, 0, 1],
        [0.7, 3.125, 7, 1, 4, 120, 1, 1],
    ]
    assert (data.y.tolist(), data.rows_dropped) == ([1 / 3, 1e-300, 2], 1)


@pytest.mark.slow
@fixture_settings
@given(
    texts=st.lists(st.text('ab,;\t"\n#é', max_size=5), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t"),
    chunk_lines=st.integers(1, 5),
)
def test_csv_module_output_round_trips(save_table, monkeypatch, texts, delimiter, chunk_lines):
    monkeypatch.setattr(tokenizer, "_CHUNK_LINES", chunk_lines)
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter)
    writer.writerow(["y", "s"])
    lines = []
    for index, text in enumerate(texts):
        lines.append(stream.getvalue().count("\n") + 1)
        writer.writerow([index, text])
    table = detection.read_table(save_table(stream.getvalue()), ["y"], ReadOptions())
    assert table.get_column("s").cells.to_pylist() == texts
    assert table.row_numbers.tolist() == lines


@pytest.mark.slow
@settings(fixture_settings, max_examples=200)
@given(st.lists(st.sampled_from([*'xy,,;\t "#\n\n\n12.-', "NA", "1/2/2024", "x,y\n", "3,4\n"])))
def test_arbitrary_text_is_loaded_or_raises_input_error(load_table, pieces):
    try:
        data = load_table("".join(pieces))
    except InputError as error:
        assert str(error)
    else:
        assert len(data.x) == len(data.y) == len(data.row_numbers) > 0


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.lists(
        st.lists(
            st.from_regex(r"[-<]?[0-9]{1,4}([-,./: Q][0-9]{1,3}){0,2}[ %a]?", fullmatch=True)
            | st.sampled_from(
                ["", " ", "NA", "#DIV/0!", "2019-20", "2019-12", "１２", "1\n2", "é1"]
            ),
            max_size=4,
        ),
        max_size=4,
    )
)
def test_vectorized_and_scalar_cell_classification_agree(rows):
    _, value, text = cell_types.classify_rows([cell_types.Row(1, cells) for cells in rows])
    for index, cells in enumerate(rows):
        kinds = list(map(cell_types.classify_cell, cells)) + [""] * (value.shape[1] - len(cells))
        assert value[index].tolist() == [kind == "value" for kind in kinds]
        assert text[index].tolist() == [kind == "text" for kind in kinds]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("padding", ["0", "0,", "0,0"])
def test_short_rows_may_outnumber_full_rows(load_table, delimiter, padding):
    content = "Version,1\n\nx,t,y\n1,30,10\n2,31,-20\n4,30,30\n" + f"{padding}\n" * 100
    data = load_table(content.replace(",", delimiter), features=["x"])
    assert (data.y.tolist(), data.rows_dropped) == ([10, -20, 30], 100)


def test_percentage_column_with_leading_empty_rows(load_table):
    rows = [[index, None, index % 7] for index in range(320)]
    rows += [[index, (0.25, "0%"), index % 7] for index in range(320, 325)]
    data = load_table({"data": [["x", "share", "y"], *rows]}, features=["share"])
    assert (data.x[:, 0].tolist(), data.features[0].unit) == ([25] * 5, "%")
