"""A content-addressed cache of finished trials, so that an edited study repeats no fit.

An entry holds the outputs of one method at one training size on one seed. Such methods are always
fitted one seed at a time, so an entry is bit-identical to a new fit in any study that contains it.
"""

import os
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fitsweep.core.dependencies import compute_code_digest
from fitsweep.storage.archive import read_archive, write_archive
from fitsweep.storage.versioned import FileFormat
from fitsweep.study.bias_variance import PredictionMoments, remove_noise
from fitsweep.study.blocks import Block
from fitsweep.study.fingerprint import compute_fingerprint
from fitsweep.study.plan import Plan
from fitsweep.study.trials import TrialOutputs

MAX_CACHE_BYTES = 2_000_000_000
_FORMAT = FileFormat("cache entry")
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn")
_DISK_BLOCK_BYTES = 4096


@dataclass
class FitCache:
    """A directory of finished trials. It may be deleted, or shared by processes, at any time.

    Parameters
    ----------
    directory
        Created when the first entry is saved.
    user_code_digest
        Identifies the user's code and the files that it reads.
    max_bytes
        Above this size, the least recently used entries are deleted.

    Attributes
    ----------
    usage
        The counts of "reused" and "fitted" fits, and of "bytes" written since the last eviction.
    """

    directory: Path
    user_code_digest: str = ""
    max_bytes: int = MAX_CACHE_BYTES
    usage: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.directory = self.directory.absolute()  # workers may have another working directory

    def compute_method_key(self, plan: Plan, method: str) -> str | None:
        """Hash the inputs that all trials of a method share, or return None if that is impossible.

        Parameters
        ----------
        plan
            The scenario.
        method
            The name of the method, which is not part of the key.
        """
        source = plan.source
        # These determine where moments and curves are evaluated.
        design = source.data.x if source.data else source.x, source.y, source.domain
        flags = source.has_setup, source.has_fixed_truth
        inputs = _describe_environment(), plan.families[method], plan.metrics, design, flags
        return compute_fingerprint(inputs, self.user_code_digest)

    def compute_trial_key(
        self, method_key: str, trial: Block, method: str, n_train: int
    ) -> str | None:
        """Hash all the inputs of one entry. Samples are identified by content.

        Parameters
        ----------
        method_key
            From `compute_method_key`.
        trial
            A block of one seed.
        method
            The name of the method.
        n_train
            The training size.
        """
        plan, sample = trial.plan, trial.training[n_train]
        inputs = [method_key, trial.seeds, sample, trial.test]
        if plan.families[method].is_linear and plan.source.has_fixed_truth:
            inputs.append(remove_noise(plan.source, sample))
        for metric in plan.metrics.values():
            inputs.append([trial.trial_arguments[0].get(name) for name in metric.names])
        return compute_fingerprint(inputs, self.user_code_digest)

    def load_entry(self, key: str) -> TrialOutputs | None:
        """Load an entry, or return None if it is missing or corrupt.

        Parameters
        ----------
        key
            From `compute_trial_key`.
        """
        path = self._get_path(key)
        try:
            content = read_archive(path, _FORMAT)
        except Exception:  # corruption can surface as almost any exception
            return None
        with suppress(OSError):
            os.utime(path)
        moments = [
            PredictionMoments(count, mean, np.zeros_like(mean))
            for count, mean in content["moments"]
        ]
        log = {kind: tuple(event) for kind, event in content["log"].items()}
        return TrialOutputs(
            content["scores"], content["metrics"], log, moments, content["diagnostics"]
        )

    def save_entry(self, key: str, outputs: TrialOutputs) -> int:
        """Save an entry, unless it records a failure, which may be transient.

        Parameters
        ----------
        key
            From `compute_trial_key`.
        outputs
            Those of one seed.

        Returns
        -------
        int
            The number of bytes written. A full or read-only disk gives 0.
        """
        if any(kind.endswith("failed") for kind in outputs.log):
            return 0
        path = self._get_path(key)
        # One seed has no deviations from its mean.
        moments = [(item.count, item.mean) for item in outputs.moments]
        try:
            write_archive(path, _FORMAT, vars(outputs) | {"moments": moments})
            return max(path.stat().st_size, _DISK_BLOCK_BYTES)
        except OSError:
            return 0

    def record_usage(self, usage: Counter[str]) -> None:
        """Add a block's counts, and evict entries after each tenth of `max_bytes` is written.

        Parameters
        ----------
        usage
            Counts like those of the attribute.
        """
        self.usage.update(usage)
        if self.usage["bytes"] > self.max_bytes / 10:
            self.evict_entries()

    def evict_entries(self) -> None:
        """Delete the least recently used files until the rest fit in `max_bytes`."""
        if not self.usage.pop("bytes", 0):
            return
        files = []
        for path in self.directory.glob("??/*.npz*"):
            with suppress(OSError):
                status = path.stat()
                files.append((status.st_mtime_ns, max(status.st_size, _DISK_BLOCK_BYTES), path))
        total_bytes = 0
        for _, size, path in sorted(files, reverse=True):
            if (total_bytes := total_bytes + size) > self.max_bytes:
                with suppress(OSError):
                    path.unlink()

    def describe_reuse(self) -> str:
        """Return a sentence on how many fits were reused, or "" if none could be cached."""
        reused, total = self.usage["reused"], self.usage["reused"] + self.usage["fitted"]
        return f"Reused {reused:,} of {total:,} fits from the cache." if total else ""

    def _get_path(self, key: str) -> Path:
        return self.directory / key[:2] / f"{key[2:]}.npz"


@cache
def _describe_environment() -> tuple[str, ...]:
    """The processor's vector instructions are included because they affect rounding."""
    instructions = str(np.show_config(mode="dicts")["SIMD Extensions"])
    return compute_code_digest(), sys.version, instructions, *map(version, _LIBRARIES)
