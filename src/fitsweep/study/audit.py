"""The audit of selection rules: what each selects from the training rows, and its test error."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Indices, Sample
from fitsweep.core.formatting import format_list
from fitsweep.core.parallel import Workers
from fitsweep.families.protocol import Family
from fitsweep.sources.source import Draw
from fitsweep.study.blocks import Block, ProgressCallback, map_blocks
from fitsweep.study.plan import Plan
from fitsweep.study.scores import Scores

_STATISTICS = ("test_mse_mean", "test_mse_median", "mean_vs_best", "median_vs_best")


def has_selection_rules(plan: Plan) -> bool:
    """Return whether any method can be audited.

    Parameters
    ----------
    plan
        The scenario.
    """
    return any(family.selection_rules for family in plan.families.values())


def describe_missing_rules(plan: Plan) -> str:
    """Return a clause that states why no method can be audited.

    Parameters
    ----------
    plan
        A scenario without selection rules.
    """
    names = [
        name + " (tuned by cross-validation)" * bool(family.tuned_axes)
        for name, family in plan.families.items()
    ]
    return f"only an untuned polynomial has selection rules, and the study has {format_list(names)}"


def run_audit(
    plan: Plan,
    scores: Scores,
    workers: Workers,
    draws: Iterable[Draw] | None = None,
    advance: ProgressCallback | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply every selection rule to every training sample.

    Parameters
    ----------
    plan, scores
        Those of one scenario.
    workers, draws, advance
        As in `map_blocks`.

    Returns
    -------
    tuple[pd.DataFrame, pd.DataFrame]
        The test error of each size and rule, with ratios to the method's best cell; and the share
        of seeds on which each rule selects each cell. A rule that is undefined on some seed, as
        marginal likelihood is without a penalty, has NaN.
    """
    grid, parts = plan.grid, list(map_blocks(plan, _select_block_settings, workers, draws, advance))
    error_rows: list[dict[str, Any]] = []
    share_rows: list[dict[str, Any]] = []
    for size_index, n_train in enumerate(grid.n_train):
        for name in parts[0]:
            method, indices = grid.get_method(name), grid.method_slices[name]
            test_mse = scores.test_mse[size_index, indices]
            best_mse = test_mse[test_mse.mean(axis=1).argmin()]
            selections = np.hstack([part[name][size_index] for part in parts])
            for rule, settings in zip(plan.families[name].selection_rules, selections, strict=True):
                key = {"n_train": n_train, "model": name, "rule": rule}
                if (settings < 0).any():
                    error_rows.append(key)
                    continue
                mse = test_mse[settings, np.arange(len(settings))]
                with np.errstate(divide="ignore", invalid="ignore"):
                    ratios = mse.mean() / best_mse.mean(), np.median(mse) / np.median(best_mse)
                positions = np.unravel_index(settings, method.shape)
                medians = zip(
                    method.axes, np.quantile(positions, 0.5, 1, method="lower"), strict=True
                )
                error_rows.append(
                    key
                    | {f"median_{axis.name}": axis.values[index] for axis, index in medians}
                    | dict(zip(_STATISTICS, (mse.mean(), np.median(mse), *ratios), strict=True))
                )
                for setting, count in zip(*np.unique(settings, return_counts=True), strict=True):
                    cell = grid.build_row(grid.get_cell(size_index, indices.start + setting))
                    share_rows.append(key | cell | {"share": count / len(settings)})
    keys = [*grid.columns[: -len(grid.axis_names)], "rule"]
    axes = (axis for name in parts[0] for axis in grid.get_method(name).axes)
    median_columns = dict.fromkeys(f"median_{axis.name}" for axis in axes)
    return (
        pd.DataFrame(error_rows, columns=[*keys, *median_columns, *_STATISTICS]),
        pd.DataFrame(share_rows, columns=[*keys, *grid.axis_names, "share"]),
    )


def _select_block_settings(block: Block) -> dict[str, Indices]:
    """Return, for each method with rules, the selected settings as (n_train, rules, seeds)."""
    return {
        name: np.stack(
            [_select_settings(block, family, sample) for sample in block.training.values()]
        )
        for name, family in block.plan.families.items()
        if family.selection_rules
    }


def _select_settings(block: Block, family: Family, sample: Sample) -> Indices:
    data = block.plan.source.data
    if not data or data.groups is None:
        return family.select_settings(sample, None)
    # Group folds differ from seed to seed, so seeds cannot be batched.
    tables = map(data.take_rows, block.draw["train_rows"][:, : sample.n_rows])
    samples = (
        (Sample.from_table(table.x, table.y, table.weights), table.groups) for table in tables
    )
    return np.hstack([family.select_settings(*arguments) for arguments in samples])
