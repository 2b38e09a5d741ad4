"""An output directory with a lock, and a manifest of the files that fitsweep may replace."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fitsweep.core.errors import InputError
from fitsweep.storage.atomic import move_paths, remove_path, save_conflicting_output, write_text

# Holds the lock, the staging directory and the manifest.
_STATE_DIRECTORY = Path(".fitsweep")
_MANIFEST = _STATE_DIRECTORY / "files.json"


@contextmanager
def replace_outputs(
    directory: Path, marker_names: Sequence[str], inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Yield an empty staging directory, whose files replace the previous run's on success.

    Parameters
    ----------
    directory : Path
        The output directory. It must be new, empty, or created by an earlier call.
    marker_names : sequence of str
        Files whose presence marks a complete run. They are removed first and installed last.
    inputs : sequence of Path
        The run's input files, which must not be among the files to replace.
    """
    state_directory = directory / _STATE_DIRECTORY
    if (
        directory.exists()
        and not state_directory.is_dir()
        and (not directory.is_dir() or any(directory.iterdir()))
    ):
        raise InputError(
            f"{directory} exists, and fitsweep did not make it. Name a new or empty directory "
            "with --out."
        )
    state_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state_directory / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {directory}. Wait for it, or name another directory "
            "with --out."
        ) from error
    staging = state_directory / "staging"
    try:
        old_names = _read_manifest(directory)
        old_paths = {(directory / name).resolve() for name in old_names}
        if conflicts := old_paths & {path.resolve() for path in inputs}:
            raise InputError(
                f"{conflicts.pop()} would be overwritten. Name another directory with --out."
            )
        remove_path(staging)
        staging.mkdir()
        yield staging
        _install_files(directory, staging, old_names, marker_names)
    finally:
        remove_path(staging)
        lock.release()


def _read_manifest(directory: Path) -> set[str]:
    """Return the previous run's files that exist and resolve to a path inside `directory`."""
    try:
        names = json.loads((directory / _MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return set()
    root = directory.resolve()
    return {
        name
        for name in names
        if (directory / name).is_file() and root in (directory / name).resolve().parents
    }


def _write_manifest(directory: Path, names: set[str]) -> None:
    write_text(directory / _MANIFEST, json.dumps(sorted(names)))


def _install_files(
    directory: Path, staging: Path, old_names: set[str], marker_names: Sequence[str]
) -> None:
    """Replace `old_names` with the staged files. If any file is locked, keep both runs complete."""
    fallback = directory / _STATE_DIRECTORY / "results"
    new_names = {p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file()}
    for name in sorted(new_names - old_names):
        if (directory / name).exists():
            reason = "it was not written by fitsweep"
            raise save_conflicting_output(directory / name, reason, staging, fallback)

    def get_install_order(name: str) -> tuple[bool, int]:
        return Path(name).name in marker_names, -name.count("/")

    backup = directory / _STATE_DIRECTORY / "backup"
    removals = [
        (directory / name, backup / name)
        for name in sorted(old_names, key=get_install_order, reverse=True)
    ]
    installs = [
        (staging / name, directory / name) for name in sorted(new_names, key=get_install_order)
    ]
    _write_manifest(directory, old_names | new_names)
    try:
        move_paths(removals + installs)
    except OSError as error:
        _write_manifest(directory, old_names)
        raise save_conflicting_output(
            error.filename or directory, error.strerror, staging, fallback
        ) from error
    _write_manifest(directory, new_names)
    shutil.rmtree(backup, ignore_errors=True)
    for name in old_names - new_names:
        with suppress(OSError):  # the directory is not empty
            for parent in Path(name).parents[:-1]:
                (directory / parent).rmdir()
