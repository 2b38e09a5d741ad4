"""Polynomial ridge as a family."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.cells import Axis, AxisValue, build_penalty_axis
from fitsweep.core.checks import check_alphas, check_degrees
from fitsweep.families.polynomial import scoring
from fitsweep.families.polynomial.form import Basis, Intercept, PolynomialForm, Scale
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.limits import check_grid
from fitsweep.families.polynomial.selection import SELECTION_RULES, SelectionCriteria
from fitsweep.families.polynomial.solver import GridFit, fit_grid
from fitsweep.families.polynomial.terms import (
    find_dataset_exclusions,
    find_exclusions,
    format_term_names,
)
from fitsweep.families.protocol import CoefficientLabels, CostEstimate, Family, Fitted, TrialModel
from fitsweep.sources.source import Source


class Polynomial(Family):
    """Polynomial ridge: minimise sum((y - f(x))²) + alpha * sum(w²) at each total degree.

    Parameters
    ----------
    degrees
        The total degrees to try.
    alphas
        The ridge penalties to try. 0 is least squares.
    scale
        "minmax", "symmetric", "standard" or "none". The default is "minmax" for a table and "none"
        for any other source.
    intercept
        "free", "penalised" or "none".
    basis
        "monomial" or "legendre": the basis whose coefficients w are penalised.
    """

    name = "polynomial"
    is_linear = True
    min_cached_operations = 1e9
    selection_rules = tuple(SELECTION_RULES)

    def __init__(
        self,
        degrees: int | Iterable[int],
        alphas: float | Iterable[float] = 0.0,
        scale: Scale | None = None,
        intercept: Intercept = "free",
        basis: Basis = "monomial",
    ) -> None:
        form = PolynomialForm(scale or "minmax", intercept, basis)
        self.scale = scale
        self.grid = PolynomialGrid(check_degrees(degrees), check_alphas(alphas), form)
        self.max_degree = self.grid.degrees[-1]
        self.axes = (
            Axis("degree", self.grid.degrees, "last", 0, "the highest power: 1 is a line"),
            build_penalty_axis(self.grid.alphas),
        )

    @property
    def form(self) -> dict[str, AxisValue]:
        return asdict(self.grid.form)

    def bind_source(self, source: Source, n_train: Sequence[int]) -> "Polynomial":
        data, configured = source.data, copy(self)
        form = replace(self.grid.form, scale=self.scale or ("minmax" if data else "none"))
        exclusions = find_dataset_exclusions(data) if data else find_exclusions(source.x)
        configured.grid = replace(self.grid, form=form, exclusions=exclusions, domain=source.domain)
        check_grid(configured.grid, source.x, list(n_train))
        names = format_term_names(
            configured.grid.terms.powers, source.feature_names, form.basis == "legendre"
        )
        configured.coefficient_labels = CoefficientLabels(names, _describe_coefficients(form))
        return configured

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        grid = self.grid
        return CostEstimate(
            grid.estimate_fit_cost(n_rows + n_test // 4),
            grid.coefficient_count,
            grid.compute_block_size(0),
        )

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _FittedPolynomials(fit_grid(sample, self.grid), self.grid)

    def score_fits(
        self, fits: Sequence[Fitted], training: Sequence[Sample], test: Sample
    ) -> tuple[Array, Array]:
        """Reuse the solver's training MSE, and factorize the test rows once for all sizes."""
        grid_fits = [fit.fits for fit in fits if isinstance(fit, _FittedPolynomials)]
        shape = len(fits), self.setting_count, test.n_seeds
        test_mse = scoring.compute_grid_mse(grid_fits, test, self.grid)
        train_mse = np.stack([grid_fit.train_mse for grid_fit in grid_fits])
        return train_mse.reshape(shape), test_mse.reshape(shape)

    def select_settings(self, sample: Sample, groups: Indices | None) -> Indices:
        selected = np.full((len(SELECTION_RULES), sample.n_seeds), -1)
        if sample.n_rows > 1:
            criteria = SelectionCriteria(sample, self.grid, groups)
            for out, rule in zip(selected, SELECTION_RULES.values(), strict=True):
                scores = rule(criteria)
                settings = np.ravel_multi_index(criteria.select_cell(scores), self.grid.shape)
                np.copyto(out, settings, where=np.isfinite(scores).any(axis=(0, 1)))
        return selected


class _FittedPolynomials(Fitted):
    def __init__(self, fits: GridFit, grid: PolynomialGrid) -> None:
        self.fits, self.grid = fits, grid
        self.underdetermined = fits.underdetermined.reshape(-1, fits.train_mse.shape[2])

    def predict(self, x: Array) -> Array:
        return scoring.predict_grid(self.fits, x, self.grid).reshape(-1, len(x), x.shape[2])

    def compute_mse(self, sample: Sample) -> Array:
        return scoring.compute_grid_mse([self.fits], sample, self.grid).reshape(-1, len(sample.x))

    def get_coefficients(self) -> Sequence[Array]:
        return self._coefficients

    def get_estimator(self, setting: int, seed_index: int, seed_count: int) -> TrialModel:
        intercept, *coefficients = self._coefficients[setting][:, seed_index]
        return _TrialPolynomial(
            self, setting, seed_index, seed_count, np.array(coefficients), intercept
        )

    @cached_property
    def _coefficients(self) -> Sequence[Array]:
        coefficients = scoring.compute_penalised_coefficients(self.fits, self.grid)
        return [
            by_alpha[degree_slice]
            for degree_slice in self.grid.degree_slices
            for by_alpha in coefficients
        ]


@dataclass
class _TrialPolynomial(TrialModel):
    """Adds the coefficients of the penalised basis, under scikit-learn's names."""

    coef_: Array
    intercept_: float


def _describe_coefficients(form: PolynomialForm) -> str:
    if form.basis == "legendre":
        return "the Legendre polynomials"
    return "the raw terms" if form.scale == "none" else f"the terms after {form.scale} scaling"
