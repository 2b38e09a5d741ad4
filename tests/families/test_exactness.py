"""The polynomial solver against 300-digit arithmetic, on ill-conditioned problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import ExactFit

from fitsweep.core.arrays import Sample
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.limits import find_max_stable_degree
from fitsweep.families.polynomial.scoring import (
    compute_grid_mse,
    compute_penalised_coefficients,
    predict_grid,
)
from fitsweep.families.polynomial.solver import fit_grid
from fitsweep.families.polynomial.terms import find_exclusions
from fitsweep.sources.diabetes import load_diabetes

pytestmark = pytest.mark.slow

FORMS = [
    {"scale": scale, "intercept": intercept}
    for scale in ("minmax", "symmetric", "standard", "none")
    for intercept in ("free", "penalised", "none")
] + [{"basis": "legendre", "intercept": intercept} for intercept in ("free", "penalised")]


def draw_sine(rows, seed=0, low=0.0, high=1.0):
    rng = np.random.default_rng(seed)
    u = rng.uniform(0, 1, (rows, 1))
    return low + (high - low) * u, np.sin(6 * u[:, 0]) + 1 + 0.1 * rng.standard_normal(rows)


def assert_exact(x, y, n, degrees, alphas, rtol=1e-9, domain=None, **form):
    """Train on the first `n` rows, test on the others, and compare both errors with the oracle."""
    exclusions = find_exclusions(x)
    grid = PolynomialGrid(tuple(degrees), tuple(alphas), PolynomialForm(**form), exclusions, domain)
    fits = fit_grid(Sample.from_table(x[:n], y[:n]), grid)
    scored = compute_grid_mse([fits], Sample.from_table(x[n:], y[n:]), grid)[0]
    predicted = np.square(predict_grid(fits, x[n:].T, grid) - y[n:]).mean(axis=3)
    two_valued = [index for index, group in enumerate(exclusions) if group is not None]
    for cell in np.ndindex(grid.shape):
        degree, alpha = degrees[cell[0]], alphas[cell[1]]
        exact = ExactFit(x[:n], y[:n], degree, alpha, domain=domain, two_valued=two_valued, **form)
        test_mse = pytest.approx(exact.compute_mse(x[n:], y[n:]), rel=rtol)
        assert (scored[cell].item(), predicted[cell].item()) == (test_mse, test_mse), (
            degree,
            alpha,
        )
        train_mse = pytest.approx(exact.compute_mse(x[:n], y[:n]), rel=rtol, abs=1e-14 * y.var())
        assert fits.train_mse[cell].item() == train_mse, (degree, alpha)
    return fits


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_with_repeated_x_over_and_underdetermined(form):
    x, y = draw_sine(30, low=-3, high=9)
    assert_exact(np.round(x), y, 10, [0, 1, 4, 11], [0, 1e-6, 2], **form)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_with_collinear_constant_and_two_valued_features(form):
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 40, (2, 40)) / 4
    x = np.column_stack([a, b, a + 2 * b, rng.integers(1, 3, 40)])
    if form.get("intercept") != "none":
        x = np.column_stack([x, np.where(np.arange(40) < 25, 7.0, rng.integers(0, 9, 40))])
    assert_exact(x, a * b + rng.standard_normal(40), 25, [1, 2], [0, 0.1], **form)


@pytest.mark.parametrize(("n", "degrees"), [(10, [9, 12, 30]), (25, [15, 24, 30]), (50, [49])])
def test_degrees_at_and_above_interpolation(n, degrees):
    assert_exact(*draw_sine(n + 20), n, degrees, [0, 1e-8], scale="none")


def test_highly_overparameterized_legendre():
    assert_exact(
        *draw_sine(35), 15, [13, 14, 16, 40, 200], [0, 1e-3], domain=(0, 1), basis="legendre"
    )


def test_ridge_of_high_degree():
    assert_exact(*draw_sine(40), 20, [100], [1e-8, 1])


def test_unscaled_calendar_years():
    x, y = draw_sine(40, low=1980, high=2016)
    assert_exact(np.round(x), y, 20, [3, 9], [0, 1e-3, 10], rtol=1e-6, scale="none")


def test_ten_features_on_fewer_rows_than_terms():
    x, y = load_diabetes()
    fits = assert_exact(x[:45], y[:45], 25, [1, 2], [0, 0.01])
    assert fits.underdetermined[..., 0].tolist() == [[False, False], [True, False]]


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 14),
    degree=st.integers(0, 9),
    alpha=st.sampled_from([0, 1e-12, 1e-4, 1, 1e6]),
    offset=st.sampled_from([0, -1, 50]),
    width=st.sampled_from([1e-3, 1, 300]),
    form=st.sampled_from(FORMS),
)
def test_every_accepted_degree_is_accurate(seed, n, degree, alpha, offset, width, form):
    x, y = draw_sine(n + 6, seed, offset * width, (offset + 1) * width)
    stable_degree = find_max_stable_degree(
        PolynomialGrid((degree,), (alpha,), PolynomialForm(**form)), x, [n]
    )
    assert_exact(x, y, n, [stable_degree], [alpha], rtol=1e-6, **form)


@pytest.mark.parametrize("form", [{}, {"basis": "legendre"}, {"intercept": "penalised"}], ids=str)
def test_coefficients_match_the_oracle(form):
    x, y = draw_sine(8)
    grid = PolynomialGrid((3, 10), (0, 0.01), PolynomialForm(**form))
    coefficients = compute_penalised_coefficients(fit_grid(Sample.from_table(x, y), grid), grid)
    for degree, degree_slice in zip(grid.degrees, grid.degree_slices, strict=True):
        for index, alpha in enumerate(grid.alphas):
            exact = ExactFit(x, y, degree, alpha, **form).coefficients.astype(float)
            assert coefficients[index, degree_slice, 0] == pytest.approx(exact, rel=1e-8)


def test_a_sum_of_columns_rounded_to_decimals_counts_as_collinear():
    rng = np.random.default_rng(2)
    a, b = np.round(rng.uniform(0, 10, (2, 60)), 1)
    y = a + rng.standard_normal(60)

    def is_underdetermined(third):
        grid = PolynomialGrid((1,), (0,), PolynomialForm(), (None,) * 3)
        sample = Sample.from_table(np.column_stack([a, b, third]), y)
        return fit_grid(sample, grid).underdetermined.item()

    assert is_underdetermined(np.round(a + b + 2000, 1))
    assert not is_underdetermined(a + b + 1e-9 * rng.standard_normal(60))


def test_chunked_factorization_is_exact():
    assert_exact(*draw_sine(1100), 700, [6], [0, 1])
