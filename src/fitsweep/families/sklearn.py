"""Any scikit-learn regressor as a family, with its parameters as the axes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.cells import Axis, AxisValue, format_label, label_values, sort_labels
from fitsweep.core.checks import MAX_CELLS, check_list
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.families import estimator_tree
from fitsweep.families.protocol import CostEstimate, Family, Fitted
from fitsweep.families.sklearn_fits import EstimatorTemplate, FittedEstimators, FittedRidgePath
from fitsweep.sources.source import Source


class Sklearn(Family):
    """A scikit-learn regressor, fitted to the unscaled features.

    Each `random_state` that is None is derived from the seed.

    Parameters
    ----------
    estimator
        A regressor or a pipeline. It is cloned.
    **grid
        For any of its parameters, the values to try.
    """

    name = "sklearn"
    holds_gil = True
    max_default_rows = 10_000
    templates: list[EstimatorTemplate]

    def __init__(self, estimator: Any, /, **grid: Any) -> None:
        estimator_tree.check_regressor(estimator)
        try:
            self.estimator, defaults = clone(estimator), estimator.get_params()
        except (AttributeError, RuntimeError, TypeError) as error:
            raise InputError(
                f"is a {type(estimator).__name__}, which cannot be cloned ({error}). Its __init__ "
                "must store each argument, unchanged, under that argument's name.",
                "estimator",
            ) from error
        for name in grid:
            if name not in defaults:
                advice = suggest_names(name, defaults)
                raise InputError(f"is not a parameter of {format_label(estimator)}. {advice}", name)
        self.grid = {name: _label_parameter_values(values, name) for name, values in grid.items()}
        self.axes = tuple(_build_axis(name, self.grid[name], defaults[name]) for name in grid)
        if self.setting_count > MAX_CELLS:
            problem = f"has {self.setting_count:,} settings. The limit is {MAX_CELLS:,}."
            raise InputError(problem, "grid")
        self.estimators = list(map(self._build_estimator, self._iter_labels()))

    @property
    def form(self) -> dict[str, AxisValue]:
        return {"estimator": format_label(self.estimator)}

    @property
    def search_order(self) -> Sequence[int]:
        """The order of GridSearchCV: sorted parameter names, and values as they were given."""
        indices = {labels: index for index, labels in enumerate(self._iter_labels())}
        candidates = ParameterGrid({name: list(labels) for name, labels in self.grid.items()})
        return [indices[tuple(candidate[name] for name in self.grid)] for candidate in candidates]

    def bind_source(self, source: Source, n_train: Sequence[int]) -> Family:
        bound = copy(self)
        bound.templates = [
            EstimatorTemplate.from_estimator(item, source) for item in self.estimators
        ]
        return bound

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        operation_count = self.setting_count * (3e6 + 1e3 * (n_rows + n_test) * n_features)
        return CostEstimate(operation_count, self.setting_count * (4 * n_rows + n_test), 16)

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        trials = product(range(self.setting_count), range(len(seeds)))
        return FittedEstimators(self.templates, sample, seeds, trials)

    def fit_fold(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        """Use scikit-learn's own shortcuts, since small fits are mostly input validation."""
        is_ridge = type(self.estimator) is Ridge and self.estimator.solver == "auto"
        is_numeric = not any(isinstance(value, str) for axis in self.axes for value in axis.values)
        if is_ridge and list(self.grid) == ["alpha"] and is_numeric:
            return FittedRidgePath(self.estimator, np.array(self.axes[0].values), sample)
        trials = product(range(self.setting_count), range(len(seeds)))
        return FittedEstimators(self.templates, sample, seeds, trials, checks_input=False)

    def fit_selected(self, sample: Sample, seeds: Sequence[int], settings: Indices) -> Fitted:
        trials = zip(settings.tolist(), range(len(seeds)), strict=True)
        return FittedEstimators(self.templates, sample, seeds, trials)

    def score_fits(
        self, fits: Sequence[Fitted], training: Sequence[Sample], test: Sample
    ) -> tuple[Array, Array]:
        """Predict both samples in one call, since the overhead of `predict` exceeds its work."""
        mse = np.empty((2, len(fits), self.setting_count, test.n_seeds))
        for size_index, (fit, train) in enumerate(zip(fits, training, strict=True)):
            predictions = fit.predict(np.concatenate([train.x, test.x], axis=2))
            parts = np.split(predictions, [train.n_rows], axis=2)
            for out, part, sample in zip(mse, parts, (train, test), strict=True):
                with np.errstate(over="ignore"):
                    squared_errors = np.square(part - sample.y)
                    out[size_index] = np.vecdot(squared_errors, sample.normalized_weights)
        return mse[0], mse[1]

    def _iter_labels(self) -> Iterator[tuple[AxisValue, ...]]:
        return product(*(axis.values for axis in self.axes))

    def _build_estimator(self, labels: Sequence[AxisValue]) -> Any:
        values = {
            name: self.grid[name][label] for name, label in zip(self.grid, labels, strict=True)
        }
        try:
            estimator = clone(self.estimator).set_params(**clone(values, safe=False))
        except (AttributeError, ValueError) as error:
            raise InputError(f"has a value that cannot be used. {error}", "grid") from error
        estimator_tree.check_regressor(estimator)
        estimator_tree.convert_lists_to_tuples(estimator)
        return estimator


def _label_parameter_values(values: Any, name: str) -> dict[AxisValue, Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, Mapping | BaseEstimator)
    return label_values(check_list(values if is_list else [values], name))


def _build_axis(name: str, labels: Iterable[AxisValue], default: Any) -> Axis:
    """The minimum is 1 for a count, and 0 for a float parameter even if its values are integers."""
    values = sort_labels(labels)
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < min(2, len(values)):
        return Axis(name, values)
    is_count = all(isinstance(value, int) for value in numbers) and not isinstance(default, float)
    return Axis(name, values, minimum=int(is_count))
