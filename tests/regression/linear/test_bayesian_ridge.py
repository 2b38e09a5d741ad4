"""The ridge candidates, against refits and scikit-learn's Gaussian process kernels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern

import fitsweep as fs
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.gaussian_process import GaussianProcessCandidate
from fitsweep.regression.candidates.ridge import UNPENALIZED_PRIOR_SD
from fitsweep.regression.candidates.spline import LinearRidgeCandidate, SplineCandidate
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import LeaveOneOut, select_scheme
from fitsweep.regression.linear.marginal_likelihood import (
    build_kernel_loss,
    build_ridge_loss,
    standardize_target,
)
from fitsweep.regression.linear.newton import find_map_hyperparameters
from fitsweep.regression.linear.terms import Basis
from fitsweep.regression.linear.transforms import FeatureTransform, TargetTransform
from fitsweep.regression.predictor import dump_predictor, parse_predictor
from fitsweep.tables.frames import build_dataset

CASES = Path(__file__).parents[2] / "data" / "cases"
KERNELS = {
    "exponential": lambda length_scales: Matern(length_scales, nu=0.5),
    "matern": lambda length_scales: Matern(length_scales, nu=1.5),
    "gaussian": RBF,
}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(40, 2)), rng.uniform(0.5, 2, 40)
    y = np.sin(2 * x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=40)
    return build_dataset(x, y, weights=weights / weights.mean())


def propose_candidates(
    data, types=(SplineCandidate, LinearRidgeCandidate, GaussianProcessCandidate)
):
    context = SearchContext(data, ModelConfig(), LeaveOneOut())
    return [candidate for each in types for candidate in each.propose_candidates(context)]


def predict_by_refit(candidate, data, train):
    """Solve the ridge problem as augmented least squares, and predict the other rows."""
    design, roots = candidate.build_design(data.x), np.sqrt(data.weights[train])
    system = np.vstack([design[train] * roots[:, None], np.eye(design.shape[1])])
    target = candidate.target_transform
    values = np.r_[target.transform(data.y[train]) * roots, np.zeros(design.shape[1])]
    return target.invert_transform(design[~train] @ np.linalg.lstsq(system, values, 1e-15)[0])


@pytest.mark.parametrize("groups", [None, np.arange(40) // 5])
def test_out_of_fold_predictions_equal_refits(data, groups):
    grouped = replace(data, groups=groups)
    scheme = select_scheme(grouped)
    for candidate in propose_candidates(data):
        refits = [
            predict_by_refit(candidate, data, rows) for rows, _ in scheme.iter_splits(grouped)
        ]
        predictions = candidate.cross_validate(grouped, scheme).out_of_fold_predictions
        np.testing.assert_allclose(predictions, np.concatenate(refits), atol=1e-5)


def test_flat_prior_gives_weighted_least_squares(data):
    features, target = FeatureTransform.fit_identity(data.x), TargetTransform.fit_identity(data.y)
    prior_sds = np.full(4, UNPENALIZED_PRIOR_SD)
    candidate = SplineCandidate(2, 1.0, features, Basis((0, 1), ((0, 1),)), target, prior_sds)
    fit = candidate.cross_validate(data, LeaveOneOut())
    design, roots = np.c_[np.ones(40), data.x, data.x.prod(axis=1)], np.sqrt(data.weights)
    expected = design @ np.linalg.lstsq(design * roots[:, None], data.y * roots)[0]
    np.testing.assert_allclose(fit.predictor.predict(data.x), expected, atol=1e-8)
    assert fit.effective_parameters == pytest.approx(4)


def test_inducing_points_reproduce_the_kernel_of_one_feature(data):
    data = build_dataset(data.x[:, 0], data.y - data.x[:, 1])
    candidate = propose_candidates(data, [GaussianProcessCandidate])[0]
    design = candidate.build_design(data.x)[:, len(candidate.prior_sds) :]
    covariance, kernel = design @ design.T, KERNELS["matern"](candidate.basis.radial.length_scales)
    expected = kernel(candidate.feature_transform.transform(data.x))
    np.testing.assert_allclose(covariance / covariance.max(), expected, atol=5e-3)


@pytest.mark.parametrize("design", ["case", "lattice", "replicates"])
def test_saved_kernel_holds_no_training_row(tmp_path, design):
    rng = np.random.default_rng(0)
    if design == "case":
        table = pd.read_csv(CASES / "private_rows.csv")
        x, y = table.drop(columns="y").to_numpy(), table["y"]
    else:
        lattice = np.mgrid[:12, :12].reshape(2, -1).T / 11
        x = lattice if design == "lattice" else np.repeat(rng.uniform(size=(40, 2)), 3, axis=0)
        y = np.sin(6 * x[:, 0] * x[:, 1]) + rng.normal(0, 0.05, len(x))
    fs.BestFit("kernel").fit(x, y).save(tmp_path / "model.json")
    for estimator in fs.load_model(tmp_path / "model.json").table_predictor.predictor.estimators:
        radial, z = estimator.basis.radial, estimator.feature_transform.transform(x)
        points, span = radial.inducing_points * radial.length_scales, np.ptp(z, axis=0)
        assert cdist(points / span, z / span, "chebyshev").min() > 1e-3


def test_predictors_survive_json(data):
    for candidate in propose_candidates(data):
        predictor, x = candidate.fit(data), 3 * data.x - 1
        restored = parse_predictor(json.loads(json.dumps(dump_predictor(predictor))))
        np.testing.assert_allclose(restored.predict(x), predictor.predict(x), atol=1e-9)
        np.testing.assert_allclose(restored.predict_variance(x), predictor.predict_variance(x))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda stack, _: stack.pop("weights"),
        lambda stack, _: stack["weights"].append(0.5),
        lambda stack, _: stack["estimators"].clear(),
        lambda _, ridge: ridge["covariance_root"].pop(),
        lambda _, ridge: ridge["coefficients"].pop(),
        lambda _, ridge: ridge["basis"].update(linear_columns=[7]),
        lambda _, ridge: ridge["feature_transform"].update(span="wide"),
        lambda _, ridge: ridge["feature_transform"].update(scale=[None, 1]),
    ],
)
def test_corrupted_stack_is_refused(data, tmp_path, corrupt):
    path = tmp_path / "model.json"
    fs.BestFit("spline").fit(data.x[:20], data.y[:20]).save(path)
    content = json.loads(path.read_text())
    corrupt(stack := content["predictor"]["stack"], stack["estimators"][0]["ridge"])
    path.write_text(json.dumps(content))
    with pytest.raises(fs.InputError, match=r"model\.json"):
        fs.load_model(path)


def compute_profiled_loss(covariance, y, dof):
    log_det = np.linalg.slogdet(covariance)[1]
    return dof / 2 * np.log(y @ np.linalg.solve(covariance, y)) + log_det / 2


def assert_expansion(loss, build_covariance, y, dof, hyperparameters):
    """Compare with finite differences of the loss and of the covariance, along 3 directions."""
    directions = np.random.default_rng(0).normal(size=(len(hyperparameters), 3))
    directions /= np.linalg.norm(directions, axis=0)

    def compute_jacobian(function):
        return approx_fprime(
            np.zeros(3), lambda step: function(hyperparameters * np.exp(directions @ step)), 1e-4
        )

    expansion = loss(hyperparameters, directions)
    gradient = compute_jacobian(lambda values: loss(values, directions).value)
    np.testing.assert_allclose(expansion.gradient, gradient, atol=5e-3)
    inverse = np.linalg.inv(build_covariance(hyperparameters))
    changes = compute_jacobian(lambda values: build_covariance(values) @ (inverse @ y))
    projector = inverse - np.outer(inverse @ y, inverse @ y) / (y @ inverse @ y)
    information = dof / (2 * y @ inverse @ y) * changes.T @ projector @ changes
    np.testing.assert_allclose(expansion.information, information, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_loss_is_the_marginal_likelihood(data, kernel):
    x, y = data.x, standardize_target(data.y, data.weights)
    loss, values = build_kernel_loss(x, x, data.y, data.weights, kernel), np.array([3, 0.5, 0.8, 2])

    def build_covariance(values):
        radial = values[0] * (KERNELS[kernel](values[2:])(x) + 1)
        return radial + values[1] * x @ x.T + np.diag(1 / data.weights)

    expected = compute_profiled_loss(build_covariance(values), y, 40)
    assert loss(values, np.eye(4)).value == pytest.approx(expected, abs=1e-5)
    assert_expansion(loss, build_covariance, y, 40, values)


@pytest.mark.parametrize("term_count", [2, 60, 100])
def test_ridge_loss_is_the_marginal_likelihood(data, term_count):
    rng, y = np.random.default_rng(1), standardize_target(data.y, data.weights)
    x = np.c_[data.x, rng.normal(size=(40, term_count - 2))]
    loss, directions = build_ridge_loss(x, data.y, data.weights), np.eye(term_count)

    def build_covariance(variances):  # a very wide prior frees the constant, at the cost of a row
        return x * variances @ x.T + 1e7 + np.diag(1 / data.weights)

    pair = rng.lognormal(-1, 2, (2, term_count))
    expected = [compute_profiled_loss(build_covariance(values), y, 39) for values in pair]
    actual = [loss(values, directions).value for values in pair]
    assert np.diff(actual) == pytest.approx(np.diff(expected), abs=1e-5)
    assert_expansion(loss, build_covariance, y, 39, pair[0])


@pytest.mark.parametrize("noise", [1, 0.1, 0.003])
@pytest.mark.parametrize("kernel", KERNELS)
def test_search_reaches_a_local_posterior_mode(data, kernel, noise):
    y = np.sin(2 * data.x[:, 0]) + np.random.default_rng(1).normal(0, noise, 40)
    loss, factor = build_kernel_loss(data.x, data.x, y, data.weights, kernel), 2 * np.eye(4)

    def compute_objective(latents):
        return loss(np.exp(factor @ latents), factor).value + latents @ latents / 2

    latents = np.log(find_map_hyperparameters(loss, np.zeros(4), factor)) / 2
    bounds = np.column_stack([latents - 0.5, latents + 0.5])
    lowest = minimize(compute_objective, latents, method="Nelder-Mead", bounds=bounds).fun
    # A draw from this posterior would be 2 above the mode on average.
    assert compute_objective(latents) < lowest + 1


@pytest.mark.parametrize("groups", [None, np.arange(12) // 3])
def test_fit_with_more_terms_than_rows_equals_the_gaussian_posterior(groups):
    rng = np.random.default_rng(0)
    x, new_x = rng.normal(size=(12, 60)), rng.uniform(-0.1, 0.1, (5, 60))
    data = build_dataset(x, x[:, 0] + rng.normal(size=12), weights=rng.uniform(0.5, 2, 12))
    data = replace(data, groups=groups)
    features, target = FeatureTransform.fit_identity(x), TargetTransform.fit_identity(data.y)
    prior_sds = np.r_[UNPENALIZED_PRIOR_SD, rng.uniform(0.1, 2, 60)]
    candidate = SplineCandidate(60, 1.0, features, Basis(tuple(range(60))), target, prior_sds)
    scheme = select_scheme(data)
    fit = candidate.cross_validate(data, scheme)
    refits = [predict_by_refit(candidate, data, rows) for rows, _ in scheme.iter_splits(data)]
    np.testing.assert_allclose(fit.out_of_fold_predictions, np.concatenate(refits), atol=1e-5)

    terms, new_terms = (np.c_[np.ones(len(v)), features.transform(v)] for v in (x, new_x))
    covariance = np.linalg.inv(terms.T * data.weights @ terms + np.diag(prior_sds**-2))
    means = new_terms @ covariance @ (data.weights * target.transform(data.y) @ terms)
    np.testing.assert_allclose(fit.predictor.predict(new_x), target.invert_transform(means), 1e-6)
    variances = np.diag(new_terms @ covariance @ new_terms.T)
    np.testing.assert_allclose(fit.predictor.predict_variance(new_x), variances, 1e-6)
    dof = np.trace(terms @ covariance @ terms.T * data.weights)
    assert fit.effective_parameters == pytest.approx(dof)


def test_shift_follows_the_skewness_of_each_column():
    rng = np.random.default_rng(0)
    with_outlier = np.r_[rng.normal(60, 1, 4999), 0]
    x = np.c_[
        rng.uniform(size=5000), rng.lognormal(0, 2, 5000), with_outlier, rng.integers(2, size=5000)
    ]
    uniform, skewed, normal, binary = FeatureTransform.fit_shifted_log(x).inverse_shift
    assert uniform == binary == 0 >= normal
    assert skewed >= 1000
    logs, z = np.log(x[:, 1]), FeatureTransform.fit_log(x, (1,)).transform(x)
    np.testing.assert_allclose(z[:, 1], (logs - logs.mean()) / logs.std())
