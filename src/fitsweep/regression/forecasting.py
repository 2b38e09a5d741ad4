"""The candidates of a time series: each trend with the level and the seasons that it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.families.polynomial.terms import count_terms
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.polynomial import (
    PolynomialCandidate,
    build_grid,
    build_least_squares_spec,
)
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import (
    CrossValidation,
    LeaveOneOut,
    find_time_column,
    get_weights,
)
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.linear.transforms import is_log_applicable, is_nonbinary
from fitsweep.regression.noise import convert_to_noise_scale, fit_weight_function, is_rounding_error
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.time_series.estimation import (
    estimate_hyperparameters,
    estimate_level,
    estimate_with_slope,
    sample_rows,
)
from fitsweep.regression.time_series.predictor import TimeSeriesPredictor
from fitsweep.regression.time_series.seasonality import list_periods
from fitsweep.regression.time_series.structural_model import Hyperparameters, StructuralModel
from fitsweep.tables.dataset import Dataset

# The numbers of times and of rows that bound the cost of each step.
_ESTIMATION_SIZE, _FOLD_SIZE, _FIT_SIZE = (1000, 10_000), (2000, 5000), (30_000, 300_000)
_MAX_SQUARED_COLUMNS, _MAX_TREND_TERMS = 10, 500


@dataclass(frozen=True, kw_only=True)
class TimeSeriesFit(CandidateFit):
    """trend_fit : the trend alone, fitted to the target without its level and seasons."""

    trend_fit: CandidateFit


@dataclass(frozen=True)
class TimeSeriesCandidate(Candidate):
    """A trend plus a structural model of its residuals, in logs if the trend has a log target.

    slope_parameters : of a damped local linear trend, which takes the place of a line's slope in
        a second model. The two forecasts are averaged (Bates and Granger, 1969).
    predicts_trend_only : the user specified the trend, so the level only widens the intervals.
    """

    trend: Candidate
    time_column: int
    parameters: Hyperparameters
    slope_parameters: Hyperparameters | None = None
    predicts_trend_only: bool = False

    @property
    def name(self) -> str:
        parts = [f"{period.name} season" for period, _ in self.parameters.seasons]
        return " + ".join([self.trend.name, *parts, *["level"] * self.parameters.has_level])

    @property
    def family(self) -> str:
        return self.trend.family

    @property
    def complexity(self) -> float:
        """The trend's and the level's. The multiplicative form costs the same as the additive."""
        trend, level = self.trend, THRESHOLDS.level_complexity * self.parameters.has_level
        if not isinstance(trend, PolynomialCandidate):
            return level + max(trend.complexity, THRESHOLDS.stack_complexity)
        if trend.spec.products and self.time_column not in np.hstack(trend.spec.products):
            return level + THRESHOLDS.covariate_curvature_complexity
        return level + PolynomialCandidate(replace(trend.spec, log_target=False)).complexity

    def fit(self, data: Dataset) -> TimeSeriesPredictor:
        return self._fit_components(self._select_rows(data))[0]

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> CandidateFit:
        """Also add to the drift's variance whatever the forecast errors show beyond their own.

        Returns the trend's own fit if that leaves nothing to add to it.
        """
        predictions, variances, horizons = np.full((3, len(data.y)), np.nan)
        weights = get_weights(data)
        for train, test in scheme.iter_splits(data):
            fitted, noise_variance, _ = self._fit_components(
                _limit_size(data.take_rows(train), _FOLD_SIZE)
            )
            x = data.x[test]
            predictions[test] = fitted.predict(x)
            variances[test] = noise_variance * (1 / weights[test] + fitted.predict_variance(x))
            variances[test] += fitted.predict_process_variance(x)
            horizons[test] = x[:, self.time_column] - fitted.level.knots[-1]

        predictor, noise_variance, adjusted = self._fit_components(self._select_rows(data))
        errors = _apply_link(self.trend, data.y) - convert_to_noise_scale(predictor, predictions)
        actual, expected, scale = np.nansum(weights * [errors**2, variances, horizons**2], axis=1)
        if actual > THRESHOLDS.max_forecast_error_ratio * expected:
            drift_variance = predictor.level.drift_variance + (actual - expected) / scale
            level = replace(predictor.level, drift_variance=drift_variance)
            predictor = replace(predictor, level=level)
        elif not (self.parameters.has_level or self.parameters.seasons):
            return self.trend.cross_validate(data, scheme)

        trend_fit = self.trend.cross_validate(adjusted, LeaveOneOut())
        parameter_count = trend_fit.effective_parameters
        dof = max(len(np.unique(data.x[:, self.time_column])) - parameter_count - 2, 2)
        distribution = ResidualDistribution(
            noise_variance**0.5, dof, weight_function=fit_weight_function(data, predictor)
        )
        return TimeSeriesFit(
            self,
            data,
            scheme,
            predictor,
            predictions,
            parameter_count,
            residual_distribution=distribution,
            trend_fit=trend_fit,
        )

    def _select_rows(self, data: Dataset) -> Dataset:
        if self.predicts_trend_only:
            return data
        return _limit_size(data, _FOLD_SIZE if _get_degree(self.trend) is None else _FIT_SIZE)

    def _fit_components(self, data: Dataset) -> tuple[TimeSeriesPredictor, float, Dataset]:
        """Return the predictor, its noise variance, and the data that its trend was fitted to."""
        times, adjusted = data.x[:, self.time_column], data
        is_multiplicative, trend = _has_log_target(self.trend), self.trend.fit(data)
        if isinstance(self.trend, PolynomialCandidate) and not self.predicts_trend_only:
            # By Henderson's equations, least squares on y less the smoothed components gives the
            # generalized least-squares coefficients.
            model = _build_model(self.trend, trend, data, self.time_column)
            offset = model.smooth_components(self.parameters).predict(times)
            y = data.y * np.exp(-offset) if is_multiplicative else data.y - offset
            adjusted = replace(data, y=y)
            trend = self.trend.fit(adjusted)

        residuals = _compute_residuals(self.trend, trend, data)
        model = StructuralModel(times, data.x[:, :0], residuals, get_weights(data))
        components = model.smooth_components(self.parameters)
        if self.slope_parameters:
            model, slope = _build_slope_model(self.trend, trend, data, self.time_column)
            components = components.average_with(
                model.smooth_components(self.slope_parameters).subtract_line(slope)
            )
        level = components.reduce_level(np.unique(times, return_counts=True)[1].min() > 1)
        if self.predicts_trend_only:
            level = level.convert_to_variance()
        has_level = self.parameters.has_level and not self.predicts_trend_only
        predictor = TimeSeriesPredictor(
            trend,
            self.time_column,
            level,
            has_level,
            components.reduce_seasons(),
            is_multiplicative,
        )
        return predictor, components.noise_variance, adjusted


def list_simple_trends(context: SearchContext) -> list[Candidate]:
    """List the constant, the line and the parabola, as far as the user's settings allow them."""
    data, config = context.data, context.config
    specs = [build_least_squares_spec(data, degree) for degree in (0, 1, 2)]
    if config.family == "polynomial":
        grid = build_grid(data, config)
        allowed = [spec for spec in specs if spec.degrees[0] in grid.degrees]
        specs = [replace(spec, alphas=grid.alphas[:1], form=grid.form) for spec in allowed]
    max_terms = min(len(data.y) - 1, _MAX_TREND_TERMS)
    specs = [s for s in specs if count_terms(s.exclusions, s.degrees[0])[-1] <= max_terms]
    return [] if config.has_fixed_degree else list(map(PolynomialCandidate, specs))


