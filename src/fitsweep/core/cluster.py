"""Serialization of jobs for worker processes, and connection to a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from fitsweep import __version__
from fitsweep.core.errors import InputError
from fitsweep.storage.layout import is_library_file

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 30


@contextmanager
def use_dask_cluster(address: str) -> Iterator[None]:
    """Run joblib on the Dask scheduler at `address` inside the block.

    Parameters
    ----------
    address
        Such as tcp://127.0.0.1:8786.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            f"scheduler is {address!r}, but Dask is not installed. In the checkout, run: "
            'pip install ".[dask]"'
        ) from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"scheduler is {address!r}, but no Dask scheduler answers there. Start one, correct "
            "the address, or omit it to use this machine's cores."
        ) from error
    with client:
        _check_cluster(client, address)
        with joblib.parallel_config("dask", n_jobs=-1):
            yield


def serialize_jobs(
    task: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[bytes]]:
    """Pickle each job, with the user's modules by value, since workers cannot import them.

    Parameters
    ----------
    task
        The function to call.
    jobs
        The arguments of each call.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    user_modules = [
        module
        for name, module in list(sys.modules.items())
        if str(file := getattr(module, "__dict__", {}).get("__file__")).endswith(".py")
        and name == module.__name__
        and name not in registered
        and not is_library_file(str(file))
    ]
    for job in jobs:
        with ExitStack() as stack:
            for module in user_modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            payload = cloudpickle.dumps((task, job))
        yield (payload,)


def run_serialized_job(payload: bytes) -> Any:
    """Unpickle inside the task, where an error is reported: Dask would hang on it.

    Parameters
    ----------
    payload
        From `serialize_jobs`.
    """
    task, job = cloudpickle.loads(payload)
    with threadpool_limits(1):
        return task(*job)


def _check_cluster(client: Any, address: str) -> None:
    def get_version() -> str | None:
        try:
            return import_module("fitsweep").__version__
        except ImportError:
            return None

    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"scheduler is {address!r}, but it had no worker for {WORKER_TIMEOUT_SECONDS} s. "
            f"Start one with: dask worker {address}"
        ) from error
    versions = {"its scheduler": client.run_on_scheduler(get_version), **client.run(get_version)}
    for node, remote_version in versions.items():
        if remote_version != __version__:
            raise InputError(
                f"scheduler is {address!r}, but the fitsweep of {node} is "
                f"{remote_version or 'missing'}. Install version {__version__} there."
            )
