import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

import fitsweep as fs
from fitsweep.sources.simulation import evaluate_friedman


def evaluate_sine(x):
    return np.sin(2 * np.pi * x) + 1


def draw_sine(rng, n):
    x = rng.uniform(0, 1, n)
    return x, evaluate_sine(x) + 0.1 * rng.standard_normal(n)


def draw_plane(rng, n):
    x = rng.normal(size=(n, 4))
    return x, x.sum(axis=1) + 2 * rng.normal(size=n)


@pytest.mark.slow
def test_simulated_sine_matches_the_built_in_source():
    simulated, built_in = (
        fs.sweep(source, [1, 3], [0, 0.01], [15, 40], 200)
        for source in (fs.Simulation(draw_sine, evaluate_sine), fs.Sine())
    )
    pd.testing.assert_frame_equal(simulated.trials(), built_in.trials(), rtol=1e-10)
    pd.testing.assert_frame_equal(simulated.bias_variance(), built_in.bias_variance(), rtol=0.15)


@pytest.mark.slow
def test_least_squares_variance_matches_closed_form():
    source = fs.Simulation(draw_plane, lambda x: x.sum(axis=1), n_test=100)
    components = fs.sweep(source, 1, 0, 30, 1500).bias_variance().iloc[0]
    # With p Gaussian features and a constant, the error is noise (1 + 1 / n) (n - 2) / (n - p - 2).
    assert components["variance"] == pytest.approx(4 * (31 / 30 * 28 / 24 - 1), rel=0.05)
    assert components["bias2"] < 1e-20
    assert components["noise"] == pytest.approx(4, rel=0.03)


def test_unknown_truth_gives_only_bias_plus_noise():
    components = fs.sweep(fs.Simulation(draw_plane), 1, 0, 30, 200).bias_variance().iloc[0]
    assert components[["bias2", "noise"]].isna().all()
    assert components["bias2_plus_noise"] == pytest.approx(4, rel=0.03)


def test_friedman_function_matches_sklearn():
    x, y = make_friedman1(50, random_state=0)
    np.testing.assert_allclose(evaluate_friedman(x), y)
    source = fs.Friedman(noise=3, n_features=6)
    assert (source.y - evaluate_friedman(source.x)).std() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("draw", "truth", "message"),
    [
        (lambda rng, n: draw_sine(np.random.default_rng(), n), None, "from the rng"),
        (lambda rng, n: draw_sine(rng, 7), None, r"X of shape \(7,\).*n = 1000"),
        (lambda rng, n: (np.ones(n), np.full(n, np.nan)), None, "NaN or infinity"),
        (lambda n: n, None, "draw failed.*TypeError"),
        (draw_plane, evaluate_sine, "truth failed.*one number for each row"),
    ],
)
def test_invalid_generators_are_rejected(draw, truth, message):
    with pytest.raises(fs.InputError, match=message):
        fs.Simulation(draw, truth)


def test_bias_covers_the_whole_design_when_rows_are_sorted():
    def draw(rng, n):
        x = np.linspace(0, 1, n)
        return x, x**3 + 0.1 * rng.normal(size=n)

    source = fs.Simulation(draw, lambda x: x**3, n_test=10_000)
    bias2 = fs.sweep(source, 0, n_train=500, seeds=2).bias_variance()["bias2"].item()
    assert bias2 == pytest.approx(1 / 7 - 1 / 16, rel=0.1)


def test_mutated_closure_variable_is_detected():
    slope = 1
    line = fs.Synthetic(lambda x: slope * x)
    simulation = fs.Simulation(lambda rng, n: (np.arange(n), slope * rng.random(n)))
    results = [fs.sweep(source, 1, n_train=9, seeds=3) for source in (line, simulation)]
    slope = 2
    for result in results:
        with pytest.raises(fs.InputError, match="other samples than it did in the sweep"):
            result.bias_variance()
    with pytest.raises(fs.InputError, match="Make a new Simulation"):
        fs.sweep(simulation, 1, n_train=9)


