"""A fitted polynomial as an equation in the user's units, with enough digits to be retyped."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.families.polynomial.terms import format_term_names
from fitsweep.regression.linear.polynomial_predictor import PolynomialPredictor
from fitsweep.regression.output.export import (
    TargetRange,
    describe_spreadsheet_cells,
    format_python_function,
    format_spreadsheet_formula,
)
from fitsweep.tables.dataset import Dataset, Feature
from fitsweep.tables.options import DateOrder

# Both are relative to the target's SD. The printed equation is within the first of the fit, and a
# term that stays below the second is rounding error, which is not printed.
_RELATIVE_TOLERANCE, _ROUNDING_LEVEL = 1e-7, 1e-13
_MIN_DIGITS, _CALCULATOR_DIGITS, _DOUBLE_DIGITS, _MAX_DIGITS = 6, 12, 15, 17
_PERIOD_DAYS = {"day": 1, "week": 7, "month": 30.436875, "quarter": 91.310625, "year": 365.2425}


@dataclass(frozen=True)
class Equation:
    """A polynomial in the powers of (variable - center) / unit.

    Parameters
    ----------
    features : the input features. Any further columns of the polynomial are the missingness
        indicators `indicator_names`, which are 0 in the exported formulas.
    raw_coefficients : (terms,), those of the powers of the variables themselves.
    coefficients : (terms,), those that are printed.
    centers, units : (columns,).
    digit_count : the significant digits that bound the rounding error of the printed equation.
    """

    predictor: PolynomialPredictor
    outcome: Feature
    features: Sequence[Feature]
    indicator_names: Sequence[str]
    target_range: TargetRange
    date_order: DateOrder | None
    raw_coefficients: Array
    coefficients: Array
    centers: Array
    units: Array
    digit_count: int

    @classmethod
    def from_predictor(
        cls,
        predictor: PolynomialPredictor,
        data: Dataset,
        feature_count: int | None = None,
        target_range: TargetRange = (None, None),
    ) -> "Equation":
        """Use raw powers, unless they cancel beyond a calculator's precision.

        Then center the variables, and if their powers overflow a double, scale them too.

        Parameters
        ----------
        data : the rows that were fitted.
        feature_count : how many of `data.features` are inputs; the rest are missingness indicators.
        """
        polynomial, x = predictor.polynomial, predictor.transform_features(data.x)
        y = np.log(data.y) if predictor.spec.log_target else data.y
        deviations = y - predictor.spec.has_constant * (y.mean() if np.ptp(y) else y[0])
        target_sd = math.sqrt(np.mean(np.square(deviations))) or abs(y[0]) or 1.0
        bounds = np.array([x.min(axis=0), x.max(axis=0)])
        features = data.features[:feature_count]
        indicator_names = [feature.name for feature in data.features[len(features) :]]
        is_numeric = [f.kind != "text" for f in features for _ in f.columns]
        midpoints = np.array([_round_midpoint(low, high) for low, high in bounds.T])
        midpoints *= np.pad(np.array(is_numeric, bool), (0, len(indicator_names)))
        widths = np.array([10.0 ** round(math.log10(high - low or 1)) for low, high in bounds.T])
        zeros, ones = np.zeros_like(widths), np.ones_like(widths)
        raw = polynomial.compute_monomial_coefficients()
        columns = data.outcome, features, indicator_names
        build = partial(cls, predictor, *columns, target_range, data.options.date_order, raw)
        equations: list[Equation] = []
        for centers, units, max_digits in (
            (zeros, ones, _CALCULATOR_DIGITS),
            (midpoints, ones, _DOUBLE_DIGITS),
            (midpoints, widths, 0),
        ):
            values = polynomial.compute_monomial_coefficients(centers, units) if equations else raw
            scaled_bounds = (bounds - centers) / units
            sizes = _compute_term_sizes(values, polynomial.terms.powers, scaled_bounds, target_sd)
            values = np.where(sizes < _ROUNDING_LEVEL, 0, values)
            equations.append(build(values, centers, units, _count_required_digits(sizes)))
            if equations[-1].digit_count <= max_digits:
                break
        return min(equations, key=lambda equation: equation.digit_count)

    @property
    def is_centered(self) -> bool:
        return bool(self.centers.any() or (self.units != 1).any())

    @property
    def is_reproducible(self) -> bool:
        """Whether the printed equation reproduces the fit. `digit_count` errs high by about 2."""
        return self.digit_count <= _MAX_DIGITS + 2

    @property
    def term_slice(self) -> slice:
        """The terms that are reported: all but the constant, if the model has no intercept."""
        return slice(0 if self.predictor.spec.has_constant else 1, None)

    def format_coefficients(self) -> list[str]:
        return [f"{value:z.{min(self.digit_count, _MAX_DIGITS)}g}" for value in self.coefficients]

    def format_terms(self, centered: bool = True) -> list[str]:
        variables = self._apply_logs(self._list_variable_names(), "log")
        variables = self._apply_centering(variables) if centered else variables
        return [template.format(*variables) for template in self._term_templates]

    def to_fields(self) -> dict[str, Any]:
        """Return the fields that `Description` and `Alternative` have for an equation."""
        coefficients = self.raw_coefficients[self.term_slice].tolist()
        text = self._format_sum(self._list_variable_names(), "^", "log", "exp")
        python = partial(self._format_sum, power="**", log="np.log", exp="np.exp")
        spreadsheet = partial(self._format_sum, power="^", log="LN", exp="EXP")
        columns = self.features, self.outcome
        return {
            "terms": self.format_terms(centered=False)[self.term_slice],
            "coefficients": [value if math.isfinite(value) else None for value in coefficients],
            "equation": f"{format_variable_name(self.outcome)} = {text}",
            "python": format_python_function(*columns, python, self.target_range, self.date_order),
            "spreadsheet": format_spreadsheet_formula(*columns, spreadsheet, self.target_range),
            "spreadsheet_cells": describe_spreadsheet_cells(self.features),
        }

    def format_legend(self) -> Iterator[str]:
        """Yield a sentence for each unit, indicator and transform that the equation uses."""
        yield from format_feature_legend([self.outcome, *self.features])
        if self.indicator_names:
            yield f"[{self.indicator_names[0]}] is 1 where that value is imputed and 0 otherwise."
        transforms = {feature.transform for feature in (self.outcome, *self.features)}
        if "log" in transforms or self.predictor.spec.log_columns:
            yield "log is the natural logarithm."
        if self.predictor.spec.log_target:
            yield "The coefficients are those inside exp."

    def format_date_rates(self, x: Array) -> Iterator[str]:
        """Restate the slope of each linear date feature per period nearest to its step in `x`."""
        powers, spec = self.predictor.polynomial.terms.powers, self.predictor.spec
        features = [feature for feature in self.features for _ in feature.columns]
        for column, feature in enumerate(features):
            terms = np.flatnonzero(powers[:, column])
            is_linear = len(terms) == 1 and column not in spec.log_columns
            if feature.kind != "date" or not is_linear or not np.ptp(x[:, column]):
                continue
            step = np.median(np.diff(np.unique(x[:, column])))
            period = min(_PERIOD_DAYS, key=lambda name: abs(np.log(step / _PERIOD_DAYS[name])))
            change = self.raw_coefficients[terms[0]] * _PERIOD_DAYS[period]
            amount = f"{np.expm1(change):+.2%}" if spec.log_target else f"{change:+.4g}"
            yield f"Along {feature.name}, {self.outcome.label} changes by {amount} a {period}."

    @cached_property
    def _term_templates(self) -> list[str]:
        """Such as {0}^2*{1}. Column names go in last, so that none is taken for an operator."""
        placeholders = [f"{{{index}}}" for index in range(len(self.centers))]
        return format_term_names(self.predictor.polynomial.terms.powers, placeholders)

    def _list_variable_names(self) -> list[str]:
        names = [
            _quote_name(column) if feature.kind == "text" else format_variable_name(feature)
            for feature in self.features
            for column in feature.columns
        ]
        return [*names, *map(_quote_name, self.indicator_names)]

    def _apply_logs(self, variables: list[str], log: str) -> list[str]:
        log_columns = set(self.predictor.spec.log_columns)
        return [
            f"{log}({name})" if index in log_columns else name
            for index, name in enumerate(variables)
        ]

    def _apply_centering(self, variables: list[str]) -> list[str]:
        return list(map(_format_centered_variable, variables, self.centers, self.units))

    def _format_sum(self, variables: list[str], power: str, log: str, exp: str) -> str:
        """Format the right-hand side. Columns beyond `variables` are taken as 0."""
        is_zero = self.predictor.polynomial.terms.powers[:, len(variables) :].sum(axis=1) > 0
        terms = zip(self.format_coefficients(), self._term_templates, is_zero, strict=True)
        summands = [
            f"{coefficient}*{template}".removesuffix("*1")
            for coefficient, template, is_omitted in terms
            if coefficient != "0" and not is_omitted
        ]
        expression = " + ".join(summands).replace("+ -", "- ").replace("^", power) or "0"
        if self.predictor.spec.log_target:
            expression = f"{self.predictor.factor:g}*{exp}({expression})"
        return expression.format(*self._apply_centering(self._apply_logs(variables, log)))


def format_feature_legend(features: Sequence[Feature]) -> Iterator[str]:
    """Yield a sentence for each feature that an equation shows in a unit, or as indicators."""
    for feature in features:
        if feature.unit_description:
            yield f"{feature.name} is in {feature.unit_description}."
        elif feature.kind == "text" and len(feature.levels) > 1:
            yield (
                f"[{feature.columns[0]}] is 1 for that level and 0 otherwise; the baseline is "
                f"{feature.levels[0]!r}."
            )


def format_variable_name(feature: Feature) -> str:
    """Format a numeric feature as an equation shows it, such as log([body mass])."""
    name = _quote_name(feature.name)
    return f"{feature.transform}({name})" if feature.transform else name


def _quote_name(name: str) -> str:
    return name if name.isidentifier() else f"[{name}]"


def _format_centered_variable(variable: str, center: float, unit: float) -> str:
    if center:
        variable = f"({variable} {'-' if center > 0 else '+'} {abs(center):.17g})"
    return variable if unit == 1 else f"({variable}/{unit:g})"


@np.errstate(over="ignore", invalid="ignore")
def _compute_term_sizes(coefficients: Array, powers: Indices, bounds: Array, unit: float) -> Array:
    """Compute each term's largest absolute value within `bounds`, as a multiple of `unit`."""
    return np.abs(coefficients) * np.prod(np.abs(bounds).max(axis=0) ** powers, axis=1) / unit


def _count_required_digits(term_sizes: Array) -> int:
    # Rounding to d digits changes a term by at most 5 * 10**-d of itself.
    ratio = 5 * sum(term_sizes.tolist()) / _RELATIVE_TOLERANCE
    return max(math.ceil(math.log10(ratio + 1)), _MIN_DIGITS) if ratio < 1e300 else 999


def _round_midpoint(low: float, high: float) -> float:
    """Return a number near the midpoint that is short in decimal and exact in binary."""
    if low == high:
        return low
    unit = 2.0 ** math.floor(math.log2((high - low) / 16))
    unit = unit if unit < 1 else 10.0 ** math.floor(math.log10(unit))
    return round((low + high) / 2 / unit) * unit
