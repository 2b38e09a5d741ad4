"""Row selection with --where, and reshaping with --stack."""

import operator
from datetime import date

import numpy as np
import pandas as pd
import pytest

from fitsweep.core.errors import InputError

SAMPLES = """Task,dose,day,wait,a<b,y
STANDARD,0,2024-01-30,0:01:00,1,1
STANDARD,0.50,2024-01-31,0:02:00,1,3
UNKNOWN,2,2024-02-01,0:03:00,0,4
STANDARD,10,2024-02-02,0:04:00,0,8
,,2024-02-03,0:05:00,0,9
UNKNOWN,0.5,2024-02-04,0:06:00,1,7
"""
WIDE = "dose,Control,,Treated,,note\n1,10,11,20,21,a\n2,12,,22,23,b\n"


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["Task=STANDARD"], [1, 3, 8]),
        (["task == standard"], [1, 3, 8]),
        (["Task!=STANDARD"], [4, 9, 7]),
        (["Task!="], [1, 3, 4, 8, 7]),
        (["dose=.5"], [3, 7]),
        (["dose>0.5"], [4, 8]),
        (["dose>=0.5", "dose<10"], [3, 4, 7]),
        (["dose>0", "Task=STANDARD"], [3, 8]),
        (["day<2024-02-01"], [1, 3]),
        (["wait>0:04:00"], [9, 7]),
        (["wait<=2min"], [1, 3]),
        (["a<b=1"], [1, 3, 7]),
    ],
)
def test_where_keeps_matching_rows(load_table, conditions, expected):
    data = load_table(SAMPLES, features=["day"], where=conditions)
    assert data.y.tolist() == expected
    assert data.notes[0].startswith(f"Selected {len(expected)} of 6 rows where")


@pytest.mark.parametrize("symbol", ["=", "!=", "<", "<=", ">", ">="])
def test_where_agrees_with_numpy_in_every_format(load_table, symbol):
    compare = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}[symbol]
    x = np.random.default_rng(0).integers(-3, 4, 60) * 1.125
    frame = pd.DataFrame({"x": x, "z": np.arange(60) / 4, "y": np.arange(60) % 7 + 0.5})
    expected = frame.y[getattr(operator, compare)(x, 1.125)].tolist()
    sheet = [list(frame), *frame.to_numpy().tolist()]
    for content in (
        frame.to_csv(),
        frame.to_csv(sep=";", decimal=","),
        frame.to_parquet(),
        {"s": sheet},
    ):
        assert load_table(content, features=["z"], where=[f"x{symbol}1.125"]).y.tolist() == expected


def test_where_applies_before_other_cells_are_parsed(load_table):
    content = "Task,x,y\nS,1,2\nNTC,blank,Undetermined\nS,2,5\nS,3,6\n"
    data = load_table(content, where=["x>1", "Task=S"])
    assert (data.column_names, data.row_numbers.tolist()) == (("x",), [4, 5])
    assert load_table(content, where=["x!=blank"], features=["x"]).y.tolist() == [2, 5, 6]


def test_where_matches_rare_spellings_but_not_distinct_levels(load_table):
    levels = ["AA"] * 9 + ["Aa"] * 9 + ["North"] * 9 + ["north"]
    content = pd.DataFrame({"s": levels, "x": np.arange(28) / 2, "y": np.arange(28) % 5}).to_csv()
    assert len(load_table(content, where=["s=Aa"]).y) == 9
    assert len(load_table(content, where=["s=North"]).y) == 10
    assert len(load_table(content, where=["s=North"], text=["s"]).y) == 9


