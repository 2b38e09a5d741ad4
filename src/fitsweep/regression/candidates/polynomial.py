"""Polynomials in the features or their logs, fitted by the exact solver."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.checks import MAX_TERMS
from fitsweep.families.polynomial.default_grid import build_default_grid
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.terms import count_terms, find_dataset_exclusions
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.config import THRESHOLDS, ModelConfig
from fitsweep.regression.cross_validation import (
    CrossValidation,
    LeaveOneOut,
    compute_deleted_residuals,
    get_weights,
)
from fitsweep.regression.linear.orthogonal_polynomial import (
    PolynomialSolution,
    select_cell,
    solve_polynomial,
)
from fitsweep.regression.linear.polynomial_predictor import (
    PolynomialPredictor,
    PolynomialSpec,
    take_logs,
)
from fitsweep.regression.linear.transforms import estimate_smearing_factor, is_log_applicable
from fitsweep.tables.dataset import Dataset

_MAX_DEGREE, _MAX_NONLINEAR_TERMS = 10, 70


@dataclass(frozen=True)
class PolynomialFit(CandidateFit):
    """A fit with the solver's `solution`, and the `sample` that it took, after any logs."""

    predictor: PolynomialPredictor
    solution: PolynomialSolution = field(kw_only=True)
    sample: Sample = field(kw_only=True)


@dataclass(frozen=True)
class PolynomialCandidate(Candidate):
    """The polynomial `spec`. Under multiplicative noise, a log target has a lower complexity."""

    spec: PolynomialSpec
    has_multiplicative_noise: bool = False

    @classmethod
    def propose_candidates(cls, context: SearchContext) -> Iterator[Self]:
        data, config = context.data, context.config
        if config.family == "polynomial":
            cell = _select_cell(data, build_grid(data, config))
            yield cls(PolynomialSpec(cell.degrees, cell.alphas, cell.form, cell.exclusions))
        elif config.family == "auto":
            for spec in _list_least_squares_specs(context):
                yield cls(spec, context.has_multiplicative_noise)

    @property
    def name(self) -> str:
        spec, (degree,), (alpha,) = self.spec, self.spec.degrees, self.spec.alphas
        terms = ("constant", "linear")[degree] if degree < 2 else f"degree {degree}"
        options = ["log features"] * bool(spec.log_columns) + ["log target"] * spec.log_target
        options += [f"alpha {alpha:g}"] * (alpha > 0)
        return ", ".join(["linear with selected products" if spec.products else terms, *options])

    @property
    def family(self) -> str:
        return "polynomial"

    @property
    def complexity(self) -> float:
        spec, (degree,) = self.spec, self.spec.degrees
        is_multivariate = len(spec.exclusions) > 1
        complexity = THRESHOLDS.degree_complexities[min(degree, 4)]
        complexity += THRESHOLDS.interaction_complexity * (degree > 1 and is_multivariate)
        if spec.log_target and not self.has_multiplicative_noise:
            return complexity + THRESHOLDS.log_target_complexity
        has_log = bool(spec.log_columns) or (spec.log_target and is_multivariate)
        return complexity + THRESHOLDS.log_complexity * has_log

    @property
    def is_stackable(self) -> bool:
        return self.spec.degrees[0] <= 1 and not self.spec.log_target

    def fit(self, data: Dataset) -> PolynomialPredictor:
        return self._solve_spec(data)[0]

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> PolynomialFit:
        predictor, solution, sample = self._solve_spec(data)
        x, y, polynomial = sample.x[0].T, sample.y[0], solution.polynomial

        def evaluate_rows(rows: Indices) -> tuple[Array, Array]:
            terms = np.hstack(list(polynomial.iter_whitened_terms(x[rows])))
            return y[rows] - polynomial.predict(x[rows]), terms.T

        if isinstance(scheme, LeaveOneOut):
            folds, term_count = scheme.assign_folds(data), len(polynomial.terms)
            deleted = compute_deleted_residuals(evaluate_rows, get_weights(data), folds, term_count)
            predictions = predictor.invert_link(y - deleted)
        else:
            predictions = super().cross_validate(data, scheme).out_of_fold_predictions
        dof = solution.hat_matrix.effective_parameters.item()
        dof = round(dof) if self.spec.alphas == (0,) else dof
        return PolynomialFit(
            self,
            data,
            scheme,
            predictor,
            predictions,
            dof,
            is_least_squares=True,
            solution=solution,
            sample=sample,
        )

    def _solve_spec(self, data: Dataset) -> tuple[PolynomialPredictor, PolynomialSolution, Sample]:
        spec, values = self.spec, data.x[:, list(self.spec.log_columns)]
        floors = values.min(axis=0, where=values > 0, initial=1e300) / 2
        x = take_logs(data.x, spec.log_columns, floors)
        y = np.log(data.y) if spec.log_target else data.y
        sample = Sample.from_table(x, y, data.weights)
        solution, factor = solve_polynomial(sample, spec), 1.0
        if spec.log_target:
            factor = estimate_smearing_factor(y, solution.polynomial.predict(x), get_weights(data))
        # Rounded, so that the printed equation is exact.
        predictor = PolynomialPredictor(spec, solution.polynomial, floors, float(f"{factor:.6g}"))
        return predictor, solution, sample


