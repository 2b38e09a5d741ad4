"""python server.py ADDRESS: import the libraries, and then fork for each request of client.py."""

import gc
import marshal
import multiprocessing
import os
import runpy
import select
import socket
import sys
from contextlib import suppress
from importlib import import_module, invalidate_caches
from pathlib import Path

PRELOADED_MODULES = (
    "dvc.cli.parser",
    "dvc.repo.datasets",
    "dvc.repo.experiments.queue.celery",
    "dvc.repo.experiments.run",
    "dvc.repo.index",
    "dvc.repo.plots",
    "dvc.repo.reproduce",
    "dvc.stage.loader",
    "hydra",
    "jinja2",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "networkx",
    "pandas",
    "pyarrow.parquet",
    "pydantic.fields",
    "pydantic.main",
    "pygit2",
    "scmrepo.git",
    "sklearn.ensemble",
    "sympy",
)


def preload_libraries():
    for name in PRELOADED_MODULES:
        import_module(name)
    import_module("numba").njit(lambda: 0)()  # numba imports most of itself on the first call
    assert "fitsweep" not in sys.modules
    gc.set_threshold(100_000)
    gc.freeze()  # a collection in a fork would copy every page


def wait_for_request(address):
    """Serve until stdin is closed. Return a connection, in a new process for each request."""
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                return connection
            connection.close()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    sys.exit()


def handle_request(connection):
    """Run the requested script, and send its exit status as a shell would report it."""
    descriptors = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as stream:
        request = marshal.loads(stream.read())
    process = multiprocessing.get_context("fork").Process(
        target=run_script, args=(descriptors, *request)
    )
    process.start()
    process.join()
    connection.sendall(
        bytes([process.exitcode if process.exitcode >= 0 else 128 - process.exitcode])
    )
    os._exit(0)


def run_script(descriptors, arguments, directory, environment):
    """Run a script with the client's standard streams, working directory and environment."""
    for standard_descriptor, descriptor in enumerate(descriptors):
        os.dup2(descriptor, standard_descriptor)
        os.close(descriptor)
    sys.argv, sys.stdin = arguments, os.fdopen(0, closefd=False)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    search_path = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = [str(Path(path).resolve()) for path in (Path(sys.argv[0]).parent, *search_path)]
    invalidate_caches()
    import_module("numpy.random").seed()  # else all forks would share the unseeded global state
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    preload_libraries()
    handle_request(wait_for_request(sys.argv[1]))
