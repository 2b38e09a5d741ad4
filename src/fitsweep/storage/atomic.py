"""Atomic replacement of files and directories."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from fitsweep.core.errors import InputError


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds.

    Each process has its own temporary path, and removes any that a killed process left.

    Parameters
    ----------
    path : Path
        The file or directory to create or replace.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for stale_path in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        remove_path(stale_path)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield temporary
        _replace_path(temporary, path)
    except OSError as error:
        # A failed write() has no file name, and the user does not know the temporary name.
        if not error.filename or str(error.filename).startswith(str(temporary)):
            error.filename = str(path)
        raise
    finally:
        remove_path(temporary)


def _replace_path(temporary: Path, path: Path) -> None:
    # A directory cannot be renamed over another, so the old one is moved to a backup first.
    backup = temporary.with_suffix(".old.partial")
    try:
        if temporary.is_dir() and path.exists():
            move_paths([(path, backup), (temporary, path)])
        else:
            temporary.replace(path)
    except OSError as error:
        if not path.exists():
            raise
        raise save_conflicting_output(path, error.strerror, temporary, path) from error
    shutil.rmtree(backup, ignore_errors=True)


def move_paths(moves: Sequence[tuple[Path, Path]]) -> None:
    """Perform all moves, rolling back the completed ones if any fails.

    Parameters
    ----------
    moves : sequence of (Path, Path)
        Each source and its destination, in order.
    """
    completed_moves = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
            completed_moves.append((source, destination))
    except BaseException:
        for source, destination in reversed(completed_moves):
            destination.replace(source)
        raise


def save_conflicting_output(
    blocked_path: object, reason: str | None, temporary: Path, base_path: Path
) -> InputError:
    """Move new output to an unused name, and return the error that tells the user where it is.

    Parameters
    ----------
    blocked_path : object
        The path that cannot be replaced.
    reason : str or None
        Why it cannot.
    temporary : Path
        The new output.
    base_path : Path
        The unused name is this path with "-new1", "-new2" and so on after its stem.
    """
    candidates = (base_path.with_stem(f"{base_path.stem}-new{number}") for number in count(1))
    saved_path = temporary.replace(next(path for path in candidates if not path.exists()))
    return InputError(
        f"{blocked_path} cannot be replaced: {reason}. The old results are unchanged, and the new "
        f"ones are in {saved_path}. Close or move that file before the next run."
    )


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically, as UTF-8 with LF line endings.

    Parameters
    ----------
    path : Path
        The file to create or replace.
    text : str
        Its content.
    """
    with replace_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def remove_path(path: Path) -> None:
    """Remove a file, a symbolic link or a directory tree.

    Parameters
    ----------
    path : Path
        The path, which need not exist.
    """
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
