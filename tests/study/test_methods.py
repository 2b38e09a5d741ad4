"""Several methods in one study, and statistics that hold for every family."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from studies import draw_trial

import fitsweep as fs
from fitsweep.models import Kernel, Polynomial, Sklearn, Spline
from fitsweep.sources.table import Table
from fitsweep.tables.dataset import Dataset, Feature

METHODS = {
    "ridge": Polynomial([1, 3, 5], [0, 1e-4]),
    "spline": Spline([4, 8], [0.1, 1]),
    "kernel": Kernel([0.5, 2], [1e-3, 0.1]),
    "neighbours": Sklearn(KNeighborsRegressor(), n_neighbors=[1, 3]),
}


@pytest.fixture(scope="module")
def result():
    return fs.sweep(fs.Sine(n_test=300), model=METHODS, n_train=[30, 90], seeds=60)


def test_trials_are_independent_of_other_methods(result):
    trials = result.trials()
    assert list(trials)[:8] == "seed n_train model degree alpha knots length n_neighbors".split()  # noqa: SIM905
    separate = fs.sweep(
        fs.Sine(n_test=300), model=METHODS["kernel"], n_train=[30, 90], seeds=60
    ).trials()
    combined = trials.query("model == 'kernel'").reset_index(drop=True)
    pd.testing.assert_frame_equal(combined[list(separate)], separate, rtol=1e-12)
    assert combined[["degree", "knots", "n_neighbors"]].isna().all().all()


def test_methods_are_ranked_by_paired_differences(result):
    ranking, trials = result.ranking().query("n_train == 30"), result.trials()
    errors = [
        trials.merge(cell.dropna().to_frame().T[cell.dropna().index.intersection(trials.columns)])
        for _, cell in ranking.iterrows()
    ]
    assert ranking["test_mse_mean"].is_monotonic_increasing
    assert result.recommend()["model"][0] == ranking["model"][0]
    for rows, row in list(zip(errors, ranking.itertuples(), strict=True))[1:]:
        test = stats.ttest_rel(rows["test_mse"], errors[0]["test_mse"])
        assert (row.low, row.high) == pytest.approx(test.confidence_interval())
        assert row.tied == (test.pvalue > 0.05)


def test_cell_can_be_a_tuple_a_dict_or_a_row(result):
    row = result.summary().query("model == 'neighbours' and n_train == 90").iloc[1]
    spline = {"n_train": 90, "model": "spline", "knots": 8, "alpha": 0.3 / 3}
    by_name = result.difference(row, spline)
    assert by_name.equals(result.difference((90, "neighbours", 3), (90, "spline", 8, 0.1)))
    with pytest.raises(fs.InputError, match="Did you mean 'spline'"):
        result.difference((90, "splines", 8, 0.1), row)


@pytest.mark.slow
def test_components_sum_to_the_test_mse_for_every_family(result):
    total = result.bias_variance()[["bias2", "variance", "noise"]].sum(axis=1)
    light_tailed = result.summary().query("not heavy_tail")["test_mse_mean"]
    np.testing.assert_allclose(total[light_tailed.index], light_tailed, rtol=0.05)


@pytest.mark.slow
def test_nonlinear_family_bias_uses_the_noisy_fits():
    source, x = fs.Sine(0.5, n_test=10), (np.arange(2000)[:, None] + 0.5) / 2000
    curves = np.array(
        [
            DecisionTreeRegressor(max_depth=3).fit(*next(draw_trial(source, s, 100))[:2]).predict(x)
            for s in range(150)
        ]
    )
    variance = curves.var(axis=0, ddof=1).mean()
    bias2 = (
        np.square(curves.mean(axis=0) - source.evaluate_function(x[:, 0])).mean() - variance / 150
    )
    family = Sklearn(DecisionTreeRegressor(max_depth=3))
    actual = fs.sweep(source, model=family, n_train=100, seeds=150).bias_variance().iloc[0]
    assert (actual["bias2"], actual["variance"]) == pytest.approx((bias2, variance), rel=0.02)


def test_longest_length_scale_is_the_simplest_kernel():
    result = fs.sweep(fs.Sine(), model=Kernel([0.5, 1, 2], 0.01), n_train=50, seeds=20)
    assert result.recommend(tolerance=5)["length"].item() == 2


def test_only_families_with_selection_rules_are_audited(result):
    assert set(result.audit()["model"]) == {"ridge"}
    with pytest.raises(fs.InputError, match="audit is not available"):
        fs.sweep(fs.Sine(), model=METHODS["spline"], n_train=20, seeds=2).audit()


def test_audit_error_lists_the_methods_and_their_tuning():
    line = fs.models.Polynomial(1)
    methods = {"a": fs.models.Tuned(line), "b": METHODS["spline"], "c": METHODS["spline"]}
    expected = r"only an untuned polynomial .* has a \(tuned by cross-validation\), b and c\."
    with pytest.raises(fs.InputError, match=expected):
        fs.sweep(fs.Sine(), model=methods, n_train=20, seeds=2).audit()


def test_difference_accepts_the_name_of_a_method_with_one_cell():
    degrees = {"line": 1, "cubic": 3, "grid": [1, 3]}
    methods = {name: fs.models.Polynomial(values) for name, values in degrees.items()}
    result = fs.sweep(fs.Sine(), model=methods, n_train=20, seeds=5)
    expected = result.difference((20, "line", 1, 0), (20, "cubic", 3, 0))
    assert result.difference("line", "cubic").equals(expected)
    with pytest.raises(fs.InputError, match=r"\(n_train, model, degree, alpha\), but 'grid' has"):
        result.difference("line", "grid")
    with pytest.raises(fs.InputError, match=r"A cell is \(n_train, model, its axes"):
        result.difference("line", ("cubic",))


def test_imputation_uses_only_the_training_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    y = x.sum(axis=1)
    x[::3, 1] = np.nan
    features = Feature("a", "number"), Feature("b", "number")
    table = Table.from_dataset(Dataset(x, y, "y", features, np.arange(40)))
    for trial in fs.sweep(table, 1, 0, [10, 30], 3).trials().itertuples():
        train, test = draw_trial(table, trial.seed, trial.n_train)
        a, b = (
            np.column_stack(
                [np.ones(len(rows)), np.where(np.isnan(rows), np.nanmean(train[0], 0), rows)]
            )
            for rows in (train[0], test[0])
        )
        residuals = b @ np.linalg.lstsq(a, train[1])[0] - test[1]
        assert trial.test_mse == pytest.approx(np.mean(residuals**2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": METHODS, "degrees": [1]}, "degrees is given beside model"),
        ({"model": "ridge"}, "model has 'ridge'. Give a family"),
        ({"model": {}}, "Give a family"),
        ({}, "degrees is not given"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(fs.Sine(), n_train=10, **arguments)
