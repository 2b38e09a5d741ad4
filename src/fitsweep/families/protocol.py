"""The interface between a study and a family of models.

A family fits all its settings to a block of seeds at once. Arrays are (settings, seeds, ...), with
the settings in the order of `fitsweep.core.cells`. Only `name`, `axes`, `fit` and `predict` are
required. The other members are optimisations, or enable further statistics and figures.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from types import MappingProxyType
from typing import Any

import numpy as np

from fitsweep.core.arrays import CHUNK_SIZE, Array, Indices, Sample
from fitsweep.core.cells import Axis, AxisValue
from fitsweep.core.checks import MAX_ROWS
from fitsweep.sources.source import Source

# For each kind of event, such as "failed" or "warned": its count and its first message.
FitLog = Mapping[str, tuple[int, str]]


def merge_logs(*logs: FitLog) -> dict[str, tuple[int, str]]:
    """Add the counts of several logs, and keep the earliest message of each kind.

    Parameters
    ----------
    *logs
        The logs, earliest first.
    """
    merged: dict[str, tuple[int, str]] = {}
    for log in logs:
        for kind, (count, message) in log.items():
            earlier_count, first_message = merged.get(kind, (0, message))
            merged[kind] = earlier_count + count, first_message
    return merged


def format_exception(exception: object) -> str:
    """Format an exception or a warning as one line of a `FitLog`.

    Parameters
    ----------
    exception
        The exception or warning.
    """
    return f"{type(exception).__name__}: {' '.join(str(exception).split())}"


@dataclass(frozen=True)
class CostEstimate:
    """The approximate cost of fitting and scoring every setting on one seed.

    Parameters
    ----------
    operation_count
        The number of multiplications.
    value_count
        The number of floats held in memory.
    max_block_size
        The largest useful number of seeds to fit at once.
    """

    operation_count: float
    value_count: int
    max_block_size: int = 64


@dataclass(frozen=True)
class CoefficientLabels:
    """The labels of a family's coefficients in figures.

    Parameters
    ----------
    names
        The name of each term.
    description
        What the terms are, such as "the Legendre polynomials".
    """

    names: list[str]
    description: str


class Fitted(ABC):
    """The fitted models of every setting, for each seed of one training sample.

    Attributes
    ----------
    underdetermined
        (settings, seeds), true where the training rows do not determine every coefficient.
    log
        The fits that "failed" or "warned".
    selected_settings
        (seeds,), for a tuned family the index of each seed's selected setting, or -1.
    tied_axes
        (tuned axes, seeds), for a tuned family whether a setting with another value on that axis
        has the same cross-validated MSE as the selected one.
    """

    underdetermined: np.ndarray | bool = False
    log: FitLog = MappingProxyType({})
    selected_settings: Indices | None = None
    tied_axes: np.ndarray | bool = False

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """Evaluate every model.

        Parameters
        ----------
        x
            (seeds, features, points).

        Returns
        -------
        Array
            (settings, seeds, points), NaN where a fit failed.
        """

    def compute_mse(self, sample: Sample) -> Array:
        """Compute the weighted MSE of every model, as (settings, seeds).

        Parameters
        ----------
        sample
            The rows to score on.
        """
        weights, step = sample.normalized_weights, max(CHUNK_SIZE // sample.n_seeds, 1024)
        total = np.zeros(())
        for start in range(0, sample.n_rows, step):
            rows = slice(start, start + step)
            with np.errstate(over="ignore", invalid="ignore"):
                residuals = self.predict(sample.x[..., rows]) - sample.y[:, rows]
                total = total + np.vecdot(np.square(residuals, out=residuals), weights[:, rows])
        return total

    def get_coefficients(self) -> Sequence[Array]:
        """Return (leading terms, seeds) for each setting, if there are `coefficient_labels`."""
        raise NotImplementedError

    def get_estimator(self, setting: int, seed_index: int, seed_count: int) -> Any:
        """Return one model, as the `estimator` that a metric receives.

        Parameters
        ----------
        setting
            The index of the setting.
        seed_index
            The index of the seed in the training sample.
        seed_count
            The number of seeds in that sample.
        """
        return TrialModel(self, setting, seed_index, seed_count)


@dataclass
class TrialModel:
    """One model of a `Fitted`, with the `predict` of a scikit-learn estimator.

    Parameters
    ----------
    fitted
        The models of a block.
    setting, seed_index, seed_count
        As in `Fitted.get_estimator`.
    """

    fitted: Fitted
    setting: int
    seed_index: int
    seed_count: int

    def predict(self, X: Any) -> Array:
        """Predict y.

        Parameters
        ----------
        X
            (rows, features).
        """
        x = np.asarray(X, dtype=float).reshape(len(X), -1).T
        predictions = self.fitted.predict(np.tile(x, (self.seed_count, 1, 1)))
        return predictions[self.setting, self.seed_index]


class Family(ABC):
    """A kind of model, with the values to try on each of its axes.

    Attributes
    ----------
    name
        The name of its method, if the study gives none.
    axes
        Its hyperparameters. The first controls complexity.
    tuned_axes
        The hyperparameters that it selects inside each trial.
    is_linear
        Whether predictions are linear in y, so that fits to noise-free targets give the mean curve.
    max_degree
        With one feature, all its curves are polynomials of at most this degree.
    coefficient_labels
        Set if its models implement `get_coefficients`.
    selection_rules
        The names of the rules of `select_settings`.
    holds_gil
        Whether fitting holds the global interpreter lock, so that workers must be processes.
    handles_missing
        Whether it accepts NaN features. Otherwise they are imputed first.
    max_default_rows
        The largest training size to use if the user gives none.
    min_cached_operations
        Trials with a lower `operation_count` are refitted instead of cached.
    """

    name: str
    axes: tuple[Axis, ...]
    tuned_axes: tuple[Axis, ...] = ()
    is_linear = False
    max_degree: int | None = None
    coefficient_labels: CoefficientLabels | None = None
    selection_rules: tuple[str, ...] = ()
    holds_gil = False
    handles_missing = False
    max_default_rows = MAX_ROWS
    min_cached_operations = 0.0

    @property
    def form(self) -> dict[str, AxisValue]:
        """The options that all its settings share, for reports."""
        return {}

    @property
    def setting_count(self) -> int:
        return prod(map(len, self.axes))

    @property
    def search_order(self) -> Sequence[int]:
        """The setting indices in order of preference, which breaks ties in tuning."""
        return range(self.setting_count)

    def bind_source(self, source: Source, n_train: Sequence[int]) -> "Family":
        """Return the family configured for a source, or raise InputError before any fit.

        Parameters
        ----------
        source
            The source of the samples.
        n_train
            The training sizes, in ascending order.
        """
        return self

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        """Estimate the cost of one seed.

        Parameters
        ----------
        n_rows, n_test, n_features
            The numbers of training rows, test rows and features.
        """
        return CostEstimate(1e5 * self.setting_count, self.setting_count * (n_rows + n_test))

    @abstractmethod
    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        """Fit every setting to every seed.

        Parameters
        ----------
        sample
            The training rows.
        seeds
            The seed numbers, from which any randomness must derive.
        """

    def fit_fold(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        """Fit every setting to a cross-validation fold. The result is only used to predict.

        Parameters
        ----------
        sample, seeds
            As in `fit`.
        """
        return self.fit(sample, seeds)

    def fit_selected(self, sample: Sample, seeds: Sequence[int], settings: Indices) -> Fitted:
        """Fit at least one given setting to each seed. The predictions of the others may be NaN.

        Parameters
        ----------
        sample, seeds
            As in `fit`.
        settings
            (seeds,), the index of the setting that each seed needs.
        """
        return self.fit(sample, seeds)

    def score_fits(
        self, fits: Sequence[Fitted], training: Sequence[Sample], test: Sample
    ) -> tuple[Array, Array]:
        """Compute the training MSE and the test MSE, each (n_train, settings, seeds).

        Parameters
        ----------
        fits, training
            The fits and their training rows, for each size.
        test
            The test rows, which all sizes share.
        """
        train_mse = [fit.compute_mse(sample) for fit, sample in zip(fits, training, strict=True)]
        return np.stack(train_mse), np.stack([fit.compute_mse(test) for fit in fits])

    def select_settings(self, sample: Sample, groups: Indices | None) -> Indices:
        """Apply each of `selection_rules` to the training rows.

        Parameters
        ----------
        sample
            The training rows.
        groups
            (rows,), if the sample has one seed and grouped rows.

        Returns
        -------
        Indices
            (rules, seeds), the index of the selected setting, or -1 if the rule is undefined.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        values = {axis.name: list(axis.values) for axis in self.axes} | self.form
        return f"<{self.name}: {', '.join(f'{name} {value}' for name, value in values.items())}>"
