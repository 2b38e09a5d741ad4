"""Creation of a project from the configuration and pipeline that fitsweep ships."""

import json
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fitsweep.config.interpolation import escape_interpolations
from fitsweep.config.models import PolynomialSettings
from fitsweep.config.overrides import make_flag_layer
from fitsweep.config.project import Project
from fitsweep.core.errors import InputError
from fitsweep.storage import layout
from fitsweep.storage.atomic import remove_path, replace_atomically, write_text

_STAGING_DIRECTORY = ".fitsweep-init"
_COPIED_FILES = (".gitignore", ".gitattributes", ".dvcignore", layout.TABLES / "README.md")
# Not copied from a checkout, whose .dvc/config may name private remotes.
_DVC_FILES = {
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
}


@dataclass(frozen=True)
class TableStudy:
    """A user's table, and the text of the file in conf/study/ that studies it."""

    name: str
    data: Path
    text: str
    notes: tuple[str, ...]


def create_table_study(data: Path, sections: Mapping[str, Any], family: str) -> TableStudy:
    """Validate the table, before any project exists, and render its study file.

    Parameters
    ----------
    data
        The table's path.
    sections
        The keys that flags have set, by section.
    family
        The file of conf/model/ to select.
    """
    name = re.sub(r"[^A-Za-z0-9_]+", "_", data.stem).strip("_")
    if not name[:1].isalpha() or yaml.safe_load(name) != name or name in layout.RESERVED_NAMES:
        name = f"table_{name}".rstrip("_")
    flags = make_flag_layer(sections, family, str(data))
    resolved = Project(layout.get_template_directory()).resolve_study(None, [flags], name)
    plan, seeds = resolved.plans[0], len(resolved.plans[0].seeds)
    assert plan.source.data is not None

    source = {"path": (layout.TABLES / data.name).as_posix(), **sections["source"]}
    defaults: dict[str, Any] = {"n_train": plan.n_train}
    if isinstance(resolved.study.model, PolynomialSettings):
        degrees, alphas = plan.grid.get_method().axes
        defaults = {"degrees": degrees.values, "alphas": alphas.values} | defaults
    grid = {key: f"null  # {list(values)}" for key, values in defaults.items()}
    grid |= {key: _format_yaml_value(values) for key, values in sections["grid"].items()}
    lines = [
        "# @package _global_",
        "defaults:",
        "  - override /source: table",
        f"  - override /model: {family}  # or another file of conf/model/",
        "",
        f"title: {_format_yaml_value(data.stem)}",
        "source:",
        *(f"  {key}: {_format_yaml_value(value)}" for key, value in source.items()),
        *["model:"] * bool(sections["model"]),
        *(f"  {key}: {_format_yaml_value(value)}" for key, value in sections["model"].items()),
        "# null chooses values from the table; the comments show the initial ones.",
        *["# With degrees or alphas set, the model is a polynomial."] * (family == "auto"),
        "grid:",
        *(f"  {key}: {text}" for key, text in grid.items()),
        *([f"seeds: {seeds}  # fewer than in params.yaml, as each takes long"] * (seeds < 1000)),
    ]
    return TableStudy(name, data, "\n".join(lines) + "\n", plan.source.data.notes)


def check_directory_is_empty(directory: Path) -> None:
    """Raise unless `directory` is absent or empty, ignoring what a killed `init` left.

    Parameters
    ----------
    directory
        The new project's directory.
    """
    entries = (
        path for path in directory.glob("*") if not path.name.startswith(f".{_STAGING_DIRECTORY}.")
    )
    if directory.exists() and (not directory.is_dir() or any(entries)):
        raise InputError(f"{directory} is not an empty directory. Name a new or empty one.")


