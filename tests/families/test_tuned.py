"""Tuning inside each trial, against GridSearchCV."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor
from studies import draw_trial

import fitsweep as fs
from fitsweep.core.arrays import Sample
from fitsweep.models import Kernel, Polynomial, Sklearn, Spline, Tuned
from fitsweep.tables.dataset import Dataset, Feature

ALPHAS = [30, 10, 0.01, 1]


class FamilyRegressor(RegressorMixin, BaseEstimator):
    """One setting of a family with two axes, as a scikit-learn estimator."""

    def __init__(self, family_class, complexity=None, alpha=None):
        self.family_class, self.complexity, self.alpha = family_class, complexity, alpha

    def fit(self, X, y):
        family = self.family_class(self.complexity, self.alpha)
        self.fitted_ = family.fit(Sample.from_table(X, y), [0])
        return self

    def predict(self, X):
        return self.fitted_.predict(X.T[None])[0, 0]


def assert_equals_grid_search(source, family, estimator, grid, columns, build_splits=None):
    """`columns` names the trial column that records each parameter of `grid`."""
    trials = fs.sweep(source, model=Tuned(family, cv=3), n_train=32, seeds=3).trials()
    for trial in trials.to_dict("records"):
        (x, y, weights), (test_x, test_y, test_weights) = draw_trial(source, trial["seed"], 32)
        cv = build_splits(trial["seed"]) if build_splits else 3
        search = GridSearchCV(estimator, grid, cv=cv, scoring="neg_mean_squared_error")
        search.fit(x, y, **({} if np.ptp(weights) == 0 else {"sample_weight": weights}))
        expected = np.average(np.square(search.predict(test_x) - test_y), weights=test_weights)
        assert trial["test_mse"] == pytest.approx(expected, rel=1e-8)
        assert [trial[column] for column in columns] == [search.best_params_[name] for name in grid]


@pytest.mark.slow
def test_tuned_polynomial_equals_grid_search():
    pipeline = make_pipeline(PolynomialFeatures(), Ridge())
    grid = {"polynomialfeatures__degree": [1, 3, 7], "ridge__alpha": [1e-4, 0.1]}
    columns = ["selected_degree", "selected_alpha"]
    assert_equals_grid_search(fs.Sine(0.5), Polynomial(*grid.values()), pipeline, grid, columns)


@pytest.mark.parametrize(("family_class", "axis"), [(Spline, "knots"), (Kernel, "length")])
@pytest.mark.slow
def test_tuned_spline_and_kernel_equal_grid_search(family_class, axis):
    grid = {"complexity": [3, 8], "alpha": [1e-3, 0.3]}
    family, estimator = family_class(*grid.values()), FamilyRegressor(family_class)
    assert_equals_grid_search(
        fs.Sine(0.5), family, estimator, grid, [f"selected_{axis}", "selected_alpha"]
    )


@pytest.mark.parametrize(
    "source", [fs.Friedman(n_test=50), fs.Polynomial([0])], ids=["signal", "ties"]
)
@pytest.mark.slow
def test_tuned_estimator_equals_grid_search(source):
    family = Sklearn(Lasso(), alpha=ALPHAS)
    assert_equals_grid_search(source, family, Lasso(), {"alpha": ALPHAS}, ["selected_alpha"])


@pytest.mark.parametrize(
    ("estimator", "name", "values"),
    [
        (Lasso(), "alpha", [0.01, 0.1, 0.3]),
        (Ridge(fit_intercept=False), "alpha", [3]),
        (Ridge(), "alpha", [0, 1, 30]),
        (DecisionTreeRegressor(random_state=0), "max_depth", [1, 2, 4]),
    ],
)
def test_fold_shortcuts_equal_ordinary_fits(estimator, name, values):
    rng = np.random.default_rng(0)
    sample = Sample(
        rng.normal(size=(2, 4, 30)), rng.normal(size=(2, 30)), weights=rng.random((2, 30))
    )
    table = fs.Table(sample.x[0].T, sample.y[0], weights=sample.weights[0])
    family = Sklearn(estimator, **{name: values}).bind_source(table, [30])
    expected = family.fit(sample, [0, 1]).predict(sample.x)
    assert family.fit_fold(sample, [0, 1]).predict(sample.x) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("column", ["groups", "time", "weights"])
@pytest.mark.slow
def test_folds_and_scores_respect_the_tables_structure(column):
    rng = np.random.default_rng(1)
    x, values = rng.normal(size=(60, 8)), rng.integers(1, 31, 60)
    table = fs.Table(x, x[:, 0] + rng.normal(size=60), **{column: values})

    def build_splits(seed):
        labels = values[table.draw([seed], [32])["train_rows"][0]]
        if column == "groups":
            return list(GroupKFold(3).split(labels, groups=labels))
        times = np.unique(labels)
        splits = TimeSeriesSplit(3).split(times)
        return [
            [np.flatnonzero(np.isin(labels, times[side])) for side in split] for split in splits
        ]

    family, splits = Sklearn(Ridge(), alpha=ALPHAS), None if column == "weights" else build_splits
    assert_equals_grid_search(table, family, Ridge(), {"alpha": ALPHAS}, ["selected_alpha"], splits)


@pytest.mark.slow
def test_each_fold_imputes_from_its_own_training_rows():
    x = np.random.default_rng(0).normal(size=(50, 2))
    y = x.sum(axis=1)
    x[::3, 1] = np.nan
    features = Feature("a", "number"), Feature("b", "number")
    table = fs.Table.from_dataset(Dataset(x, y, "y", features, np.arange(50)))
    alphas = list(np.geomspace(0.1, 10, 9))
    pipeline, grid = make_pipeline(SimpleImputer(), Ridge()), {"ridge__alpha": alphas}
    assert_equals_grid_search(
        table, Sklearn(Ridge(), alpha=alphas), pipeline, grid, ["selected_alpha"]
    )


def test_only_methods_selected_on_test_error_are_labelled_oracle_tuned():
    family = Polynomial([1, 3, 9])
    result = fs.sweep(
        fs.Sine(), model={"oracle": family, "cv": Tuned(family)}, n_train=15, seeds=40
    )
    assert result.ranking()[["model", "oracle_tuned"]].to_numpy().tolist() == [
        ["oracle", True],
        ["cv", False],
    ]
    assert "oracle-tuned" in result.recommend()["note"].item()
    shares = result.trials()["selected_degree"].value_counts(normalize=True).to_dict()
    assert (
        result.selections().query("share > 0").set_index("selected_degree")["share"].to_dict()
        == shares
    )


def test_candidate_that_fails_in_a_fold_is_not_selected():
    family = Tuned(Sklearn(KNeighborsRegressor(), n_neighbors=[2, 9]))
    with pytest.warns(UserWarning, match="fold failed 10 times"):
        assert set(
            fs.sweep(fs.Sine(), model=family, n_train=10, seeds=2).trials()["selected_n_neighbors"]
        ) == {2}
    family = Tuned(Sklearn(KNeighborsRegressor(), n_neighbors=9))
    with pytest.warns(UserWarning, match="failed in 2 of 2 fits"):
        trials = fs.sweep(fs.Sine(), model=family, n_train=10, seeds=2).trials()
    assert trials[["test_mse", "selected_n_neighbors"]].isna().all().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Ridge(),), "family is Ridge.*Give a family"),
        ((Polynomial(1), 1), "cv has 1"),
        ((Polynomial(1), 20), "cv has 20 folds, but n_train has 10 rows"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(fs.Sine(), model=Tuned(*arguments), n_train=10)


@pytest.mark.parametrize(
    ("source", "family", "edge"),
    [
        (fs.Sine(), Polynomial(range(4)), "highest degree"),
        (fs.Sine(), Polynomial(5, [1, 10]), "lowest alpha"),
        (fs.Sine(), Polynomial(range(10)), None),
        (fs.Sine(), Polynomial(5, [0, 10]), None),
        (fs.Polynomial([1]), Polynomial(range(4)), None),
    ],
)
def test_extendable_edge_that_most_trials_select_is_reported(source, family, edge):
    row = fs.sweep(source, model=Tuned(family), n_train=100, seeds=20).recommend().iloc[0]
    assert row["on_edge"] == bool(edge)
    expected = f"Most trials select a setting on the edge of the grid, at its {edge}: a wider"
    assert expected in row["note"] if edge else "edge" not in row["note"]


@pytest.mark.parametrize(
    ("source", "family", "is_on_edge"),
    [
        # From alpha = 10 on, the lasso has only zero coefficients, and the first given alpha wins.
        (fs.Polynomial([0]), Sklearn(Lasso(), alpha=[100, 10, 1e-4]), False),
        (fs.Polynomial([0]), Sklearn(Lasso(), alpha=[1e-4, 10, 100]), False),
        (fs.Polynomial([0]), Sklearn(Lasso(), alpha=[1e-4, 10]), True),
        (fs.Sine(), Sklearn(Lasso(), alpha=[100, 10, 1e-4]), True),
        (fs.Sine(), Sklearn(Lasso(), alpha=[100, 10]), False),
        # At degree 0, alpha has no effect.
        (fs.Polynomial([0]), Polynomial([0, 9], [1e-9, 1e-8]), False),
        (fs.Sine(), Sklearn(DecisionTreeRegressor(), ccp_alpha=[1e-13, 1e-12, 1]), False),
        # A tie on one axis leaves the edge of the other.
        (fs.Sine(), Sklearn(Lasso(), alpha=[1e-4, 10], max_iter=[500, 1000]), True),
    ],
)
def test_tie_does_not_count_as_an_edge(source, family, is_on_edge):
    for model in (Tuned(family), family):
        row = fs.sweep(source, model=model, n_train=30, seeds=8).recommend().iloc[0]
        assert row["on_edge"] == is_on_edge
        assert "max_iter" not in row["note"]