def test_constant_draw_is_rejected_unless_noise_free():
    with pytest.raises(fs.InputError, match="same sample for different seeds"):
        fs.Simulation(lambda rng, n: make_friedman1(n, noise=1, random_state=0), evaluate_friedman)
    assert (
        fs.Simulation(
            lambda rng, n: (x := np.linspace(0, 1, n), evaluate_sine(x)), evaluate_sine
        ).noise
        == 0
    )


def test_truth_with_a_constant_offset_is_rejected():
    def draw_skewed(rng, n):
        x = rng.random(n)
        return x, x + rng.exponential(size=n)

    with pytest.raises(fs.InputError, match=r"truth is not the mean of y.*averages 1"):
        fs.Simulation(draw_skewed, lambda x: x)
    assert fs.Simulation(draw_skewed, lambda x: x + 1).noise == pytest.approx(1, rel=0.03)
    random_intercept = fs.Simulation(
        lambda rng, n: (x := rng.random(n), x + rng.normal()), lambda x: x
    )
    assert random_intercept.noise == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize(
    ("omitted_term", "region"),
    [
        (lambda x: 0.3 * x[:, 2], "x2 is -"),
        (lambda x: 0.3 * (x[:, 1] ** 2 - 1), "x1 is -"),
        (lambda x: 0.3 * x[:, 1] * x[:, 2], "x1 and x2 are both high"),
        (lambda x: 0.2 * x[:, 0], r"truth\(X\) is -"),
    ],
)
def test_truth_that_omits_a_centered_term_is_rejected(omitted_term, region):
    def draw(rng, n):
        x = rng.normal(size=(n, 3))
        return x, x[:, 0] + omitted_term(x) + rng.normal(size=n)

    with pytest.raises(fs.InputError, match=f"truth is not the mean of y.* where {region}"):
        fs.Simulation(draw, lambda x: x[:, 0])


@pytest.mark.parametrize("n_test", [5, 1000])
@pytest.mark.parametrize(
    "draw_noise",
    [
        lambda rng, x: rng.standard_t(2.1, len(x)),
        lambda rng, x: rng.lognormal(0, 1.5, len(x)) - np.exp(1.125),
        lambda rng, x: np.exp(2 * x) * rng.normal(size=len(x)),
        lambda rng, x: x * rng.normal(),
        lambda rng, x: rng.binomial(1, 0.002, len(x)) - 0.002,
    ],
)
def test_correct_truth_is_accepted_with_any_noise(draw_noise, n_test):
    def draw(rng, n):
        x = rng.normal(size=(n, 3))
        return x, x[:, 0] + draw_noise(rng, x[:, 1])

    assert fs.Simulation(draw, lambda x: x[:, 0], n_test).noise > 0


def draw_heavy_tailed(rng, n):
    x = rng.normal(size=(n, 2))
    return x, x[:, 0] + rng.standard_t(3, n)


def draw_with_sd(rng, n, sd):
    x = rng.normal(size=(n, 2))
    return x, x[:, 0] + sd * rng.normal(size=n)


@pytest.mark.parametrize(
    ("draw", "setup", "expected"),
    [(draw_heavy_tailed, None, 3), (draw_with_sd, lambda rng: {"sd": rng.uniform(0.1, 3)}, 3.103)],
)
def test_noise_variance_is_estimated_from_all_test_rows(draw, setup, expected):
    source = fs.Simulation(draw, lambda x: x[:, 0], n_test=200, setup=setup)
    result = fs.sweep(source, 1, 0, 500, 1000)
    noise, cell = result.bias_variance()["noise"].item(), result.summary().iloc[0]
    assert noise == pytest.approx(cell["test_mse_mean"] - cell["excess_mse_mean"], rel=1e-12)
    assert noise == pytest.approx(expected, rel=0.06)


def test_known_noise_variance_is_not_estimated():
    result = fs.sweep(fs.Friedman(noise=3, n_test=20), 1, 0, 30, 3)
    assert result.bias_variance()["noise"].item() == 9
