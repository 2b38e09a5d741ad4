"""Kernel ridge against scikit-learn's."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler
from studies import draw_trial

import fitsweep as fs


def build_weighted_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3)) * [1, 1e3, 1e-3]
    return fs.Table(
        x, np.sin(x[:, 0]) + 50, rng.integers(0, 20, 80), weights=rng.uniform(0.1, 3, 80)
    )


@pytest.mark.parametrize("kernel", ["matern", "gaussian"])
@pytest.mark.parametrize("alphas", [[1e-5, 0.3], [0, 0.01]])
@pytest.mark.parametrize(
    "source", [fs.Sine(n_test=2000), build_weighted_table()], ids=["sine", "table"]
)
def test_errors_match_sklearn_kernel_ridge(source, alphas, kernel):
    family = fs.models.Kernel([0.4, 3], alphas, kernel)
    for trial in fs.sweep(source, model=family, n_train=40, seeds=[3]).trials().itertuples():
        if trial.alpha == 0:
            continue  # it only forces the eigendecomposition for the other alpha
        train, test = draw_trial(source, trial.seed, 40)
        (x, y, weights), scaler = train, StandardScaler().fit(train[0])
        kernel_function = Matern(trial.length, nu=1.5) if kernel == "matern" else RBF(trial.length)
        x, target_mean = scaler.transform(x), np.average(y, weights=weights)
        fit = KernelRidge(trial.alpha, kernel="precomputed").fit(
            kernel_function(x), y - target_mean, weights
        )
        for actual, (rows, targets, row_weights) in (
            (trial.train_mse, train),
            (trial.test_mse, test),
        ):
            residuals = (
                target_mean + fit.predict(kernel_function(scaler.transform(rows), x)) - targets
            )
            assert actual == pytest.approx(np.average(residuals**2, weights=row_weights), rel=1e-8)


def test_alpha_zero_interpolates_the_means_of_replicates():
    def draw(rng, n):
        return np.arange(n) // 2, np.arange(n) % 2 + np.arange(n) // 2 + rng.random()

    result = fs.sweep(
        fs.Simulation(draw, n_test=10), model=fs.models.Kernel(1, 0), n_train=10, seeds=2
    )
    assert result.summary().loc[0, ["train_mse_mean", "underdetermined"]].tolist() == pytest.approx(
        [0.25, 1]
    )


@pytest.mark.parametrize(
    ("arguments", "n_train", "message"),
    [
        ((1, 1), 100_000, "n_train has 100000.*400.0 GB.*at most 5,000 rows"),
        ((0, 1), 10, "lengths has 0"),
        ((1, 1, "gauss"), 10, "Did you mean 'gaussian'"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, n_train, message):
    with pytest.raises(fs.InputError, match=message):
        fs.sweep(fs.Sine(), model=fs.models.Kernel(*arguments), n_train=n_train)
