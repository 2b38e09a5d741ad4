"""The scores of every trial of a scenario, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.cells import Grid
from fitsweep.core.formatting import format_count, format_sizes
from fitsweep.storage.archive import deserialize_record, read_archive, write_archive
from fitsweep.storage.versioned import Content, FileFormat
from fitsweep.study.columns import EXCESS_MSE, TEST_MSE


@dataclass(frozen=True)
class Scores:
    """The per-trial results of one scenario.

    Parameters
    ----------
    seeds
        (seeds,), the seed numbers.
    train_mse, test_mse
        (n_train, settings, seeds), NaN where a fit failed.
    metrics
        The values of each of the user's metrics, shaped like `test_mse`.
    baseline_mse
        (n_train, seeds), the test MSE of predicting the training mean.
    noise_mse
        (seeds,), the test MSE of the true function, or NaN if that is unknown.
    mse_floor
        The rounding level of the MSE, below which exact fits count as equal.
    underdetermined
        (n_train, settings), the number of seeds with an underdetermined fit.
    selected_settings
        For each tuned method, (n_train, seeds): the index of the selected setting, or -1.
    logs
        The `FitLog` of each method.
    log_sizes
        For each method and each kind in its log, the ascending training sizes at which that
        occurred. Empty in a file that does not record them.
    tied_axes
        For each tuned method, (n_train, tuned axes, seeds), as in `Fitted`. Also empty in such a
        file.
    """

    seeds: Indices
    train_mse: Array
    test_mse: Array
    metrics: dict[str, Array]
    baseline_mse: Array
    noise_mse: Array
    mse_floor: float
    underdetermined: Indices
    selected_settings: dict[str, Indices]
    logs: dict[str, dict[str, tuple[int, str]]]
    log_sizes: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    tied_axes: dict[str, Mask] = field(default_factory=dict)

    def get_values(self, metric: str, cells: Any = ...) -> Array:
        """Return the per-trial values of a metric, with seeds as the last axis.

        Parameters
        ----------
        metric
            "test_mse", "train_mse", "excess_mse", or the name of a user's metric.
        cells
            An index into (n_train, settings). By default, all cells.
        """
        if metric == EXCESS_MSE and metric not in self.metrics:
            return self.test_mse[cells] - self.noise_mse
        return {TEST_MSE: self.test_mse, "train_mse": self.train_mse, **self.metrics}[metric][cells]

    def describe_failures(self, grid: Grid) -> dict[str, str]:
        """Describe the failures and warnings of each method that had any.

        Parameters
        ----------
        grid
            The cells of these scores.
        """
        descriptions = {}
        for name, settings in grid.method_slices.items():
            test_mse, log, sentences = self.test_mse[:, settings], dict(self.logs[name]), []
            _, cause = log.pop("failed", (0, "a prediction is not a number"))
            if failure_count := np.count_nonzero(np.isnan(test_mse)):
                sizes = np.compress(np.isnan(test_mse).any(axis=(1, 2)), grid.n_train).tolist()
                sentences.append(
                    f"{name} failed in {failure_count:,} of {test_mse.size:,} fits, at "
                    f"{format_sizes(sizes)}, first with {cause.rstrip('.')}. A cell with a failure "
                    "has no mean, and is never recommended."
                )
            for kind, (count, message) in log.items():
                subject = f"{name} warned" if kind == "warned" else f"{name}: {kind}"
                sizes = self.log_sizes.get(name, {}).get(kind)
                scope = f" at {format_sizes(sizes)}" if sizes else ""
                sentences.append(
                    f"{subject} {format_count(count, 'time')}{scope}, first with "
                    f"{message.rstrip('.')}."
                )
            if sentences:
                descriptions[name] = " ".join(sentences)
        return descriptions


def _flatten_setting_axes(content: Content) -> Content:
    """Version 1 had separate axes for the degree and alpha."""
    test_mse = content["test_mse"]
    return content | {"test_mse": test_mse.reshape(len(test_mse), -1, test_mse.shape[-1])}


def _add_scenarios(content: Content) -> Content:
    """Version 2 stored only the test MSE."""
    return content | {"scenarios": []}


_FORMAT = FileFormat("scores", _flatten_setting_axes, _add_scenarios)


def save_scores(scenarios: Sequence[Scores], n_train: Sequence[int], path: Path) -> None:
    """Write the scores of a study. The cells of `test_mse` are the rows of summary.csv.

    Parameters
    ----------
    scenarios
        The scores of each scenario.
    n_train
        The training sizes.
    path
        The npz file.
    """
    content = {
        "n_train": np.array(n_train),
        "seeds": scenarios[0].seeds,
        "test_mse": np.concatenate([scores.test_mse for scores in scenarios]),
        "scenarios": [vars(scores) | {"test_mse": None} for scores in scenarios],
    }
    write_archive(path, _FORMAT, content)


def load_scores(path: Path) -> list[Scores]:
    """Read the scores of each scenario. A file before version 3 gives an empty list.

    Parameters
    ----------
    path
        The npz file.
    """
    content = read_archive(path, _FORMAT)
    test_mse = np.split(content["test_mse"], max(len(content["scenarios"]), 1))
    return [
        deserialize_record(Scores, fields | {"test_mse": test_mse[index]})
        for index, fields in enumerate(content["scenarios"])
    ]


def load_test_mse(path: Path) -> tuple[Indices, Array]:
    """Read the seed numbers, and the test MSE as (scenarios * n_train, settings, seeds).

    Parameters
    ----------
    path
        The npz file, of any version.
    """
    content = read_archive(path, _FORMAT)
    return content["seeds"], content["test_mse"]
