"""The public model: it takes the user's columns, and predicts in the user's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count, format_list
from fitsweep.regression.candidates.curve import CurvePredictor
from fitsweep.regression.intervals import IntervalKind, validate_interval_options
from fitsweep.regression.output.description import Description
from fitsweep.regression.table_predictor import TablePredictor
from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import ReadOptions

PredictionColumns = dict[str, NDArray[Any]]
_ESTIMATE_COLUMNS = ("prediction", "lower", "upper")


@dataclass(frozen=True, repr=False)
class Model:
    """A table's fitted model, as `load_model` returns it.

    Predictions are in the target column's own units, even where its log was fitted.

    Parameters
    ----------
    outcome, features : the target column and the input columns.
    read_options : those of the training table.
    imputes_missing : whether a row with a missing feature value gets a prediction.
    build_description : called once, on first access to `description`.
    time : the column along which a time series is forecast. Its later values are not marked as
        extrapolated, since cross-validation tested such forecasts.
    """

    outcome: Feature
    features: tuple[Feature, ...]
    read_options: ReadOptions
    imputes_missing: bool
    table_predictor: TablePredictor
    build_description: Callable[[], Description]
    time: str | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return f"<Model of {self.outcome.label!r} on {format_count(len(self.features), 'feature')}>"

    @cached_property
    def description(self) -> Description:
        """The keys of `fitsweep fit --json`, as attributes."""
        return self.build_description()

    @property
    def inverse_inputs(self) -> list[Feature]:
        """The columns that `predict_inverse` reads: the target, and a curve's `by` column."""
        return [self.outcome, *(feature for feature in self.features if feature.is_coded)]

    def predict(self, X: Any) -> Array:
        """Predict the target.

        Parameters
        ----------
        X : a data frame or mapping that has the features, or an array of them in order.
        """
        x, unseen = self._encode_features(X, self.features)
        return self._convert_to_target_units(self.table_predictor.predict(x), x, unseen)

    def predict_interval(
        self, X: Any, level: float = 0.95, interval: IntervalKind = "new", sample_weight: Any = None
    ) -> pd.DataFrame:
        """Predict the target with an interval, as prediction, lower, upper and extrapolated.

        Parameters
        ----------
        X : as for `predict`.
        level : the interval's coverage, between 0 and 1.
        interval : "new" for a prediction interval, or "mean" for a confidence interval of the mean.
        sample_weight : each row's weight, on the scale of the training weights. By default it is
            estimated from the weights of similar training rows.
        """
        x, unseen = self._encode_features(X, self.features)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        if weights is not None and (weights.shape != (len(x),) or not (weights > 0).all()):
            raise InputError(
                f"must have a positive number for each of {len(x):,} rows.", "sample_weight"
            )
        return _build_frame(self.predict_with_bounds(x, unseen, level, interval, weights), X)

    def predict_inverse(
        self, y: Any, level: float = 0.95, interval: IntervalKind = "new"
    ) -> pd.DataFrame:
        """Estimate the single feature from the target, as in calibration.

        Returns prediction, lower, upper, extrapolated and solutions. Unless the training range has
        exactly one solution, the first three are NaN.

        Parameters
        ----------
        y : target values, or a data frame or mapping that has the target column.
        level, interval : as for `predict_interval`.
        """
        self.check_invertible()
        encoded, unseen = self._encode_features(y, self.inverse_inputs)
        return _build_frame(self.invert_with_bounds(encoded, unseen, level, interval), y)

    def predict_with_bounds(
        self,
        x: Array,
        unseen: Mask,
        level: float = 0.95,
        interval: IntervalKind = "new",
        weights: Array | None = None,
    ) -> PredictionColumns:
        """`predict_interval` for encoded rows.

        Parameters
        ----------
        x : (rows, columns), with NaN for a missing value.
        unseen : (rows,), whether the row has a text level that the training table lacked.
        """
        estimates = self.table_predictor.predict_with_bounds(x, level, interval, weights)
        low, high = self.table_predictor.training_range
        is_time = [f.name == self.time for f in self.features for _ in f.columns]
        is_outside = (x < low) | (x > np.where(is_time, np.inf, high))
        return {
            name: self._convert_to_target_units(values, x, unseen)
            for name, values in zip(_ESTIMATE_COLUMNS, estimates, strict=True)
        } | {"extrapolated": unseen | (is_outside.any(axis=1) & ~self.find_unfitted_rows(x))}

    def invert_with_bounds(
        self, inputs: Array, unseen: Mask, level: float, interval: IntervalKind
    ) -> PredictionColumns:
        """`predict_inverse` for the encoded `inverse_inputs`, as (rows, 1 or 2)."""
        # A row without a known group is solved as a missing target, in the first fitted group.
        is_known = ~np.isnan(inputs.sum(axis=1))
        y = np.where(is_known, inputs[:, 0], np.nan)
        codes = np.where(is_known[:, None], inputs[:, 1:], self.table_predictor.imputer.means[1:])
        order = np.argsort(codes.sum(axis=1), kind="stable")
        parts = [
            self._invert_group(y[rows], codes[rows[:1]].ravel(), level, interval)
            for rows in np.split(order, np.flatnonzero(np.diff(codes.sum(axis=1)[order])) + 1)
        ]
        positions = np.argsort(order)
        columns = {name: np.concatenate([p[name] for p in parts])[positions] for name in parts[0]}
        is_outside = columns["extrapolated"] & ~self.find_unfitted_rows(inputs)
        return columns | {"extrapolated": unseen | is_outside}

    def _invert_group(
        self, y: Array, code: Array, level: float, interval: IntervalKind
    ) -> PredictionColumns:
        from fitsweep.regression.output.inverse import invert_curve  # scipy.optimize loads slowly

        def predict_column(index: int, x: Array) -> Array:
            rows = np.column_stack([x, np.tile(code, (len(x), 1))])
            return self.table_predictor.predict_with_bounds(rows, level, interval)[index]

        validate_interval_options(level, interval)
        low, high = self.table_predictor.training_range[:, 0]
        curve, lower, upper = (partial(predict_column, index) for index in range(3))
        columns, feature = invert_curve(curve, (lower, upper), low, high, y), self.features[0]
        return columns | {n: feature.invert_transform(columns[n]) for n in _ESTIMATE_COLUMNS}

    def check_invertible(self) -> None:
        """Raise InputError unless the model has exactly one feature, which is numeric."""
        if (
            sum(not feature.is_coded for feature in self.features) > 1
            or self.features[0].kind == "text"
        ):
            names = format_list([repr(feature.label) for feature in self.features])
            raise InputError(
                f"Inverse prediction needs a model of one numeric feature, but this one has "
                f"{names}. Fit it again with one feature."
            )

    def find_incomplete_rows(self, x: Array, unseen: Mask) -> Mask:
        """Find the rows with a missing value, other than the NaN that encodes an unseen level."""
        averaged = np.array([f.averaged for f in self.features for _ in f.columns], dtype=bool)
        return (np.isnan(x) & ~(unseen[:, None] & averaged)).any(axis=1)

    def find_unfitted_rows(self, x: Array) -> Mask:
        """Find the rows of a training group to which no curve could be fitted."""
        predictor = self.table_predictor.predictor
        if not isinstance(predictor, CurvePredictor):
            return np.zeros(len(x), bool)
        return (predictor.locate_groups(x) < 0) & ~np.isnan(x[:, -1])

    def _convert_to_target_units(self, values: Array, x: Array, unseen: Mask) -> Array:
        values = self.outcome.invert_transform(values)
        if self.imputes_missing:
            return values
        return np.where(self.find_incomplete_rows(x, unseen), np.nan, values)

    def _encode_features(self, X: Any, features: Sequence[Feature]) -> tuple[Array, Mask]:
        # Imported late, so that fitting and storing a model do not depend on the table reader.
        from fitsweep.tables.frames import encode_features

        return encode_features(X, features, self.read_options)


def _build_frame(columns: PredictionColumns, source: Any) -> pd.DataFrame:
    """Build a data frame with the index of `source`, if that has one."""
    index = source.index if isinstance(source, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(columns, index=index)
