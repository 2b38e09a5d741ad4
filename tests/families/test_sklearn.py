import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from studies import draw_trial

import fitsweep as fs
from fitsweep.models import Sklearn


class FailingRegressor(RegressorMixin, BaseEstimator):
    """Predicts the mean, but fails if the first x is above `limit`."""

    def __init__(self, limit=1.0):
        self.limit = limit

    def fit(self, X, y):
        if X[0, 0] > self.limit:
            raise RuntimeError("x is above the limit")
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


class UnclonableRegressor(FailingRegressor):
    def __init__(self, size=1):
        pass


class RankRegressor(FailingRegressor):
    def __init__(self, rank=1):
        self.rank = rank


@pytest.mark.parametrize(
    ("estimator", "grid", "random_state"),
    [
        (KNeighborsRegressor(), {"n_neighbors": [1, 4], "weights": ["uniform", "distance"]}, None),
        (RandomForestRegressor(3), {"max_depth": [2, None]}, "random_state"),
        (RandomForestRegressor(3, random_state=9), {}, None),
        (
            make_pipeline(StandardScaler(copy=False), DecisionTreeRegressor(max_features=2)),
            {"decisiontreeregressor__max_depth": np.arange(1, 3)},
            "decisiontreeregressor__random_state",
        ),
    ],
)
@pytest.mark.slow
def test_errors_match_a_direct_fit(estimator, grid, random_state):
    source = fs.Friedman(n_test=50)
    result = fs.sweep(source, model=Sklearn(estimator, **grid), n_train=[10, 30], seeds=[2, 7])
    for trial in result.trials().to_dict("records"):
        settings = {name: None if trial[name] == "None" else trial[name] for name in grid}
        settings |= {random_state: trial["seed"]} if random_state else {}
        train, test = draw_trial(source, trial["seed"], trial["n_train"])
        fit = clone(estimator).set_params(**settings).fit(train[0].copy(), train[1])
        for side, (x, y, _) in (("train_mse", train), ("test_mse", test)):
            assert trial[side] == pytest.approx(
                np.mean((fit.predict(x.copy()) - y) ** 2), rel=1e-12
            )


def test_distinct_values_with_equal_labels_are_each_fitted():
    source = fs.Friedman(n_test=50)

    def compute_mean_mse(estimator, **grid):
        result = fs.sweep(source, model=Sklearn(estimator, **grid), n_train=20, seeds=2)
        return result.summary().set_index(list(grid))["test_mse_mean"]

    for estimator, name, values, labels in [
        (DecisionTreeRegressor(), "max_features", [1, 1.0, 1], [1, "1.0 #2"]),
        (
            make_pipeline(FunctionTransformer(), Ridge()),
            "functiontransformer__func",
            [lambda x: x, lambda x: x**2],
            ["<lambda>", "<lambda> #2"],
        ),
    ]:
        expected = [compute_mean_mse(estimator, **{name: [value]}).item() for value in values[:2]]
        assert compute_mean_mse(estimator, **{name: values}).to_dict() == dict(
            zip(labels, expected, strict=True)
        )


def test_missing_axis_value_is_not_read_as_none():
    family = Sklearn(DecisionTreeRegressor(), max_depth=[1, None])
    result = fs.sweep(fs.Sine(), model=family, n_train=9, seeds=2)
    with pytest.raises(fs.InputError, match="max_depth is not given"):
        result.difference({"n_train": 9}, (9, 1))
    with pytest.raises(fs.InputError, match=r"A cell is \(n_train, max_depth\)"):
        result.difference(9, (9, 1))


@pytest.mark.slow
def test_plot_can_select_an_axis_value_of_none():
    family = Sklearn(DecisionTreeRegressor(), max_depth=[1, None])
    result = fs.sweep(fs.Step(noise=1), model=family, n_train=[20, 40], seeds=9)

    def get_plotted_values(**cell):
        ax = result.plot_learning_curve(Figure().subplots(), **cell)
        return [np.asarray(line.get_ydata()).tolist() for line in ax.lines]

    assert (
        get_plotted_values(max_depth=None)
        == get_plotted_values(max_depth="None")
        != get_plotted_values()
    )


def test_labels_contain_no_memory_address():
    family = Sklearn(make_pipeline(FunctionTransformer(lambda x: x), Ridge()))
    assert "0x" not in family.form["estimator"]


def test_alpha_1_is_an_edge_but_a_count_of_1_is_not():
    for family, on_edge in [
        (Sklearn(Ridge(), alpha=[1, 10]), True),
        (Sklearn(KNeighborsRegressor(), n_neighbors=[1, 10]), False),
    ]:
        result = fs.sweep(fs.Sine(), model=family, n_train=20, seeds=3)
        assert result.recommend()["on_edge"].item() == on_edge


