"""The small result files that git tracks: two CSV files, metrics.json and study.json."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pandas import DataFrame

from fitsweep.core.cells import Axis, Grid, Scenario, format_scenario, normalize_value
from fitsweep.core.dependencies import NON_RESULT_KEYS
from fitsweep.regression.config import ModelConfig
from fitsweep.storage import layout
from fitsweep.storage.atomic import replace_atomically, write_text
from fitsweep.storage.csv_escaping import escape_formula
from fitsweep.storage.versioned import serialize_json
from fitsweep.study.columns import TEST_MSE
from fitsweep.study.findings import Findings
from fitsweep.study.record import STUDY_FORMAT, serialize_scenarios
from fitsweep.study.scenarios import build_method_table, concatenate_scenarios

# Later digits differ between processors.
SIGNIFICANT_DIGITS = 8


def write_results(
    directory: Path, scenarios: Sequence[Findings], settings: Mapping[str, Any]
) -> None:
    """Write summary.csv, recommendations.csv, metrics.json and study.json.

    Parameters
    ----------
    directory
        The output directory.
    scenarios
        The findings of each scenario.
    settings
        The resolved settings of the study.
    """
    metadatas = [findings.metadata for findings in scenarios]
    for name, tables in (
        (layout.SUMMARY, [findings.summary for findings in scenarios]),
        (layout.RECOMMENDATIONS, list(map(_annotate_recommendations, scenarios))),
    ):
        table = concatenate_scenarios(metadatas, tables)
        write_table(
            directory / name, table, metadatas[0].grid, [item.scenario for item in metadatas]
        )
    metrics = {format_scenario(item.metadata.scenario): _build_metrics(item) for item in scenarios}
    write_text(
        directory / layout.METRICS, serialize_json(metrics.get("") or {"scenarios": metrics})
    )
    record = {
        "settings": {key: value for key, value in settings.items() if key not in NON_RESULT_KEYS},
        **serialize_scenarios(metadatas),
        "procedure": _describe_procedure(scenarios[0], settings),
    }
    STUDY_FORMAT.write(directory / layout.RECORD, record)


def write_table(
    path: Path, table: DataFrame, grid: Grid, scenarios: Sequence[Scenario] = ()
) -> None:
    """Write a table as CSV, rounded to SIGNIFICANT_DIGITS.

    Parameters
    ----------
    path
        The CSV file.
    table
        The table.
    grid, scenarios
        Their axis values and factor levels identify rows, and so are not rounded.
    """
    texts = table.astype(object).map(_format_field)
    axes = [axis for method in grid.methods for axis in method.axes]
    axes += [
        Axis(name, tuple(item[name] for item in scenarios))
        for name in (scenarios[0] if scenarios else ())
    ]
    for axis in axes:
        labels = {normalize_value(value): escape_formula(str(value)) for value in axis.values}
        for column in table.columns.intersection([axis.name, f"best_{axis.name}"]):
            texts[column] = table[column].map(normalize_value).map(labels).fillna(texts[column])
    with replace_atomically(path) as temporary:
        texts.to_csv(temporary, index=False, lineterminator="\n")


def round_significant(value: float) -> float:
    """Round to SIGNIFICANT_DIGITS, with values within rounding error of a tie going towards 0.

    Parameters
    ----------
    value
        A mean of integers can be an exact tie, such as 5889.36775.
    """
    return float(f"{value * (1 - 1e-13):.{SIGNIFICANT_DIGITS}g}")


def _format_field(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{round_significant(value):.{SIGNIFICANT_DIGITS}g}"
    return escape_formula(str(value))


def _round_for_json(value: float | None) -> float | None:
    """Round a value, or return None for infinity and NaN, which JSON lacks."""
    return round_significant(value) if value is not None and math.isfinite(value) else None


def _annotate_recommendations(findings: Findings) -> DataFrame:
    """If a table has its own model, note that the grid's cell is not the final model."""
    table, inspection = findings.recommendations, findings.model_inspection
    if inspection is None:
        return table
    remark = f"The grid's oracle-tuned cell. The selected model is {inspection.description.label}."
    return table.assign(note=[f"{remark} {note}".strip() for note in table["note"]])


def _build_metrics(findings: Findings) -> dict[str, Any]:
    """Build one scenario's part of metrics.json, at the largest training size."""
    grid, last = findings.metadata.grid, findings.recommendations.iloc[-1]
    cell = grid.get_cell(*grid.locate_cell(last))
    method = {"model": cell.method} if "model" in grid.columns else {}
    metrics: dict[str, Any] = {"n_train": cell.n_train, **method, **cell.values}
    metrics[TEST_MSE] = _round_for_json(last["test_mse_mean"])
    names = TEST_MSE, *findings.metadata.metric_names
    metrics["methods"] = {
        row["model"]: {name: _round_for_json(row[f"{name}_mean"]) for name in names}
        | {"oracle_tuned": row["oracle_tuned"]}
        for row in build_method_table([findings]).tail(len(grid.methods)).to_dict("records")
    }
    if findings.model_inspection is None:
        return metrics
    model = findings.model_inspection.description
    answer = {"model": model.label, TEST_MSE: _round_for_json(model.loo_mse)}
    return {"answer": answer, "note": "The other keys are the grid's oracle-tuned cell.", **metrics}


def _describe_procedure(findings: Findings, settings: Mapping[str, Any]) -> dict[str, Any] | None:
    """Record the test errors of a table's model selection, unless it selected from the grid."""
    inspection = findings.model_inspection
    if not inspection or not inspection.assessment:
        return None
    if not ModelConfig(settings["model"]["family"]).flexible:
        return None
    assessment = inspection.assessment
    return {
        "label": inspection.description.label,
        "n_train": assessment.n_train,
        "seeds": list(assessment.seeds),
        "overlap": round_significant(assessment.overlap),
        "test_mse": [_round_for_json(error) for error in assessment.errors],
    }
