"""Resolution of a revision's name, and access to its files."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fitsweep.compare.dvc_adapter import (
    PIPELINE_FILE,
    Experiment,
    UnfinishedStatus,
    list_experiments,
)
from fitsweep.compare.repository import GitRepository
from fitsweep.core import dependencies
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.storage import layout

WORKSPACE = "workspace"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")


@dataclass(frozen=True)
class Revision:
    """A commit, an experiment or the workspace.

    Parameters
    ----------
    repository
        The repository that holds it.
    name
        As the user gave it.
    commit
        None for the workspace.
    unfinished_status
        Set for an experiment that has produced no results.
    """

    repository: GitRepository
    name: str
    commit: str | None = None
    unfinished_status: UnfinishedStatus | None = None

    def read_file(self, path: str | Path) -> bytes | None:
        """Read `path`, following a Git LFS pointer if the clone has its object."""
        content = self.read_blob(path)
        sha256 = content and parse_lfs_pointer(content)
        file = sha256 and self.repository.find_lfs_file(path, sha256)
        return file.read_bytes() if file else content

    def read_blob(self, path: str | Path) -> bytes | None:
        """Read `path` as git or the workspace stores it."""
        if self.commit:
            return self.repository.read_file(self.commit, Path(path).as_posix())
        file = self.repository.root / path
        return file.read_bytes() if file.is_file() else None

    def list_files(self, directory: str | Path) -> list[str]:
        if self.commit:
            return [path for path in self.tree if path.startswith(f"{Path(directory).as_posix()}/")]
        return dependencies.list_files(self.repository.root, directory)

    @cached_property
    def tree(self) -> list[str]:
        """The paths in the commit."""
        listing = self.repository.run_git("ls-tree", "-r", "-z", "--name-only", str(self.commit))
        return [path for path in listing.split("\0") if ".." not in path.split("/")]


def parse_lfs_pointer(content: bytes) -> str | None:
    """Return the SHA-256 of the target if `content` is a Git LFS pointer.

    Parameters
    ----------
    content
        A file's bytes.
    """
    match = _LFS_POINTER.match(content)
    return match[1].decode() if match else None


def find_project_root(start: Path) -> Path:
    """Find the project that contains the directory `start`.

    Parameters
    ----------
    start
        The working directory.
    """
    for directory in (start, *start.parents):
        if (directory / PIPELINE_FILE).is_file() and (directory / layout.PARAMS).is_file():
            return directory
    raise InputError(
        f"{start} is not in a project: neither it nor a parent directory has {PIPELINE_FILE} and "
        f"{layout.PARAMS}. Change to one, or create one with `fitsweep init DIR`."
    )


def find_revision(repository: GitRepository, name: str) -> Revision:
    """Resolve `name`: a git revision, a DVC experiment or "workspace".

    Parameters
    ----------
    repository
        An open repository.
    name
        As given on the command line.
    """
    if name == WORKSPACE:
        return Revision(repository, name)
    experiments = list_experiments(repository)
    commit = repository.resolve_commit(name) or _resolve_experiment(repository, name, experiments)
    statuses = (each.unfinished_status for each in experiments if each.commit == commit)
    revision = Revision(repository, name, commit, next(statuses, None))
    if revision.read_file(layout.PARAMS) is None:
        raise InputError(
            f"{name} has no {layout.PARAMS} in {repository.root}. Name a revision that has the "
            "project."
        )
    return revision


def _resolve_experiment(repository: GitRepository, name: str, experiments: list[Experiment]) -> str:
    matches = [experiment for experiment in experiments if experiment.name == name]
    if not matches:
        raise InputError(
            f"{name!r} is not a commit, branch, tag or DVC experiment of this clone. "
            f"{_suggest_revision(repository, name, experiments)}"
        )
    # A name is unique only within one baseline. As in DVC, HEAD takes precedence.
    head = repository.resolve_commit("HEAD")
    matches = [match for match in matches if match.baseline == head] or matches
    if len({match.baseline for match in matches}) > 1:
        choices = ", ".join(f"{match.commit[:7]} (from {match.baseline[:7]})" for match in matches)
        raise InputError(f"Several experiments are named {name!r}. Give one of {choices}.")
    return max(matches, key=lambda match: match.timestamp).commit


def _suggest_revision(repository: GitRepository, name: str, experiments: list[Experiment]) -> str:
    """Suggest a fetch in a shallow or single-branch clone, and otherwise a similar name."""
    run_git = repository.run_git
    remotes = run_git("remote").split()
    remote, _, branch = name.partition("/")
    if remote not in remotes:
        remote, branch = next(iter(remotes), ""), name
    refspec = run_git("config", "--default=", "--get", f"remote.{remote or 'origin'}.fetch")
    is_shallow = run_git("rev-parse", "--is-shallow-repository").strip() == "true"
    if remote and (is_shallow or "*" not in refspec or branch != name):
        if re.search(r"[~^]", name):
            return f"Fetch more of its history: git fetch --deepen=50 {remote}"
        depth = "--depth=1 " * is_shallow
        return f"Fetch it with `git fetch {depth}{remote} {branch}`, and then name FETCH_HEAD."
    namespaces = ("refs/heads", "refs/tags", "refs/remotes")
    refs = run_git("for-each-ref", "--format=%(refname:lstrip=2)", *namespaces).split()
    names = [WORKSPACE, "HEAD", *refs, *(experiment.name for experiment in experiments)]
    return suggest_names(name, dict.fromkeys(names))
