"""The results of inspecting a table's model, which reports show and `compare` tests.

The field names are keys of stored findings.
"""

from dataclasses import dataclass

from pandas import DataFrame

from fitsweep.regression.output.description import Description


@dataclass(frozen=True)
class NestedCVResult:
    """The test error of the whole procedure, with model selection repeated in each split.

    Parameters
    ----------
    errors : the test MSE on the split of each of `seeds`, from `n_train` training rows.
    overlap : Nadeau and Bengio's correction for splits that share rows. The variance of the mean
        error is that of one error times (1 / len(errors) + overlap).
    families : model, test_mse, and the `ratio` to the procedure's with its 95% confidence interval
        (low, high). The procedure is the first row, and the rest follow by increasing test_mse.
    verdict : a sentence, if boosted trees have a significantly lower error.
    curve : the learning curve, as n_train and test_mse.
    gain, gain_low, gain_high : the fields of a `DoublingGain`.
    more_data : that gain, as a sentence.
    """

    n_train: int
    seeds: list[int]
    errors: list[float]
    overlap: float
    families: DataFrame
    verdict: str | None
    curve: DataFrame
    gain: float
    gain_low: float
    gain_high: float
    more_data: str


@dataclass(frozen=True)
class ModelInspection:
    """The diagnostics of a table's model.

    Parameters
    ----------
    rows : row, observed, predicted and residual, and x for a single column; a sample of a large
        table. For a time series, `predicted` leaves out the local level.
    influential : the same with leverage and cooks_distance, for the most influential rows.
    band : for a single column: x, prediction, the 95% confidence interval (curve_lower,
        curve_upper) and the 95% prediction interval (lower, upper), NaN if the rows are too few.
    effects : in order of importance, each feature's `value` (a number, a date in days since 1970,
        or a text level) and `effect`, the prediction's deviation from its mean.
    residuals : a sentence on patterns in the residuals.
    assessment : None if the rows are too few to split, and for a specified curve.
    has_log_axis : whether a curve's x spans decades. `band` is then geometric, after any x of 0.
        For a curve with groups, `rows` and `band` have a column `group`, and only the first 12.
    """

    description: Description
    rows: DataFrame
    influential: DataFrame
    band: DataFrame | None
    effects: dict[str, DataFrame]
    residuals: str
    assessment: NestedCVResult | None
    has_log_axis: bool = False
