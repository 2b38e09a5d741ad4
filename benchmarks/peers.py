"""The same studies implemented with other libraries, each in its fastest form.

Every `run_` function fits and scores all the cells of one seed, and returns their test MSE. Samples
are drawn and expanded once for each size, not for each fit.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from himalaya.kernel_ridge import solve_kernel_ridge_eigenvalues
from himalaya.ridge import solve_ridge_svd
from scipy.spatial.distance import cdist
from sklearn.linear_model import ridge_regression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

Array = np.ndarray
# The training terms and targets and the test terms and targets of each size, without a constant.
Problems = Iterator[tuple[Array, Array, Array, Array]]
Solver = Callable[[Array, Array, Array], Array]


def draw_sine(stream: int, n: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(stream)
    x = rng.uniform(0, 1, n)
    return x, np.sin(2 * np.pi * x) + 1 + 0.1 * rng.standard_normal(n)


def iter_sine_problems(seed: int, sizes: Sequence[int], max_degree: int) -> Problems:
    x, test_y = draw_sine(2 * seed + 1, 1000)
    test = np.vander(x, max_degree + 1, increasing=True)[:, 1:]
    for n in sizes:
        x, y = draw_sine(2 * seed, n)
        yield np.vander(x, max_degree + 1, increasing=True)[:, 1:], y, test, test_y


def build_table_problems(
    x: Array, y: Array, max_degree: int
) -> Callable[[int, Sequence[int], int], Problems]:
    powers = PolynomialFeatures(max_degree, include_bias=False).fit(x).powers_
    is_binary = [len(np.unique(column)) == 2 for column in x.T]
    powers = powers[(powers[:, is_binary] < 2).all(axis=1)]
    # Each term is a product of `max_degree` columns, of which the last one holds ones.
    factors = np.array(
        [[*np.repeat(range(len(p)), p), *[-1] * (max_degree - p.sum())] for p in powers]
    )

    def iter_problems(seed: int, sizes: Sequence[int], _: int) -> Problems:
        order = np.random.default_rng(seed).permutation(len(y))
        test = order[-(len(y) // 4) :]
        for n in sizes:
            rows = x[np.concatenate([order[:n], test])]
            feature_range = np.ptp(rows[:n], axis=0)
            scaled = (rows - rows[:n].min(axis=0)) / np.where(feature_range > 0, feature_range, 1)
            if x.shape[1] == 1:
                terms = np.vander(scaled[:, 0], max_degree + 1, increasing=True)[:, 1:]
            else:
                terms = np.vstack([scaled.T, np.ones(len(rows))])[factors].prod(axis=1).T
            yield terms[:n], y[order[:n]], terms[n:], y[test]

    return iter_problems


def solve_with_himalaya(x: Array, y: Array, alphas: Array) -> Array:
    return solve_ridge_svd(x, np.tile(y[:, None], len(alphas)), alpha=alphas, warn=False)


def solve_with_sklearn(x: Array, y: Array, alphas: Array) -> Array:
    targets = np.tile(y[:, None], len(alphas))
    coefficients = ridge_regression(x, targets, alphas, solver="svd", check_input=False)
    return coefficients.reshape(len(alphas), -1).T


def compute_ridge_path_mse(
    solve: Solver, problems: Problems, term_counts: Sequence[int], alphas: Array
) -> Array:
    """Solve all alphas in one call. `term_counts` has each degree's count, without the constant."""
    errors = []
    for train, y, test, test_y in problems:
        means, target_mean = train.mean(axis=0), y.mean()
        train, test, y, test_y = train - means, test - means, y - target_mean, test_y - target_mean
        for term_count in term_counts:
            coefficients = (
                solve(train[:, :term_count], y, alphas)
                if term_count
                else np.zeros((0, len(alphas)))
            )
            for terms, targets in ((train, y), (test, test_y)):
                residuals = terms[:, :term_count] @ coefficients - targets[:, None]
                mse = np.einsum("ij,ij->j", residuals, residuals) / len(targets)
            errors.append(mse)
    return np.reshape(errors, (-1, len(term_counts), len(alphas)))


