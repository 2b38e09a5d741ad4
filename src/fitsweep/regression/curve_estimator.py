"""The scikit-learn regressor of a specified nonlinear curve."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fitsweep.core.checks import MAX_DECIMAL_EXPONENT
from fitsweep.core.errors import FitFailedWarning, InputError, suggest_names
from fitsweep.curves.problem import Bounds
from fitsweep.curves.profile import compute_profile_intervals, find_open_intervals
from fitsweep.curves.specification import CurveSpecification
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.curve_fitting import resolve_specification
from fitsweep.regression.estimators import BaseModelRegressor
from fitsweep.regression.intervals import validate_interval_options
from fitsweep.regression.output.curve_description import (
    describe_failures,
    describe_open_intervals,
    tabulate_parameters,
)
from fitsweep.regression.output.model import Model
from fitsweep.regression.output.summary import fit_model
from fitsweep.tables.dataset import Dataset, Feature
from fitsweep.tables.frames import build_dataset

# A single fit is profiled at once, so that an open interval is warned of, if a nonlinear
# parameter's standard error exceeds this share of its estimate.
_MAX_UNCHECKED_RELATIVE_ERROR = 0.3
_MAX_MAGNITUDE = 10.0**MAX_DECIMAL_EXPONENT


@dataclass
class _DeferredModel:
    """Cross-validation and the outlier search cost more than the fit, so they wait for a use."""

    data: Dataset
    config: ModelConfig

    @cached_property
    def model(self) -> Model:
        return fit_model(self.data, self.config)


class CurveFit(BaseModelRegressor):
    """Nonlinear least squares, without starting values.

    Parameters
    ----------
    curve : a named curve, such as "logistic4", or an expression, such as "a*exp(-k*t) + c". A name
        that is a column of X is a feature, and any other is a parameter. A single feature is `x`.
    start : values by parameter name. They add to the search, and decide between equal minima.
    fixed : values by parameter name, which are not fitted.
    bounds : (lower, upper) by parameter name, with None for no bound.
    by : a column of X. Each of its labels gets its own curve.
    shared : with `by`, the parameters that have one value for all groups.

    Attributes
    ----------
    parameters_ : a data frame of group (with `by`), parameter, estimate and standard_error.
    converged_ : whether a unique minimum was reached. With `by`, a Series by group.
    """

    def __init__(
        self,
        curve: str,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        by: str | None = None,
        shared: Sequence[str] | None = None,
    ) -> None:
        self.curve, self.start, self.fixed, self.bounds = curve, start, fixed, bounds
        self.by, self.shared = by, shared

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the curve. A `FitFailedWarning` names any group or parameter without a result.

        Parameters
        ----------
        X : a data frame, a mapping of columns, or a numeric array, without missing values.
        y : the target of each row.
        sample_weight : 1 / variance of each row, up to a common factor.
        """
        options = self.curve, self.start, self.fixed, self.bounds, self.by, self.shared
        specification = CurveSpecification(*options)
        data, labels = self._read_columns(specification, X, y, sample_weight)
        solution = resolve_specification(specification, data).solve_rows(
            data.x, data.y, data.weights
        )
        self._solution, self._labels = solution, labels
        settings = deepcopy(self.get_params(deep=False))
        settings["fix"] = settings.pop("fixed")
        self._deferred = _DeferredModel(data, ModelConfig("curve", **settings))
        self.converged_ = bool(solution.minima.converged[0])
        messages = list(describe_failures(solution, labels))
        if labels is not None:
            converged = np.isin(np.arange(len(labels)), solution.groups[solution.minima.converged])
            self.converged_ = pd.Series(converged, labels, name="converged")
        else:
            searched = np.flatnonzero(solution.problem.is_searched)
            limits = _MAX_UNCHECKED_RELATIVE_ERROR * np.abs(solution.estimates[0, searched])
            if (solution.standard_errors[0, searched] > limits).any():
                is_open = find_open_intervals(solution, compute_profile_intervals(solution, 0.95))
                messages += describe_open_intervals(solution, is_open, labels)
        for message in messages:
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        return self

    @property
    def parameters_(self) -> pd.DataFrame:
        return tabulate_parameters(self._solution, self._labels)

    @property
    def model_(self) -> Model:  # type: ignore[override]
        return self._deferred.model

    def compute_confidence_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Compute `parameters_` with lower and upper, the profile-likelihood interval.

        An end that the data leave open is infinite, or 0 for a positive parameter.

        Parameters
        ----------
        level : the confidence level, between 0 and 1.
        """
        check_is_fitted(self)
        validate_interval_options(level, "mean")
        lower, upper = compute_profile_intervals(self._solution, level)
        return tabulate_parameters(self._solution, self._labels, lower=lower, upper=upper)

    def _validate_features(self, X: Any, reset: bool) -> Any:
        """Also accept one feature as a vector, and a frame with only the columns that are used."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, pd.Series) and isinstance(X.name, str):
            X = X.to_frame()
        if isinstance(X, Mapping):
            X = pd.DataFrame(X)
        if not hasattr(X, "columns"):
            X = np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X
        elif not reset and self._has_column_names:
            return X
        return super()._validate_features(X, reset)

    def _read_columns(
        self, specification: CurveSpecification, X: Any, y: Any, weights: Any
    ) -> tuple[Dataset, pd.Index | None]:
        """Read the curve's features, then the group codes. Also return the groups' labels."""
        X, by = self._validate_features(X, reset=True), self.by
        is_named = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        names = list(X.columns) if is_named else []
        if by is not None and by not in names:
            advice = suggest_names(str(by), names) if names else "Give X as a data frame."
            raise InputError(f"is {by!r}, which is not a column of X. {advice}", "by")
        if not is_named:
            return _read_features(X, None, y, weights), None
        others = [name for name in names if name != by]
        data = _read_features(X, specification.select_features(others) or others, y, weights)
        if by is None:
            return data, None
        codes, labels = pd.factorize(pd.Series(X[by]), sort=True)
        if (codes < 0).any():
            raise InputError(
                f"X, row {codes.argmin()}, column {by!r}: the label is missing. Drop that row."
            )
        feature = Feature(by, "text", tuple(labels.astype("string").tolist()), is_coded=True)
        x = np.column_stack([data.x, codes[data.row_numbers]])
        return replace(data, x=x, features=(*data.features, feature)), labels


def _read_features(X: Any, names: list[str] | None, y: Any, weights: Any) -> Dataset:
    """Read the columns `names` of X, or all of an array.

    Finite numbers bypass the table reader, which would take longer than the fit.
    """
    columns = [np.asarray(X[name]) for name in names] if names else list(np.asarray(X).T)
    vectors = [np.asarray(y), *columns]
    is_numeric = all(
        v.dtype.kind in "fi"
        and v.shape == (len(X),)
        and 1 / _MAX_MAGNITUDE < np.abs(v).max(initial=0).item() < _MAX_MAGNITUDE
        for v in vectors
    )
    if not (is_numeric and weights is None and (names or len(columns) == 1)):
        return build_dataset(X[names] if names else X, y, weights=weights)
    target = name if isinstance(name := getattr(y, "name", None), str) and name else "y"
    features = tuple(Feature(name, "number") for name in names or ["x"])
    x = np.column_stack(columns).astype(float, copy=False)
    return Dataset(x, vectors[0].astype(float), target, features, np.arange(len(X)))
