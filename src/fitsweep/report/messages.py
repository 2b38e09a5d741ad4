"""A study's result as sentences, for the report and for the terminal."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fitsweep.core.cells import Grid, Method
from fitsweep.core.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_percent,
    format_sizes,
)
from fitsweep.figures import titles
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import GRID_MINIMUM, MODEL, N_TRAIN, ScoredGrid, format_coordinate
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.regression.output import curve_messages
from fitsweep.regression.output import messages as model_messages
from fitsweep.report import scenario_messages
from fitsweep.study.findings import Findings

# With the progress bar and the report's path, the terminal shows fewer than 150 words.
_MAX_TERMINAL_WORDS = 120
_MAX_EQUATION_LENGTH = 260
_MIN_RELIABLE_SEEDS, _MIN_RELIABLE_ROWS = 20, 20
# With fewer seeds, the worst one always exceeds the fraction that flags a heavy tail.
_MIN_SEEDS_FOR_HEAVY_TAIL = 6


@dataclass(frozen=True, kw_only=True)
class StudySummary:
    """A study's result in plain text. The fields are in reading order.

    Parameters
    ----------
    alarms
        Warnings that must be read before the result.
    headline
        The sentence that names the model.
    paragraphs
        Its error first, then comparisons and the gain from more data.
    alternatives
        Other fits to show directly beside a table's selected model.
    group_comparisons
        The tests of a curve's groups against each other.
    warnings, notes
        Other warnings, the most important first, and remaining facts about the data and the fit.
    overview_row
        The model, its error and the gain from doubling N, for the overview table.
    """

    alarms: list[str]
    headline: str
    paragraphs: list[str]
    alternatives: list[str] = field(default_factory=list)
    group_comparisons: list[str] = field(default_factory=list)
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    overview_row: list[str]


def summarize_study(scenarios: Sequence[Findings]) -> StudySummary:
    """Summarize a table's selected model, or else the recommended models of all `scenarios`."""
    findings = scenarios[-1]
    if findings.model_inspection is not None:
        return _summarize_selected_model(findings, findings.model_inspection)
    if len(scenarios) > 1:
        return _summarize_scenarios(scenarios)
    return _summarize_recommendation(findings)


def format_terminal_summary(scenarios: Sequence[Findings]) -> list[str]:
    """Format the result of `scenarios`, with as many warnings as the word limit allows."""
    summary, findings = summarize_study(scenarios), scenarios[-1]
    lines = [*summary.alarms, summary.headline, *summary.paragraphs]
    if findings.model_inspection is not None:
        model, (error, *others) = findings.model_inspection.description, summary.paragraphs
        paragraphs = list(filter(None, [error, model_messages.format_importance(model), *others]))
        headline = model_messages.format_headline(model)
        legend = model.legend if model.equation and model.equation in headline else []
        lines = [*summary.alarms, headline, *legend, *paragraphs]
        if not is_short_equation(model.equation) or _count_words(*lines) > _MAX_TERMINAL_WORDS:
            lines = [*summary.alarms, summary.headline, *paragraphs]
    remaining = [*summary.alternatives, *summary.warnings, *summary.notes]
    while remaining and _count_words(*lines, remaining[0]) <= _MAX_TERMINAL_WORDS:
        lines.append(remaining.pop(0))
    if remaining:
        lines.append(f"The report has {format_count(len(remaining), 'more note')}.")
    # A curve's parameters are its result, and so are exempt from the word limit.
    if (inspection := findings.model_inspection) and inspection.description.parameters:
        parameter_lines = curve_messages.format_parameter_lines(inspection.description)
        lines += ["", *parameter_lines, *summary.group_comparisons]
    return lines


def is_short_equation(equation: str | None) -> bool:
    """Return whether `equation` fits on the first screen. A page collapses a longer one."""
    return len(equation or "") <= _MAX_EQUATION_LENGTH


def get_interval_columns(findings: Findings) -> list[str]:
    """Name the confidence bounds of the mean test MSE in `findings`, corrected for a table."""
    prefix = "corrected_" if "test_mse_corrected_low" in findings.recommendations else ""
    return [f"test_mse_{prefix}low", f"test_mse_{prefix}high"]


def _count_words(*sentences: str) -> int:
    return sum(len(sentence.split()) for sentence in sentences)


