"""Tables that span all the scenarios of a study."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import pandas as pd

from fitsweep.study.columns import NOISE_VARIANCE, TEST_MSE
from fitsweep.study.findings import StudyMetadata


class ScenarioTables(Protocol):
    """The fields of `Findings` that describe a scenario's recommended cells."""

    @property
    def metadata(self) -> StudyMetadata: ...
    @property
    def summary(self) -> pd.DataFrame: ...
    @property
    def recommendations(self) -> pd.DataFrame: ...
    @property
    def ranking(self) -> pd.DataFrame | None: ...


def concatenate_scenarios(
    metadatas: Iterable[StudyMetadata], tables: Iterable[pd.DataFrame]
) -> pd.DataFrame:
    """Stack one table of each scenario, with a leading column for each factor.

    Parameters
    ----------
    metadatas, tables
        Those of each scenario.
    """
    parts = []
    for metadata, table in zip(metadatas, tables, strict=True):
        if "noise" in metadata.scenario:
            table = table.rename(columns={"noise": NOISE_VARIANCE})
        parts.append(pd.concat([pd.DataFrame(metadata.scenario, table.index), table], axis=1))
    combined = pd.concat(parts, ignore_index=True)
    if "failed" in combined:  # only scenarios with a failure have this column
        combined["failed"] = combined["failed"].fillna(0).astype(int)
    return combined


def build_method_table(scenarios: Sequence[ScenarioTables]) -> pd.DataFrame:
    """Build a table of each method's recommended cell, for each scenario and training size.

    Parameters
    ----------
    scenarios
        The results of each scenario.

    Returns
    -------
    pd.DataFrame
        The factors, n_train, model, the axes, oracle_tuned, and for each metric its _mean, _se,
        _low and _high. On a table, the last three are the corrected ones. Methods are in the
        study's order.
    """
    return concatenate_scenarios(
        (item.metadata for item in scenarios), map(_tabulate_methods, scenarios)
    )


def _tabulate_methods(scenario: ScenarioTables) -> pd.DataFrame:
    metadata, grid = scenario.metadata, scenario.metadata.grid
    cells = scenario.recommendations if scenario.ranking is None else scenario.ranking
    positions = sorted(map(grid.locate_cell, cells.to_dict("records")))
    rows = scenario.summary.iloc[[size * grid.shape[1] + setting for size, setting in positions]]
    methods = [grid.get_method(grid.get_cell(*position).method) for position in positions]
    prefix = "" if metadata.overlap is None else "corrected_"
    columns = {
        "n_train": rows["n_train"],
        "model": [method.name for method in methods],
        **{name: rows[name] for name in grid.axis_names},
        "oracle_tuned": [method.is_oracle_tuned for method in methods],
    }
    for metric in (TEST_MSE, *metadata.metric_names):
        columns[f"{metric}_mean"] = rows[f"{metric}_mean"]
        columns |= {
            f"{metric}_{name}": rows[f"{metric}_{prefix}{name}"] for name in ("se", "low", "high")
        }
    return pd.DataFrame(columns)
