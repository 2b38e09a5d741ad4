"""Running every trial of a study, block by block, with reuse from the cache."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pandas import DataFrame

from fitsweep.core.arrays import Array
from fitsweep.core.parallel import Workers
from fitsweep.families.protocol import merge_logs
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.sources.source import NOISE_MSE, Draw
from fitsweep.storage.archive import deserialize_record, open_archive, write_archive
from fitsweep.storage.versioned import Content, FileFormat
from fitsweep.study.bias_variance import PredictionMoments, decompose_error, merge_moments
from fitsweep.study.blocks import Block, ProgressCallback, map_blocks
from fitsweep.study.cache import FitCache
from fitsweep.study.diagnostics import DiagnosticsRequest, summarize_coefficients, summarize_curves
from fitsweep.study.findings import CoefficientSummary, FittedCurves
from fitsweep.study.plan import Plan
from fitsweep.study.scores import Scores
from fitsweep.study.trials import TrialOutputs, concatenate_outputs, concatenate_seeds, run_trials

_FORMAT = FileFormat("fit results")


@dataclass(frozen=True)
class FitResults:
    """Everything of one scenario that needs the fitted models.

    Parameters
    ----------
    scores
        The scores of every trial.
    bias_variance, curves, coefficients, model_inspection
        As in `Findings`.
    """

    scores: Scores
    bias_variance: DataFrame
    curves: FittedCurves | None
    coefficients: dict[str, CoefficientSummary]
    model_inspection: ModelInspection | None


@dataclass(frozen=True)
class _BlockOutputs:
    """What a worker returns. `trials` is keyed by method name and size index."""

    trials: dict[tuple[str, int], TrialOutputs]
    baseline_mse: Array
    noise_mse: Array | float
    cache_usage: Counter[str]


def score_scenario(plan: Plan, workers: Workers, advance: ProgressCallback | None = None) -> Scores:
    """Fit every trial, and keep only the scores.

    Parameters
    ----------
    plan
        The scenario.
    workers
        Where the blocks run.
    advance
        Called after each block.
    """
    scores = _allocate_scores(plan)
    blocks = map_blocks(plan, _score_block, workers, advance=advance)
    for indices, outputs in zip(plan.blocks, blocks, strict=True):
        _insert_scores(scores, plan, indices, outputs)
    return scores


def fit_study(
    plans: Sequence[Plan],
    workers: Workers,
    model_inspection: ModelInspection | None = None,
    draws: Sequence[Iterable[Draw]] | None = None,
    advance: ProgressCallback | None = None,
    cache: FitCache | None = None,
) -> list[FitResults]:
    """Fit every trial of every scenario.

    Parameters
    ----------
    plans
        The scenarios.
    workers
        Where the blocks run.
    model_inspection
        That of a table's own model, which is passed on to the results.
    draws
        For each scenario, the stored samples of each block. By default they are drawn.
    advance
        Called after each block.
    cache
        Where finished trials are looked up and saved. It changes no result.
    """
    results = [
        _fit_scenario(plan, workers, draws[index] if draws else None, advance, cache)
        for index, plan in enumerate(plans)
    ]
    if cache:
        cache.evict_entries()
    return [replace(result, model_inspection=model_inspection) for result in results]


def save_fit_results(results: Sequence[FitResults], settings: Content, path: Path) -> None:
    """Write the results of a study. Those of the first scenario are at the top level.

    Parameters
    ----------
    results
        Those of each scenario.
    settings
        Stored so that any change to them reaches the stages that depend on this file.
    path
        The npz file.
    """
    content = {"settings": settings, **vars(results[0]), "other_scenarios": results[1:]}
    write_archive(path, _FORMAT, content)


def load_fit_results(path: Path) -> list[FitResults]:
    """Read the results of each scenario.

    Parameters
    ----------
    path
        The npz file.
    """
    with open_archive(path, _FORMAT) as (content, _):
        return [
            deserialize_record(FitResults, part) for part in [content, *content["other_scenarios"]]
        ]


def _fit_scenario(
    plan: Plan,
    workers: Workers,
    draws: Iterable[Draw] | None,
    advance: ProgressCallback | None,
    cache: FitCache | None,
) -> FitResults:
    method_keys = {
        name: cache.compute_method_key(plan, name)
        for name in plan.families
        if cache and _list_cacheable_sizes(plan, name)
    }
    function = partial(_fit_block, cache=cache, method_keys=method_keys)
    scores = _allocate_scores(plan)
    moments: dict[tuple[str, int], list[PredictionMoments]] = {}
    diagnostics = defaultdict(list)
    blocks = map_blocks(plan, function, workers, draws, advance)
    for indices, outputs in zip(plan.blocks, blocks, strict=True):
        _insert_scores(scores, plan, indices, outputs)
        for key, trials in outputs.trials.items():
            moments[key] = (
                merge_moments(moments[key], trials.moments) if key in moments else trials.moments
            )
            diagnostics[key].append(trials.diagnostics)
        if cache:
            cache.record_usage(outputs.cache_usage)
    arrays = {key: concatenate_seeds(parts) for key, parts in diagnostics.items()}
    bias_variance = decompose_error(plan, moments, scores)
    curves, coefficients = summarize_curves(plan, arrays), summarize_coefficients(plan, arrays)
    return FitResults(scores, bias_variance, curves, coefficients, None)


def _list_cacheable_sizes(plan: Plan, method: str) -> list[int]:
    threshold = plan.families[method].min_cached_operations
    return [n for n in plan.n_train if plan.estimate_cost(method, n).operation_count >= threshold]


def _score_block(block: Block) -> _BlockOutputs:
    trials = {
        (name, size_index): outputs
        for name in block.plan.families
        for size_index, outputs in enumerate(run_trials(block, name, block.plan.n_train, None))
    }
    return _build_block_outputs(block, trials, Counter())


def _fit_block(
    block: Block, cache: FitCache | None, method_keys: Mapping[str, str | None]
) -> _BlockOutputs:
    """Fit cheap sizes to the whole block at once, and cacheable sizes one seed at a time."""
    plan = block.plan
    trials: dict[tuple[str, int], TrialOutputs] = {}
    usage: Counter[str] = Counter()
    for name in plan.families:
        cacheable_sizes, by_size = _list_cacheable_sizes(plan, name), {}
        if sizes := [n for n in plan.n_train if n not in cacheable_sizes]:
            request = DiagnosticsRequest.from_block(block)
            by_size = dict(zip(sizes, run_trials(block, name, sizes, request), strict=True))
        for n in cacheable_sizes:
            parts = [
                _fit_or_load_trial(trial, name, n, cache, method_keys.get(name), usage)
                for trial in block.trials
            ]
            by_size[n] = concatenate_outputs(parts)
        trials |= {(name, index): by_size[n] for index, n in enumerate(plan.n_train)}
    return _build_block_outputs(block, trials, usage)


def _fit_or_load_trial(
    trial: Block,
    method: str,
    n_train: int,
    cache: FitCache | None,
    method_key: str | None,
    usage: Counter[str],
) -> TrialOutputs:
    key = (
        cache.compute_trial_key(method_key, trial, method, n_train)
        if cache and method_key
        else None
    )
    outputs = cache.load_entry(key) if cache and key else None
    usage["reused" if outputs else "fitted"] += trial.plan.families[method].setting_count
    if outputs is None:
        # An entry has complete diagnostics, since another study may need more than this one.
        (outputs,) = run_trials(trial, method, [n_train], DiagnosticsRequest())
        if cache and key:
            usage["bytes"] += cache.save_entry(key, outputs)
    diagnostics = DiagnosticsRequest.from_block(trial).select_arrays(outputs.diagnostics)
    return replace(outputs, diagnostics=diagnostics)


def _build_block_outputs(
    block: Block, trials: dict[tuple[str, int], TrialOutputs], usage: Counter[str]
) -> _BlockOutputs:
    y, weights = block.test.y, block.test.normalized_weights
    test_mean = np.vecdot(y, weights)
    test_variance = np.vecdot(np.square(y - test_mean[:, None]), weights)
    offsets = [sample.target_mean - test_mean for sample in block.training.values()]
    noise_mse = block.draw.get(NOISE_MSE, np.nan)
    return _BlockOutputs(trials, test_variance + np.square(offsets), noise_mse, usage)


def _allocate_scores(plan: Plan) -> Scores:
    size_count, _, seed_count = shape = *plan.grid.shape, len(plan.seeds)
    return Scores(
        seeds=np.array(plan.seeds),
        train_mse=np.empty(shape),
        test_mse=np.empty(shape),
        metrics={name: np.empty(shape) for name in plan.metrics},
        baseline_mse=np.empty((size_count, seed_count)),
        noise_mse=np.empty(seed_count),
        mse_floor=max(1e-26 * float(np.square(plan.source.y).mean()), 1e-300),
        underdetermined=np.zeros(plan.grid.shape, dtype=np.int64),
        selected_settings={
            method.name: np.empty((size_count, seed_count), dtype=np.int64)
            for method in plan.grid.methods
            if method.tuned_axes
        },
        logs={name: {} for name in plan.families},
        log_sizes={name: {} for name in plan.families},
        tied_axes={
            method.name: np.empty((size_count, len(method.tuned_axes), seed_count), dtype=bool)
            for method in plan.grid.methods
            if method.tuned_axes
        },
    )


def _insert_scores(scores: Scores, plan: Plan, indices: range, outputs: _BlockOutputs) -> None:
    seeds = slice(indices.start, indices.stop)
    scores.baseline_mse[:, seeds], scores.noise_mse[seeds] = outputs.baseline_mse, outputs.noise_mse
    for (name, size_index), trials in outputs.trials.items():
        cells = size_index, plan.grid.method_slices[name]
        scores.train_mse[*cells, seeds] = trials.scores["train_mse"]
        scores.test_mse[*cells, seeds] = trials.scores["test_mse"]
        scores.underdetermined[cells] += trials.scores["underdetermined"].sum(axis=1)
        for metric, values in trials.metrics.items():
            scores.metrics[metric][*cells, seeds] = values
        if name in scores.selected_settings:
            scores.selected_settings[name][size_index, seeds] = trials.scores["selected"]
            scores.tied_axes[name][size_index, :, seeds] = trials.scores["tied_axes"]
        scores.logs[name] = merge_logs(scores.logs[name], trials.log)
        sizes = scores.log_sizes[name]
        for kind in trials.log:
            sizes[kind] = sorted({*sizes.get(kind, []), plan.n_train[size_index]})
