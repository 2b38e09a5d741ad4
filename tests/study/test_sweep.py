import numpy as np
import pandas as pd
import pytest
from oracle import ExactFit

import fitsweep as fs
from fitsweep.sources.diabetes import load_glucose


@pytest.fixture(scope="module")
def sine():
    return fs.sweep(fs.Sine(), [0, 3, 10], [0, 1e-3], [10, 25], 300)


def test_summary_matches_pandas_aggregation_of_the_trials(sine):
    cells = sine.trials().groupby(["n_train", "degree", "alpha"])
    summary = sine.summary().set_index(["n_train", "degree", "alpha"])
    for metric in ("train_mse", "test_mse"):
        expected = {"mean": cells[metric].mean(), "median": cells[metric].median()}
        expected |= {f"q{q:02}": cells[metric].quantile(q / 100) for q in (5, 25, 75, 95)}
        for name, values in expected.items():
            np.testing.assert_allclose(summary[f"{metric}_{name}"], values, rtol=1e-12)
    np.testing.assert_allclose(summary["test_mse_se"], cells["test_mse"].sem(), rtol=1e-10)
    share = cells["test_mse"].agg(lambda errors: errors.nlargest(3).sum() / errors.sum())
    assert summary["heavy_tail"].tolist() == (share > 0.2).tolist()
    assert summary["heavy_tail"].any()
    assert summary.query("underdetermined > 0").index.tolist() == [(10, 10, 0)]
    assert summary.notna().all().all()


def test_underdetermined_is_the_share_of_seeds_with_too_few_distinct_values():
    x, y = load_glucose()
    actual = fs.sweep(fs.Table(x, y), 8, 0, 10, 200).summary()["underdetermined"].item()
    distinct = [len(set(x[np.random.default_rng(s).permutation(442)[:10]])) for s in range(200)]
    assert 0 < actual == np.mean(np.array(distinct) < 9) < 1


def test_trials_are_independent_of_other_seeds_and_cells(sine):
    separate = fs.sweep(fs.Sine(), 3, 1e-3, 25, [299, 7]).trials().set_index("seed")
    combined = sine.trials().query("degree == 3 and alpha > 0 and n_train == 25").set_index("seed")
    pd.testing.assert_frame_equal(separate, combined.loc[[299, 7]], rtol=1e-12)


def test_unequal_groups_are_scored_without_padding():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), [1, 2, 3, 4, 5, 6, 7, 2])
    x, y = rng.uniform(size=(2, 30))
    for degrees in ([2], range(3)):
        trials = (
            fs.sweep(fs.Table(x, y, groups), degrees, [0.1], 12, 4).trials().query("degree == 2")
        )
        for seed, error in enumerate(trials["test_mse"]):
            order = np.random.default_rng(seed).permutation(8)
            train = np.concatenate([np.flatnonzero(groups == g) for g in order])[:12]
            test = np.isin(groups, order[-2:])
            assert error == pytest.approx(
                ExactFit(x[train], y[train], 2, 0.1).compute_mse(x[test], y[test])
            )


def test_single_seed_has_nan_uncertainty():
    result = fs.sweep(fs.Sine(), [1, 3], 0, 25, 1)
    assert (
        result.summary()[["test_mse_se", "test_mse_low", "test_mse_median_low"]].isna().all().all()
    )
    assert result.bias_variance()[["bias2", "variance"]].isna().all().all()
    assert result.recommend()["degree"].item() == 3
    assert "not available" in result.more_data()


@pytest.mark.parametrize("unit", [1e-55, 1e55])
def test_errors_scale_with_extreme_units(unit):
    x, y = load_glucose()
    unscaled, scaled = (
        fs.sweep(fs.Table(x * k, y * k), [1, 9], [0, 1], [10, 50], 50).summary() for k in (1, unit)
    )
    for column in ("test_mse_mean", "test_mse_se"):
        np.testing.assert_allclose(scaled[column], unscaled[column] * unit**2, rtol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alphas": [-1]}, "alphas has -1"),
        ({"alphas": [float("nan")]}, "alphas has nan"),
        ({"degrees": [2.5]}, "degrees has 2.5. Use an integer"),
        ({"degrees": [True]}, "degrees has True"),
        ({"degrees": []}, "degrees is an empty list"),
        ({"degrees": range(10**12)}, "more than 20,000 values"),
        ({"n_train": [400]}, "only 332 of 442 rows"),
        ({"seeds": 0}, "seeds has 0"),
        ({"seeds": 10**12}, "1 to 1,000,000"),
        ({"seeds": [1, 1]}, "repeats"),
        ({"degrees": range(16), "n_train": range(10, 300), "seeds": 10**6}, "use 43,103 seeds"),
        ({"degrees": range(100), "n_train": range(10, 300)}, "29,000 cells"),
        ({"scale": "minimax"}, "Did you mean 'minmax'"),
        ({"basis": "legendre", "intercept": "none"}, "origin"),
        ({"scale": "none", "degrees": 40, "alphas": 1}, "Use degree 2[0-9] or lower"),
        ({"workers": 0}, "workers has 0"),
    ],
)
def test_invalid_arguments_are_rejected(change, message):
    request = {"degrees": [1], "alphas": [0], "n_train": [10], "seeds": 5} | change
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(fs.Table(*load_glucose()), **request)


def test_too_many_terms_error_names_the_maximum_degree():
    x = np.random.default_rng(0).uniform(size=(40, 10))
    with pytest.raises(fs.InputError, match=r"1,001 terms.*use degree 3"):
        fs.sweep(fs.Table(x, x[:, 0]), 4, 0, 20)


def test_numpy_scalars_are_accepted():
    source = fs.Sine(np.float32(0.5), np.int16(9))
    result = fs.sweep(source, np.arange(2.0), np.float32([0, 0.5]), np.array(10), np.array(3))
    assert result.trials().equals(fs.sweep(fs.Sine(0.5, 9), [0, 1], [0, 0.5], [10], 3).trials())