def create_project(directory: Path, study: TableStudy | None) -> bool:
    """Fill an empty or new directory. Return whether the initial commit succeeded.

    The project is staged in a subdirectory: `directory` may be a shell's working directory.

    Parameters
    ----------
    directory
        The new project's directory.
    study
        A table's study, or None for the shipped studies.
    """
    if shutil.which("git") is None:
        raise InputError("git is not on the PATH, and DVC needs it. Install git.")
    existed = directory.exists()
    try:
        with replace_atomically(directory / _STAGING_DIRECTORY) as staging:
            _write_files(staging, study)
            for arguments in (["init", "--quiet"], ["add", "--all"]):
                if (process := _run_git(staging, *arguments)).returncode:
                    problem = process.stderr.strip()
                    raise InputError(f"git {arguments[0]} failed in {directory}: {problem}")
            committed = (
                _run_git(staging, "commit", "--message", "Start the project").returncode == 0
            )
    except BaseException:
        if not existed:
            remove_path(directory)
        raise
    move_staged_project(directory)
    return committed


def move_staged_project(directory: Path) -> bool:
    """Move a staged project up into `directory`, and return whether there was one.

    Parameters
    ----------
    directory
        The new project's directory.
    """
    if is_staged := (directory / _STAGING_DIRECTORY).is_dir():
        for path in list((directory / _STAGING_DIRECTORY).iterdir()):
            if (directory / path.name).exists():
                raise InputError(f"{directory / path.name} conflicts with a project file. Move it.")
            path.rename(directory / path.name)
        (directory / _STAGING_DIRECTORY).rmdir()
    return is_staged


def _write_files(directory: Path, study: TableStudy | None) -> None:
    template = layout.get_template_directory()
    ignored = shutil.ignore_patterns("__pycache__", *("study", "*.py") * (study is not None))
    shutil.copytree(template / layout.CONF, directory / layout.CONF, ignore=ignored)
    copies = {name: (template / name).read_text(encoding="utf-8") for name in _COPIED_FILES}
    for name, text in (copies | _DVC_FILES).items():
        write_text(directory / name, text)

    params = (template / layout.PARAMS).read_text(encoding="utf-8")
    params = re.sub(r"\n(#.*\n)*readme_figures:.*\n(  .*\n)*", "", params)
    if study is not None:
        params = re.sub(r"(?m)^studies:\n(  .*\n)*", f"studies:\n  {study.name}: {{}}\n", params)
        write_text(directory / layout.CONF / "study" / f"{study.name}.yaml", study.text)
        shutil.copyfile(study.data, directory / layout.TABLES / study.data.name)
    write_text(directory / layout.PARAMS, params)
    write_text(directory / "dvc.yaml", _render_dvc_yaml(template, with_lesson=study is None))


def _render_dvc_yaml(template: Path, with_lesson: bool) -> str:
    """Render the shipped dvc.yaml with the installed package as a dependency instead of src/."""
    stages = yaml.safe_load((template / "dvc.yaml").read_bytes())["stages"]
    installed = layout.INSTALLED.as_posix()
    for stage in stages.values():
        body = stage.get("do", stage)
        body["cmd"] = body["cmd"].replace("python src/stage.py", "fitsweep stage")
        body["deps"] = [*(path for path in body["deps"] if Path(path).parts[0] != "src"), installed]
    stages["index"] |= {"params": ["studies"], "outs": [(layout.REPORTS / layout.PAGE).as_posix()]}
    if not with_lesson:
        del stages[layout.LESSON]
    version_stage = {
        "desc": "Detects an upgrade of fitsweep, which reruns every other stage.",
        "cmd": "fitsweep stage installed",
        "always_changed": True,
        "outs": [{installed: {"cache": False, "persist": True}}],
    }
    return yaml.safe_dump(
        {"stages": {"installed": version_stage, **stages}}, sort_keys=False, width=100
    )


def _format_yaml_value(value: Any) -> str:
    """Format `value` as JSON, which is YAML in which strings stay strings."""
    return json.dumps(escape_interpolations(value), ensure_ascii=False)


def _run_git(directory: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
