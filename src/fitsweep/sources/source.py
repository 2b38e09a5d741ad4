"""The interface between a study and its data-generating process."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self

from numpy.typing import NDArray

from fitsweep.core.arrays import Array, Domain, Sample
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.sources.keywords import KeywordFunction, MissingArgumentError
from fitsweep.tables.dataset import Dataset

# The random outcomes of a block of seeds, as named arrays whose first axis is the seed. Where the
# truth is known, the entry NOISE_MSE holds its MSE on each seed's test rows.
Draw = dict[str, NDArray[Any]]
NOISE_MSE = "test_noise_mse"


class Source(ABC):
    """Generates the training and test samples of each seed.

    Attributes
    ----------
    x, y
        (rows, features) and (rows,): a representative sample.
    n_test
        The maximum number of test rows of a seed.
    domain
        The range of x, if there is a single, uniformly distributed feature.
    data
        For a table, the rows that every seed resamples.
    noise
        The standard deviation of the noise, if the true function is known.
    is_noise_estimated
        Whether `noise` is only a pilot estimate, which a study replaces by that of its test rows.
    overlap
        If seeds share rows, the variance of their mean error is SD² (1 / seeds + overlap).
    has_setup
        Whether the process has parameters that are drawn again in each trial.
    """

    x: Array
    y: Array
    feature_names: tuple[str, ...]
    target_name = "y"
    n_test: int
    domain: Domain | None = None
    data: Dataset | None = None
    noise: float | None = None
    is_noise_estimated = False
    overlap: float | None = None
    has_setup = False
    _constructor_call: tuple[tuple[Any, ...], dict[str, Any]]
    _factors: dict[str, Any]
    _functions: Sequence[KeywordFunction] = ()
    _is_initialized = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        source = super().__new__(cls)
        source._constructor_call, source._factors = (args, kwargs), {}
        return source

    @abstractmethod
    def draw(self, seeds: Sequence[int], n_train: Sequence[int]) -> Draw:
        """Draw the samples of several seeds. They depend on no other seed and no other size.

        Parameters
        ----------
        seeds
            The seed numbers.
        n_train
            The training sizes, in ascending order.
        """

    @abstractmethod
    def get_training_sample(self, draw: Draw, n_train: int) -> Sample:
        """Return the training rows of each seed.

        Parameters
        ----------
        draw
            The result of `draw`.
        n_train
            One of the sizes that were drawn.
        """

    @abstractmethod
    def get_test_sample(self, draw: Draw) -> Sample:
        """Return the test rows of each seed.

        Parameters
        ----------
        draw
            The result of `draw`.
        """

    def count_draw_values(self, n_train: Sequence[int]) -> int:
        """Count the numbers in one seed's samples.

        Parameters
        ----------
        n_train
            The training sizes.
        """
        return (sum(n_train) + self.n_test) * (self.x.shape[1] + 1)

    def check_can_draw(self, seeds: Sequence[int], n_train: int) -> None:  # noqa: B027
        """Raise InputError if some seed's samples cannot be drawn.

        Parameters
        ----------
        seeds
            The seed numbers.
        n_train
            The largest training size.
        """

    @property
    def has_fixed_truth(self) -> bool:
        """Whether the true function is known, and the same in every trial."""
        return self.noise is not None and not self.has_setup

    def evaluate_truth(self, x: Array) -> Array:
        """Evaluate the true function. This requires `has_fixed_truth`.

        Parameters
        ----------
        x
            (rows, features).
        """
        raise NotImplementedError

    def get_trial_arguments(self, seed: int) -> dict[str, Any]:
        """Return the factor levels and the setup values of one trial, by name.

        Parameters
        ----------
        seed
            The seed number of the trial.
        """
        return self._factors

    def apply_factors(self, factors: Mapping[str, Any]) -> Self:
        """Build the source of one scenario. This source is not modified.

        Parameters
        ----------
        factors
            A value for each factor: an argument of the constructor, or of the user's functions.
        """
        if not factors and self._is_initialized:
            return self
        args, kwargs = self._constructor_call
        call = inspect.signature(self.__init__).bind(*args, **kwargs)  # type: ignore[misc]
        overrides = {name: factors[name] for name in factors if name in call.signature.parameters}
        call.arguments.update(overrides)
        call.apply_defaults()
        source = type(self)(*call.args, **call.kwargs) if overrides else copy(self)
        names = [*call.signature.parameters]
        names += [name for function in source._functions for name in function.names]
        check_factor_names(factors, names)
        source._factors = dict(factors)
        source._initialize()
        source._is_initialized = True
        return source

    def _initialize(self) -> None:  # noqa: B027
        """Call the user's functions to validate them and to set `x`, `y` and `noise`."""

    def _initialize_if_complete(self) -> None:
        """Initialize now, unless a function has a parameter that only a factor can supply."""
        with suppress(MissingArgumentError):
            self._initialize()
            self._is_initialized = True


def check_factor_names(factors: Mapping[str, Any], names: Sequence[str]) -> None:
    """Raise InputError for a factor that the source would ignore.

    Parameters
    ----------
    factors
        The value of each factor.
    names
        The parameters of the source and of its functions.
    """
    for name in factors:
        if name not in names:
            advice = suggest_names(name, dict.fromkeys(names))
            raise InputError(f"is not a parameter of the source or its functions. {advice}", name)
