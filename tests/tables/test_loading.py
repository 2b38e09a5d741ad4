import csv
import re
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from import_graph import find_imported_files

from fitsweep.cli.table_options import add_column_options, add_read_options
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Feature
from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns, ReadOptions

CASES = Path(__file__).parents[1] / "data" / "cases"


def get_excluded_names(data):
    (note,) = (note for note in data.notes if note.startswith("Excluded from"))
    return re.findall(r"'([^']+)' \(", note)


def test_incomplete_rows_are_dropped_and_reported():
    data = load_dataset(CASES / "missing_cells.csv", Columns("y"))
    assert (data.rows_dropped, data.row_numbers.tolist()) == (9, [3, 4, 8, 11, 15])
    assert any("9 of 14 rows" in note for note in data.notes)


def test_default_feature_selection(load_table):
    frame = pd.DataFrame(
        {
            "id": range(1, 43),
            "name": [f"n{index // 2}" for index in range(42)],
            "sparse": ["1.5", "oops"] + [None] * 40,
            "site": ["None", "Na", "b"] * 14,
            "constant": 7,
            "y": np.arange(42) % 5,
        }
    )
    data = load_table(frame.to_csv(index=False))
    assert get_excluded_names(data) == ["name", "sparse", "id"]
    assert data.features == (
        Feature("site", "text", ("Na", "None", "b")),
        Feature("constant", "number"),
    )
    assert data.features[0].columns == ("site=None", "site=b")
    assert data.x[:3].tolist() == [[1, 0, 7], [0, 0, 7], [0, 1, 7]]


@pytest.mark.parametrize("header", ["", "#", "Unnamed: 0", "row", "No."])
def test_row_number_is_excluded(load_table, header):
    data = load_table(f"{header},x,y\n0,1,5\n1,2,3\n2,3,9\n")
    assert data.features == (Feature("x", "number"),)


def test_unused_columns_do_not_drop_rows(load_table):
    data = load_table("x,z,s,y\n1,?,a,2\nNA,3,b,4\n5,oops,c,6\n7,8,a,\n", features=["X", "s"])
    assert (data.x.tolist(), data.rows_dropped) == ([[1, 0], [5, 1]], 2)


def test_na_can_be_declared_a_level(load_table):
    assert load_table("s,y\nNA,1\nEU,2\nNA,3\n", real=["NA"]).features[0].levels == ("EU", "NA")


def test_groups_suppress_duplicate_note(load_table):
    content = "g,x,y\n10,1,2\n9,3,4\n10,1,2\n2.5,1,4\n,7,7\n"
    data = load_table(content, group="g")
    assert data.groups.tolist() == [2, 1, 2, 0]
    assert "duplicate" not in " ".join(data.notes)


def test_duplicates_are_reported_unless_due_to_chance(load_table):
    (note,) = load_table("x,y\n1.3,2.9\n3.1,4.4\n1.3,2.9\n7.5,7.2\n").notes
    assert note.startswith("1 exact duplicate") and "2 and 4" in note and "--group" in note
    rng = np.random.default_rng(0)
    x = rng.integers(0, 40, 400)
    frame = pd.DataFrame({"x": x, "y": (x + rng.normal(0, 3, 400)).round()})
    assert frame.duplicated().sum() > 50
    assert load_table(frame.to_csv(index=False)).notes == ()


@pytest.mark.parametrize(
    ("features", "message"),
    [(["y"], "is the target"), (["x", "X"], "named twice"), (["s"], "same text in every row")],
)
def test_invalid_features_are_rejected(load_table, features, message):
    with pytest.raises(InputError, match=message):
        load_table("x,s,y\n1,a,2\n3,a,4\n", features=features)


def test_flags_become_read_options():
    calls = []

    @click.command()
    @add_read_options
    @click.option("--target")
    def command(target, read_options):
        calls.append((target, read_options))

    flags = "--target y --missing=-200 --missing x=0 --header none --date-order dmy"
    CliRunner().invoke(command, flags)
    assert calls == [("y", ReadOptions(missing=("-200", "x=0"), header=0, date_order="dmy"))]
    assert CliRunner().invoke(command, "--header top").exit_code == 2


