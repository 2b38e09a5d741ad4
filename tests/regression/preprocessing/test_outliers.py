"""Gross outliers are found, and valid rows are not flagged."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import robustness
from numpy.random import default_rng
from scipy import integrate, stats

from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.preprocessing.outlier_tests import find_tail_outliers, is_clustered
from fitsweep.regression.preprocessing.outliers import find_outliers
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"


def list_outliers(x, y, **options):
    return find_outliers(build_dataset(x, y, flexible=True, **options)).tolist()


def simulate_line(row_count, column_count=1, seed=0):
    rng = default_rng(seed)
    x = rng.uniform(1, 10, (row_count, column_count))
    return x, rng.normal(2 * x[:, 0] + x[:, -1])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one_wild_target", [5]),
        ("outlier", [5]),
        ("outliers_1_of_50", [0]),
        ("outlier_feature", [0]),
        ("outliers_11_of_500", list(range(11))),
        ("skewed_no_outliers", []),
        ("exact_no_outliers", []),
        ("viability_4pl", []),
        ("replicates_30", []),
        ("repeated_settings", []),
    ],
)
def test_cases_have_the_expected_outliers(name, expected):
    table = pd.read_csv(CASES / f"{name}.csv").to_numpy()
    assert sorted(list_outliers(table[:, :-1], table[:, -1])) == expected


@pytest.mark.parametrize(("row_count", "column_count"), [(30, 1), (200, 5), (100, 80), (20_000, 2)])
def test_outliers_do_not_mask_each_other_and_come_worst_first(row_count, column_count):
    x, y = simulate_line(row_count, column_count)
    y[[3, 11, 20]] = 900, -4000, 1e9
    assert list_outliers(x, y) == [20, 11, 3]


@pytest.mark.parametrize("error", robustness.ERRORS)
@pytest.mark.parametrize("shape", robustness.SHAPES)
def test_a_tenth_of_the_rows_is_found(shape, error):
    x, y = robustness.SHAPES[shape](default_rng(0), 200)
    flagged = list_outliers(*robustness.contaminate(x, y, np.arange(20), error))
    assert set(range(20)) <= set(flagged)
    assert len(flagged) <= 21


@pytest.mark.slow
def test_outliers_beyond_the_fitted_sample_are_found():
    x, y = simulate_line(100_000, 3)
    y[:5000] *= 10
    x[5000:10_000, 0] *= 100
    flagged = list_outliers(x, y)
    assert set(range(10_000)) <= set(flagged)
    assert len(flagged) < 1.03 * 10_000


@pytest.mark.parametrize("factor", [1e-50, -1, 1e50])
def test_outliers_are_independent_of_units_and_row_order(factor):
    x, y = simulate_line(60, 2)
    y[7], x[9, 0] = 500, 900
    order = default_rng(1).permutation(60)
    assert sorted(order[list_outliers(factor * x[order], factor * y[order])]) == [7, 9]


def test_a_remote_feature_value_is_an_outlier_only_off_the_trend():
    x, y = simulate_line(40)
    x[7] *= 100
    assert list_outliers(x, y) == [7]
    y[7] = 3 * x[7, 0]
    assert list_outliers(x, y) == []


def test_a_remote_dose_on_a_plateau_is_no_outlier():
    doses = np.repeat([*range(1, 9), 1000], 3)
    assert list_outliers(doses, default_rng(0).normal(10 / (1 + (3 / doses) ** 6), 0.2)) == []


def test_a_residual_is_standardized_by_its_weight():
    x, y = simulate_line(40)
    y[7] += 100
    assert list_outliers(x, y) == [7]
    assert list_outliers(x, y, weights=np.where(np.arange(40) == 7, 1e-4, 1)) == []


def test_replicates_that_agree_are_no_outliers():
    x = np.repeat(np.arange(20.0), 3)
    assert list_outliers(x, default_rng(0).normal(x + 50 * (x == 9), 0.1)) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_grossly_wrong_group_is_flagged_and_random_group_effects_are_not(seed):
    (x, y), groups = simulate_line(100), np.arange(100) % 20
    y += default_rng(seed).normal(0, 1, 20)[groups]
    assert list_outliers(x, y, groups=groups) == []
    y[groups == 4] += 100
    assert sorted(list_outliers(x, y, groups=groups)) == [4, 24, 44, 64, 84]


@pytest.mark.parametrize("times", [np.arange(120), 1990 + np.arange(120) / 12])
def test_seasonal_peaks_of_a_numeric_time_are_no_outliers(times):
    assert list_outliers(times, default_rng(0).normal(30.0 * (np.arange(120) % 12 == 0))) == []


@pytest.mark.parametrize("row_count", [24, 30, 35])
def test_peaks_of_two_cycles_are_no_outliers(row_count):
    dates, y = robustness.simulate_seasonal_peaks(default_rng(0), row_count)
    assert list_outliers(dates, y) == []
    y[[22, 23]] = y[[23, 22]]
    assert sorted(list_outliers(dates, y)) == [11, 22]


@pytest.mark.parametrize("name", ["peak", "step", "seasonal peaks", "random walk", "counts"])
def test_an_outlier_is_found_beside_structure(name):
    x, y = robustness.CLEAN_TABLES[name](default_rng(0), 200)
    y[17] += 1000
    assert list_outliers(x, y) == [17]


@pytest.mark.parametrize("curve", [np.sqrt, lambda x: np.log(x + 0.1), lambda x: 1 / (x + 0.5)])
@pytest.mark.parametrize("row_count", [10, 19, 60])
def test_the_steep_end_of_an_exact_curve_is_no_outlier(curve, row_count):
    x = np.arange(row_count)
    assert list_outliers(x, curve(x)) == []


@pytest.mark.slow
def test_a_power_law_over_many_decades_has_no_outliers():
    def simulate(rng, row_count):
        masses = rng.lognormal(0, 3, row_count)
        return masses, masses**0.75 * rng.lognormal(0, 0.7, row_count)

    assert robustness.measure_flag_rate(simulate, 45, 40) <= 0.05


def test_an_exact_table_has_only_its_wrong_row_flagged():
    x, y = robustness.CLEAN_TABLES["exact"](default_rng(0), 50)
    y[17] += 1
    assert list_outliers(x, y) == [17]


@pytest.mark.slow
def test_clean_tables_are_seldom_flagged():
    rates = {
        name: np.mean([robustness.measure_flag_rate(simulate, count, 6) for count in (50, 200)])
        for name, simulate in robustness.CLEAN_TABLES.items()
    }
    assert max(rates.values()) <= 2 / 12, rates
    assert np.mean(list(rates.values())) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [7, 14])
def test_a_top_standard_is_an_outlier_only_beyond_proportional_noise(row_count):
    for seed in range(20):
        concentrations, areas = robustness.simulate_dilution_series(default_rng(seed), row_count)
        assert list_outliers(concentrations, areas) == []
        areas[-1] *= 10
        assert list_outliers(concentrations, areas) == [row_count - 1]


@pytest.mark.slow
@pytest.mark.parametrize("sd", [0, 1e-4, 1e-3])
def test_a_precise_line_has_no_outliers(sd):
    simulate = robustness.build_simulator(1, lambda x, noise, _: 2 * x[0] + 1 + sd * noise)
    assert robustness.measure_flag_rate(simulate, 30, 30) == 0


@pytest.mark.slow
def test_a_spurious_curve_hides_no_wrong_feature():
    for seed in range(40):
        rng = default_rng(seed)
        x = rng.uniform(2, 10, (25, 1))
        y = 10 + 3 * x[:, 0] + rng.normal(size=25)
        x[4] *= 1000
        assert list_outliers(x, y) == [4]


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1, 1000])
def test_missing_values_neither_fake_nor_hide_an_outlier(factor):
    for seed in range(15):
        rng = default_rng(seed)
        x = rng.uniform(1, 10, (60, 2))
        y = 5 * x[:, 0] + rng.normal(0, 0.3, 60)
        x[:7, 0], x[20, 0] = np.nan, factor * x[20, 0]
        assert list_outliers(x, y) == [20] * (factor > 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_valid_indices():
    rng = default_rng(0)
    for _ in range(60):
        shape = rng.integers(2, 25), rng.integers(2, 6)
        table = rng.choice([0, 1, -1, 1e-9, 1e9, *rng.normal(size=rng.integers(8))], shape)
        table[:, 0] *= rng.integers(2)
        table[2:, 0][rng.random(len(table) - 2) < rng.choice([0, 0.5])] = np.nan
        flagged = list_outliers(table[:, :-1], table[:, -1])
        assert len(set(flagged)) == len(flagged) < len(table) / 2


def test_the_tail_test_matches_numerical_integration():
    inliers = np.sort(np.abs(default_rng(0).standard_t(4, 40)))[::-1]
    excesses, (prior_index, prior_count) = (
        np.log(inliers[:10] / inliers[10]),
        THRESHOLDS.tail_index_prior,
    )
    posterior = stats.gamma(
        10 + prior_count, scale=1 / (excesses.sum() + prior_index * prior_count)
    )
    chance = integrate.quad(lambda r: (1e3 / inliers[10]) ** -r * posterior.pdf(r), 0, 50)[0]
    assert find_tail_outliers(np.r_[1e3, inliers], 11 * chance * 1.001).tolist() == [0]
    assert find_tail_outliers(np.r_[1e3, inliers], 11 * chance * 0.999).tolist() == []


@pytest.mark.parametrize("dof", [1, 2, 3, 100])
def test_the_tail_test_holds_its_level_on_heavy_tails(dof):
    samples = np.abs(default_rng(0).standard_t(dof, (200, 500)))
    assert np.mean([len(find_tail_outliers(sizes, 0.03)) > 0 for sizes in samples]) <= 0.05


@pytest.mark.slow
def test_the_cluster_test_holds_its_level_on_random_rows():
    rng, sizes = default_rng(0), np.r_[np.full(10, 50.0), np.ones(90)]
    tests = [is_clustered(np.arange(10), sizes, rng.random((100, 2))).any() for _ in range(200)]
    assert np.mean(tests) <= THRESHOLDS.cluster_significance
