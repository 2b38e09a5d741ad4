"""Transforms of the features and the target, on which a ridge model is linear."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array, Mask
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.schema import FiniteArray, FiniteFloat

_INVERSE_SHIFTS = np.array([0, -0.7, -0.9, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e5])
_MAX_RANKED_ROWS = 500


@dataclass(frozen=True)
class FeatureTransform:
    """Maps each column to u in [0, 1], applies log(1 + inverse_shift * u), and standardizes.

    All fields are (columns,). An inverse_shift of 0 is the identity, and span / low gives log x.
    Other values give log(x + c), which suits a column with zeros, or its mirror image.
    """

    low: FiniteArray
    span: FiniteArray
    inverse_shift: FiniteArray
    center: FiniteArray
    scale: FiniteArray

    @classmethod
    def fit_identity(cls, x: Array) -> "FeatureTransform":
        return cls._fit_scaling(x, np.zeros(x.shape[1]))

    @classmethod
    def fit_log(cls, x: Array, columns: tuple[int, ...]) -> "FeatureTransform":
        """Take the log of `columns`, which are positive."""
        inverse_shift, values = np.zeros(x.shape[1]), x[:, columns]
        inverse_shift[list(columns)] = np.ptp(values, axis=0) / values.min(axis=0)
        return cls._fit_scaling(x, inverse_shift)

    @classmethod
    def fit_shifted_log(cls, x: Array) -> "FeatureTransform":
        """Select each column's shift to maximize the correlation with the column's ranks."""
        identity = cls.fit_identity(x)
        rows = np.linspace(0, len(x) - 1, min(len(x), _MAX_RANKED_ROWS)).round().astype(int)
        unit = (np.sort(x, axis=0)[rows] - identity.low) / identity.span
        ranks = pd.DataFrame(unit).rank().to_numpy() - (len(unit) + 1) / 2
        trials = (_apply_shifted_log(unit, np.full(x.shape[1], s)) for s in _INVERSE_SHIFTS)
        scores = [(z * ranks).sum(axis=0) / np.maximum(z.std(axis=0), 1e-9) for z in trials]
        return cls._fit_scaling(x, _INVERSE_SHIFTS[np.argmax(scores, axis=0)] * is_nonbinary(x))

    @classmethod
    def _fit_scaling(cls, x: Array, inverse_shift: Array) -> "FeatureTransform":
        low, span = x.min(axis=0), np.ptp(x, axis=0)
        span = np.where(span > 0, span, np.maximum(np.abs(low), 1))
        z = _apply_shifted_log((x - low) / span, inverse_shift)
        # Standardizing an indicator would put a rare level far from every other row.
        scale = np.where(is_nonbinary(x), z.std(axis=0), 0.5)
        return cls(low, span, inverse_shift, z.mean(axis=0), scale)

    @property
    def name(self) -> str:
        """raw, log or shifted-log."""
        shifted = self.inverse_shift != 0
        if not shifted.any():
            return "raw"
        is_log = np.allclose((self.inverse_shift * self.low / self.span)[shifted], 1)
        return "log" if is_log else "shifted-log"

    def transform(self, x: Array) -> Array:
        z = _apply_shifted_log((x - self.low) / self.span, self.inverse_shift)
        return (z - self.center) / self.scale


@dataclass(frozen=True)
class TargetTransform:
    """y / unit - center if `shift` is None, and otherwise log(y / unit + shift).

    smearing_factor : turns exp of a fitted log, which estimates the median, into the mean.
    """

    unit: FiniteFloat
    center: FiniteFloat = 0.0
    shift: FiniteFloat | None = None
    smearing_factor: FiniteFloat = 1.0

    @classmethod
    def fit_identity(cls, y: Array) -> "TargetTransform":
        unit = float(np.ptp(y) or 1)
        return cls(unit, float(np.median(y)) / unit)

    @classmethod
    def fit_log(cls, y: Array) -> "TargetTransform":
        """y is not negative. If it has zeros, a tenth of its mean is added."""
        return cls(float(y.mean()), shift=0.0 if y.min() > 0 else 0.1)

    def transform(self, y: Array) -> Array:
        if self.shift is None:
            return y / self.unit - self.center
        shifted = y / self.unit + self.shift
        return np.log(np.maximum(shifted, shifted.min(where=shifted > 0, initial=1)))

    def invert_transform(self, values: Array) -> Array:
        if self.shift is None:
            return (values + self.center) * self.unit
        return (self.smearing_factor * np.exp(np.minimum(values, 100)) - self.shift) * self.unit


def estimate_smearing_factor(log_y: Array, log_predictions: Array, weights: Array) -> float:
    """Estimate the mean of y over exp of the fitted log y (Duan, 1983)."""
    return float(np.average(np.exp(np.minimum(log_y - log_predictions, 100)), weights=weights))


def is_log_applicable(values: Array) -> bool:
    """Whether the values are not negative, and span enough for a log to differ from a line."""
    return bool(0 <= THRESHOLDS.min_log_range_ratio * values.min() < values.max())


def is_nonbinary(x: Array) -> Mask:
    """Whether each column has more than two distinct values."""
    return ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0)


def _apply_shifted_log(unit: Array, inverse_shift: Array) -> Array:
    """Towards its pole, the log stops at the end of [0, 1] and continues with slope 1."""
    columns, z = np.flatnonzero(inverse_shift), unit.copy()
    unit, inverse_shift = unit[:, columns], inverse_shift[columns]
    clipped = np.where(inverse_shift > 0, np.maximum(unit, 0), np.minimum(unit, 1))
    z[:, columns] = np.log1p(clipped * inverse_shift) / np.log1p(inverse_shift) + (unit - clipped)
    return z
