"""Small files that are easy to misread, checked by their least-squares coefficients."""

from pathlib import Path

import numpy as np
import pytest

from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Feature
from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns, ReadOptions
from fitsweep.tables.prediction_input import load_prediction_input

CASES = Path(__file__).parents[1] / "data" / "cases"


def fit_line(data):
    sqrt_weights = None if data.weights is None else np.sqrt(data.weights)
    (x,) = data.x.T
    return np.polynomial.polynomial.polyfit(x, data.y, 1, w=sqrt_weights)


@pytest.mark.parametrize(
    ("name", "columns", "row_count", "expected"),
    [
        ("kinetic_clock.csv", Columns("A1"), 13, (0.067484, 0.031193)),
        ("stata_dots.csv", Columns("sbp"), 57, (100.3696, 0.590762)),
        ("blocks.txt", Columns("Signal"), 12, (0.352045, 1.505762)),
        ("two_unit_rows.csv", Columns("Signal"), 12, (0.352045, 1.505762)),
        ("percent.csv", Columns("y"), 12, (0, 2)),
        ("percent.xlsx", Columns("y"), 12, (0, 2)),
        ("qpcr_standards.csv", Columns("CT", ("log10(Quantity)",)), 20, (39.8143, -3.383305)),
        (
            "qpcr_unknowns.csv",
            Columns("CT", ("log10(Quantity)",), where=("Task=STANDARD",)),
            15,
            (39.8711, -3.40686),
        ),
        ("time_in_preamble.txt", Columns("A1", ("Time",)), 11, (0.049818, 0.029955)),
        ("aborted_run_padding.txt", Columns("A1", ("Time",)), 12, (0.046645, 0.003067)),
        ("outlier.csv", Columns("abs", drop_rows=(7,)), 9, (0.008567, 0.050041)),
        ("error_bars.csv", Columns("area", sd="area_sd"), 24, (0.011150, 1.962795)),
    ],
)
def test_least_squares_coefficients(name, columns, row_count, expected):
    data = load_dataset(CASES / name, columns)
    assert len(data.y) == row_count
    assert fit_line(data) == pytest.approx(expected, rel=2e-6, abs=6e-7)


@pytest.mark.parametrize("name", ["percent.xlsx", "percent_rate.ods"])
def test_workbook_and_csv_export_give_same_dataset(name):
    text, book = (
        load_dataset(path, Columns("y"))
        for path in ((CASES / name).with_suffix(".csv"), CASES / name)
    )
    assert (text.features, text.x.tolist()) == (book.features, book.x.tolist())


def test_date_trend_slopes():
    intercept, slope = fit_line(load_dataset(CASES / "quarters.csv", Columns("Sales")))
    assert slope * 365.25 / 4 == pytest.approx(5.075, abs=0.005)
    assert intercept + slope * np.datetime64("2005-01-01").astype(int) == pytest.approx(180.8, 1e-3)
    data = load_dataset(CASES / "dates_percent.csv", Columns("Share"))
    assert (fit_line(data)[1], data.outcome.unit) == (pytest.approx(-0.069439, abs=1e-6), "%")


def test_multiple_sentinels_are_detected():
    with pytest.raises(InputError, match="888888, 988888 and 999999 look like missing-value"):
        load_dataset(CASES / "spss_codes.csv", Columns("sbp"))
    options = ReadOptions(missing=(888888, 988888, 999999))
    data = load_dataset(CASES / "spss_codes.csv", Columns("sbp"), options)
    assert fit_line(data) == pytest.approx((100.3696, 0.590762), rel=1e-6)


def test_line_break_in_header():
    path = CASES / "header_line_break.csv"
    data = load_dataset(path, Columns("y"))
    assert data.column_names == ("a", "b (mm)")
    assert np.array_equal(np.c_[data.x, data.y], np.loadtxt(path, delimiter=",", skiprows=2))


def test_censored_values_are_rejected():
    with pytest.raises(InputError, match=r"row 2.*'<0\.05'.*biases the fit"):
        load_dataset(CASES / "nondetects.csv", Columns("phosphorus"))


@pytest.mark.parametrize(
    ("name", "target", "features", "note"),
    [
        ("id_column.csv", "y", ("x0", "x1"), "'patient_id' (an identifier)"),
        ("error_bars.csv", "area", ("conc",), "'area_sd' (the target's SD"),
    ],
)
def test_identifier_and_sd_are_excluded(name, target, features, note):
    data = load_dataset(CASES / name, Columns(target), flexible=True)
    assert data.column_names == features
    assert note in data.notes[0]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "xlsb", "ods"])
def test_percentage_formats_in_every_workbook_type(suffix):
    data = load_dataset(CASES / f"percent_formats.{suffix}", Columns("y"))
    assert [feature.unit for feature in data.features] == ["%", "%", "", ""]
    assert data.x[[0, -1]].tolist() == [[7, 7, 0.07, 0.07], [50, 50, 0.5, 0.5]]


def test_percent_sign_as_padding_does_not_scale():
    path, features = CASES / "padded_percent_format.xlsx", [Feature("x", "number")]
    assert load_prediction_input(path, features, ReadOptions(), ReadOptions()).x[0, 0] == 1.5


@pytest.mark.slow
def test_distant_cell_is_named():
    with pytest.raises(InputError, match="43 cells extend to XFD1048576, which") as error:
        load_dataset(CASES / "far_cell.xlsx", Columns("y"))
    assert "password" not in str(error.value)


def test_minutes_and_seconds_need_the_duration_format():
    path = CASES / "minutes_seconds.csv"
    with pytest.raises(InputError, match=r"row 2.*--duration-format=mm:ss"):
        load_dataset(path, Columns("od"))
    data = load_dataset(path, Columns("od"), ReadOptions(duration_format="mm:ss"))
    assert fit_line(data)[1] == pytest.approx(0.030078, abs=1e-6)
    assert data.features[0].spreadsheet_conversion == (24, 0)
    inputs = load_prediction_input(path, data.features, ReadOptions(), data.options)
    assert inputs.x.tolist() == data.x.tolist()


def test_prediction_inherits_the_decimal_separator():
    data = load_dataset(CASES / "qpcr_unknowns.csv", Columns("CT", ("log10(Quantity)",)))
    path = CASES / "qpcr_unknowns_new.csv"
    inputs = load_prediction_input(path, [data.outcome], ReadOptions(), data.options)
    assert inputs.x[:, 0].tolist() == [27.102, 26.244, 29.331]


def test_prism_subcolumns_must_be_stacked():
    path = CASES / "prism_subcolumns.csv"
    with pytest.raises(InputError, match="--stack"):
        load_dataset(path, Columns("Control"))
    data = load_dataset(path, Columns("value", stack=("Control:Treated",)))
    assert data.column_names == ("dose", "series=Treated")
    expected = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:4].ravel()
    assert data.y[data.x[:, 1] == 0].tolist() == expected.tolist()


def test_counting_feature_is_kept():
    data = load_dataset(CASES / "counting_feature.csv", Columns("y"), flexible=True)
    assert (data.column_names, data.notes) == (("voltage", "ph"), ())
