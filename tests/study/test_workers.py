"""Results are bit-identical for any number of workers, local or remote."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib import import_module

import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fitsweep as fs
from fitsweep.core.parallel import Workers
from fitsweep.sources.diabetes import load_diabetes_table
from fitsweep.study.blocks import map_blocks
from fitsweep.study.trials import run_trials

pytestmark = pytest.mark.slow

GRID = {"degrees": range(12), "alphas": [0, 1e-4], "n_train": [10, 50], "seeds": 700}


def assert_identical(first, second):
    for table in ("trials", "summary", "bias_variance"):
        pd.testing.assert_frame_equal(
            getattr(first, table)(), getattr(second, table)(), check_exact=True
        )


@contextmanager
def start_cluster(directory):
    """Start a scheduler and two workers. Yield the address and the worker processes."""
    distributed = pytest.importorskip("distributed")
    file = directory / "scheduler.json"
    common_options = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    common_options += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", directory]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *common_options], stderr=subprocess.DEVNULL
        )
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("workers", [2, 3])
def test_local_workers_change_no_result(workers):
    assert_identical(fs.sweep(fs.Sine(), **GRID, workers=workers), fs.sweep(fs.Sine(), **GRID))


def test_cluster_changes_no_result_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    table_grid = {"degrees": [1, 2], "alphas": [0, 1], "n_train": [50], "seeds": 200}
    local = fs.sweep(fs.Sine(), **GRID)
    with start_cluster(tmp_path) as (address, workers):
        remote = fs.sweep(load_diabetes_table(), **table_grid, scheduler=address)
        assert_identical(remote, fs.sweep(load_diabetes_table(), **table_grid))

        # A module that only this process can import.
        (tmp_path / "local_curve.py").write_text("def f(x):\n    return x**3\n")
        monkeypatch.syspath_prepend(tmp_path)
        user_source = fs.Synthetic(import_module("local_curve").f)
        assert_identical(
            fs.sweep(user_source, **GRID, scheduler=address), fs.sweep(user_source, **GRID)
        )

        killed_pid, worker_pids = workers[0].pid, set()

        def score_or_exit(block):
            if os.getpid() == killed_pid:
                os.kill(killed_pid, signal.SIGKILL)
            time.sleep(0.1)  # so that the other worker cannot take every block
            return os.getpid(), run_trials(block, "polynomial", [10, 50], None)[0].scores

        (scenario,) = local._scenarios
        parts = map_blocks(scenario.plan, score_or_exit, Workers(scheduler=address))
        for positions, (pid, scores) in zip(scenario.plan.blocks, parts, strict=True):
            worker_pids.add(pid)
            assert (scores["test_mse"] == scenario.scores.test_mse[0][:, positions]).all()
        assert workers[0].wait(30) == -signal.SIGKILL
        assert worker_pids == {workers[1].pid}


def test_unreachable_scheduler_is_named_in_the_error():
    pytest.importorskip("distributed")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(fs.InputError, match=f"{address}.*no Dask scheduler answers"):
            fs.sweep(fs.Sine(), **GRID, scheduler=address)


@pytest.mark.parametrize("workers", [1, 2])
def test_jobs_run_with_one_blas_thread(workers):
    def get_blas_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        assert get_blas_thread_counts() == {2}
        assert list(Workers(workers).map(get_blas_thread_counts, [(), ()])) == [{1}, {1}]
