"""Synthetic sources: a known function of one feature, plus noise."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Literal, get_args

import numpy as np

from fitsweep.core.arrays import Array, Domain, Sample
from fitsweep.core.checks import MAX_ROWS, check_finite_range, check_integer, check_number
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.sources.keywords import KeywordFunction
from fitsweep.sources.source import NOISE_MSE, Draw, Source

NoiseKind = Literal["gaussian", "heavy", "growing"]
_HEAVY_DEGREES_OF_FREEDOM = 3
# Drawing makes many short calls, so concurrent threads would only contend for the GIL.
_DRAW_LOCK = Lock()


class Synthetic(Source):
    """y = function(x) + noise, with x uniform on the domain.

    Parameters
    ----------
    function
        Maps a 1-D array of x to as many values. It also receives, by keyword, the factors that its
        signature names.
    domain
        The lowest and the highest x.
    noise
        The standard deviation of the noise, averaged over the domain.
    n_test
        The number of test rows of each seed.
    noise_kind
        "gaussian"; "heavy", Student's t with 3 degrees of freedom; or "growing", Gaussian with an
        SD that rises linearly from 0 along the domain.
    """

    feature_names = ("x",)
    domain: Domain
    noise: float

    def __init__(
        self,
        function: Callable[..., Array],
        domain: Sequence[float] = (0.0, 1.0),
        noise: float = 0.1,
        n_test: int = 1000,
        noise_kind: NoiseKind = "gaussian",
    ) -> None:
        bounds = [check_number(end, "domain", -1e60, 1e60) for end in domain]
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise InputError(f"is {bounds}. Give the lowest x and then a higher one.", "domain")
        if noise_kind not in get_args(NoiseKind):
            advice = suggest_names(str(noise_kind), get_args(NoiseKind))
            raise InputError(f"is {noise_kind!r}. {advice}", "noise_kind")
        self.domain, self.noise_kind = (bounds[0], bounds[1]), noise_kind
        self._functions = [KeywordFunction(function, 1, "function")]
        self.noise = check_number(noise, "noise", 0, 1e60)
        self.n_test = check_integer(n_test, "n_test", 1, MAX_ROWS)
        self.x = bounds[0] + (bounds[1] - bounds[0]) * (np.arange(512)[:, None] + 0.5) / 512
        check_finite_range(self.x[:, 0], "domain")
        self._initialize_if_complete()

    def _initialize(self) -> None:
        self._functions[0].check_arguments(self._factors)
        self.y = self.evaluate_function(self.x[:, 0])
        check_finite_range(np.abs(self.y) + self.noise, "function")

    def evaluate_function(self, x: Array) -> Array:
        """Evaluate the true function, or raise InputError where it is not finite.

        Parameters
        ----------
        x
            Values of any shape.
        """
        values = self._call_function(x)
        if not (is_finite := np.isfinite(values)).all():
            raise InputError(
                f"gives {values[~is_finite][0]} at x = {x[~is_finite][0]:g}. Choose a domain "
                "on which it is finite.",
                "function",
            )
        return values

    def evaluate_truth(self, x: Array) -> Array:
        return self.evaluate_function(x[:, 0])

    def _call_function(self, x: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                # flatten copies, since the function may modify its argument.
                values = self._functions[0](x.flatten(), keywords=self._factors)
            return np.broadcast_to(np.asarray(values, dtype=float), x.size).reshape(x.shape)
        except Exception as error:
            raise InputError(
                f"failed on an array of x ({type(error).__name__}: {error}). It must take "
                "a numpy array and return one number for each entry.",
                "function",
            ) from error

    def draw(self, seeds: Sequence[int], n_train: Sequence[int]) -> Draw:
        with _DRAW_LOCK:
            train = self._draw_unit_variates([2 * seed for seed in seeds], n_train)
            test = self._draw_unit_variates([2 * seed + 1 for seed in seeds], [self.n_test])
        x, targets, _ = self._transform_variates(*train)
        test_x, (test_y,), truth = self._transform_variates(*test)
        residuals = test_y - truth
        noise_mse = np.vecdot(residuals, residuals) / self.n_test
        by_size = {f"train_y_{n}": y for n, y in zip(n_train, targets, strict=True)}
        return {"train_x": x, **by_size, "test_x": test_x, "test_y": test_y, NOISE_MSE: noise_mse}

    def get_training_sample(self, draw: Draw, n_train: int) -> Sample:
        return Sample(draw["train_x"][:, None, :n_train], draw[f"train_y_{n_train}"])

    def get_test_sample(self, draw: Draw) -> Sample:
        return Sample(draw["test_x"][:, None], draw["test_y"])

    def count_draw_values(self, n_train: Sequence[int]) -> int:
        return n_train[-1] + sum(n_train) + 2 * self.n_test

    def _draw_unit_variates(
        self, streams: Sequence[int], sizes: Sequence[int]
    ) -> tuple[Array, list[Array]]:
        """Draw uniform x and then unit noise, as a generator restarted for each size would.

        The x of a smaller size is a prefix of that of a larger one, so x is drawn and evaluated
        only once.
        """
        uniforms = np.empty((len(streams), sizes[-1]))
        noise_by_size = [np.empty((len(streams), n)) for n in sizes]
        for row, stream in enumerate(streams):
            rng = np.random.default_rng(stream)
            drawn_count = 0
            for n, unit_noise in zip(sizes, noise_by_size, strict=True):
                rng.random(out=uniforms[row, drawn_count:n])
                state_after_x = rng.bit_generator.state if n < sizes[-1] else None
                if self.noise_kind == "heavy":
                    unit_noise[row] = rng.standard_t(_HEAVY_DEGREES_OF_FREEDOM, n)
                else:
                    rng.standard_normal(out=unit_noise[row])
                if state_after_x:
                    rng.bit_generator.state, drawn_count = state_after_x, n
        return uniforms, noise_by_size

    def _transform_variates(
        self, uniforms: Array, noise_by_size: list[Array]
    ) -> tuple[Array, list[Array], Array]:
        """Map uniforms to x, and unit noise to y in place. Return x, y and the truth at x."""
        low, high = self.domain
        x = low + (high - low) * uniforms
        truth = self.evaluate_function(x)
        for y in noise_by_size:
            y *= self._compute_noise_scale(uniforms[:, : y.shape[1]])
            y += truth[:, : y.shape[1]]
        return x, noise_by_size, truth

    def _compute_noise_scale(self, uniforms: Array) -> Array | float:
        if self.noise_kind == "heavy":
            return self.noise * np.sqrt(1 - 2 / _HEAVY_DEGREES_OF_FREEDOM)
        return self.noise * np.sqrt(3) * uniforms if self.noise_kind == "growing" else self.noise


def _evaluate_sine(x: Array) -> Array:
    return np.sin(2 * np.pi * x) + 1


def _evaluate_runge(x: Array) -> Array:
    return 1 / (1 + 25 * x**2)


def _evaluate_step(x: Array) -> Array:
    return np.where(x < 0.5, 0.0, 1.0)


def _evaluate_polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    return np.asarray(np.polynomial.polynomial.polyval(x, coefficients), dtype=float)


class _BuiltInFunction(Synthetic):
    function: Callable[[Array], Array]
    default_domain: Domain = (0.0, 1.0)

    def __init__(
        self, noise: float = 0.1, n_test: int = 1000, noise_kind: NoiseKind = "gaussian"
    ) -> None:
        super().__init__(self.function, self.default_domain, noise, n_test, noise_kind)


class Sine(_BuiltInFunction):
    """sin(2 pi x) + 1 on [0, 1].

    Parameters
    ----------
    noise
        The standard deviation of the noise, averaged over the domain.
    n_test
        The number of test rows of each seed.
    noise_kind
        As in `Synthetic`.
    """

    function = staticmethod(_evaluate_sine)


class Runge(_BuiltInFunction):
    """Runge's function, 1 / (1 + 25 x²) on [-1, 1].

    Parameters
    ----------
    noise
        The standard deviation of the noise, averaged over the domain.
    n_test
        The number of test rows of each seed.
    noise_kind
        As in `Synthetic`.
    """

    function, default_domain = staticmethod(_evaluate_runge), (-1.0, 1.0)


class Step(_BuiltInFunction):
    """0 below x = 0.5 and 1 from there on, on [0, 1].

    Parameters
    ----------
    noise
        The standard deviation of the noise, averaged over the domain.
    n_test
        The number of test rows of each seed.
    noise_kind
        As in `Synthetic`.
    """

    function = staticmethod(_evaluate_step)


class Polynomial(Synthetic):
    """A polynomial plus noise.

    Parameters
    ----------
    coefficients
        In ascending powers of x.
    domain
        The lowest and the highest x.
    noise
        The standard deviation of the noise, averaged over the domain.
    n_test
        The number of test rows of each seed.
    noise_kind
        As in `Synthetic`.
    """

    def __init__(
        self,
        coefficients: Sequence[float],
        domain: Sequence[float] = (0.0, 1.0),
        noise: float = 0.1,
        n_test: int = 1000,
        noise_kind: NoiseKind = "gaussian",
    ) -> None:
        function = partial(_evaluate_polynomial, coefficients=tuple(coefficients))
        super().__init__(function, domain, noise, n_test, noise_kind)
