"""Reuse of finished trials: only new fits run, and results are bit-identical to a cold run."""

from dataclasses import asdict
from functools import partial
from threading import Lock

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import max_error, mean_absolute_error

import fitsweep as fs
from fitsweep.core.parallel import Workers
from fitsweep.models import Kernel, Polynomial, Sklearn, Tuned
from fitsweep.study.cache import FitCache
from fitsweep.study.fingerprint import compute_fingerprint
from fitsweep.study.fitting import fit_study
from fitsweep.study.plan import make_plans


class CountingRegressor(RegressorMixin, BaseEstimator):
    """Predicts a multiple of the mean. It counts its fits, and raises `error` after `max_fits`."""

    fit_count, max_fits, error = 0, np.inf, RuntimeError

    def __init__(self, shrinkage=1):
        self.shrinkage = shrinkage

    def fit(self, X, y):
        if CountingRegressor.fit_count >= self.max_fits:
            raise self.error
        CountingRegressor.fit_count += 1
        self.mean_ = self.shrinkage * y.mean()
        return self

    def predict(self, X):
        return self.mean_ + X[:, 0]


COUNTED = {"counted": CountingRegressor()}
STUDY = {
    "source": fs.Sine(n_test=20),
    "model": COUNTED,
    "n_train": [10],
    "seeds": 3,
    "factors": {"noise": [0.1]},
    "metrics": {"error": mean_absolute_error},
}


def run_study(cache, workers=1, **changes):
    """Return the fit results as nested dicts of arrays, and the number of counted fits."""
    CountingRegressor.fit_count = 0
    results = fit_study(make_plans(**STUDY | changes), Workers(workers), cache=cache)
    contents = [
        asdict(result) | {"bias_variance": result.bias_variance.to_dict("list")}
        for result in results
    ]
    return contents, CountingRegressor.fit_count


def assert_matches_cold_run(cache, expected_fit_count, **changes):
    actual, fit_count = run_study(cache, **changes)
    assert fit_count == expected_fit_count
    np.testing.assert_equal(actual, run_study(None, **changes)[0])


@pytest.mark.parametrize(
    ("changes", "expected_fit_count"),
    [
        ({}, 0),
        ({"model": {"grid": Polynomial(range(12), range(30)), "renamed": CountingRegressor()}}, 0),
        ({"model": {**COUNTED, "half": CountingRegressor(0.5)}}, 3),
        ({"factors": {"noise": [0.05, 0.1]}}, 3),
        ({"factors": None}, 0),
        ({"n_train": [5, 10]}, 3),
        ({"seeds": 20}, 17),
        ({"seeds": [2, 7, 0]}, 1),
        ({"model": CountingRegressor(1.0)}, 3),
        ({"source": fs.Sine(n_test=21)}, 3),
        ({"source": fs.Runge(n_test=20)}, 3),
        ({"metrics": {"error": max_error}}, 3),
        ({"model": Tuned(Sklearn(CountingRegressor(), shrinkage=[0, 1]), cv=2)}, 15),
    ],
)
@pytest.mark.slow
def test_edit_fits_only_what_is_new(changes, expected_fit_count, tmp_path):
    run_study(FitCache(tmp_path))
    assert_matches_cold_run(FitCache(tmp_path), expected_fit_count, **changes)
    assert run_study(FitCache(tmp_path), **changes)[1] == 0


