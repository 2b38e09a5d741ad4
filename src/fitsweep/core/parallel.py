"""Parallel execution on local cores or on a Dask cluster."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import starmap
from typing import Any, Literal, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from fitsweep.core.errors import InputError
from fitsweep.storage import layout

Outcome = TypeVar("Outcome")
MAX_WORKERS = 1024
# Below these counts, starting the workers takes as long as the jobs.
_MIN_OPERATIONS_FOR_THREADS, _MIN_OPERATIONS_FOR_PROCESSES = 1e9, 3e10


@dataclass(frozen=True)
class Workers:
    """Where jobs run.

    Parameters
    ----------
    count
        The number of local workers. "auto" or -1 uses every core.
    scheduler
        The address of a Dask scheduler to use instead.
    """

    count: int | Literal["auto"] = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count not in ("auto", -1, *range(1, MAX_WORKERS + 1)):
            raise InputError(
                f"has {self.count!r}. Use auto, or an integer from 1 to {MAX_WORKERS}.",
                "workers",
            )
        if not isinstance(self.scheduler, str | None):
            raise InputError(
                f"has {self.scheduler!r}. Give an address such as tcp://127.0.0.1:8786.",
                "scheduler",
            )

    @property
    def local_count(self) -> int:
        if self.count not in ("auto", -1):
            return int(self.count)
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1

    def map(
        self,
        task: Callable[..., Outcome],
        jobs: Iterable[tuple[Any, ...]],
        operation_count: float = math.inf,
        holds_gil: bool = False,
    ) -> Iterator[Outcome]:
        """Yield task(*job) for each job, in order, with BLAS limited to one thread.

        Parameters
        ----------
        task
            The function to run.
        jobs
            The arguments of each call.
        operation_count
            The estimated multiplications of all jobs. With "auto", small jobs run serially.
        holds_gil
            Whether `task` holds the global interpreter lock, and so needs processes, not threads.
        """
        is_too_small = self.count == "auto" and operation_count < (
            _MIN_OPERATIONS_FOR_PROCESSES if holds_gil else _MIN_OPERATIONS_FOR_THREADS
        )
        # The number of BLAS threads changes the summation order, and so the last digits.
        with threadpool_limits(1):
            if self.scheduler is None and (self.local_count == 1 or is_too_small):
                yield from starmap(task, jobs)
                return
            # Imported here because most stages start no workers.
            import joblib

            from fitsweep.core import cluster

            if self.scheduler or holds_gil:
                task, jobs = cluster.run_serialized_job, cluster.serialize_jobs(task, jobs)
            if self.scheduler:
                backend = cluster.use_dask_cluster(self.scheduler)
            else:
                backend_name = "loky" if holds_gil else "threading"
                backend = joblib.parallel_config(backend_name, n_jobs=self.local_count)
            with backend:
                parallel = joblib.Parallel(return_as="generator", batch_size=1)
                yield from parallel(joblib.delayed(task)(*job) for job in jobs)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, in a block or a function that alternates numpy and scipy calls.

    Each library has its own thread pool, whose idle threads busy-wait and starve the other's.
    """
    with _find_blas_libraries().limit(limits=1):
        yield


@cache
def _find_blas_libraries() -> ThreadpoolController:
    """Search once, as that takes as long as a small fit."""
    import scipy.linalg  # noqa: F401  loads both libraries

    return ThreadpoolController().select(user_api="blas")


def load_workers() -> Workers:
    """Read `workers` and `scheduler` from params.yaml. They affect no stage's outputs."""
    from yaml import safe_load

    params = safe_load(layout.PARAMS.read_bytes())
    try:
        return Workers(params.get("workers", "auto"), params.get("scheduler"))
    except InputError as error:
        raise InputError(f"{layout.PARAMS}: {error}") from error
