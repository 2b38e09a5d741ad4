"""Whether a study's results follow from the settings, data and code of their own revision."""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from fitsweep.compare.changes import diff_settings, drop_derived_changes
from fitsweep.compare.dvc_adapter import LOCK_FILE, PIPELINE_FILE, DvcPipeline
from fitsweep.compare.input_files import find_outdated_files
from fitsweep.compare.messages import format_stale_setting, format_truncated_list
from fitsweep.compare.records import InputChange
from fitsweep.compare.results import RESULT_FILES
from fitsweep.compare.revisions import Revision
from fitsweep.config.project import Project
from fitsweep.config.settings_file import upgrade_settings
from fitsweep.core.dependencies import INTERPOLATIONS_KEY, STATED_KEY, Settings
from fitsweep.core.errors import InputError
from fitsweep.storage import layout

UNFINISHED_EXPERIMENT_REASONS = {
    "queued": "the experiment is queued and has not run, so it has its baseline's results",
    "failed": "the experiment failed, so it has its baseline's results",
}


def find_stale_reasons(pipeline: DvcPipeline, study: str, settings: Settings) -> Iterator[str]:
    """Describe what changed after the results of `study` were computed with `settings`.

    Parameters
    ----------
    pipeline
        The revision's pipeline.
    study
        The name of the study.
    settings
        The settings in its study.json.
    """
    stages = pipeline.find_upstream_stages(layout.get_study_files(study).reports / layout.SUMMARY)
    if not stages:
        yield f"{LOCK_FILE} records no run of it"
        return
    input_reasons = list(_find_outdated_inputs(pipeline, study, settings))
    yield from input_reasons

    outputs = {path: md5 for stage in stages for path, md5 in stage.outs.items()}
    inputs = [item for stage in stages for item in pipeline.get_inputs(stage).items()]
    edited = {path for path, md5 in inputs if path not in outputs and pipeline.get_md5(path) != md5}
    if edited:
        yield f"{format_truncated_list(sorted(edited))} changed after the run"
    is_consistent = all(outputs.get(path, md5) == md5 for path, md5 in inputs)
    if not input_reasons and not (is_consistent and all(map(pipeline.has_current_params, stages))):
        yield "only some of its stages ran"
    if redefined := [stage.name for stage in stages if not pipeline.has_current_definition(stage)]:
        yield f"{format_truncated_list(redefined)} changed in {PIPELINE_FILE} after the run"


def find_modified_results(pipeline: DvcPipeline, study: str) -> list[str]:
    """Return the names of the result files of `study` whose hashes differ from dvc.lock.

    Parameters
    ----------
    pipeline
        The revision's pipeline.
    study
        The name of the study.
    """
    paths = [layout.get_study_files(study).reports / name for name in RESULT_FILES]
    return [
        path.name
        for path in paths
        if (stage := pipeline.find_producer(path))
        and stage.outs[path.as_posix()] != pipeline.get_md5(path.as_posix())
    ]


def _find_outdated_inputs(pipeline: DvcPipeline, study: str, settings: Settings) -> Iterator[str]:
    configured = pipeline.read_document(layout.get_study_files(study).settings)
    # The results' settings omit the title and the style.
    current = {key: upgrade_settings(configured).get(key) for key in settings}
    try:
        changes = list(diff_settings(settings, current))
        changes = changes or _find_edited_settings(pipeline, study, settings, configured)
        yield from map(format_stale_setting, drop_derived_changes(changes))
    except InputError as error:
        yield f"its settings cannot be resolved ({str(error).rstrip('.')})"
    yield from find_outdated_files(pipeline, configured)


def _find_edited_settings(
    pipeline: DvcPipeline, study: str, settings: Settings, configured: Settings
) -> list[InputChange]:
    """Compose the YAML files again, since an edit to them may or may not affect `study`."""
    if _is_configure_current(pipeline):
        return []
    current = _compose_stated_settings(pipeline.revision, study, configured)
    stated = configured.get(STATED_KEY) or _get_stated_settings_at_last_run(pipeline, study)
    # A key that was null then and is null now gets the same default from the same table.
    defaulted = {"seeds", *(f"grid.{key}" for key in settings["grid"])}
    if stated:
        defaulted = {each.key for each in diff_settings(stated, settings) if each.before is None}
    changes = diff_settings(settings, current)
    return [change for change in changes if change.after is not None or change.key not in defaulted]


def _is_configure_current(pipeline: DvcPipeline) -> bool:
    """Return whether conf/ and params.yaml are as the configure stage read them."""
    stage = pipeline.find_producer(layout.SETTINGS)
    paths = layout.CONF.as_posix(), layout.SETTINGS.as_posix()
    return (
        stage is not None
        and pipeline.has_current_params(stage)
        and all(pipeline.get_md5(path) == (stage.deps | stage.outs).get(path) for path in paths)
    )


def _get_stated_settings_at_last_run(pipeline: DvcPipeline, study: str) -> Settings | None:
    """Version 0.2.0 did not record which keys were null, so compose the commit of its run."""
    repository, start = pipeline.revision.repository, pipeline.revision.commit or "HEAD"
    if not repository.resolve_commit(start):
        return None
    commit = repository.run_git("rev-list", "-1", start, "--", LOCK_FILE).strip()
    last_run = DvcPipeline(Revision(repository, start, commit))
    if commit and last_run.stages == pipeline.stages and _is_configure_current(last_run):
        return _compose_stated_settings(last_run.revision, study, {})
    return None


def _compose_stated_settings(revision: Revision, study: str, configured: Settings) -> Settings:
    """Compose the YAML files of `revision`, with the interpolations recorded in `configured`."""
    paths = [path for path in revision.list_files(layout.CONF) if path.endswith(".yaml")]
    files = tuple((path, revision.read_file(path) or b"") for path in (*paths, layout.PARAMS.name))
    return _compose_files(files, study, json.dumps(configured.get(INTERPOLATIONS_KEY, {})))


@cache  # composition is slow, and two revisions often have the same files
def _compose_files(
    files: tuple[tuple[str, bytes], ...], study: str, interpolations_json: str
) -> Settings:
    with TemporaryDirectory() as directory:
        for path, content in files:
            Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, path).write_bytes(content)
        project, interpolations = Project(Path(directory)), json.loads(interpolations_json)
        # Hydra resolves a defaults list while composing. A revision must not read the environment.
        with patch.dict(os.environ, clear=True):
            return project.load_stated_settings(study, interpolations).to_record()