def test_flags_become_columns():
    calls = []

    @click.command()
    @add_column_options
    def command(columns):
        calls.append(columns)

    for flags in ("", "--target value --where a=1,5 --where b>2 --stack A,C:E"):
        CliRunner().invoke(command, flags)
    assert calls == [None, Columns("value", where=("a=1,5", "b>2"), stack=("A", "C:E"))]


def test_dataset_module_does_not_import_reader():
    imported_files = find_imported_files("fitsweep.tables.dataset", "fitsweep.cli.table_options")
    names = {Path(file).name for file in imported_files if "/tables/" in file}
    assert names == {"__init__.py", "dataset.py", "options.py"}


def test_nist_is_read_exactly(public_data):
    for path in (public_data / "nist").glob("*.csv"):
        _, *rows = csv.reader(path.read_text().splitlines())
        data = load_dataset(path, Columns("y"))
        assert np.c_[data.y, data.x].tolist() == [list(map(float, row)) for row in rows]


def test_auto_table(public_data):
    data = load_dataset(public_data / "tables" / "Auto.csv", Columns("mpg"))
    assert (data.x.shape, data.rows_dropped, get_excluded_names(data)) == ((392, 7), 5, ["name"])
    path = public_data / "tables" / "Auto.csv"
    assert get_excluded_names(load_dataset(path, Columns("mpg"), flexible=True)) == ["name"]
    assert "duplicate" not in str(load_dataset(path, Columns("mpg", ("horsepower",))).notes)


def test_energy_efficiency_table(public_data):
    path = public_data / "tables" / "ENB2012_data.xlsx"
    expected = pd.read_excel(path, engine="openpyxl").drop(columns="Y1").to_numpy()
    assert np.array_equal(load_dataset(path, Columns("Y1")).x, expected)


def test_air_quality_table(public_data):
    path = public_data / "tables" / "AirQualityUCI.csv"
    cells = pd.read_csv(path, sep=";", dtype=str).iloc[:9357, 2:15]
    frame = cells.map(lambda cell: float(cell.replace(",", ".")))
    with pytest.raises(InputError, match="--missing=-200") as error:
        load_dataset(path, Columns("T"))
    assert all(repr(name) in str(error.value) for name in frame)

    data = load_dataset(path, Columns("T"), options=ReadOptions(real=(-200,)))
    assert np.array_equal(data.x[:, 2:], frame.drop(columns="T").to_numpy())
    data = load_dataset(path, Columns("T"), options=ReadOptions(missing=(-200,)))
    assert get_excluded_names(data) == ["NMHC(GT)"]
    assert data.x[:2, 1].tolist() == [18 * 60, 19 * 60]
    assert len(data.y) == (frame.drop(columns="NMHC(GT)") != -200).all(axis=1).sum()


def test_numerically_equal_group_labels_are_merged(load_table):
    content = "id,x,y\n1.1,1,1\n1.10,2,3\n1.2,3,4\n"
    merged = load_table(content, group="id")
    assert merged.groups.tolist() == [0, 0, 1]
    assert "'1.1' and '1.10' are one number" in merged.notes[-1]
    assert load_table(content, group="id", text=("id",)).groups.tolist() == [0, 1, 2]


def test_commented_data_rows_are_reported(load_table):
    data = load_table(
        "x,y\n1,1\n# moved the probe, twice\n# 2,2\n3,4\n#4,5,\n5,7\n", features=["x"]
    )
    assert data.y.tolist() == [1, 4, 7]
    assert [note.split(". ")[0] for note in data.notes] == [
        "Skipped 2 lines of numbers after #, from row 4"
    ]


def test_parquet_footer_is_dropped(load_table):
    content = pd.DataFrame({"x": [1, 2, 4, 7], "y": [2, 3, 7, 12]}).to_parquet()
    assert load_table(content, footer=1).y.tolist() == [2, 3, 7]
    with pytest.raises(InputError, match="no rows of data above its footer"):
        load_table(content, footer=4)