def propose_time_series(context: SearchContext, trends: Sequence[Candidate]) -> Iterator[Candidate]:
    """Yield each trend with the level and the seasons that its residuals show, if they show any.

    Parameters
    ----------
    context : its data has times.
    trends : the simplest first.
    """
    data, column = context.data, find_time_column(context.data)
    is_specified = context.config.has_fixed_degree
    is_univariate_search = data.x.shape[1] == 1 and context.config.family == "auto"
    if column is None or data.x.shape[1] > 1:
        # Other features keep their effects, which noisy forecast errors could not be relied on for.
        trends = [trend for trend in trends if _get_degree(trend) != 0] or trends
    elif is_univariate_search:
        # A smoother of the time alone was tuned to the very rows that it would forecast.
        trends = [trend for trend in trends if trend.is_parametric]
    if column is not None and context.config.family != "polynomial":
        trends = list(_add_variants(trends, data, column))
    trends = list({trend.name: trend for trend in trends}.values())
    times = np.unique(data.x[:, column or 0])
    residual_dof = len(data.y) - data.x.shape[1] + 1
    if column is None or min(len(times), residual_dof) < THRESHOLDS.min_time_count:
        yield from trends
        return
    feature = data.features[data.feature_indices[column]]
    periods = () if is_specified else list_periods(feature, times)
    sample, step = _limit_size(data, _ESTIMATION_SIZE), float(np.median(np.diff(times)))

    @cache
    def select_seasons(is_multiplicative: bool) -> Hyperparameters:
        """Select them around a line, so that trends do not compete by which seasons they get."""
        spec = replace(build_least_squares_spec(data, 1), log_target=is_multiplicative)
        line = PolynomialCandidate(spec)
        model = _build_model(line, line.fit(sample), sample, column)
        return estimate_hyperparameters(model, periods, step)

    for trend in trends:
        fitted = trend.fit(sample)
        if is_rounding_error(sample.y - fitted.predict(sample.x), sample.y):
            yield trend
            continue
        model = _build_model(trend, fitted, sample, column)
        parameters = estimate_level(model, select_seasons(_has_log_target(trend)))
        candidate = TimeSeriesCandidate(trend, column, parameters, None, is_specified)
        is_random_walk = parameters.has_level and not parameters.decay_rate
        if is_random_walk and _get_degree(trend) == 1 and not is_specified:
            model = _build_slope_model(trend, fitted, sample, column)[0]
            candidate = replace(candidate, slope_parameters=estimate_with_slope(model, parameters))
        # A random walk follows any curve in time, which a curved trend would only extrapolate.
        if not (is_random_walk and is_univariate_search) or _get_degree(trend) in (0, 1):
            yield candidate


