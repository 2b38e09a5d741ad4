"""Small copies of the checkout, in which real commands run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from fork_server import start_fork_server

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
    **{f"GIT_{who}_NAME": "fitsweep tests" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "tests@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}
_PIPELINE_FILES = (
    "dvc.yaml",
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)


def run_shell(command, directory, status=0, **environment):
    """Run `command` in bash, check its exit `status`, and return its stdout and stderr."""
    process = subprocess.run(
        ["bash", "-ec", command],
        cwd=directory,
        env=os.environ | ENVIRONMENT | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert status is None or process.returncode == status, f"{command}\n{process.stdout}"
    return process.stdout


def run_preloaded(command, directory, status=0, **environment):
    """`run_shell`, with `python`, `dvc` and `fitsweep` forked from a server that has the libraries.

    A fork inherits no signal, resource limit or hash seed from the shell. Use `run_shell` to test
    those, or what a command imports.
    """
    path = f"{start_fork_server()}{os.pathsep}{ENVIRONMENT['PATH']}"
    return run_shell(command, directory, status, PATH=path, **environment)


def create_shared_directory(tmp_path_factory, name, create_directory):
    """Return the directory `name`. Only the first pytest worker to ask calls `create_directory`."""
    base = tmp_path_factory.getbasetemp()  # the workers' base directories are siblings
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared_{name}"
    with FileLock(f"{directory}.lock"):
        if not directory.exists():
            create_directory(tmp_path_factory.mktemp(name)).rename(directory)
    return directory


def copy_configuration(directory, studies, seeds):
    shutil.copytree(ROOT / "conf", directory / "conf")
    shutil.copytree(ROOT / "data/tables", directory / "data/tables")
    params = re.sub(r"(?m)^seeds: \d+", f"seeds: {seeds}", (ROOT / "params.yaml").read_text())
    replace_in_file(directory / "conf/style/screen.yaml", "dpi: 160", "dpi: 50")
    for file in (directory / "conf/study").iterdir():
        if file.stem not in studies:
            file.unlink()
            params = params.replace(f"  {file.stem}: {{}}\n", "")
    (directory / "params.yaml").write_text(params)


def create_reproduced_checkout(directory, studies, seeds):
    """Create a git repository with only `studies`, and commit their results."""
    shutil.copytree(ROOT / "src", directory / "src")
    with (directory / "src/fitsweep/regression/assessment/nested_cv.py").open("a") as file:
        file.write("_MAX_SPLITS = 4\n")  # as the fixture _reduce_nested_splits does in process
    copy_configuration(directory, studies, seeds)
    (directory / ".dvc").mkdir()
    for name in _PIPELINE_FILES:
        shutil.copy(ROOT / name, directory / name)
    run_preloaded("git init -q -b main; dvc repro; git add -A; git commit -qm Start", directory)
    return directory


def replace_in_file(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
