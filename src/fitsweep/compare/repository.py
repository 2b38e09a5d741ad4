"""Read-only, offline access to a git repository and its Git LFS objects."""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fitsweep.core.errors import InputError


@dataclass(frozen=True)
class GitRepository:
    """A repository, with paths relative to the project.

    Parameters
    ----------
    root
        The project's directory, which may be a subdirectory of the repository.
    cat_file
        A running `git cat-file --batch`.
    """

    root: Path
    cat_file: "subprocess.Popen[bytes]"

    def run_git(self, *arguments: str) -> str:
        return _run_git(self.root, *arguments)

    def resolve_commit(self, name: str) -> str | None:
        git_object = self._read_object(f"{name}^{{commit}}")
        return git_object[0] if git_object else None

    def read_file(self, commit: str, path: str) -> bytes | None:
        """Read `path` in `commit`, or return None if it is not a file of that commit."""
        if self.is_outside(path):
            return None
        git_object = self._read_object(f"{commit}:./{path}")
        return git_object[2] if git_object and git_object[1] == "blob" else None

    def is_outside(self, path: str) -> bool:
        """Return whether `path` is outside the repository, as an editable install may be."""
        return ".." in path and os.path.normpath(self.project_prefix + path).startswith("..")

    def find_lfs_file(self, path: str | Path, sha256: str) -> Path | None:
        """Find the file with this hash, at `path` in the workspace or among the LFS objects."""
        stored = self._lfs_objects / sha256[:2] / sha256[2:4] / sha256
        candidates = self.root / path, stored
        return next((file for file in candidates if _hash_file(file) == sha256), None)

    @cached_property
    def project_prefix(self) -> str:
        """The project's path from the repository's root, with a trailing slash, or empty."""
        return self.run_git("rev-parse", "--show-prefix").strip()

    @cached_property
    def _lfs_objects(self) -> Path:
        storage = self.run_git("config", "--default=lfs", "--get", "lfs.storage").strip()
        git_directory = self.run_git("rev-parse", "--git-common-dir").strip()
        return self.root / git_directory / storage / "objects"

    def _read_object(self, name: str) -> tuple[str, str, bytes] | None:
        """Return the id, type and content. `name` goes through stdin, so it is never an option."""
        assert self.cat_file.stdin and self.cat_file.stdout
        if "\n" in name:
            return None
        self.cat_file.stdin.write(os.fsencode(name) + b"\n")
        self.cat_file.stdin.flush()
        header = os.fsdecode(self.cat_file.stdout.readline()).split()
        if not header:
            raise InputError(
                f"git cannot read {name.removesuffix('^{commit}')!r}. Name a commit that this "
                "clone holds in full."
            )
        if not header[-1].isdecimal():  # "missing" or "ambiguous" instead of the size
            return None
        content = self.cat_file.stdout.read(int(header[-1]) + 1)[:-1]
        return header[0], header[1], content


@contextmanager
def open_repository(root: Path) -> Iterator[GitRepository]:
    """Open the repository that contains the project at `root`.

    Parameters
    ----------
    root
        The project's directory.
    """
    _run_git(root, "rev-parse", "--git-dir")
    with subprocess.Popen(
        ["git", "cat-file", "--batch", "--follow-symlinks"],
        cwd=root,
        env=_get_offline_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as cat_file:
        yield GitRepository(root, cat_file)


def _run_git(root: Path, *arguments: str) -> str:
    environment = _get_offline_environment()
    process = subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True)
    if process.returncode:
        problem = " ".join(os.fsdecode(process.stderr).split()).removeprefix("fatal: ")
        raise InputError(f"git cannot read {root}: {problem}. Compare in a git clone.")
    return os.fsdecode(process.stdout)


def _get_offline_environment() -> dict[str, str]:
    # Otherwise git fetches the objects that a partial clone lacks.
    return {**os.environ, "GIT_NO_LAZY_FETCH": "1"}


def _hash_file(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