def _summarize_selected_model(findings: Findings, inspection: ModelInspection) -> StudySummary:
    model, nested_cv = inspection.description, inspection.assessment
    warnings, gain = list(model.cautions), format_number(None)
    # A specified curve is not selected, and so has no nested cross-validation.
    more_data = [] if model.curve else ["There are too few rows to estimate the gain from more."]
    if nested_cv is not None:
        more_data = [nested_cv.more_data]
        warnings += filter(None, [nested_cv.verdict])
        if not math.isnan(nested_cv.gain):
            low, high = math.floor(100 * nested_cv.gain_low), math.ceil(100 * nested_cv.gain_high)
            gain = f"{low}% to {high}%" if low > 0 else f"{high}% at most"
    group_count = findings.metadata.n_groups
    if (count := group_count or findings.metadata.n_rows) and count < _MIN_RELIABLE_ROWS:
        sample_size = format_count(count, "group" if group_count else "row")
        warnings.append(f"The table has only {sample_size}, so errors and intervals are imprecise.")
    alternatives = model_messages.format_alternatives(model, _MAX_EQUATION_LENGTH)
    notes = [note for note in model.notes if note not in model.alarms + model.cautions]
    # With outliers, or without an equation, the alternative fit is part of the result.
    if model.equation is not None and not model.wild_rows:
        alternatives, notes = [], alternatives + notes
    mse = model.unweighted_mse or model.loo_mse
    rmse = format_number(None if mse is None else math.sqrt(mse), 3)
    label = f"{model.label}, on {format_count(model.rows_used, 'row')}"
    return StudySummary(
        alarms=model.alarms,
        headline=model_messages.format_headline(replace(model, equation=None)),
        group_comparisons=curve_messages.format_group_comparison(model),
        paragraphs=[model_messages.format_cv_error(model), *more_data],
        alternatives=alternatives,
        warnings=warnings,
        notes=notes,
        overview_row=[label, f"cross-validated RMSE {rmse}", gain],
    )


def _summarize_recommendation(findings: Findings) -> StudySummary:
    scored_grid, row = ScoredGrid.from_findings(findings), findings.recommendations.iloc[-1]
    _, setting_index = scored_grid.get_reference_cell(scored_grid.last_size_index)
    method = scored_grid.get_method(setting_index)
    name = scenario_messages.format_model(scored_grid) + scenario_messages.format_tuning([method])
    subject = "the recommended model" if scored_grid.grid.shape[1] > 1 else "the only model"
    size_label, gain = format_coordinate(N_TRAIN, row[N_TRAIN]), row["doubling_gain"]
    paragraphs, overview_label = [_format_test_mse(findings)], f"{name} at {size_label}"
    if method.tuned_axes:
        paragraphs.append(_format_modal_selection(findings, method))
    if findings.failures:
        paragraphs.append(f"Some fits of {format_list(list(findings.failures))} failed or warned.")
    if descent_slice := titles.find_double_descent(scored_grid):
        paragraphs.append(f"{titles.format_double_descent(descent_slice)}.")
        overview_label += ", with double descent"
    if comparison := _format_comparison(scored_grid, findings.tolerance):
        paragraphs.append(comparison)
    baseline_alarm = f"At {size_label}, nothing in the grid beats predicting the mean."
    return StudySummary(
        alarms=[] if row["beats_mean"] else [baseline_alarm],
        headline=f"For {format_count(row[N_TRAIN], 'training point')}, {subject} is {name}.",
        paragraphs=[*paragraphs, findings.more_data],
        warnings=_list_warnings(findings),
        overview_row=[
            overview_label,
            f"test MSE {format_number(row['test_mse_mean'], 3)}",
            scenario_messages.format_gain(gain),
        ],
    )


def _summarize_scenarios(scenarios: Sequence[Findings]) -> StudySummary:
    study, summaries = (
        ScenarioGrid.from_findings(scenarios),
        map(_summarize_recommendation, scenarios),
    )
    alarms, warnings = zip(*((s.alarms, s.warnings) for s in summaries), strict=True)
    grid, best_models = study.default.grid, scenario_messages.format_best_models(study)
    n_train, gain = grid.n_train[-1], scenario_messages.format_gain_range(study)
    paragraphs = [
        f"The recommended model's mean test MSE over "
        f"{format_count(scenarios[0].metadata.n_seeds, 'seed')} ranges from "
        f"{scenario_messages.format_mse_range(study)}."
    ]
    subject = "the recommended model"
    if len(grid.methods) > 1:
        subject, leads = "the best method", scenario_messages.format_significant_leads(study)
        paragraphs.append(" ".join([*leads, titles.format_oracle_note(grid)]).strip())
    if len(grid.n_train) > 1:
        paragraphs.append(f"Doubling N to {2 * n_train:,} should lower the test MSE by {gain}.")
    return StudySummary(
        alarms=scenario_messages.merge_messages(study, alarms),
        headline=f"For {format_count(n_train, 'training point')}, {subject} is {best_models}.",
        paragraphs=paragraphs,
        warnings=scenario_messages.merge_messages(study, warnings),
        overview_row=[
            f"{best_models}, at {format_coordinate(N_TRAIN, n_train)}",
            f"test MSE {scenario_messages.format_mse_range(study, with_scenarios=False)}",
            gain,
        ],
    )


