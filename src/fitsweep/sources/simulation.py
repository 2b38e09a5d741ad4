"""Samples from the user's own generator, with any features, design and noise."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Sample
from fitsweep.core.checks import MAX_ROWS, check_finite_range, check_integer, check_number
from fitsweep.core.errors import InputError
from fitsweep.sources.keywords import KeywordFunction
from fitsweep.sources.source import NOISE_MSE, Draw, Source
from fitsweep.sources.truth_check import check_truth

Arguments = dict[str, Any]
# Bias and variance are averaged over the first number of rows. The second validates `truth`.
_REPRESENTATIVE_ROWS, _NOISE_ROWS = 2000, 50_000
_MAX_PILOT_DRAWS = 200
# Generators seeded with [index, stream] are independent of those of the samples, 2 s and 2 s + 1.
_PILOT_STREAM, _SETUP_STREAM, _PILOT_SETUP_STREAM = 1, 2, 3


class Simulation(Source):
    """A user-defined data-generating process.

    Seed s trains on `default_rng(2 s)`, restarted for each size, and tests on `default_rng(2 s +
    1)`. Each function also receives, by keyword, the factors and setup values that its signature
    names.

    Parameters
    ----------
    draw
        draw(rng, n) returns X, (n, features) or (n,), and y, (n,), using only `rng` for randomness.
    truth
        truth(X) returns the mean of y at X. It separates bias from noise.
    n_test
        The number of test rows of each seed.
    setup
        setup(rng) returns a dict of values that the training and test rows of one trial share, such
        as random coefficients.
    """

    def __init__(
        self,
        draw: Callable[..., tuple[Any, Any]],
        truth: Callable[..., Any] | None = None,
        n_test: int = 1000,
        setup: Callable[..., Mapping[str, Any]] | None = None,
    ) -> None:
        self.n_test = check_integer(n_test, "n_test", 1, MAX_ROWS)
        self._draw = KeywordFunction(draw, 2, "draw")
        self._truth = None if truth is None else KeywordFunction(truth, 1, "truth")
        self._setup = None if setup is None else KeywordFunction(setup, 1, "setup")
        self._functions = list(filter(None, [self._draw, self._truth, self._setup]))
        self.has_setup = setup is not None
        self._initialize_if_complete()

    def draw(self, seeds: Sequence[int], n_train: Sequence[int]) -> Draw:
        arguments = [self.get_trial_arguments(seed) for seed in seeds]
        train_streams, test_streams = ([2 * seed + offset for seed in seeds] for offset in (0, 1))
        draw: Draw = {}
        for n in n_train:
            x, y = self._draw_samples(train_streams, n, arguments)
            draw |= {f"train_x_{n}": x, f"train_y_{n}": y}
        x, y = self._draw_samples(test_streams, self.n_test, arguments)
        draw |= {"test_x": x, "test_y": y}
        if self._truth:
            draw[NOISE_MSE] = np.square(y - self._compute_means(x, arguments)).mean(axis=1)
        return draw

    def get_training_sample(self, draw: Draw, n_train: int) -> Sample:
        return Sample(draw[f"train_x_{n_train}"], draw[f"train_y_{n_train}"])

    def get_test_sample(self, draw: Draw) -> Sample:
        return Sample(draw["test_x"], draw["test_y"])

    def check_can_draw(self, seeds: Sequence[int], n_train: int) -> None:
        if not self._is_reproducible():
            raise InputError(
                "gives other samples than when the Simulation was made, which measured its design "
                "and noise. Make a new Simulation after changing a variable that it reads.",
                "draw",
            )

    def evaluate_truth(self, x: Array) -> Array:
        return self._call_truth(x, self._factors)

    def get_trial_arguments(self, seed: int) -> Arguments:
        return self._call_setup([seed, _SETUP_STREAM])

    def _initialize(self) -> None:
        if self._setup:
            self._setup.check_arguments(self._factors)
        available = self._call_setup([0, _PILOT_SETUP_STREAM])
        for function in self._functions:
            function.check_arguments(available)
        self._reference = reference_x, _ = self._draw_reference()
        if not self._is_reproducible():
            functions = "or setup " * self.has_setup
            raise InputError(
                f"{functions}gave two different samples for one seed, so no result could be "
                "reproduced. Take all its random numbers from the rng that it is given.",
                "draw",
            )
        self._is_flat, self._feature_count = reference_x.ndim == 1, reference_x.size // self.n_test
        names = tuple(f"x{index}" for index in range(self._feature_count))
        self.feature_names = names if len(names) > 1 else ("x",)
        self._run_pilot()

    def _run_pilot(self) -> None:
        """Draw extra samples to set `x` and `y`, to validate `truth` and to estimate `noise`."""
        row_count = _NOISE_ROWS if self._truth else _REPRESENTATIVE_ROWS
        indices = range(min(row_count // self.n_test + 2, _MAX_PILOT_DRAWS))
        arguments = [self._call_setup([index, _PILOT_SETUP_STREAM]) for index in indices]
        x, y = self._draw_samples([[i, _PILOT_STREAM] for i in indices], self.n_test, arguments)
        columns = [*x.swapaxes(0, 1), y]
        for name, values in zip((*self.feature_names, "y"), columns, strict=True):
            check_finite_range(values.ravel(), f"The drawn {name}")
        # The rows of a draw may be sorted, so the leading ones are not representative.
        rows = np.random.default_rng(0).permutation(y.size)[:_REPRESENTATIVE_ROWS]
        self.x, self.y = x[rows // self.n_test, :, rows % self.n_test], y.ravel()[rows]
        means = self._compute_means(x, arguments) if self._truth else None
        is_constant = (x == x[0]).all() and (y == y[0]).all()
        if is_constant and (means is None or not np.allclose(y, means, 1e-12, 0)):
            raise InputError(
                "gave the same sample for different seeds, so all standard errors would be 0. Take "
                "its random numbers from the rng that it is given, and set no seed in it.",
                "draw",
            )
        if means is not None:
            self._set_noise(x, y, means)

    def _set_noise(self, x: Array, y: Array, means: Array) -> None:
        check_truth(x.swapaxes(1, 2), y, means, self.feature_names)
        self.noise, self.is_noise_estimated = float(np.sqrt(np.square(y - means).mean())), True

    def _draw_reference(self) -> tuple[Array, Array]:
        arguments = self._call_setup([0, _PILOT_SETUP_STREAM])
        return self._call_draw([0, _PILOT_STREAM], self.n_test, arguments)

    def _is_reproducible(self) -> bool:
        return all(map(np.array_equal, self._reference, self._draw_reference()))

    def _draw_samples(
        self, streams: Sequence[Any], n: int, arguments: Sequence[Arguments]
    ) -> tuple[Array, Array]:
        """Return x, (streams, features, n), and y, (streams, n)."""
        x, y = np.empty((len(streams), self._feature_count, n)), np.empty((len(streams), n))
        for index, stream in enumerate(streams):
            rows, y[index] = self._call_draw(stream, n, arguments[index])
            if rows.size != x[index].size:
                raise InputError(
                    f"gave X of shape {rows.shape} for n = {n}, but {self._feature_count} features "
                    "before. Give the same features every time.",
                    "draw",
                )
            x[index] = rows.T
        return x, y

    def _compute_means(self, x: Array, arguments: Sequence[Arguments]) -> Array:
        """Evaluate each trial's truth on x, (trials, features, rows)."""
        return np.array(list(map(self._call_truth, x.swapaxes(1, 2), arguments)))

    def _call_setup(self, stream: list[int]) -> Arguments:
        """Return the factors together with the values of `setup`."""
        if self._setup is None:
            return self._factors
        advice = "It must take a numpy Generator, and return a dict of values by name."
        try:
            values = self._setup(np.random.default_rng(stream), keywords=self._factors)
        except Exception as error:
            problem = f"failed ({type(error).__name__}: {error}). {advice}"
            raise InputError(problem, "setup") from error
        if not isinstance(values, Mapping):
            raise InputError(f"returned a {type(values).__name__}. {advice}", "setup")
        for name in values:
            if name in self._factors and name not in self._setup.names:
                raise InputError(f"returns {name!r}, which hides that factor. Rename one.", "setup")
        return {**self._factors, **values}

    def _call_draw(self, stream: Any, n: int, arguments: Arguments) -> tuple[Array, Array]:
        try:
            sample = self._draw(np.random.default_rng(stream), n, keywords=arguments)
            x, y = (np.array(part, dtype=float) for part in sample)
        except Exception as error:
            raise InputError(
                f"failed for n = {n} ({type(error).__name__}: {error}). It must take a numpy "
                "Generator and n, and return X and y as numbers.",
                "draw",
            ) from error
        if x.ndim not in (1, 2) or len(x) != n or not x.size or y.shape not in ((n,), (n, 1)):
            raise InputError(
                f"gave X of shape {x.shape} and y of shape {y.shape} for n = {n}. Give n rows of X "
                "and n values of y.",
                "draw",
            )
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise InputError(f"gave NaN or infinity for n = {n}. Give finite numbers.", "draw")
        return x, y.ravel()

    def _call_truth(self, x: Array, arguments: Arguments) -> Array:
        assert self._truth is not None
        try:
            with np.errstate(all="ignore"):
                values = self._truth(x.flatten() if self._is_flat else x.copy(), keywords=arguments)
            values = np.asarray(values, dtype=float).reshape(len(x))
        except Exception as error:
            raise InputError(
                f"failed on {len(x):,} rows ({type(error).__name__}: {error}). It must take an "
                "array like the X that draw gives, and return one number for each row.",
                "truth",
            ) from error
        if not (is_finite := np.isfinite(values)).all():
            problem = f"gives {values[~is_finite][0]} at X = {x[~is_finite][0]}. It must be finite."
            raise InputError(problem, "truth")
        return values


