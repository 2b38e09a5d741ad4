"""Imputation of missing features by chained ridge regressions, with missingness indicators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeInt

from fitsweep.core.arrays import Array, Mask, get_subsample_slice
from fitsweep.core.errors import InputError
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.schema import FiniteArray
from fitsweep.tables.dataset import Dataset, Feature

_FIT_ITERATIONS, _IMPUTE_ITERATIONS = 3, 4
_MAX_ROWS, _MAX_SLOPES = 20_000, 2_000_000


@dataclass(frozen=True)
class RegressionImputer:
    """Imputes a column by its regression on the others, clipped to its training range.

    means : (columns,), which impute the columns that were complete in training.
    sds : (columns,), of the imputation error.
    training_range : (2, columns).
    incomplete_columns : those that had missing values in training.
    slopes : (incomplete_columns, columns), on the other columns' deviations from their means.
    indicator_columns : those whose missingness is appended as a column of its own.
    """

    means: FiniteArray
    sds: FiniteArray
    training_range: FiniteArray
    incomplete_columns: tuple[NonNegativeInt, ...]
    slopes: FiniteArray
    indicator_columns: tuple[NonNegativeInt, ...] = ()

    def impute(self, x: Array) -> Array:
        """Returns x itself if it has no NaN."""
        is_missing = np.isnan(x)
        if not is_missing.any():
            return x
        deviations = np.where(is_missing, 0, x - self.means)
        low, high = self.training_range - self.means
        # Where a row lacks several values, each is imputed from the others' last imputations.
        for _ in range(_IMPUTE_ITERATIONS):
            for column, slopes in zip(self.incomplete_columns, self.slopes, strict=True):
                rows = is_missing[:, column]
                values = deviations[rows] @ slopes
                deviations[rows, column] = np.clip(values, low[column], high[column])
        return np.where(is_missing, deviations + self.means, x)

    def transform(self, x: Array) -> Array:
        """Impute x, and append the indicators."""
        if not self.indicator_columns:
            return self.impute(x)
        return np.hstack([self.impute(x), np.isnan(x[:, self.indicator_columns])])

    def transform_dataset(self, data: Dataset) -> Dataset:
        names = [data.features[data.feature_indices[c]].name for c in self.indicator_columns]
        indicators = (Feature(f"missing({name})", "number") for name in names)
        return replace(data, x=self.transform(data.x), features=(*data.features, *indicators))

    def propagate_variance(self, x: Array, predict: Callable[[Array], Array]) -> Array:
        """Compute the variance that imputing adds to `predict`, which takes transformed rows."""
        is_missing, transformed, variance = np.isnan(x), self.transform(x), np.zeros(len(x))
        for column in np.flatnonzero(is_missing.any(axis=0)):
            rows = transformed[is_missing[:, column]]
            center, imputed = predict(rows), rows[:, column].copy()
            for step in (-self.sds[column], self.sds[column]):
                rows[:, column] = imputed + step
                variance[is_missing[:, column]] += np.square(predict(rows) - center) / 2
        return variance


def fit_imputer(x: Array, add_indicators: bool = False) -> RegressionImputer:
    """Fit an imputer to x, (rows, columns), without the target."""
    is_missing = np.isnan(x)
    if (is_empty := is_missing.all(axis=0)).any():
        x, is_missing = np.where(is_empty, 0, x), is_missing & ~is_empty
    bounds = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
    means, sds = x.mean(axis=0, where=~is_missing), x.std(axis=0, where=~is_missing)
    columns = tuple(np.flatnonzero(is_missing.any(axis=0)).tolist())
    if len(columns) > (max_count := _MAX_SLOPES // max(len(means), 1)):
        raise InputError(
            f"{len(columns):,} of the {len(means):,} feature columns have missing values, and at "
            f"that width up to {max_count:,} can be imputed. Use fewer features, or fill them in."
        )
    imputer = RegressionImputer(means, sds, bounds, columns, np.zeros((len(columns), len(means))))
    sample = x[get_subsample_slice(len(x), _MAX_ROWS)]
    units = np.where((bounds[0] < bounds[1]) & (sds > 0), sds, np.inf)
    for _ in range(_FIT_ITERATIONS if columns else 0):
        z = (imputer.impute(sample) - means) / units
        slopes, residual_sds = imputer.slopes.copy(), sds.copy()
        for index, (betas, sd_ratio) in enumerate(_regress_columns(z, np.isnan(sample), columns)):
            sd = sds[columns[index]]
            slopes[index], residual_sds[columns[index]] = betas * sd / units, sd * sd_ratio
        imputer = replace(imputer, sds=residual_sds, slopes=slopes)
    if not add_indicators:
        return imputer
    # Features that are always missing together, like the columns of a text, share one indicator.
    frequent = [c for c in columns if is_missing[:, c].sum() >= THRESHOLDS.min_indicator_rows]
    patterns = {is_missing[:, column].tobytes(): column for column in reversed(frequent)}
    return replace(imputer, indicator_columns=tuple(sorted(patterns.values())))


def _regress_columns(
    z: Array, is_missing: Mask, columns: tuple[int, ...]
) -> Iterator[tuple[Array, float]]:
    """Regress each of `columns` of the standardized `z` on the others, where it is observed.

    Yields the slopes and the residual SD. The ridge penalty is that of a prior under which the
    other columns explain half of its variance. The smaller of Z'Z and Z Z' is factorized.
    """
    penalty, is_wide = z.shape[1] - 1, len(z) < z.shape[1] - 1
    gram = z @ z.T if is_wide else z.T @ z
    for column in columns:
        is_observed = ~is_missing[:, column]
        target = z[:, column] * is_observed
        if is_wide:
            system = gram[np.ix_(is_observed, is_observed)] - np.outer(*[target[is_observed]] * 2)
            dual = np.linalg.solve(system + penalty * np.eye(len(system)), target[is_observed])
            slopes = dual @ z[is_observed]
            slopes[column], rss = 0, penalty * dual @ target[is_observed]
        else:
            others, slopes = np.arange(len(gram)) != column, np.zeros(len(gram))
            observed = gram - z[~is_observed].T @ z[~is_observed]
            system, moments = observed[np.ix_(others, others)], observed[others, column]
            slopes[others] = np.linalg.solve(system + penalty * np.eye(penalty), moments)
            rss = target @ target - slopes[others] @ moments
        yield slopes, float(np.sqrt(np.clip(rss / max(is_observed.sum(), 1), 0, 1)))