@pytest.mark.slow
def test_tables_and_linear_families_are_reused_exactly(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    for source in (fs.Table(x, y, np.arange(200) % 9), fs.Sine()):
        changes = {
            "source": source,
            "model": Kernel([1, 2, 3, 4, 5, 6], 1),
            "n_train": [120],
            "factors": None,
        }
        run_study(FitCache(tmp_path), **changes)
        assert_matches_cold_run(cache := FitCache(tmp_path), 0, **changes)
        assert cache.describe_reuse() == "Reused 18 of 18 fits from the cache."


def test_users_code_invalidates_only_the_methods_that_contain_it(tmp_path):
    methods = {**COUNTED, "ridge": Sklearn(Ridge(), alpha=[1, 2])}
    run_study(FitCache(tmp_path, "before"), model=methods)
    assert_matches_cold_run(cache := FitCache(tmp_path, "after"), 3, model=methods)
    assert cache.describe_reuse() == "Reused 6 of 9 fits from the cache."


def test_factor_that_only_a_metric_uses_is_part_of_the_key(tmp_path):
    source = fs.Synthetic(lambda x, level: x)
    changes = {"source": source, "metrics": {"value": lambda y_true, y_pred, level: level}}
    assert_matches_cold_run(FitCache(tmp_path), 6, factors={"level": [1, 2]}, **changes)


def test_cheap_built_in_fits_have_no_entries(tmp_path):
    run_study(cache := FitCache(tmp_path), model=Tuned(Polynomial([1, 3])))
    assert (cache.describe_reuse(), list(tmp_path.iterdir())) == ("", [])


def test_corrupt_entries_are_refitted(tmp_path):
    run_study(FitCache(tmp_path))
    truncated, flipped, valid = tmp_path.glob("*/*.npz")
    with np.load(valid, allow_pickle=False) as arrays:
        assert all(len(arrays[name]) for name in arrays)
    truncated.write_bytes(truncated.read_bytes()[:-100])
    with np.load(flipped) as arrays:
        value = arrays["scores/test_mse"].tobytes()
    flipped.write_bytes(flipped.read_bytes().replace(value, value[::-1]))
    assert_matches_cold_run(FitCache(tmp_path), 2)
    assert run_study(FitCache(tmp_path))[1] == 0


def test_interrupted_run_resumes(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(CountingRegressor, "max_fits", 2)
        patch.setattr(CountingRegressor, "error", KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            run_study(FitCache(tmp_path))
    assert_matches_cold_run(FitCache(tmp_path), 1)


def test_failed_fits_are_retried(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(CountingRegressor, "max_fits", 1)
        run_study(FitCache(tmp_path))
    assert_matches_cold_run(FitCache(tmp_path), 2)


def test_least_recently_used_entries_are_evicted(tmp_path):
    run_study(FitCache(tmp_path))
    max_bytes = sum(path.stat().st_size for path in tmp_path.glob("*/*")) + 100
    run_study(FitCache(tmp_path, max_bytes=max_bytes), seeds=[5, 6, 7])
    assert sum(path.stat().st_size for path in tmp_path.glob("*/*")) <= max_bytes
    assert run_study(FitCache(tmp_path), seeds=[5, 6, 7])[1] == 0


def test_unwritable_cache_changes_no_result(tmp_path):
    (tmp_path / "file").touch()
    assert_matches_cold_run(FitCache(tmp_path / "file"), 3)


@pytest.mark.slow
def test_concurrent_runs_and_workers_share_a_cache(tmp_path):
    changes = {"model": Sklearn(Ridge(), alpha=[1, 2]), "seeds": 32}
    plans = make_plans(**STUDY | changes)
    expected = fit_study(plans, Workers())[0].scores.test_mse
    runs = [delayed(fit_study)(plans, Workers(), cache=FitCache(tmp_path)) for _ in range(2)]
    for (result,) in Parallel(2)(runs):
        assert (result.scores.test_mse == expected).all()
    changes["seeds"] = 64
    actual, _ = run_study(cache := FitCache(tmp_path), workers=2, **changes)
    np.testing.assert_equal(actual, run_study(None, **changes)[0])
    assert cache.usage["reused"] > 0
    assert cache.usage["fitted"] >= 64


def test_fingerprints_distinguish_values_and_closures():
    def build_function(factor):
        return lambda x: factor * x

    values = [1, 1.0, True, "1", [1], (1,), {1}, np.ones(1), np.ones(1, int), partial(max, 1)]
    values += [build_function(1), build_function(2), lambda x: x, lambda x: -x]
    assert len({compute_fingerprint(value, "") for value in values} - {None}) == len(values)
    assert compute_fingerprint(build_function(1), "") == compute_fingerprint(build_function(1), "")
    assert compute_fingerprint(Lock(), "") is None
