import numpy as np
import pytest

from fitsweep.core.errors import InputError
from fitsweep.sources.splits import make_splitter
from fitsweep.tables.frames import build_dataset


def build_splitter(n_rows, test_fraction=0.25, **columns):
    values = np.arange(n_rows, dtype=float)
    return make_splitter(build_dataset(values, values**2, **columns), test_fraction)


def test_row_split_matches_its_definition():
    order = np.random.default_rng(7).permutation(50)
    draw = build_splitter(50).draw([7], 20)
    assert draw["train_rows"].tolist() == [order[:20].tolist()]
    assert draw["test_rows"].tolist() == [order[-12:].tolist()]
    assert build_splitter(50).overlap == 12 / 38


def test_test_size_is_exact_for_decimal_fractions():
    assert [build_splitter(100, k / 100).n_test for k in range(1, 100)] == list(range(1, 100))


def test_groups_stay_whole_and_shorter_test_sets_are_padded():
    groups = np.random.default_rng(0).integers(0, 12, 90)
    splitter = build_splitter(90, groups=groups)
    draw = splitter.draw(range(20), splitter.compute_max_train_size(range(20)))
    for seed, (train, test, length) in enumerate(zip(*draw.values(), strict=True)):
        test_groups = np.random.default_rng(seed).permutation(12)[-3:]
        assert sorted(test[:length]) == np.flatnonzero(np.isin(groups, test_groups)).tolist()
        assert set(test[length:]) <= set(test[:length])
        assert not np.isin(groups[train], test_groups).any()


def test_time_window_trains_on_the_preceding_rows():
    times = np.random.default_rng(0).permutation(np.arange(200) // 2).astype(float)
    splitter, starts = build_splitter(200, time=times), set()
    assert splitter.compute_max_train_size(range(200)) == 150
    for seed in range(200):
        train, test = splitter.split(seed)
        start = times[test].min()
        assert sorted(times[test]) == (start + np.arange(10) // 2).tolist()
        assert times[train].tolist() == sorted(times[times < start], reverse=True)
        starts.add(start)
    assert starts == set(range(75, 96))


@pytest.mark.parametrize(
    ("test_fraction", "n_train", "key"), [(0.001, 5, "test_fraction"), (0.25, 76, "n_train")]
)
def test_infeasible_splits_are_rejected(test_fraction, n_train, key):
    with pytest.raises(InputError) as error:
        build_splitter(100, test_fraction).check_can_draw([0], n_train)
    assert error.value.key == key


def test_time_and_groups_together_are_rejected():
    with pytest.raises(InputError, match="groups too"):
        build_splitter(40, groups=np.arange(40) % 5, time=np.arange(40.0))
