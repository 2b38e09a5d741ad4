"""The scikit-learn regressors."""

import warnings
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.checks import MAX_TERMS, check_alphas, check_degrees
from fitsweep.core.errors import DataWarning, InputError, OutlierWarning
from fitsweep.families.polynomial.form import Basis, Intercept, PolynomialForm, Scale
from fitsweep.families.polynomial.terms import count_terms, find_dataset_exclusions
from fitsweep.regression.candidates.polynomial import build_grid
from fitsweep.regression.config import FamilyName, ModelConfig, OutlierPolicy
from fitsweep.regression.intervals import IntervalKind
from fitsweep.regression.linear.orthogonal_polynomial import select_cell, solve_polynomial
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.messages import format_outlier_status
from fitsweep.regression.output.model import Model
from fitsweep.regression.output.serialization import save_model
from fitsweep.regression.output.summary import fit_model
from fitsweep.tables.dataset import Dataset
from fitsweep.tables.frames import LabelledArray, build_dataset, encode_features


class BaseTableRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose X may be a data frame with text and date columns."""

    def _validate_features(self, X: Any, reset: bool) -> Any:
        """Check a numeric array. Data frames and date arrays are left to the table reader."""
        X = pd.DataFrame(X) if type(X) is dict else X
        if reset:
            self._has_column_names = hasattr(X, "columns")
        else:
            check_is_fitted(self)
            names = getattr(self, "feature_names_in_", ())
            if len(names) and not hasattr(X, "columns") and np.shape(X)[1:] == (len(names),):
                # An array has the training frame's columns, including any that were not used.
                X = LabelledArray(X, columns=names)
        is_typed = (self._has_column_names and hasattr(X, "columns")) or (
            isinstance(X, np.ndarray) and X.dtype.kind in "mM"
        )
        allows_nan = self.__sklearn_tags__().input_tags.allow_nan
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_typed,
            dtype=np.float64,
            ensure_all_finite="allow-nan" if allows_nan else True,
        )

    def _build_dataset(self, X: Any, y: Any, groups: Any, weights: Any, **options: Any) -> Dataset:
        X = self._validate_features(X, reset=True)
        if not isinstance(y, pd.Series):
            y = column_or_1d(y, warn=True)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, ensure_all_finite=False)
            if not column_or_1d(weights).any():
                raise InputError("is zero in every row. Give some row a weight.", "sample_weight")
        check_consistent_length(X, y, weights)
        data = build_dataset(X, y, groups, weights, **options)
        for note in data.notes:
            warnings.warn(note, DataWarning, stacklevel=3)
        return data


class BaseModelRegressor(BaseTableRegressor):
    """A regressor whose `fit` sets `model_`, which gives it intervals, a description and `save`."""

    model_: Model

    def predict(self, X: Any) -> Array:
        """Predict the target.

        Parameters
        ----------
        X : a data frame, mapping or array with the columns that `fit` was given.
        """
        X = self._validate_features(X, reset=False)
        return self.model_.predict(X)

    def predict_interval(
        self, X: Any, level: float = 0.95, interval: IntervalKind = "new", sample_weight: Any = None
    ) -> pd.DataFrame:
        """Predict the target with an interval, as prediction, lower, upper and extrapolated.

        Parameters
        ----------
        X : as for `predict`.
        level : the interval's coverage, between 0 and 1.
        interval : "new" for a prediction interval, or "mean" for a confidence interval of the mean.
        sample_weight : each row's weight, on the scale of the training weights.
        """
        X = self._validate_features(X, reset=False)
        return self.model_.predict_interval(X, level, interval, sample_weight)

    def predict_inverse(
        self, y: Any, level: float = 0.95, interval: IntervalKind = "new"
    ) -> pd.DataFrame:
        """Estimate the single feature from the target. It is NaN unless `solutions` is 1.

        Parameters
        ----------
        y : target values, or a data frame or mapping that has the target column.
        level, interval : as for `predict_interval`.
        """
        check_is_fitted(self)
        return self.model_.predict_inverse(y, level, interval)

    @property
    def description(self) -> Description:
        """The keys of `fitsweep fit --json`, as attributes."""
        check_is_fitted(self)
        return self.model_.description

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `fitsweep predict` and `load_model`.

        Parameters
        ----------
        path : the file to write.
        """
        check_is_fitted(self)
        save_model(self.model_, path)


