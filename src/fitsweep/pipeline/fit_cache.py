"""The cache of fits that `fitsweep run` and the fit stage share."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_cache_path

from fitsweep.core.dependencies import compute_sha256
from fitsweep.study.cache import FitCache


def open_fit_cache(file_digests: Mapping[str, str]) -> FitCache:
    """Open the cache for a study whose user files have these `file_digests`, by path.

    It is outside the project, so that queued experiments, which run in copies, share it.

    Parameters
    ----------
    file_digests
        Part of the key of every fit that involves user code.
    """
    directory = os.environ.get("FITSWEEP_CACHE_DIR") or user_cache_path("fitsweep") / "fits"
    return FitCache(Path(directory), compute_sha256(json.dumps(file_digests).encode()))
