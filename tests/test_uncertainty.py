import math

import pytest

from fitsweep.core.uncertainty import compute_critical_t


@pytest.mark.parametrize("significance", [0.5, 0.05, 1e-6, 1e-30])
def test_critical_t_matches_closed_forms(significance):
    assert compute_critical_t(1, significance) == pytest.approx(
        1 / math.tan(math.pi * significance / 2), rel=1e-13
    )
    expected = (1 - significance) * math.sqrt(2 / (significance * (2 - significance)))
    assert compute_critical_t(2, significance) == pytest.approx(expected, rel=1e-13)


def test_critical_t_is_nan_without_degrees_of_freedom():
    assert math.isnan(compute_critical_t(0, 0.05))
