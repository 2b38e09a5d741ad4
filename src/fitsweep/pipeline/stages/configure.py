"""Resolve and validate every study, and write the settings that the other stages track."""

import re
from pathlib import Path

import yaml

from fitsweep.config.project import Project, ResolvedStudy
from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.core.dependencies import (
    FILES_KEY,
    HASHES_KEY,
    INTERPOLATIONS_KEY,
    STATED_KEY,
    Settings,
    get_relative_path,
)
from fitsweep.core.errors import InputError
from fitsweep.core.parallel import load_workers
from fitsweep.pipeline.dependency_tracking import (
    DependencyTracker,
    compute_file_hashes,
    is_watched_by_dvc,
    track_dependencies,
)
from fitsweep.pipeline.pruning import prune_removed_studies
from fitsweep.storage import layout
from fitsweep.storage.atomic import write_text

MAX_STORED_BYTES = 20e9
_PIPELINE_FILE = Path("dvc.yaml")


def run_stage() -> None:
    project = Project(Path())
    names = list(project.params.studies)
    _check_names(names, project.study_files)
    load_workers()
    # All studies are validated before any is written, so that invalid input changes nothing.
    report_settings = project.load_default_report_settings()
    records = {layout.LESSON: report_settings.model_dump(mode="json", include={"style"})}
    unwatched_inputs = _find_environment_variables()
    with track_dependencies() as tracker:
        for name in names:
            resolved = project.resolve_study(name)
            _check_disk_usage(resolved)
            records[name] = _build_record(resolved, tracker)
            paths = records[name]["source"].get(FILES_KEY, ())
            unwatched_inputs += [path for path in paths if not is_watched_by_dvc(path)]
            tracker.opened_files.clear()
            for note in resolved.notes:
                print(f"Note: {note}")
    if unwatched_inputs:
        _mark_always_changed(unwatched_inputs[0])
    for name, record in records.items():
        SETTINGS_FORMAT.write(layout.get_study_files(name).settings, record)
    prune_removed_studies([*names, layout.LESSON])


def _build_record(resolved: ResolvedStudy, tracker: DependencyTracker) -> Settings:
    record = resolved.to_record()
    paths = tracker.find_files(record)
    if table_path := record["source"].get("path"):
        _check_table_location(resolved.study.name, get_relative_path(Path(table_path), Path()))
    hashes = compute_file_hashes(paths)
    if paths:
        record["source"][FILES_KEY] = {path: hashes[path][0] for path in paths}
    if resolved.interpolations:
        record[INTERPOLATIONS_KEY] = resolved.interpolations
    return record | {STATED_KEY: resolved.stated.to_record(), HASHES_KEY: hashes}


def _find_environment_variables() -> list[str]:
    files = [layout.PARAMS, *sorted(layout.CONF.rglob("*.yaml"))]
    texts = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    return [match for text in texts for match in re.findall(r"\$\{\s*oc\.env\s*:[^}]*\}", text)]


def _mark_always_changed(unwatched_input: str) -> None:
    """Make DVC run this stage on every `dvc repro`, as it cannot detect a change of the input."""
    text = _PIPELINE_FILE.read_text(encoding="utf-8")
    if yaml.safe_load(text)["stages"]["configure"].get("always_changed"):
        return
    text, count = re.subn(r"(?m)^( +)cmd: .* configure$", r"\g<0>\n\1always_changed: true", text)
    reason = f"DVC cannot detect a change of {unwatched_input}"
    if count != 1 or not yaml.safe_load(text)["stages"]["configure"]["always_changed"]:
        raise InputError(f"{_PIPELINE_FILE}: {reason}. Set always_changed: true under configure.")
    write_text(_PIPELINE_FILE, text)
    print(f"Note: {reason}, so configure now has always_changed: true in {_PIPELINE_FILE}.")


def _check_names(names: list[str], file_names: list[str]) -> None:
    if not names:
        raise InputError(
            f"{layout.PARAMS}: studies is empty. List at least one file of conf/study/."
        )
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", name) or name in layout.RESERVED_NAMES:
            raise InputError(
                f"A study is named {name!r}. Use letters, digits, _ and -, and neither "
                f"{' nor '.join(layout.RESERVED_NAMES)}."
            )
        if name not in file_names:
            raise InputError(
                f"{layout.PARAMS}: studies has {name}, but conf/study/{name}.yaml does not exist. "
                "Write that file, or remove the line."
            )


def _check_table_location(study: str, path: str) -> None:
    """A table must be versioned with the project, so that its results can be reproduced."""
    if not Path(path).parent.resolve().is_relative_to(layout.TABLES.resolve()):
        raise InputError(
            f"conf/study/{study}.yaml: source.path is {path}, which is not a dependency of the "
            f"pipeline. Move the file into {layout.TABLES.as_posix()}/."
        )


def _check_disk_usage(resolved: ResolvedStudy) -> None:
    seed_count = len(resolved.plans[0].seeds)
    byte_count = sum(plan.stored_bytes for plan in resolved.plans)
    if byte_count > MAX_STORED_BYTES:
        raise InputError(
            f"conf/study/{resolved.study.name}.yaml: {seed_count:,} seeds would store "
            f"{byte_count / 1e9:.0f} GB on disk. The limit is {MAX_STORED_BYTES / 1e9:.0f} GB: use "
            f"{seed_count * MAX_STORED_BYTES // byte_count:,.0f} seeds, or `fitsweep run`, which "
            "stores no samples."
        )
