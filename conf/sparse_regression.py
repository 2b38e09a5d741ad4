"""A sparse linear model with correlated Gaussian features, for conf/study/lasso_ridge.yaml."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import toeplitz
from sklearn.base import BaseEstimator
from sklearn.metrics import f1_score

Array = NDArray[np.float64]


def draw_coefficients(
    rng: np.random.Generator, feature_count: int, nonzero_count: int
) -> dict[str, Array]:
    """Set `nonzero_count` randomly placed coefficients to 1, and the rest to 0."""
    return {"beta": 1.0 * (rng.permutation(feature_count) < nonzero_count)}


def draw_sample(
    rng: np.random.Generator, n: int, beta: Array, snr: float, rho: float
) -> tuple[Array, Array]:
    """Draw `n` rows with corr(x_i, x_j) = rho^|i - j| and var(X beta) / var(noise) = `snr`."""
    covariance = toeplitz(float(rho) ** np.arange(len(beta)))
    X = rng.normal(size=(n, len(beta))) @ np.linalg.cholesky(covariance).T
    noise_sd = np.sqrt(beta @ covariance @ beta / snr)
    return X, X @ beta + noise_sd * rng.normal(size=n)


def compute_truth(X: Array, beta: Array) -> Array:
    return X @ beta


def compute_support_f1(
    y_true: Array, y_pred: Array, estimator: BaseEstimator, beta: Array
) -> float:
    """Compute the F1 score of the estimated nonzero coefficients against the true ones."""
    return f1_score(beta != 0, estimator.coef_ != 0)
