"""The results of one scenario that a report shows, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pandas import DataFrame

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Grid, Scenario
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.storage.archive import deserialize_record, open_archive, write_archive
from fitsweep.storage.versioned import FileFormat

BAND_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_FORMAT = FileFormat("findings")


@dataclass(frozen=True)
class StudyMetadata:
    """The grid and the source of one scenario. The field names are keys of study.json.

    Parameters
    ----------
    grid
        The cells, which all scenarios share.
    n_seeds
        The number of seeds.
    feature_names, target_name
        The names of the columns.
    date_features
        The features whose values are days since 1970-01-01.
    n_test
        The maximum number of test rows of a seed.
    noise
        The standard deviation of the noise, if the true function is known.
    n_rows, n_groups
        The size of a table, and its number of groups if it has any.
    time
        The column by which a table is split into earlier and later rows, if any.
    overlap
        As in `Source`.
    scenario
        The level of each factor.
    metric_names
        The metrics beside the MSE.
    is_noise_estimated
        Whether `noise` is estimated from the test rows of all seeds.
    """

    grid: Grid
    n_seeds: int
    feature_names: list[str]
    date_features: list[str]
    target_name: str
    n_test: int
    noise: float | None
    n_rows: int | None
    n_groups: int | None
    time: str | None = None
    overlap: float | None = None
    scenario: Scenario = field(default_factory=dict)
    metric_names: list[str] = field(default_factory=list)
    is_noise_estimated: bool = False


@dataclass(frozen=True)
class FittedCurves:
    """The fitted curves of a single feature.

    Parameters
    ----------
    n_seeds
        The number of leading seeds behind `bands`.
    x
        (points,), which extends 10% beyond each end of `data_range`.
    data_range
        The lowest and the highest x of the source.
    truth
        (points,), the true function if it is known, with NaN where it is undefined.
    bands
        (n_train, settings, BAND_LEVELS, points), the quantiles over seeds.
    examples
        (n_train, settings, a few seeds, points), the curves of the leading seeds.
    train_x, train_y
        For each size, a subsample of the first seed's training rows.
    data_x, data_y
        A subsample of a table's rows, or of the first seed's test rows.
    """

    n_seeds: int
    x: Array
    data_range: list[float]
    truth: Array | None
    bands: Array
    examples: Array
    train_x: list[Array]
    train_y: list[Array]
    data_x: Array
    data_y: Array


@dataclass(frozen=True)
class CoefficientSummary:
    """The coefficients of one method, indexed by its own settings.

    Parameters
    ----------
    n_seeds
        The number of leading seeds behind `squared_norm`.
    terms, meaning
        The names and the description of `CoefficientLabels`.
    first_seed
        (n_train, settings, terms), NaN where a setting lacks a term or rounding hides it.
    squared_norm
        (n_train, settings, BAND_LEVELS), the quantiles over seeds.
    """

    n_seeds: int
    terms: list[str]
    meaning: str
    first_seed: Array
    squared_norm: Array


@dataclass(frozen=True)
class Findings:
    """The results of one scenario. Its tables are those of `Result`, without factor columns.

    Parameters
    ----------
    metadata
        The grid and the source.
    tolerance
        That of `recommendations` and `ranking`.
    summary, recommendations, bias_variance, failures, more_data
        As the methods of `Result`.
    ranking
        Only with several methods.
    audit, audit_picks
        Only if the audit was requested.
    curves
        Only with a single feature.
    coefficients
        For each method that has any.
    model_inspection
        That of a table's own model.
    selections
        Only with a tuned method.
    """

    metadata: StudyMetadata
    tolerance: float
    summary: DataFrame
    recommendations: DataFrame
    ranking: DataFrame | None
    failures: dict[str, str]
    more_data: str
    bias_variance: DataFrame
    audit: DataFrame | None
    audit_picks: DataFrame | None
    curves: FittedCurves | None
    coefficients: dict[str, CoefficientSummary]
    model_inspection: ModelInspection | None
    selections: DataFrame | None = None


def save_findings(scenarios: Sequence[Findings], path: Path) -> None:
    """Write the findings of a study.

    Parameters
    ----------
    scenarios
        The findings of each scenario.
    path
        The npz file.
    """
    write_archive(path, _FORMAT, {"scenarios": scenarios})


def load_findings(path: Path) -> list[Findings]:
    """Read the findings of each scenario.

    Parameters
    ----------
    path
        The npz file.
    """
    with open_archive(path, _FORMAT) as (content, _):
        return [deserialize_record(Findings, fields) for fields in content["scenarios"]]
