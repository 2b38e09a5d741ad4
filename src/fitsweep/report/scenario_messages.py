"""Sentences that span the scenarios of a study with factors."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fitsweep.core.cells import Method, format_scenario
from fitsweep.core.formatting import format_count, format_list, format_number
from fitsweep.figures import titles
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import MODEL, ScoredGrid, find_max_index, find_min_index

_MAX_LISTED_SCENARIOS, _MAX_MESSAGES = 3, 8


def format_model(scenario: ScoredGrid) -> str:
    """Name the recommended model of `scenario` at its largest size."""
    _, setting_index = scenario.get_reference_cell(scenario.last_size_index)
    method, name = scenario.get_method(setting_index), scenario.format_setting(setting_index)
    # A setting such as "max_depth 6" does not identify the estimator.
    if scenario.ranking is None and (estimator := method.form.get("estimator")):
        class_name = str(estimator).partition("(")[0]
        return f"{class_name} ({name})" if method.axes else class_name
    return name


def format_tuning(methods: Sequence[Method]) -> str:
    """Say which of `methods` are tuned, as a clause after their names. Empty if none is."""
    names = defaultdict(list)
    for method in methods:
        if method.tuned_axes:
            names[f"tuned by {method.form['cv']}-fold cross-validation"].append(method.name)
    return "".join(
        f", {'each ' * (len(methods) > 1)}{tuning}"
        if len(tuned_names) == len(methods)
        else f", with {format_list(tuned_names)} {tuning}"
        for tuning, tuned_names in names.items()
    )


def format_best_models(study: ScenarioGrid) -> str:
    """Count the scenarios of `study` that each method wins, or name one method's settings."""
    grid = study.default.grid
    if study.default.ranking is None:
        names = list(map(format_model, study.scenarios))
        if len(set(names)) == 1:
            return f"{names[0]} in all {len(names)} scenarios{format_tuning(grid.methods)}"
        last = max(index for index, name in enumerate(names) if name != names[0])
        return ", and ".join(f"{names[i]} at {_format_name(study.scenarios[i])}" for i in (0, last))
    wins = _group_by_best_method(study)
    counts = [f"{name} in {len(scenarios)}" for name, scenarios in wins.items()]
    tuning = format_tuning([grid.get_method(name) for name in wins])
    return f"{format_list(counts)} of {format_count(len(study.scenarios), 'scenario')}{tuning}"


def format_significant_leads(study: ScenarioGrid) -> list[str]:
    """For each method that wins a scenario of `study`, say where its lead is significant."""
    sentences = []
    for name, scenarios in _group_by_best_method(study).items():
        significant = [
            scenario
            for scenario in scenarios
            if titles.format_lead_significance(scenario.get_ranking(scenario.last_size_index))
            == titles.SIGNIFICANT_LEAD
        ]
        scope = f"significant {_format_scope(significant, study)}" if significant else ""
        sentences.append(f"The lead of {name} is {scope or 'not significant in any scenario'}.")
    return sentences


def format_mse_range(study: ScenarioGrid, with_scenarios: bool = True) -> str:
    """State the range of the recommended models' mean test MSE at the largest size of `study`."""
    errors = np.array([s.recommendations["test_mse_mean"].iloc[-1] for s in study.scenarios])
    return " to ".join(
        format_number(errors[index], 3)
        + (f" ({_format_name(study.scenarios[index])})" if with_scenarios else "")
        for index in (find_min_index(errors), find_max_index(errors))
    )


def format_gain(gain: float) -> str:
    """Format `gain`, the fraction of the test MSE that doubling N is expected to remove."""
    return format_number(None) if math.isnan(gain) else "under 1%" if gain < 0.01 else f"{gain:.0%}"


def format_gain_range(study: ScenarioGrid) -> str:
    """State the range of the gain from doubling the largest size of `study`."""
    gains = np.array([s.recommendations["doubling_gain"].iloc[-1] for s in study.scenarios])
    extremes = gains[[find_min_index(gains), find_max_index(gains)]]
    return " to ".join(dict.fromkeys(map(format_gain, extremes)))


def merge_messages(study: ScenarioGrid, messages: Sequence[Sequence[str]]) -> list[str]:
    """State each of `messages`, a list for each scenario of `study`, once with where it holds."""
    scopes = defaultdict(list)
    for scenario, own_messages in zip(study.scenarios, messages, strict=True):
        for message in own_messages:
            scopes[message].append(scenario)
    merged = [
        message
        if len(scenarios) == len(study.scenarios)
        else f"{message.removesuffix('.')} ({_format_scope(scenarios, study)})."
        for message, scenarios in scopes.items()
    ]
    if (omitted_count := len(merged) - _MAX_MESSAGES) > 0:
        return [*merged[:_MAX_MESSAGES], f"{omitted_count:,} more concern other scenarios."]
    return merged


def _group_by_best_method(study: ScenarioGrid) -> dict[str, list[ScoredGrid]]:
    groups = defaultdict(list)
    for scenario in study.scenarios:
        groups[scenario.recommendations[MODEL].iloc[-1]].append(scenario)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def _format_scope(scenarios: Sequence[ScoredGrid], study: ScenarioGrid) -> str:
    if len(scenarios) <= _MAX_LISTED_SCENARIOS:
        return f"at {'; '.join(map(_format_name, scenarios))}"
    return f"in {len(scenarios)} of the {len(study.scenarios)} scenarios"


def _format_name(scenario: ScoredGrid) -> str:
    return format_scenario(scenario.metadata.scenario)