def _format_test_mse(findings: Findings) -> str:
    metadata, row = findings.metadata, findings.recommendations.iloc[-1]
    low, high = row[get_interval_columns(findings)]
    interval = f"95% confidence interval {format_interval(max(low, 0), high)}"
    if row["heavy_tail"] or not math.isfinite(high):
        interval = "no confidence interval is available"
    baselines = f"Predicting the mean gives {format_number(row['baseline_mse'], 3)}"
    if metadata.noise:
        quantity = "estimated noise variance" if metadata.is_noise_estimated else "noise variance"
        baselines += f", and the {quantity} is {format_number(metadata.noise**2, 3)}"
    return (
        f"Its mean test MSE over {format_count(metadata.n_seeds, 'seed')} is "
        f"{format_number(row['test_mse_mean'], 3)} ({interval}). {baselines}."
    )


def _format_modal_selection(findings: Findings, method: Method) -> str:
    """Name the setting that a tuned `method` selects most often at the largest size."""
    table, n_train = findings.selections, findings.metadata.grid.n_train[-1]
    assert table is not None
    shares = table["share"][(table[N_TRAIN] == n_train) & (table[MODEL] == method.name)]
    candidates = Grid((n_train,), (replace(method, axes=method.tuned_axes),)).cells
    return (
        f"Tuning most often selects {candidates[shares.argmax()].label}, on "
        f"{format_percent(shares.max())} of the seeds."
    )


def _format_comparison(scored_grid: ScoredGrid, tolerance: float) -> str:
    """Compare the recommended model with other methods, or else with other cells and sizes."""
    grid, last_index = scored_grid.grid, scored_grid.last_size_index
    if scored_grid.ranking is not None:
        sentences = [f"{titles.format_best_methods(scored_grid)}."] if last_index else []
        sentences.append(f"{titles.format_runner_up(scored_grid.get_ranking(last_index))}.")
        return " ".join([*sentences, titles.format_oracle_note(grid)]).strip()
    sentences = [
        f"It is within {format_percent(tolerance)} of {scored_grid.format_setting(setting)}, "
        f"the {GRID_MINIMUM}."
        for setting, role in scored_grid.get_roles(last_index).items()
        if role == GRID_MINIMUM
    ]
    # The figures show the default size, so a different recommendation there is named too.
    settings = [setting for _, setting in scored_grid.slice_over_sizes().cells]
    for index in sorted({0, scored_grid.default_size_index}):
        if settings[index] != settings[-1]:
            sample_size = format_count(grid.n_train[index], "point")
            name = scored_grid.format_setting(settings[index])
            sentences.append(f"For {sample_size}, the recommendation is {name}.")
    return " ".join(sentences)


def _list_warnings(findings: Findings) -> list[str]:
    """List the warnings that concern the recommended cells, the most important first."""
    rows, seed_count = findings.recommendations, findings.metadata.n_seeds
    last_row, warnings = rows.iloc[-1], list(findings.failures.values())
    if seed_count < _MIN_RELIABLE_SEEDS:
        status = "not available" if seed_count == 1 else "unreliable"
        warnings.append(
            f"With only {format_count(seed_count, 'seed')}, standard errors and variances are "
            f"{status}, and more seeds may change the recommendation."
        )
    if last_row["heavy_tail"] and seed_count >= _MIN_SEEDS_FOR_HEAVY_TAIL:
        warnings.append(
            "A few seeds dominate this mean, so more seeds may change it. The median test MSE is "
            f"{format_number(last_row['test_mse_median'], 3)}."
        )
    if last_row["underdetermined"] > 0:
        warnings.append(
            f"This model is underdetermined on {format_percent(last_row['underdetermined'])} of "
            "the seeds: the training rows do not determine every coefficient."
        )
    edge_sizes = defaultdict(list)
    for row in rows[rows["on_edge"]].to_dict("records"):
        is_tuned = findings.metadata.grid.get_method(row.get("best_model")).tuned_axes
        subject = "most trials select a setting" if is_tuned else "the lowest mean is"
        edge_sizes[subject].append(row[N_TRAIN])
    warnings += [
        f"At {format_sizes(sizes)}, {subject} on the grid's edge: a wider grid may do better."
        for subject, sizes in edge_sizes.items()
    ]
    # At the largest size, this warning is an alarm.
    if sizes := rows[N_TRAIN][:-1][~rows["beats_mean"][:-1]].tolist():
        warnings.append(f"At {format_sizes(sizes)}, nothing in the grid beats predicting the mean.")
    return warnings
