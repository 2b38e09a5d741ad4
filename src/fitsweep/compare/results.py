"""The results of one study in one revision, parsed from its committed files."""

import io
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from fitsweep.config.settings_file import upgrade_settings
from fitsweep.core.arrays import Array
from fitsweep.core.cells import AxisValue, Cell, Grid, normalize_value
from fitsweep.core.checks import check_seeds
from fitsweep.core.dependencies import Settings
from fitsweep.core.errors import InputError
from fitsweep.core.uncertainty import compute_mean_and_sd
from fitsweep.storage import layout
from fitsweep.study.findings import StudyMetadata
from fitsweep.study.record import STUDY_FORMAT, parse_scenarios
from fitsweep.study.scores import load_test_mse
from fitsweep.study.summary import HEAVY_TAIL_ERROR_FRACTION

RESULT_FILES = (layout.SUMMARY, layout.RECOMMENDATIONS, layout.RECORD)


@dataclass(frozen=True)
class ErrorStatistics:
    """A cell's test MSE over the seeds: columns of summary.csv, with NaN for an empty one."""

    mean: float
    se: float
    median: float
    q95: float
    log_mean: float
    log_sd: float
    heavy_tail: bool
    failed: int


@dataclass(frozen=True)
class TrialSet:
    """Cells that were evaluated on the same seeds.

    Parameters
    ----------
    seeds
        The seeds.
    test_train_ratio
        For a table, the ratio in Nadeau and Bengio's correction; otherwise 0.
    errors
        The statistics of each cell.
    load_trials
        Returns each cell's test MSE on each seed, or {} if that is unavailable.
    """

    seeds: tuple[int, ...]
    test_train_ratio: float
    errors: dict[Cell, ErrorStatistics]
    load_trials: Callable[[], dict[Cell, Array]]


@dataclass(frozen=True)
class ScenarioResults:
    """The results of one scenario. A study without factors has a single scenario.

    Parameters
    ----------
    settings
        Those of the whole study.
    metadata
        The grid, and the dimensions of the source.
    grid_trials
        The cells of the grid.
    procedure_trials
        For a table whose model is not a cell of the grid, its nested cross-validation, as one cell.
    recommended
        The recommended cell at each n_train.
    baselines
        The test MSE of predicting the training mean, at each n_train.
    files, code
        The hashes of the user's files and of fitsweep's code, by path.
    """

    settings: Settings
    metadata: StudyMetadata
    grid_trials: TrialSet
    procedure_trials: TrialSet | None
    recommended: dict[int, Cell]
    baselines: dict[int, float]
    files: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)

    @property
    def scenario(self) -> dict[str, AxisValue]:
        return self.metadata.scenario

    @property
    def is_table(self) -> bool:
        return self.metadata.n_rows is not None

    @property
    def final_model(self) -> tuple[TrialSet, Cell]:
        """The table's selected model, or else the recommended cell at the largest n_train."""
        if self.procedure_trials:
            return self.procedure_trials, next(iter(self.procedure_trials.errors))
        return self.grid_trials, self.recommended[max(self.recommended)]


def parse_results(
    contents: list[bytes], location: str, read_scores: Callable[[], bytes | None]
) -> list[ScenarioResults]:
    """Parse the results of each scenario of a study.

    Parameters
    ----------
    contents
        The content of each of RESULT_FILES.
    location
        Names the study and the revision in error messages.
    read_scores
        Returns the content of scores.npz, or None. It is called only when needed.
    """
    record = STUDY_FORMAT.parse(contents[2], f"{layout.RECORD} of {location}")

    @cache
    def load_scores() -> Array | None:
        if (content := read_scores()) is None:
            return None
        with TemporaryDirectory() as directory:
            (path := Path(directory, "scores.npz")).write_bytes(content)
            return load_test_mse(path)[1]

    def load_trials(index: int) -> dict[Cell, Array]:
        if (test_mse := load_scores()) is None:
            return {}
        cells = metadatas[index].grid.cells
        return dict(
            zip(cells, test_mse.reshape(len(metadatas), len(cells), -1)[index], strict=True)
        )

    try:
        settings = upgrade_settings(record["settings"])
        metadatas = parse_scenarios(record)
        tables = [
            pd.read_csv(io.BytesIO(c), dtype=str, keep_default_na=False) for c in contents[:2]
        ]
        procedure = record["procedure"] and _parse_procedure_trials(**record["procedure"])
        return [
            _parse_scenario(settings, metadata, tables, procedure, cache(partial(load_trials, i)))
            for i, metadata in enumerate(metadatas)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The results of {location} are corrupt. Run dvc repro --force."
        ) from error


