import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import fitsweep as fs
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Feature
from fitsweep.tables.frames import build_dataset, encode_features

X = Feature("x", "number")
DAYS = pd.to_datetime(["1970-01-03", "1970-01-02", None])


def encode_first_column(columns, *features):
    return encode_features(pd.DataFrame(columns), features)[0][:, 0]


@pytest.mark.parametrize(
    "dtype", ["f4", ">f8", np.longdouble, object, "Float64", "Sparse[float]", "category", "str"]
)
def test_numbers_of_any_dtype(dtype):
    encoded = encode_first_column({"x": pd.Series([1.125, 2, np.nan]).astype(dtype)}, X)
    np.testing.assert_array_equal(encoded, [1.125, 2, np.nan])


@pytest.mark.parametrize("dtype", [object, "boolean", "category"])
def test_booleans_are_encoded_as_0_and_1(dtype):
    encoded = encode_first_column({"x": pd.Series([True, False, None], dtype=dtype)}, X)
    np.testing.assert_array_equal(encoded, [1, 0, np.nan])


def test_number_among_strings_keeps_its_value():
    columns = {"x": [1.125, Decimal("2.375"), "0,5", pd.NA], "z": ["0,5"] * 4}
    encoded = encode_first_column(columns, X, Feature("z", "number"))
    np.testing.assert_array_equal(encoded, [1.125, 2.375, 0.5, np.nan])


@pytest.mark.parametrize(
    "days", [DAYS, DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), DAYS.date, DAYS.to_period("D")]
)
def test_date_dtypes(days):
    np.testing.assert_array_equal(
        encode_first_column({"x": days}, Feature("x", "date")), [2, 1, np.nan]
    )


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (DAYS, ("1970-01-02", "1970-01-03")),
        (DAYS.to_period("D"), ("1970-01-02", "1970-01-03")),
        (pd.array([2, 1, np.nan], "Sparse[float]"), ("1", "2")),
    ],
)
def test_levels_match_typed_values(values, levels):
    np.testing.assert_array_equal(
        encode_first_column({"x": values}, Feature("x", "text", levels)), [1, 0, np.nan]
    )


def test_timedelta_is_read_in_days():
    encoded = encode_first_column({"x": DAYS - DAYS[1]}, Feature("x (days)", "number"))
    np.testing.assert_array_equal(encoded, [1, 0, np.nan])


def test_multiindex_column_names():
    assert encode_first_column({("x", ""): [1], ("y", "mean"): [2]}, X).tolist() == [1]


@pytest.mark.parametrize("values", [DAYS, DAYS - DAYS[1], [1j], [[1, 2]], DAYS.date])
def test_non_numeric_dtype_is_rejected(values):
    with pytest.raises(InputError, match="column 'x'"):
        encode_first_column({"x": values}, X)


MIXED = pd.DataFrame(
    {
        "day": pd.to_datetime(["1970-01-03", "1970-01-02", "1970-01-05", "1970-01-09"]),
        "wait": pd.to_timedelta(["12h", "36h", "6h", "0h"]),
        "site": ["b", "a", "b", "c"],
        "kind": pd.Categorical(["u", "v", "v", "u"]),
        "flag": [True, False, True, True],
        "n": [3, 1, 4, 1],
    }
)
FRAME_CONVERTERS = {
    "pandas": lambda frame: frame,
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "Polars": pl.from_pandas,
    "Polars dates": lambda frame: pl.from_pandas(frame).with_columns(pl.col("day").dt.date()),
    "Arrow": pa.table,
    "record batch": pa.record_batch,
    "dict": lambda frame: frame.to_dict("list"),
}


@pytest.mark.parametrize("convert", FRAME_CONVERTERS.values(), ids=FRAME_CONVERTERS)
def test_all_frame_types_give_same_dataset(convert):
    data = build_dataset(convert(MIXED), [1, 2, 3, 5], time="day")
    assert data.column_names == ("day", "wait", "site=b", "site=c", "kind=v", "flag", "n")
    assert data.x[:2].tolist() == [[2, 0.5, 1, 0, 0, 1, 3], [1, 1.5, 0, 0, 1, 0, 1]]
    assert data.times.tolist() == [2, 1, 4, 8]
    for X in (convert(MIXED.iloc[:, ::-1]), MIXED.to_numpy(), data.x):
        assert np.array_equal(encode_features(X, data.features)[0], data.x)


@pytest.mark.parametrize("convert", [pd.Series, pd.Index, pl.Series, pa.array, np.asarray, list])
@pytest.mark.parametrize("name", ["day", "wait", "site", "n"])
def test_all_column_types_give_same_dataset(convert, name):
    expected = build_dataset(MIXED[[name]], MIXED.n)
    data = build_dataset(convert(MIXED[name]), convert(MIXED.n), groups=convert(MIXED.site))
    assert (data.x.tolist(), data.y.tolist()) == (expected.x.tolist(), [3, 1, 4, 1])
    assert data.groups.tolist() == [1, 0, 1, 2]
    assert np.array_equal(encode_features(convert(MIXED[name]), expected.features)[0], expected.x)


def test_flexible_selects_frame_columns_but_keeps_array_columns():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "u": [1.5, np.nan, 2, 4], "v": [3, 1, 1, 2]})
    data = build_dataset(frame, [1, 2, 3, 5], flexible=True)
    assert (data.column_names, np.isnan(data.x).sum()) == (("u", "v"), 1)
    assert build_dataset(frame.to_numpy(), [1, 2, 3, 5], flexible=True).x.shape == (4, 3)


