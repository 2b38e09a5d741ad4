"""Detection of undeclared missing-value sentinels in a numeric column."""

import numpy as np
import pytest

from fitsweep.tables.schema.sentinels import detect_sentinels


@pytest.mark.parametrize(
    "sentinels", [[888888, 988888, 999999], [997, 998, 999], [-9, -8, -7], [98, 99], [-9999, 77777]]
)
def test_sentinels_do_not_mask_each_other(sentinels):
    values = np.random.default_rng(0).uniform(18, 35, 50).round()
    assert detect_sentinels(np.r_[values, sentinels]) == dict.fromkeys(sentinels, 1)


@pytest.mark.parametrize("sentinel", [988888, 888888, 66666, 998, -8888, 123456, 9.96921e36])
def test_single_sentinel_is_detected(sentinel):
    values = np.random.default_rng(0).uniform(18, 80, 50).round()
    assert detect_sentinels(np.r_[values, sentinel]) == {sentinel: 1}


@pytest.mark.parametrize("sentinel", [-200, -99.99, -999, -9999, -99, -1, 999, 9999, 999.9, 1e30])
@pytest.mark.parametrize("rows", [12, 3000])
def test_repeated_sentinels_are_detected(sentinel, rows):
    values = np.random.default_rng(0).uniform(18, 35, rows).round(1)
    assert detect_sentinels(np.r_[values, [sentinel] * 3]) == {sentinel: 3}


def generate_clean_columns():
    rng = np.random.default_rng(1)
    for rows in (10, 40, 300, 5000):
        for _ in range(20):
            yield rng.poisson(300, rows) * (rng.random(rows) < 0.3)
            yield rng.geometric(0.2, rows)
            yield rng.integers(-1, 2, rows)
            yield rng.normal(0, 30, rows).round()
            yield rng.lognormal(2, 1.5, rows).round()
            yield rng.normal(80, 15, rows).round().clip(max=100)
            yield rng.uniform(-2, 30, rows).round()
    for design in (
        [1, 10, 100, 1000],
        [-200, -100, 0, 100],
        [-80, -20, 4, 25, 37],
        [-20, 20, 22, 24, 26, 28],
        [9.99, 19.99, 29.99, 99.99],
        [0, 1000],
        [-1, 1],
        [7],
    ):
        yield np.repeat(design, 4)


def test_sentinel_detection_has_no_false_positives():
    for values in generate_clean_columns():
        detected = detect_sentinels(values.astype(float))
        assert sum(detected.values()) <= 1, values


def test_chance_gap_below_the_largest_values_marks_no_sentinel():
    for seed in range(200):
        percentages = np.floor(np.random.default_rng(seed).uniform(0, 100, 6000) * 100) / 100
        assert detect_sentinels(percentages) == {}
