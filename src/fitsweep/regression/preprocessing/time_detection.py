"""Detecting the column along which a table is a time series, by comparing models of the target.

A structural model with a level or seasons must be more likely than a cubic with independent noise.
Unless the column is a calendar, it must also be more likely than any curve with independent noise.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array, compute_observed_means
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.time_series.estimation import estimate_hyperparameters, sample_rows
from fitsweep.regression.time_series.seasonality import list_periods
from fitsweep.regression.time_series.structural_model import Hyperparameters, StructuralModel
from fitsweep.tables.dataset import Dataset, Feature

_MAX_TIMES, _MAX_CURVE_TIMES, _MAX_ROWS, _MAX_TERMS = 1000, 300, 10_000, 100
_YEAR_RANGE = (1700, 2100)
_MAX_ATOMS = 20


def detect_time(data: Dataset) -> Dataset:
    """Return `data` with the first column that makes it a time series as its time, and a note.

    Parameters
    ----------
    data : may have missing values. It is returned as it is if it has groups or times.
    """
    if data.groups is not None or data.times is not None or len(data.y) < THRESHOLDS.min_time_count:
        return data
    features = [data.features[origin] for origin in data.feature_indices]
    for column in np.argsort([feature.kind != "date" for feature in features], kind="stable"):
        feature, times = features[column], data.x[:, column]
        if _can_be_time(feature, times) and _is_time_series(data, int(column), feature):
            note = (
                f"{feature.name!r} is a time, along which the residuals are autocorrelated or "
                "seasonal. So the model is selected and scored by forecasting later rows from "
                "earlier ones (rolling-origin cross-validation)."
            )
            return replace(data, time=feature.name, times=times, notes=(*data.notes, note))
    return data


def _can_be_time(feature: Feature, values: Array) -> bool:
    """Whether it is a date or a duration, or a number that rises, falls or is a regular index."""
    if feature.kind == "text" or feature.transform or np.isnan(values).any():
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < THRESHOLDS.min_time_count:
        return False
    if feature.kind != "number" or abs(np.sign(np.diff(values)).mean()) == 1:
        return True
    # The rows of a panel are spread evenly over its times, unlike those of a rounded measurement.
    return _is_evenly_spaced(distinct) and counts.max() <= 2 * np.median(counts)


def _is_evenly_spaced(distinct: Array) -> bool:
    """Whether most intervals are the shortest one, up to the rounding of a month in years."""
    intervals = np.diff(distinct)
    return bool(np.median(intervals) < 1.2 * intervals.min())


def _is_time_series(data: Dataset, column: int, feature: Feature) -> bool:
    times = data.x[:, column]
    is_year = _YEAR_RANGE[0] <= times.min() and times.max() <= _YEAR_RANGE[1]
    is_calendar = feature.kind == "date" or (feature.kind == "number" and is_year)
    max_times = _MAX_TIMES if is_calendar else _MAX_CURVE_TIMES
    rows = data.take_rows(sample_rows(times, max_times, _MAX_ROWS))
    times, residuals = _compute_mean_residuals(rows, column)
    if len(times) < THRESHOLDS.min_time_count or np.ptp(residuals) <= 1e-11 * np.abs(data.y).max():
        return False
    residuals /= np.ptp(residuals)
    cubic = _build_cubic(times)
    model = StructuralModel(times, cubic, residuals, np.ones(len(times)))
    distinct = np.unique(data.x[:, column])
    step = float(np.median(np.diff(distinct)))
    parameters = estimate_hyperparameters(model, list_periods(feature, distinct), step)
    if is_calendar or not (parameters.has_level or parameters.seasons):
        return bool(parameters.has_level or parameters.seasons)
    gain = model.compute_deviance(Hyperparameters(1.0)) - model.compute_deviance(parameters)
    gain -= THRESHOLDS.curve_deviance + THRESHOLDS.season_deviance * len(parameters.seasons)
    basis = np.linalg.qr(cubic)[0]
    residuals -= basis @ (basis.T @ residuals)
    return all(
        gain > compute_gain(times, basis, residuals)
        for compute_gain in (_compute_sparse_curve_gain, _compute_smooth_curve_gain)
    )


def _compute_mean_residuals(data: Dataset, column: int) -> tuple[Array, Array]:
    """Regress y on a cubic in the time and on the other columns, and average by time.

    The other columns get squares and products too where rows allow, or else a curved effect
    would hide the series as noise. Returns the distinct times and their mean residuals.
    """
    times, others = data.x[:, column], np.delete(data.x, column, axis=1)
    others = np.nan_to_num(others - compute_observed_means(others, 0))
    others = others[:, np.ptp(others, axis=0) > 0]
    if 4 * others.shape[1] > len(times):
        return np.empty(0), np.empty(0)
    others /= np.ptp(others, axis=0)
    numeric = others[:, pd.DataFrame(others).nunique() > 2]
    first, second = np.triu_indices(numeric.shape[1])
    has_products = len(first) + others.shape[1] <= min(len(times) / 6, _MAX_TERMS)
    products = [numeric[:, first] * numeric[:, second]] if has_products else []
    design, y = np.hstack([_build_cubic(times), others, *products]), data.y - data.y.mean()
    means = pd.Series(y - design @ np.linalg.lstsq(design, y)[0]).groupby(times).mean()
    return means.index.to_numpy(copy=True), means.to_numpy(copy=True)


def _build_cubic(times: Array) -> Array:
    return np.vander((times - times.mean()) / (np.ptp(times) or 1), 4)


def _compute_smooth_curve_gain(times: Array, basis: Array, residuals: Array) -> float:
    """Compute the restricted deviance that a squared-exponential Gaussian process explains.

    basis : (times, 4), orthonormal, of the cubic, to which `residuals` are orthogonal.
    """
    contrasts = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]
    ratios, gain = np.geomspace(1e-2, 1e10, 49)[:, None], 0.0
    shortest = THRESHOLDS.min_curve_length_scale * np.median(np.diff(times))
    for length_scale in np.geomspace(shortest, max(shortest, np.ptp(times) / 3), 6):
        kernel = np.exp(-0.5 * np.square((times[:, None] - times) / length_scale))
        eigenvalues, vectors = np.linalg.eigh(contrasts.T @ kernel @ contrasts)
        squares = np.square(residuals @ contrasts @ vectors)
        variances = 1 + ratios * np.maximum(eigenvalues, 0)
        shares = (squares / variances).sum(axis=1) / squares.sum()
        gain = max(gain, -np.min(len(squares) * np.log(shares) + np.log(variances).sum(axis=1)))
    return gain


def _compute_sparse_curve_gain(times: Array, basis: Array, residuals: Array) -> float:
    """Compute the deviance that a few steps, corners, peaks and waves explain, less their cost.

    They are added by forward selection, and scored by the extended BIC (Chen and Chen, 2008).
    """
    offsets = (times[:, None] - times) / np.median(np.diff(times))
    blocks = [1.0 * (offsets > 0), np.maximum(offsets, 0)]
    for width in 2 ** np.arange(int(np.log2(len(times))) - 1):
        distances = np.abs(offsets[:, :: max(width // 4, 1)]) / width
        blocks += [np.exp(-0.5 * distances**2), np.exp(-distances)]
    angles = np.outer(offsets[:, 0], np.linspace(0, np.pi / 2, 2 * len(times)))
    atoms = np.hstack([*blocks, np.cos(angles), np.sin(angles)])
    atoms -= basis @ (basis.T @ atoms)
    cost, dof = np.log(len(times) * atoms.shape[1] ** 2), len(times) - basis.shape[1]
    total, gain = residuals @ residuals, 0.0
    for count in range(1, min(_MAX_ATOMS, dof // 4) + 1):
        norms = np.sqrt(np.einsum("ij,ij->j", atoms, atoms) + 1e-12)
        best = np.argmax(np.abs(residuals @ atoms) / norms)
        direction = atoms[:, best] / norms[best]
        residuals = residuals - direction * (direction @ residuals)
        atoms -= np.outer(direction, direction @ atoms)
        gain = max(gain, -dof * np.log(residuals @ residuals / total + 1e-30) - count * cost)
    return gain