def _parse_scenario(
    settings: Settings,
    metadata: StudyMetadata,
    tables: list[pd.DataFrame],
    procedure_trials: TrialSet | None,
    load_trials: Callable[[], dict[Cell, Array]],
) -> ScenarioResults:
    seeds, scenario = check_seeds(settings["seeds"]), metadata.scenario
    summary, recommendations = (dict(_parse_rows(t, metadata.grid, scenario)) for t in tables)
    errors = {cell: _parse_statistics(summary[cell]) for cell in metadata.grid.cells}
    ratio = _infer_test_train_ratio(list(summary.values()), len(seeds))
    return ScenarioResults(
        settings,
        metadata,
        TrialSet(seeds, ratio, errors, load_trials),
        procedure_trials,
        recommended={cell.n_train: cell for cell in recommendations},
        baselines={c.n_train: float(row["baseline_mse"]) for c, row in recommendations.items()},
    )


def _parse_rows(
    table: pd.DataFrame, grid: Grid, scenario: dict[str, AxisValue]
) -> Iterator[tuple[Cell, dict[str, str]]]:
    # Remove the apostrophe that keeps a spreadsheet from evaluating text as a formula.
    key_columns = [*scenario, *grid.columns]
    table[key_columns] = table[key_columns].replace(r"^'(?=\s*[=+@-])", "", regex=True)
    for factor, level in scenario.items():
        table = table[table[factor].map(normalize_value) == normalize_value(level)]
    typed_cells = {cell: cell for cell in grid.cells}
    for row in table.to_dict("records"):
        method = grid.get_method(row.get("model"))
        values = {axis.name: row[axis.name] for axis in method.axes}
        yield typed_cells[Cell(int(row["n_train"]), method.name, values)], row


def _parse_statistics(row: dict[str, str]) -> ErrorStatistics:
    values: list[Any] = [_parse_statistic(row, each.name) for each in fields(ErrorStatistics)[:-2]]
    values += [row["heavy_tail"] == "True", int(row.get("failed", 0))]
    return ErrorStatistics(*values)


def _parse_statistic(row: dict[str, str], statistic: str) -> float:
    return float(row.get(f"test_mse_{statistic}") or math.nan)


def _infer_test_train_ratio(rows: list[dict[str, str]], seed_count: int) -> float:
    """Solve corrected_se² = se² (1 + seed_count * ratio) for the ratio."""
    pairs = ((_parse_statistic(row, "se"), _parse_statistic(row, "corrected_se")) for row in rows)
    inflations = [corrected / se for se, corrected in pairs if 0 < se < corrected < math.inf]
    return (statistics.median(inflations) ** 2 - 1) / seed_count if inflations else 0.0


def _parse_procedure_trials(
    label: str, n_train: int, seeds: list[int], overlap: float, test_mse: list[float | None]
) -> TrialSet:
    """Parse `procedure` of study.json, whose `overlap` is the test/train ratio."""
    values = np.array(test_mse, dtype=float)
    mean, sd = map(float, compute_mean_and_sd(values))
    median, q95 = map(float, np.quantile(values, [0.5, 0.95]))
    log_mean, log_sd = map(float, compute_mean_and_sd(np.log(np.clip(values, 1e-300, 1e300))))
    # With few splits the largest error is a sizeable fraction of the sum even in a light tail.
    heavy_tail = bool(values.max() > (HEAVY_TAIL_ERROR_FRACTION + 2 / len(values)) * values.sum())
    se, failure_count = sd / math.sqrt(len(values)), test_mse.count(None)
    cell = Cell(n_train, label, {})
    errors = ErrorStatistics(mean, se, median, q95, log_mean, log_sd, heavy_tail, failure_count)
    return TrialSet(tuple(seeds), overlap, {cell: errors}, lambda: {cell: values})