def test_where_that_excludes_nothing_gets_a_note(load_table):
    data = load_table(SAMPLES, features=["day"], where=["Task!=UNKOWN"])
    assert "excludes no row. Did you mean 'UNKNOWN'?" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (SAMPLES, {"where": ["Task"]}, "Write COLUMN=VALUE"),
        (SAMPLES, {"where": ["Tsk=A"]}, "no column 'Tsk'.*'Task'"),
        (SAMPLES, {"where": ["Task=STANDRD"]}, "matches no row.*Did you mean 'STANDARD'"),
        (SAMPLES, {"where": ["Task=UNKNOWN", "dose>5"]}, "'dose>5' matches no remaining row"),
        (SAMPLES, {"where": ["Task>A"]}, "'Task' is text"),
        (SAMPLES, {"where": ["dose>high"]}, "holds numbers"),
        (SAMPLES, {"where": ["day>"]}, "holds dates"),
        (WIDE, {"stack": ["Contrl"]}, "no column 'Contrl'.*'Control'"),
        (WIDE, {"stack": ["Control:Treatd"]}, "no column 'Treatd'"),
        (WIDE, {"stack": ["Treated:Control"]}, "Swap them"),
        (WIDE, {"stack": ["Control"], "target": ""}, "--target value"),
        (WIDE, {"stack": ["Control"], "target": "value"}, "add 'Treated' to --stack"),
        (WIDE, {"target": "Control"}, "'column3'.*--stack 'Control:Treated' --target value"),
        (WIDE, {"target": "Treated"}, "'column5'.*--stack 'Treated'"),
        (WIDE.replace("note", "Value"), {"stack": ["Control"]}, "already has 'Value'"),
        ({"s": [["x", "a", "b"], [1, (0.5, "0%"), 3]]}, {"stack": ["a:b"]}, "number and percent"),
    ],
)
def test_invalid_selection_is_rejected(load_table, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_table(content, **settings)


@pytest.mark.parametrize(
    "terms", [["Control", "treated"], ["Control:Treated"], ["Control:column5"]]
)
@pytest.mark.parametrize("header", ["Control,,Treated,", "Control,Control,Treated,Treated"])
def test_stack_includes_unnamed_and_repeated_columns(load_table, terms, header):
    content = WIDE.replace("Control,,Treated,", header)
    if header.endswith("Treated"):
        terms = [term.replace("column5", "Treated (column 5)") for term in terms]
    data = load_table(content, "value", stack=terms)
    assert data.column_names == ("dose", "series=Treated", "note=b")
    assert data.y.tolist() == [10, 11, 20, 21, 12, 22, 23]
    assert data.x[:, 1].tolist() == [0, 0, 1, 1, 0, 1, 1]
    assert data.row_numbers.tolist() == [2, 2, 2, 2, 3, 3, 3]


def test_stack_agrees_with_pandas_melt_in_every_format(load_table):
    values = np.random.default_rng(0).normal(size=(6, 3)).round(4)
    frame = pd.DataFrame(values, columns=["A1", "A2", "t:3"])
    frame.insert(0, "day", [date(1970, 1, day) for day in range(1, 7)])
    long = frame.melt("day").sort_values("day", kind="stable")
    sheet = [list(frame), *frame.to_numpy().tolist()]
    for content in (frame.to_csv(index=False), frame.to_parquet(), {"s": sheet}):
        data = load_table(content, "value", stack=["A1:t:3"], by="series")
        assert data.y.tolist() == long.value.tolist()
        assert data.x.tolist() == [[day, series] for day in range(6) for series in range(3)]


def test_where_can_select_a_stacked_series(load_table):
    data = load_table(
        WIDE, "value", stack=["Control:Treated"], where=["series=Treated"], exclude=["note"]
    )
    assert (data.column_names, data.y.tolist()) == (("dose",), [20, 21, 22, 23])


def test_numeric_headers_become_a_numeric_series(load_table):
    data = load_table(
        "plant,1,2,4\na,3,5,9\nb,2,6,8\n", "value", ["series"], stack=["1:4"], header=1
    )
    assert data.x[:, 0].tolist() == [1, 2, 4, 1, 2, 4]


def test_unused_replicates_get_a_note_if_features_are_named(load_table):
    assert "--stack" in load_table(WIDE, "Control", ["dose"]).notes[0]
    assert load_table(WIDE, "Control", ["dose"], exclude=["column3"]).notes == ()
