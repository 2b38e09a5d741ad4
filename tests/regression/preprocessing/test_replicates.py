"""Design points become groups where their rows share an error, and only there."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import robustness
import statsmodels.api as sm
from numpy.random import default_rng

from fitsweep.regression.preprocessing import replicates
from fitsweep.regression.preprocessing.replicates import average_replicates, detect_replicates
from fitsweep.regression.preprocessing.variance_components import (
    estimate_intraclass_correlation,
    fit_within_groups,
)
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"


def detect_groups(x, y, **options):
    groups = detect_replicates(build_dataset(x, y, flexible=True, **options)).groups
    return None if groups is None else groups.tolist()


def label_points(point_count, reading_count=5):
    return np.repeat(np.arange(point_count), reading_count).tolist()


@pytest.mark.parametrize(
    ("name", "point_count", "reading_count"),
    [
        ("replicates_30", 30, 6),
        ("replicates_12", 12, 6),
        ("repeated_settings", 30, 5),
        ("replicates", 8, 3),
    ],
)
def test_cases_are_grouped_by_design_point(name, point_count, reading_count):
    table = pd.read_csv(CASES / f"{name}.csv")
    data = detect_replicates(build_dataset(table.drop(columns="y"), table["y"]))
    assert data.groups.tolist() == label_points(point_count, reading_count)
    assert f"replicates of {point_count} design points" in data.notes[-1]


@pytest.mark.parametrize("shared_sd", [0, 2])
@pytest.mark.parametrize("point_count", [8, 12, 30, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("column_count", [1, 3])
def test_replicates_are_found_whatever_the_other_columns(column_count, point_count, shared_sd):
    rng = default_rng(0)
    points = rng.uniform(1, 10, (point_count, column_count))
    x, y = robustness.simulate_replicates(rng, points, points.sum(axis=1), shared_sd)
    operator, humidity = rng.integers(0, 4, len(y)), rng.normal(size=len(y))
    x = np.column_stack([x, np.arange(len(y)) % 5, operator, humidity])
    data = build_dataset(x, y + (operator - 1.5) ** 2)
    data.x[::17, -1] = np.nan
    groups = detect_replicates(data).groups
    assert groups.tolist() == label_points(point_count) if shared_sd else groups is None


@pytest.mark.parametrize(("shared_sd", "is_grouped"), [(0, False), (0.4, True)])
def test_only_a_shared_error_in_a_sample_leads_to_a_test_of_all_rows(
    monkeypatch, shared_sd, is_grouped
):
    row_counts = []

    def record_row_count(x, *arguments):
        row_counts.append(len(x))
        return fit_within_groups(x, *arguments)

    monkeypatch.setattr(replicates, "fit_within_groups", record_row_count)
    doses = np.linspace(0, 6, 4000)
    x, y = robustness.simulate_replicates(default_rng(0), doses, 3 * np.sin(doses), shared_sd)
    assert detect_groups(x, y) == (label_points(4000) if is_grouped else None)
    assert row_counts == ([5000, 20_000] if is_grouped else [5000])


def test_design_points_that_cross_two_features_are_found():
    points = np.array(list(itertools.product(range(8), range(3))), dtype=float)
    x, y = robustness.simulate_replicates(default_rng(0), points, points.sum(axis=1), 2)
    assert detect_groups(x, y) == label_points(24)


@pytest.mark.parametrize("jitter", [1e-9, 1e-3, 4e-3])
def test_replicates_with_remeasured_features_are_found(jitter):
    rng, groups = default_rng(0), label_points(30)
    x = rng.uniform(0, 1, (30, 3))[groups] + rng.normal(0, jitter, (150, 3))
    y = x.sum(axis=1) + rng.normal(0, 0.1, 30)[groups] + rng.normal(0, 0.01, 150)
    assert detect_groups(x, y) == groups
    assert detect_groups(x, x.sum(axis=1) + rng.normal(0, 0.1, 150)) is None


@pytest.mark.parametrize(("point_count", "reading_count"), [(150, 100), (400, 100), (2000, 5)])
def test_remeasured_features_are_found_in_a_large_table(point_count, reading_count):
    rng, groups = default_rng(0), label_points(point_count, reading_count)
    x = rng.uniform(0, 10, (point_count, 3))[groups] + rng.normal(0, 2e-4, (len(groups), 3))
    y = rng.normal(x.sum(axis=1), 0.3)
    assert detect_groups(x, y) is None
    assert detect_groups(x, y + rng.normal(size=point_count)[groups]) == groups


@pytest.mark.slow
def test_fine_structure_in_continuous_features_is_no_shared_error():
    rng = default_rng(0)
    for row_count in [40, 100, 300] * 30:
        x = rng.random((row_count, 2))
        assert detect_groups(x, rng.normal(5 * np.sin(20 * np.pi * x[:, 0]) + x[:, 1], 0.4)) is None


@pytest.mark.parametrize("copy_count", [20, 40])
def test_duplicated_rows_are_grouped(copy_count):
    rng, rows = default_rng(0), [*range(40), *range(copy_count)]
    assert detect_groups(rng.normal(size=(40, 3))[rows], rng.normal(size=40)[rows]) == rows


def test_weights_explain_the_scatter_of_imprecise_readings():
    rng, doses = default_rng(0), np.repeat(np.arange(20.0), 5)
    sds = np.tile([0.1, 0.1, 0.1, 0.1, 10], 20)
    y = rng.normal(doses + np.repeat(rng.normal(0, 1, 20), 5), sds)
    assert detect_groups(doses, y, weights=sds**-2) == label_points(20)


@pytest.mark.parametrize(
    "points",
    [
        list(itertools.product(range(4), repeat=3)),
        [s for s in itertools.product((-1, 1), repeat=6) if np.prod(s[:3]) == np.prod(s[3:]) == 1],
        np.arange(5)[:, None],
    ],
    ids=["factorial", "fractional factorial", "five levels"],
)
def test_a_design_of_few_levels_is_not_grouped(points):
    points = np.array(points, dtype=float)
    x, y = robustness.simulate_replicates(default_rng(0), points, points.sum(axis=1), 2)
    assert detect_groups(x, y) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "curve",
    [lambda x: 10 / (1 + x**-1.2), lambda x: 10 * x / (3 + x), np.sqrt],
    ids=["logistic", "Michaelis-Menten", "power"],
)
def test_a_dose_response_curve_is_seldom_taken_for_a_shared_error(curve):
    rng, grouped_count = default_rng(0), 0
    for point_count in [8, 12] * 15:
        doses = np.geomspace(0.01, 100, point_count)
        x, y = robustness.simulate_replicates(rng, doses, curve(doses), 0, 3)
        grouped_count += detect_groups(x, y) is not None
    assert grouped_count <= 3


def test_declared_groups_and_times_are_kept():
    doses = np.arange(12.0)
    x, y = robustness.simulate_replicates(default_rng(0), doses, doses, 2)
    for options in ({"groups": np.arange(60) % 4}, {"time": np.arange(60)}):
        data = build_dataset(x, y, **options)
        assert detect_replicates(data) is data


@pytest.mark.parametrize(("temperature_effect", "is_merged"), [(0, True), (5, False)])
def test_design_points_are_averaged_unless_a_covariate_matters(temperature_effect, is_merged):
    doses = np.arange(12.0)
    x, y = robustness.simulate_replicates(default_rng(0), doses, doses, 2)
    y += temperature_effect * x[:, 1]
    averaged = average_replicates(build_dataset(x, y, label_points(12)))
    assert len(averaged.y) == (12 if is_merged else len(np.unique(x, axis=0)))
    assert averaged.weights @ averaged.y == pytest.approx(y.sum())


def test_the_correlation_matches_a_mixed_model():
    rng, groups = default_rng(0), np.array(label_points(40))
    x = rng.normal(size=(40, 1))[groups]
    y = rng.normal(x[:, 0] + rng.normal(size=40)[groups])
    mixed = sm.MixedLM(y, sm.add_constant(x), groups).fit()
    expected = mixed.cov_re.item() / (mixed.cov_re.item() + mixed.scale)
    correlation = estimate_intraclass_correlation(fit_within_groups(x, y, np.ones(200), groups))
    assert correlation == pytest.approx(expected, abs=0.04)  # the step of the grid


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_valid_groups():
    rng = default_rng(0)
    for _ in range(60):
        points = rng.choice([0, 1e-9, 1e9, *rng.normal(size=20)], (rng.integers(1, 15), 4))
        table = points.repeat(rng.integers(2, 4), axis=0) * rng.integers(0, 2, 4)
        table += rng.normal(size=table.shape) * (rng.random(4) < 0.3)
        groups = detect_groups(table[:, :-1], table[:, -1])
        assert groups is None or len(table) > len(set(groups)) >= 6