def _add_variants(trends: Sequence[Candidate], data: Dataset, column: int) -> Iterator[Candidate]:
    """Add a line with the squares of the other columns, and the multiplicative forms."""
    squared = [int(index) for index in np.flatnonzero(is_nonbinary(data.x)) if index != column]
    # Weights state the noise of y itself, which a log would distort.
    allows_log = data.weights is None and data.y.min() > 0 and is_log_applicable(data.y)
    for trend in trends:
        yield trend
        if not isinstance(trend, PolynomialCandidate) or trend.spec.degrees > (1,):
            continue
        specs = [trend.spec]
        if trend.spec.degrees == (1,) and 0 < len(squared) <= _MAX_SQUARED_COLUMNS:
            products = tuple((index, index) for index in squared)
            specs.append(replace(trend.spec, degrees=(2,), products=products))
        specs += [replace(spec, log_target=True) for spec in specs if allows_log]
        yield from map(PolynomialCandidate, specs[1:])


def _build_model(
    trend: Candidate, fitted: Predictor, data: Dataset, column: int
) -> StructuralModel:
    """Model the residuals of `fitted`, with its linear terms free unless it cannot be refitted."""
    regressors = data.x if _get_degree(trend) else data.x[:, :0]
    residuals = _compute_residuals(trend, fitted, data)
    return StructuralModel(data.x[:, column], regressors, residuals, get_weights(data))


def _build_slope_model(
    trend: Candidate, fitted: Predictor, data: Dataset, column: int
) -> tuple[StructuralModel, float]:
    """Model the residuals of a line plus its rise in time. Also returns its slope in time."""
    times, ends = data.x[:, column], data.x[[0, 0]]
    ends[:, column] = times.min(), times.max()
    slope = float(np.diff(_apply_link(trend, fitted.predict(ends)))[0] / np.ptp(times))
    y = _compute_residuals(trend, fitted, data) + slope * (times - times.max())
    return StructuralModel(times, data.x[:, :0], y, get_weights(data)), slope


def _compute_residuals(trend: Candidate, fitted: Predictor, data: Dataset) -> Array:
    if _has_log_target(trend):
        return np.log(data.y) - convert_to_noise_scale(fitted, fitted.predict(data.x))
    return data.y - fitted.predict(data.x)


def _apply_link(trend: Candidate, y: Array) -> Array:
    return np.log(y) if _has_log_target(trend) else y


def _has_log_target(trend: Candidate) -> bool:
    return isinstance(trend, PolynomialCandidate) and trend.spec.log_target


def _get_degree(trend: Candidate) -> int | None:
    return trend.spec.degrees[0] if isinstance(trend, PolynomialCandidate) else None


def _limit_size(data: Dataset, size: tuple[int, int]) -> Dataset:
    assert data.times is not None
    return data if len(data.y) <= size[0] else data.take_rows(sample_rows(data.times, *size))
