"""Feature screening, on tables whose true terms are known."""

import numpy as np
import pytest

from fitsweep.regression.linear.screening import screen_features
from fitsweep.tables.frames import build_dataset


@pytest.mark.parametrize("pair", [(0, 1), (3, 299), (63, 64), (128, 128), (298, 299), (299, 299)])
def test_product_is_found_at_any_index_of_a_wide_table(pair):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 300))
    y = x[:, 100] + x[:, pair].prod(axis=1) + rng.normal(0, 0.3, 200)
    screening = screen_features(build_dataset(x, y), np.ones(200))
    assert screening.products == (pair,)
    assert set(screening.active_columns) == {100, *pair}
