"""Which tables are detected as time series."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fitsweep.regression.preprocessing.time_detection import detect_time
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"
STEPS = np.arange(150.0)
DAYS = pd.date_range("2020", periods=len(STEPS))
WALK = np.random.default_rng(0).normal(size=len(STEPS)).cumsum()
CURVES = {
    "root": lambda t: np.sqrt(t / 150),
    "wave": lambda t: np.sin(t / 8),
    "step": lambda t: t > 70,
    "decay": lambda t: np.exp(-t / 10),
    "peak": lambda t: np.exp(-(((t - 60) / 5) ** 2)),
    "lorentzian": lambda t: 1 / (1 + ((t - 90) / 4) ** 2),
}


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"when": pd.bdate_range("2021", periods=len(STEPS))}),
        pd.DataFrame({"when": DAYS[0] + pd.to_timedelta(STEPS**1.3, "D")}),
        pd.DataFrame({"elapsed": pd.to_timedelta(STEPS, "min")}),
        pd.DataFrame({"depth": STEPS / 7}),
        1990 + STEPS / 12,
        STEPS,
    ],
    ids=["working days", "irregular dates", "duration", "any name", "years", "counter"],
)
def test_random_walk_is_detected_in_any_row_order(X):
    order = np.random.default_rng(0).permutation(len(STEPS))
    detected = detect_time(build_dataset(X, WALK).take_rows(order))
    np.testing.assert_array_equal(detected.times, detected.x[:, 0])
    assert "rolling-origin" in detected.notes[-1]
    assert detect_time(detected) is detected


def test_irregular_number_is_a_time_only_if_the_rows_follow_it():
    intervals = np.random.default_rng(1).uniform(0.2, 2, len(STEPS))
    y = (np.diff(WALK, prepend=0) * np.sqrt(intervals)).cumsum()
    data = build_dataset(intervals.cumsum(), y)
    assert detect_time(data).times is not None
    assert detect_time(data.take_rows(np.random.default_rng(0).permutation(150))).times is None


@pytest.mark.slow
@pytest.mark.parametrize("noise_sd", [0, 0.01, 0.3])
@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
def test_curve_is_not_a_time_series(curve, noise_sd):
    y = np.random.default_rng(0).normal(curve(STEPS), noise_sd)
    assert detect_time(build_dataset(pd.DataFrame({"time": STEPS}), y)).times is None


@pytest.mark.parametrize("name", ["x", "time", "dose"])
def test_peak_is_not_a_time_series_under_any_name(name):
    table = pd.read_csv(CASES / "peak_x.csv").rename(columns={"x": name})
    assert detect_time(build_dataset(table[[name, "b"]], table["y"])).times is None


@pytest.mark.parametrize(("frequency", "period"), [("MS", 12), ("QS", 4), ("D", 7), ("h", 24)])
def test_season_is_detected_without_autocorrelation(frequency, period):
    rng, X = (
        np.random.default_rng(0),
        pd.DataFrame({"date": pd.date_range("2000", None, 96, frequency)}),
    )
    noise = rng.normal(0.1 * np.arange(96))
    season = np.resize(2 * rng.normal(size=period), 96)
    assert detect_time(build_dataset(X, noise + season)).time == "date"
    assert detect_time(build_dataset(X, noise)).time is None


def test_time_is_detected_in_a_panel_of_short_series():
    units = [f"u{index}" for index in range(25)]
    table = pd.DataFrame({"date": DAYS[:60].repeat(25), "unit": np.tile(units, 60)})
    steps = np.random.default_rng(0).normal(size=(60, 25))
    walks, noise = (
        build_dataset(table, y.ravel(), flexible=True) for y in (steps.cumsum(0), steps)
    )
    assert detect_time(walks).time == "date"
    assert detect_time(noise).time is None


def test_errors_shared_by_replicates_are_not_a_level():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.normal(STEPS[:30]).repeat(5), 0.05)
    assert detect_time(build_dataset(STEPS[:30].repeat(5), y)).times is None


def test_curved_and_incomplete_feature_does_not_hide_a_series():
    temperature = np.random.default_rng(1).uniform(0, 35, len(STEPS))
    table = pd.DataFrame({"temperature": temperature, "wind": np.sin(STEPS**2), "date": DAYS})
    table.loc[::9, "wind"] = np.nan
    data = build_dataset(table, 0.2 * (temperature - 18) ** 2 + WALK, flexible=True)
    assert detect_time(data).time == "date"
