"""Blocked QR, ridge regression by bidiagonalization, and the error bounds that guard it."""

import numpy as np
import pytest
from oracle import ExactFit, solve_positive_definite, to_mpf

from fitsweep.core.arrays import Sample
from fitsweep.families.bidiagonal import solve_ridge_path
from fitsweep.families.householder import update_r_factor
from fitsweep.families.polynomial import solver
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.scoring import compute_grid_mse

ALPHAS = (0, 1e-14, 1e-6, 0.01, 1e4)


@pytest.mark.parametrize("column_count", [1, 3, 4, 9, 14, 23])
@pytest.mark.parametrize("row_count", [1, 7, 50])
def test_r_factor_update_preserves_the_gram_matrix(column_count, row_count):
    rng = np.random.default_rng(0)
    r = np.triu(rng.normal(size=(column_count, column_count)))
    columns = rng.normal(size=(column_count, row_count + 3))
    columns[2::5], r[:, 2::5] = 0, 0
    stacked = np.vstack([r, columns[:, :row_count].T])
    update_r_factor(r, columns, row_count)
    np.testing.assert_allclose(r.T @ r, stacked.T @ stacked, atol=1e-12)
    assert not np.tril(r, -1).any()


@pytest.mark.parametrize(
    ("row_count", "term_count"), [(1, 1), (1, 6), (6, 1), (8, 8), (9, 17), (30, 13)]
)
@pytest.mark.parametrize("rank", [2, 99])
def test_ridge_path_matches_the_oracle(row_count, term_count, rank):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(row_count, rank)) @ rng.normal(size=(rank, term_count)) / rank**0.5
    y, alphas = rng.normal(size=row_count), np.array([0.01, 0.1, 1, 10, 1e9])
    coefficients, rss, bound = solve_ridge_path(x.T, y, alphas)
    exact_x, exact_y = to_mpf(x), to_mpf(y)
    for index, alpha in enumerate(alphas):
        gram = exact_x.T @ exact_x + alpha * np.eye(term_count)
        expected = solve_positive_definite(gram, exact_x.T @ exact_y)
        assert coefficients[index] == pytest.approx(expected.astype(float), rel=1e-10, abs=0)
        assert rss[index] == pytest.approx(float(sum((exact_x @ expected - exact_y) ** 2)), 1e-10)
    smallest = np.linalg.svd(x, compute_uv=False)[-1]
    assert smallest / term_count**0.5 - 1e-14 <= bound <= smallest + 1e-14


def draw_features(kind):
    rng = np.random.default_rng(2)
    x = rng.integers(0, 1024, (50, 4)) / 1024
    y = x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(0, 0.1, 50)
    if kind == "collinear":
        x[:, 3] = x[:, 0] + x[:, 1]
    elif kind == "nearly collinear":
        x[:, 3] = x[:, 0] + rng.normal(0, 0.001, 50)
    elif kind == "constant":
        x[:40, 1] = 0.5
    elif kind == "repeated rows":
        x[:40] = x[np.arange(40) % 6]
    elif kind == "offset":
        x += 300
    elif kind == "mixed units":
        x *= [1e-3, 1, 1, 1e3]
    return x, y


def fit_with_break_even(monkeypatch, alpha_count, sample, grid):
    monkeypatch.setattr(solver, "estimate_break_even_alphas", lambda _: float(alpha_count))
    return solver.fit_grid(sample, grid)


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [9, 40])
@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("independent", {}),
        ("independent", {"basis": "legendre"}),
        ("independent", {"intercept": "none"}),
        ("collinear", {}),
        ("collinear", {"intercept": "penalised", "scale": "standard"}),
        ("nearly collinear", {}),
        ("constant", {}),
        ("repeated rows", {}),
        ("offset", {"scale": "none"}),
        ("mixed units", {"scale": "none"}),
    ],
    ids=str,
)
def test_polynomials_are_as_accurate_as_with_rotations(monkeypatch, kind, form, row_count):
    x, y = draw_features(kind)
    train, test = (x[:row_count], y[:row_count]), (x[40:], y[40:])
    grid = PolynomialGrid((0, 1, 2), ALPHAS, PolynomialForm(**form), (None,) * 4)
    exact = [ExactFit(*train, d, alpha, **form) for d in grid.degrees for alpha in ALPHAS]
    expected = np.array([[fit.compute_mse(*rows) for fit in exact] for rows in (train, test)])
    errors = []
    for alpha_count in (np.inf, 1):
        fits = fit_with_break_even(monkeypatch, alpha_count, Sample.from_table(*train), grid)
        actual = fits.train_mse, compute_grid_mse([fits], Sample.from_table(*test), grid)[0]
        errors.append(np.abs(np.reshape(actual, expected.shape) - expected) / (expected + 1e-5))
    rotation_errors, guarded_errors = errors
    np.testing.assert_array_less(guarded_errors, 1e-9)
    np.testing.assert_array_less(guarded_errors, 2 * rotation_errors + 1e-12)
    assert fits.in_penalised_basis.any() == (form.get("scale") != "none")


def test_only_alphas_with_a_large_error_bound_use_rotations(monkeypatch):
    sample = Sample.from_table(*draw_features("nearly collinear"))
    grid = PolynomialGrid((2,), ALPHAS, PolynomialForm(), (None,) * 4)
    for alpha_count, expected in (1, [0, 0, 1, 1, 1]), (4, [0] * 5):
        fits = fit_with_break_even(monkeypatch, alpha_count, sample, grid)
        assert fits.in_penalised_basis.ravel().tolist() == expected


def test_weighted_block_of_seeds_agrees_with_rotations(monkeypatch):
    rng = np.random.default_rng(3)
    x, y = rng.random((5, 9, 300)), rng.random((5, 300))
    weights = rng.integers(0, 4, y.shape).astype(float)
    weights[0, 30:] = 0
    sample = Sample(x, y, weights=weights)
    grid = PolynomialGrid((1, 2), (0, 0.01, 0.1, 1, 10), PolynomialForm(), (None,) * 9)
    fits = solver.fit_grid(sample, grid)
    expected = fit_with_break_even(monkeypatch, np.inf, sample, grid)
    assert fits.in_penalised_basis.all()
    np.testing.assert_allclose(fits.train_mse, expected.train_mse, rtol=1e-12)
    np.testing.assert_array_equal(fits.underdetermined, expected.underdetermined)
    rescored = compute_grid_mse([fits], sample, grid)[0]
    np.testing.assert_allclose(rescored, expected.train_mse, rtol=1e-12, atol=1e-25)
