"""Launchers for `python`, `dvc` and `fitsweep` that skip the import of third-party libraries.

Those imports take most of the time of a short stage. A server does them once, and forks for each
command. It never imports fitsweep, so a command still runs the code of its own project.
"""

import atexit
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

_PACKAGE_DIRECTORY = Path(__file__).parent


@cache
def start_fork_server():
    """Start the server, once for each process, and return the directory of its launchers."""
    temporary = TemporaryDirectory()  # pytest's paths may exceed the limit for a Unix socket
    directory, address = Path(temporary.name), f"{temporary.name}/socket"
    server = subprocess.Popen(
        [sys.executable, "-P", _PACKAGE_DIRECTORY / "server.py", address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(temporary.cleanup)
    atexit.register(server.communicate)  # closes its stdin, which stops it
    assert server.stdout.readline() == b"ready\n", "the fork server failed to start"

    client = [sys.executable, "-I", "-S", str(_PACKAGE_DIRECTORY / "client.py"), address]
    for name in ("python", "dvc", "fitsweep"):
        script = [] if name == "python" else [str(Path(sys.executable).with_name(name))]
        (directory / name).write_text(f'#!/bin/sh\nexec {shlex.join([*client, *script])} "$@"\n')
        (directory / name).chmod(0o700)
    return directory
