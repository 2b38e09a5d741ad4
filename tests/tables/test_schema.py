"""Column roles: transforms, weights, time, missing values, levels and identifiers."""

import numpy as np
import pandas as pd
import pytest

from fitsweep.core.errors import InputError
from fitsweep.tables.schema import design_matrix

TABLE = "x,z,w,y\n1,5,2,10\n10,3,4,100\n100,8,1,1000\n4,1,0.5,10\n"


def build_csv(row_count=40, **columns):
    noise = np.random.default_rng(0).normal(size=(2, row_count))
    return (
        pd.DataFrame({**columns, "z": noise[0]})
        .assign(y=columns.get("y", noise[1]))
        .to_csv(index=False)
    )


def test_transforms(load_table):
    data = load_table(TABLE, "log10(y)", ["x", "LOG( x )", "sqrt(z)"])
    assert (data.target, data.column_names) == ("log10(y)", ("x", "log(x)", "sqrt(z)"))
    assert data.x[1] == pytest.approx([10, np.log(10), 3**0.5])
    assert data.outcome.invert_transform(data.y) == pytest.approx([10, 100, 1000, 10])
    assert load_table(TABLE, "log(y)").column_names == ("x", "z", "w")


def test_column_name_has_priority_over_formula(load_table):
    data = load_table("x,log(x),1/x,y\n1,7,3,1\n2,9,5,3\n", features=["log(x)"], weights="1/x")
    assert (data.x[:, 0].tolist(), data.weights.tolist()) == ([7, 9], [3, 5])
    assert data.features[0].transform is None


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("x,y\n1,1\n0,2\n", {"features": ["log(x)"]}, "row 3, column 'x'.*above 0, not 0"),
        ("x,y\n1,0\n2,-2\n", {"target": "sqrt(y)"}, "row 3, column 'y'.*0 or more, not -2"),
        (TABLE, {"features": ["exp(x)"]}, "exp is not a known transform"),
        (TABLE, {"features": ["log(x+1)"]}, r"no column 'x\+1'"),
        (TABLE, {"features": ["log(y)"]}, "'y' is the target"),
        (TABLE, {"exclude": ["zz"]}, "no column 'zz'"),
        (TABLE, {"features": ["x"], "exclude": ["x"]}, "Keep at least one"),
        (TABLE, {"drop_rows": [1]}, "--drop-rows has 1.*from 2 to 5"),
        (TABLE, {"features": ["x", "w"], "weights": "w"}, "'w' holds the weights"),
        (TABLE, {"weights": "w", "sd": "z"}, "Give one of them"),
        ("a,b,y\n1,2,3\n4,6,5\n", {"weights": "1/x"}, "does not identify one.*1/a"),
        (TABLE.replace(",4,", ",-4,"), {"weights": "w"}, "row 3, column 'w'.*is -4"),
        (TABLE.replace(",4,", ",,"), {"weights": "w"}, "row 3, column 'w'.*is missing"),
        (TABLE.replace(",4,", ",0,"), {"sd": "w"}, "row 3, column 'w'.*above 0"),
        (TABLE.replace(",4,", ",-4,"), {"sd": "w"}, "row 3, column 'w'.*above 0"),
        ("c,y\n0,1\n2,3\n", {"weights": "1/x^2"}, "row 2, column 'c'.*other than 0"),
        ("s,y\na,1\nb,2\nc,4\n", {}, "no column to use.*a different text in every row"),
        ("s,y\na,1\nb,2\nc,4\n", {"features": ["s"]}, "a different text in every row"),
        ("s,x,y\na,1,1\nb,2,2\n", {"time": "s"}, "row 2, column 's': 'a' is not a date"),
        ("g,x,y\na,1,1\na,2,2\n", {"group": "g"}, "one label"),
    ],
)
def test_invalid_roles_are_rejected(load_table, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_table(content, **settings)


def test_excluded_columns_and_dropped_rows_are_not_parsed(load_table):
    data = load_table("x,z,y\n1,1,2\n2,oops,3\nbad,2,4\n5,3,6\n", exclude=["Z"], drop_rows=[4])
    assert (data.x.tolist(), data.row_numbers.tolist()) == ([[1], [2], [5]], [2, 3, 5])
    assert data.rows_dropped == 1


@pytest.mark.parametrize(
    ("settings", "weights", "features"),
    [
        ({"weights": "w"}, [2, 4, 1, 0.5], ("x", "z")),
        ({"sd": "w"}, [1 / 4, 1 / 16, 1, 4], ("x", "z")),
        ({"sd": "w", "target": "log(y)"}, [25, 625, 1e6, 400], ("x", "z")),
        ({"weights": "1/x"}, [1, 0.1, 0.01, 0.25], ("x", "z", "w")),
        ({"weights": "1/x^2", "features": ["log(z)"]}, [1 / 25, 1 / 9, 1 / 64, 1], ("log(z)",)),
    ],
)
def test_weights(load_table, settings, weights, features):
    data = load_table(TABLE, **settings)
    assert (data.weights, data.column_names) == (pytest.approx(weights), features)


def test_zero_weight_row_is_excluded(load_table):
    data = load_table(TABLE.replace(",4,", ",0,"), weights="w")
    assert (data.row_numbers.tolist(), data.notes) == ([2, 4, 5], ("Excluded 1 row of weight 0.",))


def test_time_is_a_feature_by_default(load_table):
    content = build_csv(row=range(40))
    assert load_table(content).column_names == ("z",)
    assert load_table(content, time="row").column_names == ("row", "z")
    data = load_table(content, features=["z"], time="ROW")
    assert (data.column_names, data.time, data.times[-1]) == (("z",), "row", 39)


@pytest.mark.parametrize(
    ("missing_count", "flexible", "row_count"),
    [(1, True, 40), (25, True, 40), (5, True, 40), (5, False, 35)],
)
def test_incomplete_rows(load_table, missing_count, flexible, row_count):
    site = [None] * missing_count + (["a", "b", "c"] * 14)[missing_count:40]
    data = load_table(build_csv(site=site) + "a,1,\n,,3\n", flexible=flexible)
    assert len(data.y) == row_count
    assert np.isnan(data.x).sum(axis=0).tolist() == [missing_count * (row_count == 40)] * 2 + [0]
    assert f"Dropped {42 - row_count} of 42 rows" in data.notes[-1]


def test_rare_levels_are_pooled(load_table, monkeypatch):
    town = [f"t{index:02}" for index in range(30) for _ in range(2 + index)] + ["lone", "single"]
    content = build_csv(len(town), town=town)
    assert load_table(content).column_names == ("z",)
    data = load_table(content, flexible=True)
    assert data.features[0].levels == ("(other)", *sorted(set(town[:-2])))
    assert data.x[:, :-1].sum(axis=1).tolist() == [1] * (len(town) - 2) + [0, 0]
    monkeypatch.setattr(design_matrix, "_MAX_INDICATOR_VALUES", 25 * len(town))
    assert load_table(content, flexible=True).features[0].levels[:2] == ("(other)", "t06")


@pytest.mark.parametrize("spelling", ["north", "North.", "Ｎｏｒｔｈ", "NORTH"])
def test_rare_spelling_is_merged(load_table, spelling):
    content = build_csv(site=["North"] * 19 + [spelling] + ["East"] * 20)
    data = load_table(content)
    assert data.x[:, 0].tolist() == [1] * 20 + [0] * 20
    assert data.notes == (f"In 'site', read {spelling!r} as 'North'.",)
    assert data.features[0].spellings == ((spelling, "North"),)
    assert len(load_table(content, text=["site"]).features[0].levels) == 3


@pytest.mark.parametrize(
    "counts", [{"AA": 25, "Aa": 14, "aa": 1}, {"A": 38, "A+": 1, "A-": 1}, {"a": 30, "A": 10}]
)
def test_distinct_levels_are_not_merged(load_table, counts):
    data = load_table(build_csv(kind=np.repeat(list(counts), list(counts.values()))))
    assert set(data.features[0].levels) == set(counts)


@pytest.mark.parametrize(
    ("name", "first", "is_kept"),
    [
        *((name, 1001, False) for name in ("patientID", "Sample No.", "ID", "Subject", "ticket")),
        *((name, 1, True) for name in ("dose", "Day", "age (years)", "x")),
        ("year", 1981, True),
        ("Jahr", 1981, True),
        ("T", 20, True),
        ("acid", 30, True),
    ],
)
def test_identifiers_are_excluded_by_name(load_table, name, first, is_kept):
    content = build_csv(**{name: first + np.arange(40)}, y=np.arange(40) ** 1.5)
    assert (name in load_table(content, flexible=True).column_names) == is_kept
    assert load_table(content, features=[name]).column_names == (name,)


def test_repeated_identifier_is_categorical(load_table):
    assert load_table(build_csv(store_id=[7, 3] * 20), flexible=True).column_names == (
        "store_id=7",
        "z",
    )
    assert load_table(build_csv(id=[*range(39), "38B"])).column_names == ("z",)


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [("y_sd", False), ("SD", False), ("yerr", False), ("se(y)", False), ("z_sd", True)],
)
def test_target_sd_is_excluded(load_table, name, is_kept):
    assert (name in load_table(build_csv(**{name: np.linspace(1, 2, 40)})).column_names) == is_kept


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("first", [0, 1, 1001])
def test_counting_feature_is_kept_in_any_row_order(load_table, first, flexible):
    voltage = first + np.arange(40)
    for order in (np.arange(40), np.random.default_rng(0).permutation(40)):
        content = build_csv(voltage=voltage[order], y=2.5 * voltage[order])
        data = load_table(content, flexible=flexible)
        assert data.column_names == ("voltage", "z")
        assert any("leaks the target" in note for note in data.notes) == (order[0] == 0)


@pytest.mark.parametrize(
    ("target", "transform"), [("log(y)", np.log), ("log10(y)", np.log10), ("sqrt(y)", np.sqrt)]
)
def test_sd_gives_absolute_weights_on_transformed_scale(load_table, target, transform):
    y, sd = np.array([10, 100, 1000, 10]), np.array([2, 4, 1, 0.5])
    derivative = (transform(y + 1e-4) - transform(y - 1e-4)) / 2e-4
    data = load_table(TABLE, target, sd="w")
    assert data.weights == pytest.approx((derivative * sd) ** -2.0, rel=1e-6)
    assert data.has_absolute_weights and not load_table(TABLE, weights="w").has_absolute_weights


def test_by_column_is_last_feature_with_unlimited_levels(load_table):
    labels = [*np.repeat(np.arange(10_000, 0, -1), 2).astype(str), None]
    data = load_table(build_csv(len(labels), compound=labels), by="compound")
    assert data.column_names == ("z", "compound")
    assert data.features[1].levels == tuple(map(str, range(1, 10_001)))
    assert data.x[:, 1].tolist() == [int(label) - 1 for label in labels[:-1]]
    with pytest.raises(InputError, match="'y' is the target, so --by cannot"):
        load_table(TABLE, by="y")
