"""Fitting and evaluating many copies of a scikit-learn estimator with little overhead."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from fitsweep.core.arrays import Array, Sample
from fitsweep.core.cells import format_label
from fitsweep.core.errors import InputError
from fitsweep.families import estimator_tree
from fitsweep.families.protocol import Fitted, format_exception, merge_logs
from fitsweep.sources.source import Source
from fitsweep.tables.dataset import Feature

# These accept check_input=False, if X is in Fortran order and has this dtype.
_UNCHECKED_DTYPES = {
    Lasso: np.float64,
    ElasticNet: np.float64,
    DecisionTreeRegressor: np.float32,
    ExtraTreeRegressor: np.float32,
}


@dataclass(frozen=True)
class EstimatorTemplate:
    """An unfitted estimator, inspected once so that each fit only has to copy it.

    Parameters
    ----------
    estimator
        The estimator, with the parameters of one setting.
    unseeded
        Its components that need a `random_state`, each with its stream.
    config
        The scikit-learn configuration, which other processes and threads do not inherit.
    weight_keyword
        The keyword of `fit` for sample weights, if the rows have any.
    features
        The columns of the DataFrame that it takes, or None if it takes an array.
    """

    estimator: Any
    unseeded: list[tuple[Any, int]]
    config: dict[str, Any]
    weight_keyword: str | None
    features: Sequence[Feature] | None

    @classmethod
    def from_estimator(cls, estimator: Any, source: Source) -> "EstimatorTemplate":
        """Validate and inspect an estimator, or raise InputError.

        Parameters
        ----------
        estimator
            It is cloned.
        source
            The source of its samples.
        """
        estimator, config, weight_keyword, features = clone(estimator), get_config(), None, None
        config["skip_parameter_validation"] |= estimator_tree.validate_parameters(estimator)
        # Samples are finite, but the output of a transformer may not be.
        config["assume_finite"] = len(list(estimator_tree.iter_components(estimator))) == 1
        if source.data and source.data.weights is not None:
            uses_routing = config["enable_metadata_routing"]
            uses_routing = uses_routing and estimator_tree.complete_weight_requests(estimator)
            config["enable_metadata_routing"] = uses_routing
            weight_keyword = (
                "sample_weight" if uses_routing else estimator_tree.find_weight_keyword(estimator)
            )
            if weight_keyword is None:
                raise InputError(
                    f"is {format_label(estimator)}, which takes no sample_weight, but the rows "
                    "have weights. Use another estimator, or leave the weights out.",
                    "estimator",
                )
        if estimator_tree.selects_columns_by_name(estimator):
            numeric_features = [Feature(name, "number") for name in source.feature_names]
            features = source.data.features if source.data else numeric_features
        unseeded = estimator_tree.list_unseeded_components(estimator)
        return cls(estimator, unseeded, config, weight_keyword, features)

    def create_estimator(self, seed: int) -> Any:
        """Return a seeded copy of the estimator.

        Parameters
        ----------
        seed
            The seed number of the trial.
        """
        # Unlike clone, deepcopy inspects no signatures, and maps `unseeded` into the copy.
        estimator, unseeded = deepcopy((self.estimator, self.unseeded))
        for component, stream in unseeded:
            component.random_state = estimator_tree.derive_random_state(seed, stream)
        return estimator

    def convert_rows(self, x: Array) -> Any:
        """Convert rows to the estimator's X, as a copy, since it may work in place.

        Parameters
        ----------
        x
            (features, rows).
        """
        if self.features is None:
            return x.T.copy()
        columns: dict[str, Any] = {}
        blocks = np.split(x, np.cumsum([len(feature.columns) for feature in self.features]))
        for feature, block in zip(self.features, blocks, strict=False):
            if feature.kind == "text":
                # The first level has no indicator column.
                level_indices = np.vstack([1 - block.sum(axis=0), block]).argmax(axis=0)
                columns[feature.name] = np.take(feature.levels, level_indices)
            else:
                columns[feature.label] = block[0]
        return pd.DataFrame(columns)


class FittedEstimators(Fitted):
    """Fitted scikit-learn estimators. One that raises an exception predicts NaN.

    Parameters
    ----------
    templates
        One for each setting.
    sample, seeds
        As in `Family.fit`.
    trials
        The pairs of a setting index and a seed index to fit.
    checks_input
        If false, estimators that support it skip input validation, and lack `n_features_in_`.
    """

    def __init__(
        self,
        templates: Sequence[EstimatorTemplate],
        sample: Sample,
        seeds: Sequence[int],
        trials: Iterable[tuple[int, int]],
        checks_input: bool = True,
    ) -> None:
        self.templates = templates
        self.log: dict[str, tuple[int, str]] = {}
        self.estimators: dict[tuple[int, int], Any] = {}
        for setting, seed_index in trials:
            template = templates[setting]
            estimator = template.create_estimator(seeds[seed_index])
            keywords: dict[str, Any] = {}
            if template.weight_keyword and sample.weights is not None:
                keywords[template.weight_keyword] = sample.weights[seed_index].copy()
            with self._log_exceptions(setting, seed_index):
                x, y = template.convert_rows(sample.x[seed_index]), sample.y[seed_index].copy()
                if not checks_input and (dtype := _UNCHECKED_DTYPES.get(type(estimator))):
                    x, keywords["check_input"] = np.asfortranarray(x, dtype), False
                estimator.fit(x, y, **keywords)
                self.estimators[setting, seed_index] = estimator

    def predict(self, x: Array) -> Array:
        predictions = np.full((len(self.templates), len(x), x.shape[2]), np.nan)
        for (setting, seed_index), estimator in list(self.estimators.items()):
            with self._log_exceptions(setting, seed_index):
                rows = self.templates[setting].convert_rows(x[seed_index])
                values = np.reshape(estimator.predict(rows), x.shape[2])
                if not np.isfinite(values).all():
                    raise ValueError("a prediction is not a finite number")
                predictions[setting, seed_index] = values
        return predictions

    def get_estimator(self, setting: int, seed_index: int, seed_count: int) -> Any:
        return self.estimators[setting, seed_index]

    @contextmanager
    def _log_exceptions(self, setting: int, seed_index: int) -> Iterator[None]:
        """Log an exception or a warning, and continue. An estimator that failed is discarded."""
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            config_context(**self.templates[setting].config),
        ):
            try:
                yield
            except MemoryError:
                raise
            except Exception as error:
                self.estimators.pop((setting, seed_index), None)
                self._add_to_log("failed", error)
        if caught:
            self._add_to_log("warned", caught[0].message)

    def _add_to_log(self, kind: str, exception: object) -> None:
        self.log.update(merge_logs(self.log, {kind: (1, format_exception(exception))}))


class FittedRidgePath(Fitted):
    """`Ridge` at every alpha, from one multi-target fit for each seed.

    Parameters
    ----------
    estimator
        A `Ridge`, which supplies the other parameters.
    alphas
        One for each setting.
    sample
        The training rows.
    """

    def __init__(self, estimator: Any, alphas: Array, sample: Sample) -> None:
        self.estimators = []
        for seed_index, (x, y) in enumerate(zip(sample.x, sample.y, strict=True)):
            weights = None if sample.weights is None else sample.weights[seed_index].copy()
            ridge = clone(estimator).set_params(alpha=alphas)
            # An ill-conditioned candidate warns again if it is selected and refitted.
            with warnings.catch_warnings(action="ignore"):
                ridge.fit(x.T.copy(), np.tile(y[:, None], len(alphas)), weights)
            self.estimators.append(ridge)

    def predict(self, x: Array) -> Array:
        pairs = zip(self.estimators, x, strict=True)
        return np.stack([np.atleast_2d(ridge.predict(rows.T).T) for ridge, rows in pairs], axis=1)