def build_least_squares_spec(data: Dataset, degree: int) -> PolynomialSpec:
    return PolynomialSpec((degree,), (0.0,), PolynomialForm(), find_dataset_exclusions(data))


def build_grid(data: Dataset, config: ModelConfig) -> PolynomialGrid:
    """Build the degrees and alphas from which the polynomial family selects."""
    exclusions = find_dataset_exclusions(data)
    grid = build_default_grid(
        data.x, exclusions, config.form, config.degrees, config.alphas, "degree"
    )
    if config.alphas is not None or data.weights is None:
        return grid
    # The penalty is added to a weighted sum, so the default alphas scale with the weights.
    scale = 10.0 ** round(math.log10(data.weights.mean()))
    return replace(grid, alphas=tuple(float(f"{alpha * scale:g}") for alpha in grid.alphas))


def _select_cell(data: Dataset, grid: PolynomialGrid) -> PolynomialGrid:
    return select_cell(Sample.from_table(data.x, data.y, data.weights), grid, data.groups)


def _list_least_squares_specs(context: SearchContext) -> Iterator[PolynomialSpec]:
    """Yield degrees 0 to 2 with and without logs, and the degree that the default rule selects.

    Each leaves a residual degree of freedom.
    """
    data, screening = context.data, context.screening
    constant = build_least_squares_spec(data, 0)
    yield constant
    term_counts = count_terms(constant.exclusions, _MAX_DEGREE)
    max_terms = min(len(data.y) - 1, MAX_TERMS)
    if data.x.shape[1] == 1:
        max_terms = min(max_terms, len(np.unique(data.x)))
    if term_counts[1] > max_terms:
        return

    line, log_columns = replace(constant, degrees=(1,)), screening.log_columns
    has_logs = any(is_log_applicable(data.x[:, column]) for column in log_columns)
    lines = [line, *[replace(line, log_columns=log_columns)] * has_logs]
    yield from lines
    # Weights state the noise of y itself, which a log would distort.
    if not context.is_weighted and data.y.min() > 0 and is_log_applicable(data.y):
        yield from (replace(spec, log_target=True) for spec in lines)
    products = screening.products
    if products and data.x.shape[1] > 1 and term_counts[1] + len(products) <= max_terms:
        yield replace(line, degrees=(2,), products=products)

    max_terms = min(max_terms, _MAX_NONLINEAR_TERMS)
    degrees = [
        degree
        for degree in range(2, _MAX_DEGREE + 1)
        if term_counts[degree - 1] < term_counts[degree] <= max_terms
    ]
    if degrees:
        yield from (replace(spec, degrees=(2,)) for spec in lines)
    if len(degrees) > 1:
        grid = PolynomialGrid((1, *degrees), line.alphas, line.form, line.exclusions)
        if (selected := _select_cell(data, grid).degrees) > (2,):
            yield replace(line, degrees=selected)
