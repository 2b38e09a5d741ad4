"""Short, seeded runs of benchmarks/intervals.py."""

import intervals
import numpy as np
import pytest
from scipy.stats import binom

import fitsweep as fs
from fitsweep.core.uncertainty import compute_median_interval
from fitsweep.regression.config import ModelConfig


@pytest.mark.slow
def test_intervals_over_seeds_have_nominal_coverage():
    coverage = intervals.measure_seed_coverage(3, 100, repeat_count=150, seed_count=60)
    assert 0.9 < coverage["mean"] < 0.99
    assert 0.9 < coverage["median"] < 0.995


@pytest.mark.slow
def test_only_corrected_intervals_have_nominal_coverage_on_tables():
    coverage = intervals.measure_table_coverage(200, 150, repeat_count=150)
    assert max(coverage["mean"], coverage["difference"]) < 0.5
    assert min(coverage["corrected mean"], coverage["corrected difference"]) > 0.88


@pytest.mark.slow
def test_corrected_interval_has_nominal_coverage_on_time_splits():
    assert intervals.measure_series_coverage(0.7, 60, row_count=200, seed_count=30) > 0.85


@pytest.mark.parametrize(
    "config",
    [
        *(intervals.build_polynomial_config(*cell) for cell in ((5, 0), (9, 1e-4), (9, 1))),
        ModelConfig("polynomial"),
    ],
)
@pytest.mark.slow
def test_prediction_intervals_have_nominal_coverage(config):
    assert (
        0.925 < intervals.measure_prediction_coverage(fs.Sine(n_test=200), 40, config, 150) < 0.99
    )


@pytest.mark.parametrize("n", [6, 7, 8, 9, 12, 17, 20, 50, 100, 1000])
def test_median_interval_has_binomial_coverage(n):
    low, high = compute_median_interval(np.arange(n))
    assert high == n - 1 - low
    assert 0.945 < 1 - 2 * binom.cdf(low, n, 0.5) < 0.995
