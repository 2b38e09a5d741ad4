"""Pipelines, ensembles and searches of scikit-learn, against direct fits."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import ExtraTreeRegressor

import fitsweep as fs
from fitsweep.models import Sklearn

FRIEDMAN = fs.Friedman(n_test=100)
WEIGHTED = fs.Table(*np.random.default_rng(0).uniform(1, 9, (2, 40)), weights=np.arange(1, 41) ** 2)


def compute_test_mse(source, model, n_train=20, **options):
    return (
        fs.sweep(source, model=model, n_train=n_train, seeds=3, **options)
        .trials()["test_mse"]
        .to_numpy()
    )


def test_ensemble_members_get_distinct_reproducible_seeds():
    tree = ExtraTreeRegressor(max_features=1)
    ensemble = VotingRegressor([(f"tree{index}", tree) for index in range(10)])
    test_mse = compute_test_mse(FRIEDMAN, ensemble)
    assert (test_mse < 0.8 * compute_test_mse(FRIEDMAN, tree)).all()
    assert (test_mse == compute_test_mse(FRIEDMAN, ensemble)).all()


def test_estimators_in_a_param_grid_are_seeded():
    grid = {"ridge": [ExtraTreeRegressor(), ExtraTreeRegressor(max_depth=3)]}
    search = GridSearchCV(make_pipeline(Ridge()), grid, cv=2)
    assert (compute_test_mse(FRIEDMAN, search) == compute_test_mse(FRIEDMAN, search)).all()


def test_later_steps_are_validated_without_data():
    pipeline = make_pipeline(PCA(25), Ridge(alpha=-1))
    with pytest.raises(fs.InputError, match="'alpha' parameter of Ridge must be"):
        fs.sweep(fs.Friedman(n_features=30), model=pipeline, n_train=50)


def test_parameters_that_cannot_be_validated_early_are_validated_in_each_fit():
    search = GridSearchCV(Ridge(), {"alpha": [-1]}, cv=2)
    with pytest.warns(UserWarning, match="failed in 3 of 3 fits"):
        assert np.isnan(compute_test_mse(FRIEDMAN, search)).all()


@pytest.mark.slow
def test_global_configuration_reaches_worker_processes():
    select_column = FunctionTransformer(lambda frame: frame[["x3"]])
    pipeline = make_pipeline(StandardScaler(), select_column, Ridge())
    with config_context(transform_output="pandas"):
        serial, parallel = (compute_test_mse(FRIEDMAN, pipeline, workers=count) for count in (1, 2))
    assert (serial == parallel).all()


@pytest.mark.parametrize("uses_routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), make_pipeline(LinearRegression())),
        TransformedTargetRegressor(),
        TransformedTargetRegressor(make_pipeline(LinearRegression())),
        VotingRegressor([("a", LinearRegression()), ("b", LinearRegression())]),
        GridSearchCV(LinearRegression(), {"copy_X": [True]}, cv=2),
    ],
)
@pytest.mark.slow
def test_meta_estimators_receive_sample_weights(estimator, uses_routing):
    with config_context(enable_metadata_routing=uses_routing):
        actual = compute_test_mse(WEIGHTED, estimator)
    assert actual == pytest.approx(compute_test_mse(WEIGHTED, fs.models.Polynomial(1)))


def test_metadata_requests_are_respected():
    with config_context(enable_metadata_routing=True):
        regressor = LinearRegression().set_fit_request(sample_weight=True)
        ensemble = VotingRegressor([("a", make_pipeline(StandardScaler(), regressor))])
        actual = compute_test_mse(WEIGHTED, ensemble)
    assert actual == pytest.approx(compute_test_mse(WEIGHTED, fs.models.Polynomial(1)))


def test_ensemble_with_an_unweighted_member_is_rejected():
    ensemble = VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())])
    with pytest.raises(fs.InputError, match="takes no sample_weight"):
        compute_test_mse(WEIGHTED, ensemble)


@pytest.mark.parametrize("numeric_columns", [["dose"], make_column_selector("^d")])
@pytest.mark.slow
def test_column_transformer_selects_a_tables_columns_by_name(numeric_columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.random(40), "site": list("abcd") * 10, "dose": rng.random(40)})
    y = frame["dose"] + (frame["site"] == "c") + rng.normal(0, 0.1, 40)
    columns = make_column_transformer(
        (StandardScaler(), numeric_columns), (OneHotEncoder(), ["site"])
    )
    pipeline, expected = make_pipeline(columns, Ridge()), []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(40)
        train, test = order[:20], order[-10:]
        pipeline.fit(frame.iloc[train], y[train])
        expected.append(np.square(pipeline.predict(frame.iloc[test]) - y[test]).mean())
    assert compute_test_mse(fs.Table(frame, y), pipeline) == pytest.approx(expected)


def test_lists_are_accepted_for_tuples():
    expected = compute_test_mse(FRIEDMAN, make_pipeline(MinMaxScaler((0, 3)), Ridge()))
    pipeline = make_pipeline(MinMaxScaler([0, 3]), Ridge())
    in_grid = Sklearn(make_pipeline(MinMaxScaler(), Ridge()), minmaxscaler__feature_range=[[0, 3]])
    for model in (pipeline, in_grid):
        assert (compute_test_mse(FRIEDMAN, model) == expected).all()