def test_dataset_copies_input_arrays():
    x, y = np.arange(3.0), np.arange(3.0)
    data = build_dataset(x, y, weights=y + 1, time=x)
    x[:] = y[:] = -1
    assert data.x[:, 0].tolist() == data.y.tolist() == data.times.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": [1, np.nan, 3]}, "X, row 1, column 'x'.*NaN"),
        ({"X": np.ma.masked_equal([1, 2, 3], 2)}, "X, row 1, column 'x'.*NaN"),
        ({"X": [1, np.inf, 3]}, "X, row 1, column 'x': 'inf'"),
        ({"X": [1, "oops", 3]}, "X, row 1, column 'x': 'oops'"),
        ({"X": ["01/02/2024", "02/03/2024", "03/04/2024"]}, "ambiguous"),
        ({"X": ["a", "b", "c"]}, "a different text in every row"),
        ({"X": [1e70, 1, 2]}, "other units"),
        ({"X": [[1, 2], [3], [4]]}, "X is not a column or a table"),
        ({"X": np.empty((3, 0))}, r"shape \(3, 0\)"),
        ({"y": [1, 2, None]}, "y, row 2.*NaN"),
        ({"y": ["a", "b", "a"]}, "y, row 0.*not a number"),
        ({"y": [1, 2]}, r"y has shape \(2,\)"),
        ({"weights": [1, -1, 1]}, "row 1, column 'weights'.*is -1"),
        ({"weights": [0, 0, 0]}, "every weight is zero"),
        ({"groups": ["a", None, "b"]}, "groups, row 1"),
        ({"groups": [1, 1, 1]}, "one label"),
    ],
)
def test_errors_name_location_and_no_flag(overrides, message):
    with pytest.raises(InputError, match=message) as error:
        build_dataset(**{"X": [1, 2, 3], "y": [1, 2, 4], **overrides})
    assert "--" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "start", "is_kept"),
    [
        ("order_no", 3, False),
        ("mrn", 5000, False),
        ("voltage", 5000, True),
        ("visits", 3, True),
        ("day", 5000, True),
    ],
)
def test_identifier_in_table_sorted_by_target(name, start, is_kept):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=40), name: start + rng.integers(1, 9, 40).cumsum()})
    data = build_dataset(X, np.sort(rng.normal(size=40)), flexible=True)
    assert (name in data.column_names) == is_kept


@pytest.mark.parametrize("levels", [(1, 0), (1, 2), (10, 20, 30)])
def test_array_holds_integer_categories_and_not_indicators(levels):
    frame = pd.DataFrame({"kind": pd.Categorical(levels * 3), "x": np.arange(3 * len(levels)) / 7})
    data = build_dataset(frame, frame.x**2, flexible=True)
    for array in (frame.to_numpy(), frame.to_numpy(float)):
        assert np.array_equal(encode_features(array, data.features)[0], data.x)


@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "D", "h"])
def test_period_is_its_start_date(load_table, frequency):
    periods = pd.period_range("2019-01-01", periods=5, freq=frequency).insert(2, pd.NaT)
    frame = pd.DataFrame({"x": periods, "y": [1, 4, 2, 8, 5, 7]})
    days = (periods.start_time.dropna() - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for data in (
        build_dataset(frame[["x"]], frame.y, flexible=True),
        load_table(frame.to_parquet()),
    ):
        assert (data.features[0].kind, data.x[:, 0].tolist()) == ("date", days.tolist())


def test_by_column_is_coded_in_training_and_prediction():
    data = build_dataset({"plate": [10, 9, 10], "x": [1, 2, 4]}, [1, 2, 3], by="plate")
    assert (data.features[1].levels, data.x.tolist()) == (("9", "10"), [[1, 1], [2, 0], [4, 1]])
    with pytest.warns(UserWarning, match="such as '7'. Those rows get no prediction"):
        x, _ = encode_features({"x": [5, 6], "plate": [10, 7]}, data.features)
    np.testing.assert_array_equal(x, [[5, 1], [6, np.nan]])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Excluded from the features")
@pytest.mark.parametrize("levels", [(1, 2), (5, 7, 9), ("a", "b")])
def test_estimator_predicts_from_array_of_training_columns(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(levels), size=40)
    kind = pd.Categorical.from_codes(codes, levels)
    X = pd.DataFrame({"id": np.arange(40), "kind": kind, "x": rng.normal(size=40)})
    model = fs.BestFit().fit(X, 10 * codes + X.x + rng.normal(0, 0.1, 40))
    assert np.array_equal(model.predict(X.to_numpy()), model.predict(X))


def test_string_view_columns(load_table):
    sites = pa.array(["b", "a", None, "a"], pa.string_view())
    table = pa.table({"site": sites, "x": [1, 2, 4, 3], "y": [1, 2, 3, 5]})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    stream = io.BytesIO()
    pyarrow.parquet.write_table(table, stream)
    for data in (
        build_dataset(table.drop_columns("y"), table["y"], flexible=True),
        build_dataset(frame[["site", "x"]], frame.y, flexible=True),
        load_table(stream.getvalue(), flexible=True),
    ):
        np.testing.assert_array_equal(data.x[:, 0], [1, 0, np.nan, 0])
    assert build_dataset([1, 2], [1, 3], groups=frame.site[:2]).groups.tolist() == [1, 0]


@pytest.mark.slow
def test_estimator_accepts_days_and_indicators_in_numeric_array():
    days = np.arange(12)
    X = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "site": ["a", "b", "b"] * 4})
    model = fs.PolynomialRidge(degree=1).fit(X, 2 * days + 5 * (X.site == "b") + days % 2)
    for array in (X.to_numpy(), np.c_[days, X.site == "b"]):
        assert np.array_equal(model.predict(array), model.predict(X))
