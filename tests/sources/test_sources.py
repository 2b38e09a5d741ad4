import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitsweep as fs


def test_sine_samples_are_bit_identical_to_their_definition():
    source = fs.Sine(noise=0.3, n_test=7)
    draw = source.draw([4, 11], [3, 10, 50])
    samples = [(22, source.get_training_sample(draw, n)) for n in (3, 10, 50)] + [
        (23, source.get_test_sample(draw))
    ]
    for stream, sample in samples:
        rng = np.random.default_rng(stream)
        x = rng.uniform(0, 1, sample.n_rows)
        y = np.sin(2 * np.pi * x) + 1 + 0.3 * rng.standard_normal(sample.n_rows)
        assert (sample.x[1, 0].tolist(), sample.y[1].tolist()) == (x.tolist(), y.tolist())


@pytest.mark.parametrize("kind", ["gaussian", "heavy", "growing"])
def test_noise_has_the_stated_sd_and_shape(kind):
    source = fs.Polynomial([2], domain=(3, 5), noise=0.5, n_test=400_000, noise_kind=kind)
    sample = source.get_test_sample(source.draw([0], [1]))
    x, noise = sample.x[0, 0], sample.y[0] - 2
    assert noise.std() == pytest.approx(0.5, rel=0.05)
    assert (np.abs(noise).max() > 10) == (kind == "heavy")
    assert (noise[x > 4].std() > 2 * noise[x < 4].std()) == (kind == "growing")


def test_built_in_function_values():
    assert fs.Runge().evaluate_function(np.array([-1, 0, 0.2])) == pytest.approx([1 / 26, 1, 0.5])
    assert fs.Step().evaluate_function(np.array([0.49, 0.5])).tolist() == [0, 1]
    assert fs.Polynomial([1, 0, 2]).evaluate_function(np.array([3.0])).tolist() == [19]


@given(st.lists(st.integers(0, 6), min_size=8, max_size=40), st.integers(0, 1000))
def test_no_group_is_on_both_sides_of_a_split(labels, seed):
    groups = np.array([*labels, 7, 8])
    rows = np.arange(len(groups))
    table = fs.Table(rows, rows, groups)
    draw = table.draw([seed], [table.splitter.compute_max_train_size([seed])])
    train, test = draw["train_rows"][0], draw["test_rows"][0, : draw["n_test"][0]]
    assert sorted([*train, *test]) == rows.tolist()
    assert not set(groups[train]) & set(groups[test])
    assert len(set(groups[test])) == max(len(set(groups)) // 4, 1)


def test_table_copies_values_and_keeps_column_names():
    frame = pd.DataFrame({"dose": [1.0, 2, 3, 4], "effect": [2.0, 4, 5, 9]})
    table = fs.Table(frame[["dose"]], frame["effect"])
    frame.loc[0, "dose"] = 99
    assert (table.feature_names, table.target_name, table.x[0, 0]) == (("dose",), "effect", 1)


@pytest.mark.parametrize(
    ("build_source", "message"),
    [
        (lambda: fs.Sine(noise=-1), "noise has -1"),
        (lambda: fs.Sine(n_test=0), "n_test has 0"),
        (lambda: fs.Sine(noise_kind="gauss"), "Did you mean 'gaussian'"),
        (lambda: fs.Synthetic(np.log, (-1, 1)), "function gives nan at x = -0.99"),
        (lambda: fs.Synthetic(float), "must take a numpy array"),
        (lambda: fs.Synthetic(np.sin, (2, 1)), "domain is"),
        (lambda: fs.Table([1, np.nan, 3], [1, 2, 3]), "row 1, column 'x': the value is missing"),
        (lambda: fs.Table([1, 2, 3], [1, 2]), "one value for each of X's 3 rows"),
        (lambda: fs.Table(np.ma.masked_equal([1, 9], 9), [1, 2]), "row 1.*is missing"),
        (lambda: fs.Table(np.array([1j, 2]), [1, 2]), "complex numbers"),
        (lambda: fs.Table([1, 2, 3], [1, 2, 3], [1, None, 2]), "groups, row 1.*is missing"),
        (lambda: fs.Table([1e150, 2e150], [1, 2]), "other units"),
        (lambda: fs.Table([1, 2], [1e-150, 2e-150]), "other units"),
    ],
)
def test_invalid_sources_are_rejected(build_source, message):
    with pytest.raises(fs.InputError, match=message):
        build_source()
