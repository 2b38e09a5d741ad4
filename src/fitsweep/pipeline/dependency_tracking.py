"""Discovery of the user's files that a study reads, through Python's audit hook for `open`."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from fitsweep.core import dependencies
from fitsweep.core.dependencies import Settings
from fitsweep.storage import layout

# The deps of the configure stage.
_WATCHED_DIRECTORIES = (layout.CONF, layout.TABLES)


@dataclass
class DependencyTracker:
    """Collects the non-library files that are opened while studies are built.

    Parameters
    ----------
    opened_files
        Those opened since the last call of `find_files`.
    user_code_files
        The user's modules, and all that they opened. A module is imported only once, so these count
        for every later study that runs user code.
    """

    opened_files: set[str] = field(default_factory=set)
    user_code_files: set[str] = field(default_factory=set)

    def find_files(self, settings: Settings) -> list[str]:
        """Return the dependencies of the study that was just built from `settings`."""
        opened = {path for path in self.opened_files if not dependencies.is_settings_file(path)}
        conf_files = _list_dvc_files(layout.CONF)
        paths = dependencies.find_required_files(settings, Path(), conf_files)
        module_files = _find_user_module_files(settings)
        if module_files or dependencies.uses_user_code(settings, conf_files):
            paths |= opened | module_files | self.user_code_files
        self.opened_files.clear()
        return sorted(filter(os.path.isfile, paths))

    def record_open(self, file: Path) -> None:
        # Libraries also open system files, so outside the project only code counts.
        is_code = file.suffix in (".py", ".pyc")
        if not (is_code or file.is_relative_to(Path.cwd())) or layout.is_library_file(file):
            return
        if file.suffix == ".pyc" and file.parent.name == "__pycache__":
            file = Path(source_from_cache(str(file)))
        path = dependencies.get_relative_path(file, Path())
        self.opened_files.add(path)
        user_files = {os.path.abspath(name) for name in self.user_code_files}  # noqa: PTH100
        callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
        if is_code or not user_files.isdisjoint(callers):
            self.user_code_files.add(path)


@contextmanager
def track_dependencies() -> Iterator[DependencyTracker]:
    """Record the files that are opened inside the block."""
    _get_active_trackers().append(tracker := DependencyTracker())
    try:
        yield tracker
    finally:
        _get_active_trackers().pop()


def compute_file_hashes(paths: list[str]) -> dict[str, list[str]]:
    """Compute every hash under which git, Git LFS or DVC may hold each file or its directories.

    The first hash of a file is its content digest.

    Parameters
    ----------
    paths
        Paths relative to the project.
    """
    hashes = {}
    for path in paths:
        variants = dependencies.list_line_ending_variants(Path(path).read_bytes())
        hashes[path] = [
            *map(dependencies.compute_sha256, variants),
            *map(dependencies.compute_md5, variants),
        ]
    # `dvc add` may track a subdirectory. The hashes of the watched directories are in dvc.lock.
    parents = {parent for path in paths for parent in dependencies.list_parent_directories(path)}
    for directory in sorted(parents):
        if any(watched in Path(directory).parents for watched in _WATCHED_DIRECTORIES):
            md5_by_path = {
                path: dependencies.compute_md5(Path(path).read_bytes())
                for path in _list_dvc_files(directory)
            }
            hashes[directory] = [dependencies.compute_directory_md5(directory, md5_by_path)]
    return hashes


def is_watched_by_dvc(path: str) -> bool:
    """Return whether an edit of `path` changes a dependency of the configure stage.

    Parameters
    ----------
    path
        A path relative to the project.
    """
    parent = Path(path).parent.resolve()
    is_inside = any(parent.is_relative_to(watched.resolve()) for watched in _WATCHED_DIRECTORIES)
    return is_inside and not _is_dvcignored(path)


def _find_user_module_files(settings: Settings) -> set[str]:
    """Return the source files of the imported non-library modules that `settings` name."""
    files: list[Path] = []
    for name in dependencies.list_module_names(settings) & sys.modules.keys():
        module = sys.modules[name]
        # A package may import any of its submodules lazily.
        locations = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
        for location in map(Path, filter(None, locations)):
            if not layout.is_library_file(location):
                files += location.rglob("*.py") if location.is_dir() else [location]
    return {dependencies.get_relative_path(file, Path()) for file in files}


def _list_dvc_files(directory: str | Path) -> list[str]:
    return [path for path in dependencies.list_files(Path(), directory) if not _is_dvcignored(path)]


def _is_dvcignored(path: str) -> bool:
    file = Path(".dvcignore")
    return dependencies.parse_dvcignore(file.read_bytes() if file.exists() else None).match_file(
        path
    )


@cache
def _get_active_trackers() -> list[DependencyTracker]:
    """Install the audit hook, once: Python cannot remove one."""
    trackers: list[DependencyTracker] = []

    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if trackers and event == "open":
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & os.O_WRONLY:
                trackers[-1].record_open(Path(os.fsdecode(file)).absolute())

    sys.addaudithook(handle_event)
    return trackers
