"""Seasons as Fourier terms, and the periods that a time column can have."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.schema import FiniteArray, FiniteFloat
from fitsweep.tables.dataset import Feature

_DAYS_PER_YEAR, _MINUTES_PER_DAY = 365.2425, 1440.0
_CALENDAR_PERIODS = {"yearly": _DAYS_PER_YEAR, "weekly": 7.0, "daily": 1.0}
# A plain number may count years or days, quarters, days of a week, months, or hours.
_NUMERIC_PERIODS = (1.0, 4.0, 7.0, 12.0, 24.0)
# The seventh harmonic of a week is the daily season.
_MAX_HARMONICS, _DEFAULT_MAX_HARMONICS = {"weekly": 6}, 12
_MIN_CYCLES = 1.5


@dataclass(frozen=True)
class Period:
    """A season before it is fitted.

    name : such as "yearly".
    length : in the units of the time column.
    is_calendar_year : the time is a date, and each month is a twelfth of the cycle.
    """

    name: str
    length: FiniteFloat
    harmonic_count: int
    is_calendar_year: bool = False

    def build_terms(self, times: Array) -> Array:
        """Return the cosines and then the sines of the harmonics, (times, 2 * harmonic_count)."""
        cycles = _count_months(times) / 12 if self.is_calendar_year else times / self.length
        angles = np.outer(2 * np.pi * (cycles % 1), np.arange(1, self.harmonic_count + 1))
        return np.hstack([np.cos(angles), np.sin(angles)])

    def compute_spectrum(self) -> Array:
        """Return each term's share of the season's prior variance, which falls as 1 / harmonic²."""
        shares = np.arange(1.0, self.harmonic_count + 1) ** -2
        return np.tile(shares / shares.sum(), 2)


@dataclass(frozen=True)
class Season:
    """A fitted season, whose coefficients are linear between knots and constant beyond them.

    knots : (knot_count,), rising times.
    coefficients : (2 * period.harmonic_count, knot_count).
    """

    period: Period
    knots: FiniteArray
    coefficients: FiniteArray

    def __post_init__(self) -> None:
        if self.coefficients.shape != (2 * self.period.harmonic_count, len(self.knots)):
            raise ValueError(
                "coefficients must have a row for each term, and a column for each knot"
            )

    def predict(self, times: Array) -> Array:
        coefficients = self.resample_knots(times).coefficients
        return np.einsum("ij,ji->i", self.period.build_terms(times), coefficients)

    def resample_knots(self, knots: Array) -> Self:
        """Keep the coefficients at other knots."""
        coefficients = [np.interp(knots, self.knots, values) for values in self.coefficients]
        return replace(self, knots=knots, coefficients=np.array(coefficients))


def list_periods(feature: Feature, times: Array) -> tuple[Period, ...]:
    """List the periods that `times` sample twice a cycle or more, and repeat.

    Parameters
    ----------
    feature : the time column, whose kind and unit set the periods.
    times : two or more distinct values, rising.
    """
    if feature.transform:
        return ()
    if feature.kind == "number":
        lengths = {f"period-{length:g}": length for length in _NUMERIC_PERIODS}
    else:
        day = _MINUTES_PER_DAY if feature.unit == "minutes" else 1.0
        lengths = {name: days * day for name, days in _CALENDAR_PERIODS.items()}
    step, is_date = np.median(np.diff(times)), feature.kind == "date"
    periods = []
    for name, length in lengths.items():
        # The addend allows for long months, which put the median step above the mean.
        count = min(int(length / step / 2 + 0.2), _MAX_HARMONICS.get(name, _DEFAULT_MAX_HARMONICS))
        if count and np.ptp(times) >= _MIN_CYCLES * length:
            periods.append(Period(name, length, count, is_date and name == "yearly"))
    return tuple(periods)


@np.errstate(invalid="ignore")
def _count_months(days: Array) -> Array:
    """Convert days since 1970-01-01 to months since then, with the fraction of the last."""
    months = np.floor(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    start, end = ((months + step).astype("datetime64[D]").astype(float) for step in (0, 1))
    return months.astype(float) + (days - start) / np.maximum(end - start, 1)