def run_numpy_loop(seed: int, sizes: Sequence[int], degrees: Sequence[int], alphas: Array) -> Array:
    """Draw the sine's samples, solve the normal equations and predict, separately for each fit."""
    errors = np.empty((len(sizes), len(degrees), len(alphas)))
    for cell in np.ndindex(errors.shape):
        n, terms, alpha = sizes[cell[0]], degrees[cell[1]] + 1, alphas[cell[2]]
        samples = draw_sine(2 * seed, n), draw_sine(2 * seed + 1, 1000)
        (train, y), test = ((np.vander(x, terms, increasing=True), y) for x, y in samples)
        penalty = alpha * np.diag(np.arange(terms) > 0)
        try:
            coefficients = np.linalg.solve(train.T @ train + penalty, train.T @ y)
        except np.linalg.LinAlgError:
            coefficients = np.full(terms, np.nan)
        for design, targets in ((train, y), test):
            errors[cell] = np.mean((design @ coefficients - targets) ** 2)
    return errors


def run_himalaya_splines(build: Callable, cells: list, alphas: Array, seed: int) -> list[Array]:
    problems = (build(seed, n, knots) for n, knots in cells)
    return [
        compute_ridge_path_mse(solve_with_himalaya, [item], [item[0].shape[1]], alphas)
        for item in problems
    ]


def build_spline_problem(source: object, seed: int, n: int, knots: int) -> tuple[Array, ...]:
    """Build an equivalent ridge problem for `compute_ridge_path_mse`.

    The basis is transformed so that the penalty is the identity, and the unpenalised linear terms
    are projected out.
    """
    x, y, test_x, test_y = draw_trial(source, seed, n)
    all_x, inverse_differences = (
        np.vstack([x, test_x]),
        np.linalg.pinv(np.diff(np.eye(knots + 2), 2, axis=0)),
    )
    splines = SplineTransformer(knots, extrapolation="linear").fit(x).transform(all_x)
    penalised = (splines.reshape(len(all_x), -1, knots + 2) @ inverse_differences).reshape(
        len(all_x), -1
    )
    linear, residuals = np.c_[np.ones(len(all_x)), all_x], np.c_[penalised, np.r_[y, test_y]]
    residuals -= linear @ np.linalg.lstsq(linear[:n], residuals[:n])[0]
    return (
        residuals[:n, :-1].copy(),
        residuals[:n, -1].copy(),
        residuals[n:, :-1].copy(),
        residuals[n:, -1].copy(),
    )


@lru_cache(1)
def draw_trial(source: object, seed: int, n: int) -> tuple[Array, ...]:
    draw = source.draw([seed], [n])
    train, test = source.get_training_sample(draw, n), source.get_test_sample(draw)
    return train.x[0].T, train.y[0], test.x[0].T, test.y[0]


def standardize_trial(x: Array, y: Array, test_x: Array, test_y: Array) -> tuple[Array, ...]:
    means, sds, target_mean = x.mean(axis=0), x.std(axis=0), y.mean()
    return (x - means) / sds, y - target_mean, (test_x - means) / sds, test_y - target_mean


def run_himalaya_kernels(
    trial: tuple[Array, ...], lengths: Sequence[float], alphas: Array
) -> Array:
    """Fit Gaussian kernels, computing the distances only once."""
    x, y, test_x, test_y = standardize_trial(*trial)
    squared_distances, errors = [cdist(rows, x, "sqeuclidean") for rows in (x, test_x)], []
    for length in lengths:
        gram, cross_gram = (np.exp(item * (-0.5 / length**2)) for item in squared_distances)
        duals = solve_kernel_ridge_eigenvalues(gram, np.tile(y[:, None], len(alphas)), alphas)
        for kernel, targets in ((gram, y), (cross_gram, test_y)):
            mse = np.square(kernel @ duals - targets[:, None]).mean(axis=0)
        errors.append(mse)
    return np.ravel(errors)


def run_grid_search(trial: tuple[Array, ...], estimator: object, grid: dict) -> Array:
    """Run GridSearchCV on the trial's one split, with training scores and without a refit."""
    x, y, test_x, test_y = trial
    split = np.split(np.arange(len(y) + len(test_y)), [len(y)])
    search = GridSearchCV(
        estimator,
        grid,
        scoring="neg_mean_squared_error",
        cv=[split],
        refit=False,
        return_train_score=True,
    )
    return -search.fit(np.vstack([x, test_x]), np.r_[y, test_y]).cv_results_["mean_test_score"]