class BestFit(BaseModelRegressor):
    """The model that `fitsweep fit` selects by cross-validation.

    It is a parametric equation, unless a stacked ensemble of polynomials, splines and kernels
    has a clearly lower cross-validated error. X may have text, dates and missing values.

    Parameters
    ----------
    family : "auto", or one of "polynomial", "spline" and "kernel".
    outliers : "exclude" or "include" gross outliers. Either way `fit` raises an OutlierWarning.
    """

    def __init__(self, family: FamilyName = "auto", outliers: OutlierPolicy = "exclude") -> None:
        self.family, self.outliers = family, outliers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, time: Any = None
    ) -> Self:
        """Select and fit a model.

        Parameters
        ----------
        X : a pandas, Polars or Arrow frame, a mapping of columns, or a numeric array.
        y : the target of each row.
        groups : a label for each row. Rows with one label are held out together.
        sample_weight : 1 / variance of each row, up to a common factor.
        time : a column name, or a time for each row. Later rows are predicted from earlier ones.
        """
        config = ModelConfig(self.family, outliers=self.outliers)
        data = self._build_dataset(X, y, groups, sample_weight, time=time, flexible=True)
        model = fit_model(_merge_duplicate_rows(data), config)
        self.model_ = replace(model, imputes_missing=True)
        if rows := model.table_predictor.outlier_row_numbers:
            status = format_outlier_status(rows, config.excludes_outliers)
            message = " ".join([status, *model.describe_outlier_values()])
            warnings.warn(message, OutlierWarning, stacklevel=2)
        return self

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row for each candidate: candidate, cv_mse, complexity, and its weight in the model."""
        return pd.DataFrame(self.description.cv_results)


class _BasePolynomialRidge(BaseTableRegressor):
    scale: Scale
    intercept: Intercept
    basis: Basis

    def predict(self, X: Any) -> Array:
        """Predict the target.

        Parameters
        ----------
        X : a data frame, mapping or array with the columns that `fit` was given.
        """
        x, _ = encode_features(self._validate_features(X, reset=False), self.features_)
        return self.polynomial_.predict(x)

    @property
    def powers_(self) -> Indices:
        """(terms, features): the exponents in the term of each entry of `coef_`."""
        return self.polynomial_.terms.powers[1:]

    @property
    def coef_(self) -> Array:
        """The coefficients in the units of X, by increasing degree."""
        return self.polynomial_.compute_monomial_coefficients()[1:]

    @property
    def intercept_(self) -> float:
        """The constant term."""
        return float(self.polynomial_.compute_monomial_coefficients()[0])

    def _fit_grid(self, data: Dataset, degrees: Any, alphas: Any) -> Self:
        form = PolynomialForm(self.scale, self.intercept, self.basis)
        grid = build_grid(data, ModelConfig("polynomial", degrees, alphas, form))
        sample = Sample.from_table(data.x, data.y, data.weights)
        solution = solve_polynomial(sample, select_cell(sample, grid, data.groups))
        self.features_, self.polynomial_ = data.features, solution.polynomial
        self.underdetermined_ = solution.underdetermined
        (self.degree_,), (self.alpha_,) = solution.grid.degrees, solution.grid.alphas
        return self


class PolynomialRidge(_BasePolynomialRidge):
    """Minimize sum(weight * (y - f(x))**2) + alpha * sum(w**2) over polynomials f.

    Parameters
    ----------
    degree : the total degree. None is 3, or less where that has too many terms; see `degree_`.
    alpha : the ridge penalty. 0 is least squares, with the minimum-norm w if it is underdetermined.
    scale : of each feature: "minmax", "symmetric", "standard" or "none".
    intercept : "free", "penalised" or "none".
    basis : "monomial" or "legendre", the basis in which w is penalized.
    """

    def __init__(
        self,
        degree: int | None = None,
        alpha: float = 0.0,
        *,
        scale: Scale = "minmax",
        intercept: Intercept = "free",
        basis: Basis = "monomial",
    ) -> None:
        self.degree, self.alpha = degree, alpha
        self.scale, self.intercept, self.basis = scale, intercept, basis

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the polynomial.

        Parameters
        ----------
        X : a data frame, mapping or numeric array, without missing values.
        y : the target of each row.
        sample_weight : 1 / variance of each row, up to a common factor.
        """
        data, degree = self._build_dataset(X, y, None, sample_weight), self.degree
        if degree is None:
            term_counts = count_terms(find_dataset_exclusions(data), 3)
            degree = 1 + sum(count <= MAX_TERMS for count in term_counts[2:])
        degrees, alphas = check_degrees([degree], "degree"), check_alphas([self.alpha], "alpha")
        return self._fit_grid(data, degrees, alphas)


class PolynomialRidgeCV(_BasePolynomialRidge):
    """`PolynomialRidge`, with `degree_` and `alpha_` selected by cross-validation.

    Parameters
    ----------
    degrees, alphas : the values to select from. None is a range that suits the data.
    scale, intercept, basis : as for `PolynomialRidge`.
    """

    def __init__(
        self,
        degrees: Any = None,
        alphas: Any = None,
        *,
        scale: Scale = "minmax",
        intercept: Intercept = "free",
        basis: Basis = "monomial",
    ) -> None:
        self.degrees, self.alphas = degrees, alphas
        self.scale, self.intercept, self.basis = scale, intercept, basis

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Select the degree and alpha, and fit the polynomial.

        Parameters
        ----------
        X, y, sample_weight : as for `PolynomialRidge.fit`.
        groups : a label for each row. Rows with one label are held out together.
        """
        data = _merge_duplicate_rows(self._build_dataset(X, y, groups, sample_weight))
        return self._fit_grid(data, self.degrees, self.alphas)


def _merge_duplicate_rows(data: Dataset) -> Dataset:
    """Merge the copies of a row, as resampling makes them, into one row with their total weight.

    Copies would leak across folds. If any rows have equal features and different targets, equal
    rows are taken for replicates that coincide, and the table is returned unchanged.
    """
    if data.groups is not None or data.times is not None or len(np.unique(data.y)) == len(data.y):
        return data
    point_indices = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(data.x), index=False))[0]
    first_rows = np.unique(point_indices, return_index=True)[1]
    if len(first_rows) in (1, len(data.y)) or (data.y != data.y[first_rows][point_indices]).any():
        return data
    weights = np.bincount(point_indices, data.weights).astype(float)
    return replace(data.take_rows(first_rows), weights=weights)
