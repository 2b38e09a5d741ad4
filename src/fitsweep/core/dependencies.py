"""The files that a study's results depend on, and the digests that identify their content.

The configure stage records the digests in the study's settings, so that an edit reruns the later
stages. `compare` checks a revision's files against that record.
"""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec

from fitsweep.storage import layout

Settings = dict[str, Any]
# The keys that configure adds to the settings. FILES_KEY is under `source`, which stages track.
FILES_KEY, STATED_KEY, HASHES_KEY, INTERPOLATIONS_KEY = (
    "files",
    "stated",
    "hashes",
    "interpolations",
)
NON_RESULT_KEYS = ("title", "style", STATED_KEY, HASHES_KEY, INTERPOLATIONS_KEY)
PRESENTATION_PACKAGES = ("cli", "compare", "figures", "report")
_SOURCE_SUFFIXES = (".py", ".html", ".css", ".js", ".yaml")
_CONFIG_GROUPS = ("study", "source", "model", "style")


def find_required_files(settings: Settings, root: Path, conf_files: Collection[str]) -> set[str]:
    """Return the dependencies that follow from `settings` without running any code.

    These are the table and, if the study runs user code, all `conf_files` except Hydra's, hidden
    and git-ignored ones: code can read a file lazily, or through a compiled library.

    Parameters
    ----------
    settings
        A study's stored settings.
    root
        The project's directory.
    conf_files
        The paths of the files in conf/.
    """
    table_path = settings["source"].get("path")
    required = {get_relative_path(root / table_path, root)} if table_path else set()
    if uses_user_code(settings, conf_files):
        tracked_paths = {
            path.removesuffix(".dvc"): path
            for path in sorted(conf_files)
            if not is_settings_file(path) and "/." not in path and "/__pycache__/" not in path
        }
        ignored = find_git_ignored(root, tracked_paths.values())
        required |= {path for path, tracked in tracked_paths.items() if tracked not in ignored}
    return required


def uses_user_code(settings: Settings, conf_files: Collection[str]) -> bool:
    """Return whether the source is a function, or `settings` name a module of `conf_files`.

    Parameters
    ----------
    settings
        A study's stored settings.
    conf_files
        The paths of the files in conf/.
    """
    modules = {
        part
        for path in conf_files
        if path.endswith(".py")
        for part in PurePosixPath(path).with_suffix("").parts[:2]
    }
    is_function = "_target_" in _iterate_strings(settings["source"])
    return is_function or bool(modules & list_module_names(settings))


def list_module_names(settings: Settings) -> set[str]:
    """Return the first component of each dotted string that may name a function or class.

    Parameters
    ----------
    settings
        A study's stored settings.
    """
    source = {key: value for key, value in settings["source"].items() if isinstance(value, dict)}
    source.pop(FILES_KEY, None)
    texts = _iterate_strings([source, settings["model"]])
    return {text.partition(".")[0] for text in texts if "." in text}


def is_settings_file(path: str) -> bool:
    """Return whether `path` affects results only through the settings that it composes to.

    Parameters
    ----------
    path
        A path relative to the project.
    """
    directory, *rest = PurePosixPath(path).parts
    is_hydra_file = directory == layout.CONF.name and rest[0] in ("config.yaml", *_CONFIG_GROUPS)
    return path == layout.PARAMS.name or (is_hydra_file and path.endswith(".yaml"))


def compute_content_digest(content: bytes) -> str:
    """Compute the SHA-256 of `content`, with the line endings of text normalized to LF.

    Parameters
    ----------
    content
        A file's bytes.
    """
    return compute_sha256(list_line_ending_variants(content)[0])


def list_line_ending_variants(content: bytes) -> list[bytes]:
    """Return text with LF, as it is, and with CRLF: git may store one and check out another.

    Parameters
    ----------
    content
        A file's bytes.
    """
    if b"\0" in content:
        return [content]
    with_lf = content.replace(b"\r\n", b"\n")
    return list(dict.fromkeys([with_lf, content, with_lf.replace(b"\n", b"\r\n")]))


def compute_sha256(content: bytes) -> str:
    """Compute the hash by which Git LFS identifies a file.

    Parameters
    ----------
    content
        A file's bytes.
    """
    return hashlib.sha256(content).hexdigest()


def compute_md5(content: bytes) -> str:
    """Compute the hash by which DVC identifies a file.

    Parameters
    ----------
    content
        A file's bytes.
    """
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def compute_directory_md5(directory: str, md5_by_path: Mapping[str, str]) -> str:
    """Compute DVC's hash of `directory` from those of its files, by project-relative path.

    Parameters
    ----------
    directory
        A path relative to the project.
    md5_by_path
        The hash of each file in it.
    """
    entries = [
        {"md5": md5_by_path[path], "relpath": path.removeprefix(f"{directory}/")}
        for path in sorted(md5_by_path)
    ]
    return f"{compute_md5(json.dumps(entries).encode())}.dir"


def compute_code_digest(excluded_packages: Collection[str] = PRESENTATION_PACKAGES) -> str:
    """Compute the SHA-256 of fitsweep's source files; by default, of those that compute results.

    Parameters
    ----------
    excluded_packages
        Subpackages of fitsweep to omit.
    """
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in list_files(package, "."):
        if path.endswith(_SOURCE_SUFFIXES) and path.partition("/")[0] not in excluded_packages:
            digest.update((package / path).read_bytes())
    return digest.hexdigest()


def list_parent_directories(path: str) -> list[str]:
    """Return the ancestors of `path`, innermost first, without the root.

    Parameters
    ----------
    path
        A path relative to the project.
    """
    return [directory.as_posix() for directory in PurePosixPath(path).parents[:-1]]


def list_files(root: Path, directory: str | Path) -> list[str]:
    """Return the files under `root / directory`, sorted and relative to `root`.

    Parameters
    ----------
    root
        The project's directory.
    directory
        A path relative to `root`.
    """
    files = (file for file in (root / directory).rglob("*") if file.is_file())
    return sorted(get_relative_path(file, root) for file in files)


def get_relative_path(path: Path, root: Path) -> str:
    """Return `path` relative to `root`, with forward slashes.

    Parameters
    ----------
    path
        An absolute path, or one relative to the working directory.
    root
        The project's directory.
    """
    return Path(os.path.relpath(path, root)).as_posix()


def parse_dvcignore(content: bytes | None) -> GitIgnoreSpec:
    """Parse the patterns of a .dvcignore file.

    Parameters
    ----------
    content
        The file's bytes, or None if it does not exist.
    """
    return GitIgnoreSpec.from_lines((content or b"").decode().splitlines())


def find_git_ignored(root: Path, paths: Collection[str]) -> set[str]:
    """Return those `paths` that git ignores; none if `root` is not in a repository.

    Parameters
    ----------
    root
        The project's directory.
    paths
        Paths relative to the project.
    """
    if not shutil.which("git"):
        return set()
    names = os.fsencode("".join(f"{path}\0" for path in paths))
    command = ["git", "check-ignore", "-z", "--stdin"]
    process = subprocess.run(command, cwd=root, input=names, capture_output=True)
    return set(os.fsdecode(process.stdout).split("\0")[:-1])


def _iterate_strings(value: Any) -> Iterator[str]:
    """Yield the string keys and values of `value`, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _iterate_strings(item)
