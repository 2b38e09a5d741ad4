"""The description of a fitted model, as JSON-compatible values."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from fitsweep.core.formatting import format_count
from fitsweep.regression.output.curve_records import GroupContrast, GroupTest, ParameterEstimate


@dataclass(frozen=True)
class Term:
    """A row of the coefficient table, as text with the digits and the centering of the equation."""

    name: str
    coefficient: str
    standard_error: str | None
    lower: str | None = None
    upper: str | None = None
    t_value: str | None = None
    p_value: str | None = None
    hc3_standard_error: str | None = None
    absolute_standard_error: str | None = None


@dataclass(frozen=True)
class Alternative:
    """A second model that is reported for comparison.

    Parameters
    ----------
    why : how it differs, such as "Without row 7". The other fields are as in `Description`.
    """

    why: str
    loo_mse: float | None
    equation: str | None = None
    python: str | None = None
    spreadsheet: str | None = None
    spreadsheet_cells: str | None = None
    terms: list[str] | None = None
    coefficients: list[float | None] | None = None


@dataclass(frozen=True)
class CandidateScore:
    """A row of `cv_results`. All rows share their folds.

    Parameters
    ----------
    complexity : the multiple of the complexity penalty that the candidate paid.
    weight : its share in the model's predictions. The stack's own row has 0.
    """

    candidate: str
    cv_mse: float | None
    complexity: float
    weight: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Description:
    """The keys of `fitsweep fit --json`. None means that a value is not available.

    The fields from `degree` to `chi_square_dof` are None or empty unless the model is a
    polynomial, or a curve, which has the formulas, `residual_dof` and those from `curve` to
    `contrasts`. A field that is added needs a default, which stored descriptions then get.

    Parameters
    ----------
    family : "polynomial", "spline", "kernel", "curve", or "blend" for a stacked ensemble.
    label : the model in words, such as "a straight line".
    method : how it was fitted and selected, for a methods section.
    chosen : which of "degree" and "alpha" were selected by cross-validation.
    on_grid : the model has every term of its degree and no selected log, so it is a sweep's cell.
    spreadsheet_cells : the formula's input cells, such as "x in A2".
    legend : sentences on the equation's units and indicators.
    table : the equation's terms, as printed. `terms` and the lists after it are never centered.
    standard_error_type : "classical", "HC3" or "group jackknife".
    absolute_standard_errors, chi_square, chi_square_dof : from row SDs that are taken as exact.
    curve, by : a nonlinear curve's name or expression, and the column of its groups.
    loo_mse : the cross-validated MSE, from holding out `held_out_as`.
    corrected_mse : `loo_mse` corrected for the optimism of hyperparameters tuned on all rows.
    baseline_mse : `loo_mse` for predicting the mean.
    unweighted_mse : `loo_mse` without the row weights, if the rows have any.
    carried_along : the time column of a time series whose equation is only its trend.
    time_components : what is added to that trend, such as "a yearly season".
    miss_by_prediction : under heteroscedasticity, a low and a high [prediction, RMSE].
    importance : from feature to its share of the target's variance, largest first.
    effect_directions : from important feature to "increasing", "decreasing", "non-monotonic" or,
        for text, "highest for LEVEL".
    wild_rows : the row numbers of the outliers.
    loo_mse_with_outliers : if they are excluded, `loo_mse` with their squared errors added.
    alarms, cautions : warnings about the data and about the model, most important first.
    notes : both of those, and the notes from reading the table.
    """

    target: str
    family: str
    label: str
    method: str | None = None
    features: list[str]
    degree: int | None = None
    alpha: float | None = None
    scale: str | None = None
    intercept: str | None = None
    basis: str | None = None
    chosen: list[str] | None = None
    on_grid: bool = False
    equation: str | None = None
    python: str | None = None
    spreadsheet: str | None = None
    spreadsheet_cells: str | None = None
    legend: list[str] = field(default_factory=list)
    table: list[Term] = field(default_factory=list)
    terms: list[str] | None = None
    coefficients: list[float | None] | None = None
    standard_errors: list[float] | None = None
    standard_error_type: str | None = None
    confidence_intervals: list[list[float | None]] | None = None
    t_values: list[float | None] | None = None
    p_values: list[float | None] | None = None
    residual_dof: int | None = None
    hc3_standard_errors: list[float] | None = None
    absolute_standard_errors: list[float] | None = None
    chi_square: float | None = None
    chi_square_dof: int | None = None
    curve: str | None = None
    by: str | None = None
    parameters: list[ParameterEstimate] = field(default_factory=list)
    converged: bool | None = None
    residual_sum_of_squares: float | None = None
    f_test: GroupTest | None = None
    contrasts: list[GroupContrast] = field(default_factory=list)
    residual_sd: float | None
    r2: float | None
    train_mse: float
    loo_mse: float | None
    loo_approximate: bool
    held_out_as: str
    carried_along: str | None = None
    time_components: list[str] = field(default_factory=list)
    corrected_mse: float | None = None
    baseline_mse: float | None = None
    unweighted_mse: float | None = None
    miss_by_prediction: list[list[float]] | None = None
    importance: dict[str, float] = field(default_factory=dict)
    effect_directions: dict[str, str] = field(default_factory=dict)
    alternatives: list[Alternative] = field(default_factory=list)
    cv_results: list[CandidateScore] = field(default_factory=list)
    groups: int | None
    underdetermined: bool | None = None
    rows_used: int
    rows_dropped: int
    wild_rows: list[int] = field(default_factory=list)
    outliers_excluded: bool = False
    loo_mse_with_outliers: float | None = None
    alarms: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    notes: list[str]

    def __repr__(self) -> str:
        shape = (
            f"{format_count(self.rows_used, 'row')}, {format_count(len(self.features), 'feature')}"
        )
        return f"<Description of {self.target!r}: {self.label}; {shape}>"


def parse_description(content: Mapping[str, Any]) -> Description:
    """Invert `asdict`, ignoring other keys. Raises ValueError for a value of the wrong type."""
    from fitsweep.regression.schema import parse_record  # numpy, which --help does not need

    return parse_record(Description, content)


def upgrade_description(stored: Mapping[str, Any], features: list[str]) -> dict[str, Any]:
    """Add the keys that a description of format version 1 lacks."""
    values: dict[str, Any] = {
        f.name: stored[f.name] for f in fields(Description) if f.name in stored
    }
    values["features"] = features
    upgraded = Description(
        **values,
        family="polynomial",
        on_grid=True,
        label=f"a polynomial of degree {stored['degree']}",
        held_out_as="one row at a time" if stored["groups"] is None else "whole groups at a time",
    )
    return {**stored, **asdict(upgraded)}
