"""Variance functions: how the noise SD depends on the prediction and on the features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.linalg import block_diag

from fitsweep.core.arrays import Array, get_subsample_slice
from fitsweep.regression.schema import FiniteArray, FiniteFloat

# The column index that stands for the prediction.
PREDICTION = -1
# The squared coefficient of variation of |e|, for normal e.
NORMAL_DISPERSION = np.pi / 2 - 1
_MAX_ROWS, _MAX_COLUMNS, _KNOT_COUNT = 4000, 60, 9


@dataclass(frozen=True)
class PiecewiseLinear:
    """A piecewise linear function of one column or the prediction, constant beyond its knots.

    is_log : it is linear in the log of the column, which makes the noise SD a power of it.
    """

    column: Annotated[int, Field(ge=PREDICTION)]
    knots: FiniteArray
    heights: FiniteArray
    is_log: bool = False

    def evaluate_rows(self, x: Array, prediction: Array) -> Array:
        values = prediction if self.column == PREDICTION else x[:, self.column]
        if self.is_log:
            values = np.log(np.maximum(values, np.finfo(float).tiny))
        return np.interp(values, self.knots, self.heights)


@dataclass(frozen=True)
class VarianceFunction:
    """A factor on the noise SD, whose log is `offset` plus the sum of `terms`."""

    offset: FiniteFloat = 0.0
    terms: tuple[PiecewiseLinear, ...] = ()

    def predict_sd(self, x: Array, prediction: Array) -> Array:
        logs = (term.evaluate_rows(x, prediction) for term in self.terms)
        return np.exp(sum(logs, np.full(len(x), self.offset)))


def fit_variance_function(
    x: Array, prediction: Array, magnitudes: Array, min_dispersion: float, log_bayes_factor: float
) -> VarianceFunction:
    """Fit gamma regressions with a log link, and select one by marginal likelihood.

    Parameters
    ----------
    magnitudes : (rows,), absolute residuals. Over the result, they have a mean square of 1.
    min_dispersion : a lower bound on their squared coefficient of variation.
    log_bayes_factor : by which a model must beat the constant one.
    """
    rows = get_subsample_slice(len(x), _MAX_ROWS)
    if not magnitudes[rows].any():
        return VarianceFunction()
    unit = magnitudes[rows].mean()
    relative = np.maximum(magnitudes[rows] / unit, 1e-12)
    models = [_GammaRegression(bases, relative) for bases in _list_bases(x[rows], prediction[rows])]
    # Magnitudes that follow a formula exactly leave less dispersion each time the priors weaken.
    assumed, dispersion = np.inf, max(relative.var(), min_dispersion)
    while dispersion < 0.8 * assumed:
        assumed = dispersion
        dispersion = max(min(model.fit(assumed).dispersion for model in models), min_dispersion)
    scores = np.array([model.log_marginal_likelihood for model in models])
    scores[0] += log_bayes_factor
    function = VarianceFunction(0.0, models[int(np.argmax(scores))].terms)
    standardized = magnitudes / unit / function.predict_sd(x, prediction)
    return replace(function, offset=float(np.log(unit * np.sqrt(np.square(standardized).mean()))))


@dataclass(frozen=True)
class _TermBasis:
    """The prior of a term: its heights are `loadings` times standard normal coefficients.

    loadings : (knots, coefficients). design : (rows, coefficients), the same at the rows.
    """

    term: PiecewiseLinear
    loadings: Array
    design: Array

    @classmethod
    def from_term(cls, term: PiecewiseLinear, loadings: Array, x: Array, prediction: Array) -> Self:
        columns = [replace(term, heights=h).evaluate_rows(x, prediction) for h in loadings.T]
        return cls(term, loadings, np.column_stack(columns))

    def scale_prior(self, factor: float) -> Self:
        return replace(self, loadings=factor * self.loadings, design=factor * self.design)


def _list_bases(x: Array, prediction: Array) -> Iterator[list[_TermBasis]]:
    """Yield the terms of each model, the constant one first."""
    yield []
    column_count = x.shape[1]
    for column in (PREDICTION, 0) if column_count == 1 else (PREDICTION,):
        yield from ([basis] for basis in _build_power_basis(column, x, prediction))
        yield from (_build_rank_basis(column, sd, x, prediction) for sd in (0.1, 0.6))
    if 1 < column_count <= _MAX_COLUMNS:
        main = _build_rank_basis(PREDICTION, 0.2, x, prediction)
        others = [
            basis
            for column in range(column_count)
            for basis in _build_rank_basis(column, 0.3, x, prediction, knot_count=4)
        ]
        for sd in (0.3, 0.9):
            yield [*main, *(basis.scale_prior(sd / np.sqrt(column_count)) for basis in others)]


def _build_power_basis(column: int, x: Array, prediction: Array) -> list[_TermBasis]:
    """Build a power of the column, up to ten times its maximum, if the column is positive."""
    values = prediction if column == PREDICTION else x[:, column]
    if not 0 < values.min() < values.max():
        return []
    knots = np.log([values.min(), 10 * values.max()])
    term = PiecewiseLinear(column, knots, knots, is_log=True)
    return [_TermBasis.from_term(term, (knots - np.log(values).mean())[:, None], x, prediction)]


def _build_rank_basis(
    column: int, cosine_sd: float, x: Array, prediction: Array, knot_count: int = _KNOT_COUNT
) -> list[_TermBasis]:
    """Build a line in the column's rank, plus cosines whose prior SD falls with their frequency."""
    values = prediction if column == PREDICTION else x[:, column]
    knots = np.unique(np.quantile(values, np.linspace(0.01, 0.99, knot_count)))
    if len(knots) < 2:
        return []
    ranks, frequencies = np.linspace(0, 1, len(knots))[:, None], np.arange(2, min(len(knots), 7))
    cosines = cosine_sd * 2 / frequencies * np.cos(np.pi * ranks * frequencies)
    term = PiecewiseLinear(column, knots, knots)
    return [_TermBasis.from_term(term, np.hstack([2 * ranks - 1, cosines]), x, prediction)]