def test_shuffling_splitter_uses_the_trial_seed():
    source = fs.Friedman(n_test=50)
    unset, fixed = (
        fs.sweep(source, model=Sklearn(LassoCV(cv=cv)), n_train=30, seeds=[5]).trials()
        for cv in (KFold(2, shuffle=True), KFold(2, shuffle=True, random_state=5))
    )
    pd.testing.assert_frame_equal(unset, fixed)


def test_transformer_that_outputs_nan_is_a_failure():
    nan_transformer = FunctionTransformer(lambda x: np.where(x < 0.5, np.nan, x))
    family = Sklearn(make_pipeline(nan_transformer, KNeighborsRegressor(algorithm="brute")))
    with pytest.warns(UserWarning, match="failed in 2 of 2 fits.*contains NaN"):
        fs.sweep(fs.Sine(), model=family, n_train=20, seeds=2)


def test_weights_reach_the_estimator():
    rng = np.random.default_rng(0)
    table = fs.Table(*rng.normal(size=(2, 40)), weights=rng.uniform(0.1, 9, 40))
    methods = {
        "sklearn": Sklearn(make_pipeline(LinearRegression())),
        "polynomial": fs.models.Polynomial(1),
    }
    sklearn_mse, polynomial_mse = fs.sweep(table, model=methods, n_train=20, seeds=5).summary()[
        "test_mse_mean"
    ]
    assert sklearn_mse == pytest.approx(polynomial_mse, rel=1e-10)
    with pytest.raises(fs.InputError, match="takes no sample_weight"):
        fs.sweep(table, model=Sklearn(KNeighborsRegressor()), n_train=20)


def test_failures_are_counted_and_void_the_statistics():
    failure_count = sum(np.random.default_rng(2 * seed).random() > 0.7 for seed in range(40))
    with pytest.warns(
        UserWarning,
        match=f"failed in {failure_count} of 80 fits.*RuntimeError: x is above the limit",
    ):
        result = fs.sweep(
            fs.Sine(), model=Sklearn(FailingRegressor(), limit=[0.7, 1]), n_train=9, seeds=40
        )
    failed_cell, valid_cell = result.summary().to_dict("records")
    assert (failed_cell["failed"], valid_cell["failed"]) == (failure_count, 0)
    assert np.isnan([value for name, value in failed_cell.items() if "mse" in name]).all()
    assert result.trials()["test_mse"].isna().sum() == failure_count
    assert result.recommend()["limit"].item() == 1
    assert result.bias_variance()["variance"].isna().tolist() == [True, False]
    assert result.difference((9, 0.7), (9, 1)).isna().all()


def test_recommend_raises_if_every_cell_failed():
    with pytest.warns(UserWarning, match="n_neighbors"):
        result = fs.sweep(fs.Sine(), model=Sklearn(KNeighborsRegressor(9)), n_train=5, seeds=3)
    with pytest.raises(fs.InputError, match="At N = 5 every cell has a failed fit"):
        result.recommend()
    assert "every cell has a failed fit" in result._repr_html_()


def test_failure_names_only_the_training_sizes_at_which_it_arose():
    with pytest.warns(UserWarning, match="failed in 4 of 6 fits, at N = 5 and 8, first with"):
        fs.sweep(fs.Sine(), model=Sklearn(KNeighborsRegressor(9)), n_train=[5, 8, 9], seeds=2)


def test_warnings_are_aggregated():
    family = Sklearn(Lasso(1e-9, max_iter=1))
    with pytest.warns(
        UserWarning, match="warned 4 times at N = 20, first with ConvergenceWarning"
    ) as caught:
        fs.sweep(fs.Friedman(), model=family, n_train=20, seeds=4)
    assert len(caught) == 1


@pytest.mark.slow
def test_processes_change_no_result():
    family = Sklearn(RandomForestRegressor(2), max_depth=[1, 3])
    serial, parallel = (
        fs.sweep(fs.Sine(), model=family, n_train=20, seeds=40, workers=n) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.trials(), parallel.trials(), check_exact=True)


@pytest.mark.parametrize(
    ("estimator", "grid", "message"),
    [
        (Ridge(), {"alfa": [1]}, "alfa is not a parameter of Ridge.*Did you mean 'alpha'"),
        (Ridge(), {"alpha": [1, -1]}, "'alpha' parameter of Ridge must be"),
        (Ridge(), {"alpha": []}, "alpha is an empty list"),
        (DecisionTreeClassifier(), {}, "not a regressor"),
        (Ridge, {}, "Give an instance"),
        (make_pipeline(Ridge()), {"ridge": [DecisionTreeClassifier()]}, "not a regressor"),
        (make_pipeline(Ridge()), {"ridge": [LassoCV()], "ridge__solver": "svd"}, "'solver' for"),
        (UnclonableRegressor(), {}, "UnclonableRegressor, which cannot be cloned"),
        (RankRegressor(), {"rank": [1, 2]}, "rank names a column of the results"),
    ],
)
def test_invalid_arguments_are_rejected(estimator, grid, message):
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(fs.Sine(), model=Sklearn(estimator, **grid), n_train=10, seeds=10**6)
