"""Removal of the outputs of studies that params.yaml no longer lists."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.core.errors import InputError
from fitsweep.storage import layout
from fitsweep.storage.atomic import remove_path, replace_atomically

_LOCK_FILE = Path("dvc.lock")
_REPORT_FILES = (
    *(layout.SUMMARY, layout.RECOMMENDATIONS, layout.METRICS, layout.RECORD),
    *(layout.FIGURES, layout.PAGE),
)


def prune_removed_studies(current_studies: Collection[str]) -> None:
    """Remove the outputs and dvc.lock entries of every study not in `current_studies`.

    Parameters
    ----------
    current_studies
        The names that params.yaml lists.
    """
    for path in sorted(layout.SETTINGS.glob("*.json")):
        if path.stem not in current_studies and _is_settings_file(path):
            _remove_study_outputs(path.stem)
            print(f"Removed the results of {path.stem}, which {layout.PARAMS} no longer lists.")


def _is_settings_file(path: Path) -> bool:
    try:
        SETTINGS_FORMAT.read(path)
    except InputError:
        return False
    return True


def _remove_study_outputs(study: str) -> None:
    files = layout.get_study_files(study)
    outputs = [files.samples, files.models, files.scores, files.findings, files.section]
    for path in outputs + [files.reports / name for name in _REPORT_FILES]:
        remove_path(path)
    with suppress(OSError):  # the directory may hold the user's files
        files.reports.rmdir()
    if _LOCK_FILE.is_file():
        _remove_lock_entries(study)
    # Removed last: if this run is killed, this file makes the next run prune the study.
    remove_path(files.settings)


def _remove_lock_entries(study: str) -> None:
    from ruamel.yaml import YAML

    yaml = YAML()
    lock = yaml.load(_LOCK_FILE)
    for stage in [name for name in lock["stages"] if name.partition("@")[2] == study]:
        del lock["stages"][stage]
    with replace_atomically(_LOCK_FILE) as temporary_path:
        yaml.dump(lock, temporary_path)