class _GammaRegression:
    """A penalized gamma regression, each fit of which starts from the previous one."""

    def __init__(self, bases: list[_TermBasis], magnitudes: Array) -> None:
        self.bases, self.magnitudes = bases, magnitudes
        self.design = np.column_stack([np.ones(len(magnitudes)), *(b.design for b in bases)])
        self.coefficients = np.zeros(self.design.shape[1])

    def fit(self, dispersion: float) -> Self:
        """Minimize sum(magnitude / mean + log mean) / dispersion + |coefficients|² / 2."""
        design, penalty = self.design, np.full(len(self.coefficients), dispersion)
        penalty[0] = 0
        information = design.T @ design + np.diag(penalty)
        inverse = np.linalg.inv(information)
        for _ in range(50):
            ratios = self.magnitudes * np.exp(-design @ self.coefficients)
            step = inverse @ (design.T @ (ratios - 1) - penalty * self.coefficients)
            max_change = np.abs(design @ step).max()
            # Fisher scoring overshoots where a magnitude is many times its mean.
            self.coefficients += step / max(1.0, max_change)
            if max_change < 0.02 * np.sqrt(dispersion):
                break
        log_means = design @ self.coefficients
        ratios = self.magnitudes * np.exp(-log_means)
        loss = (ratios + log_means).sum() + penalty @ self.coefficients**2 / 2
        log_det = np.linalg.slogdet(information / dispersion).logabsdet
        self.dispersion = float(ratios.var())
        self.log_marginal_likelihood = -loss / dispersion - log_det / 2
        return self

    @property
    def terms(self) -> tuple[PiecewiseLinear, ...]:
        if not self.bases:
            return ()
        heights = block_diag(*(basis.loadings for basis in self.bases)) @ self.coefficients[1:]
        parts = np.split(heights, np.cumsum([len(basis.loadings) for basis in self.bases])[:-1])
        pairs = zip(self.bases, parts, strict=True)
        return tuple(replace(basis.term, heights=part) for basis, part in pairs)