class Friedman(Simulation):
    """Friedman's first function (1991), of features that are uniform on [0, 1].

    y = 10 sin(pi x0 x1) + 20 (x2 - 0.5)² + 10 x3 + 5 x4 + noise.

    Parameters
    ----------
    noise
        The standard deviation of the Gaussian noise.
    n_features
        At least 5. Those after the fifth are irrelevant to y.
    n_test
        The number of test rows of each seed.
    """

    def __init__(self, noise: float = 1.0, n_features: int = 10, n_test: int = 1000) -> None:
        self._noise_sd = check_number(noise, "noise", 0, 1e50)
        n_features = check_integer(n_features, "n_features", 5, 999)
        draw = partial(_draw_friedman, self._noise_sd, n_features)
        super().__init__(draw, evaluate_friedman, n_test)

    def _set_noise(self, x: Array, y: Array, means: Array) -> None:
        self.noise = self._noise_sd


def evaluate_friedman(x: Array) -> Array:
    """Evaluate Friedman's first function.

    Parameters
    ----------
    x
        (rows, at least 5 features).
    """
    x0, x1, x2, x3, x4 = x.T[:5]
    return 10 * np.sin(np.pi * x0 * x1) + 20 * (x2 - 0.5) ** 2 + 10 * x3 + 5 * x4


def _draw_friedman(
    noise: float, n_features: int, rng: np.random.Generator, n: int
) -> tuple[Array, Array]:
    x = rng.random((n, n_features))
    return x, evaluate_friedman(x) + noise * rng.standard_normal(n)
