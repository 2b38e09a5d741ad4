"""The entry point: load the studies of two revisions, and compare those that are up to date."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from fitsweep.compare.dvc_adapter import LOCK_FILE, DvcPipeline
from fitsweep.compare.effect_sizes import are_errors_equal
from fitsweep.compare.input_files import get_file_digests
from fitsweep.compare.messages import format_truncated_list
from fitsweep.compare.records import Comparison, RevisionInfo, StaleReason, StudyComparison, Verdict
from fitsweep.compare.repository import open_repository
from fitsweep.compare.results import RESULT_FILES, ScenarioResults, parse_results
from fitsweep.compare.revisions import find_project_root, find_revision, parse_lfs_pointer
from fitsweep.compare.staleness import (
    UNFINISHED_EXPERIMENT_REASONS,
    find_modified_results,
    find_stale_reasons,
)
from fitsweep.compare.studies import compare_studies
from fitsweep.core.errors import InputError
from fitsweep.storage import layout


@dataclass(frozen=True)
class _StudyRun:
    """A study in one revision. `modified_files` are the results that differ from dvc.lock."""

    revision_name: str
    scenarios: list[ScenarioResults] = field(default_factory=list)
    outdated_inputs: list[str] = field(default_factory=list)
    modified_files: list[str] = field(default_factory=list)

    @property
    def stale_reasons(self) -> list[StaleReason]:
        reasons = self.outdated_inputs.copy()
        if self.modified_files:
            files = format_truncated_list(self.modified_files)
            reasons.append(f"{files} does not match {LOCK_FILE}")
        return [StaleReason(self.revision_name, reason) for reason in reasons]


def compare_revisions(start: Path, before: str, after: str, tolerance: float) -> Comparison:
    """Compare every study of two revisions.

    Parameters
    ----------
    start
        Any directory inside the project.
    before, after
        Git revisions, DVC experiments or "workspace".
    tolerance
        The relative increase in test MSE that is not yet a regression.
    """
    with open_repository(find_project_root(start)) as repository:
        revisions = find_revision(repository, before), find_revision(repository, after)
        old_runs, new_runs = map(_load_runs, map(DvcPipeline, revisions))
        current, stale = {}, []
        for name in new_runs | old_runs:
            old, new = old_runs.get(name, _StudyRun(before)), new_runs.get(name, _StudyRun(after))
            old, new = _accept_if_equal(old, new), _accept_if_equal(new, old)
            if reasons := list(dict.fromkeys(old.stale_reasons + new.stale_reasons)):
                # No verdict depends on the results of a removed study.
                verdict: Verdict = "stale" if name in new_runs else "removed"
                stale.append(StudyComparison(name, verdict, stale=reasons))
            else:
                current[name] = old.scenarios, new.scenarios
        studies = stale + compare_studies(current, tolerance)
    studies.sort(
        key=lambda study: (
            not study.regressions,
            get_args(Verdict).index(study.verdict),
            study.is_unchanged,
        )
    )
    before_info, after_info = (RevisionInfo(each.name, each.commit) for each in revisions)
    return Comparison(before_info, after_info, tolerance, studies)


def _load_runs(pipeline: DvcPipeline) -> dict[str, _StudyRun]:
    studies = pipeline.read_document(layout.PARAMS).get("studies")
    if not studies or not isinstance(studies, dict):
        raise InputError(
            f"{layout.PARAMS} of {pipeline.revision.name} lists no studies. Name another revision."
        )
    return {study: _load_run(pipeline, study) for study in studies}


def _load_run(pipeline: DvcPipeline, study: str) -> _StudyRun:
    revision, files = pipeline.revision, layout.get_study_files(study)
    if status := revision.unfinished_status:
        return _StudyRun(revision.name, outdated_inputs=[UNFINISHED_EXPERIMENT_REASONS[status]])
    configured, directory = pipeline.read_document(files.settings), files.reports.as_posix()
    contents = list(filter(None, (revision.read_file(files.reports / n) for n in RESULT_FILES)))
    if len(contents) < len(RESULT_FILES):
        return _StudyRun(revision.name, outdated_inputs=[f"it has no results in {directory}"])
    if "source" not in configured:
        reason = f"{layout.SETTINGS.as_posix()} lacks its settings"
        return _StudyRun(revision.name, outdated_inputs=[reason])
    if any(map(parse_lfs_pointer, contents)):
        raise InputError(
            f"{directory} of {revision.name} is in Git LFS, and not in this clone. Run "
            f"git lfs fetch origin {revision.commit or 'HEAD'}."
        )
    modified_files = find_modified_results(pipeline, study)
    try:
        scenarios = _load_results(pipeline, study, contents)
    except InputError:
        if not modified_files:
            raise
        return _StudyRun(revision.name, modified_files=modified_files)
    reasons = list(dict.fromkeys(find_stale_reasons(pipeline, study, scenarios[0].settings)))
    digests = get_file_digests(pipeline, configured)
    scenarios = [replace(results, files=digests) for results in scenarios]
    return _StudyRun(revision.name, scenarios, reasons, modified_files)


def _load_results(
    pipeline: DvcPipeline, study: str, contents: list[bytes]
) -> list[ScenarioResults]:
    files = layout.get_study_files(study)
    stages = pipeline.find_upstream_stages(files.reports / layout.SUMMARY)
    outputs = {path: md5 for stage in stages for path, md5 in stage.outs.items()}
    inputs = (item for stage in stages for item in pipeline.get_inputs(stage).items())
    code = {path: md5 for path, md5 in inputs if path not in outputs}

    def read_scores() -> bytes | None:
        path = files.scores.as_posix()
        return pipeline.read_cached_file(path, outputs[path]) if path in outputs else None

    scenarios = parse_results(contents, f"{study} in {pipeline.revision.name}", read_scores)
    return [replace(results, code=code) for results in scenarios]


def _accept_if_equal(run: _StudyRun, reference: _StudyRun) -> _StudyRun:
    """Accept results that differ from dvc.lock if they equal `reference` up to rounding.

    That is the state after a rerun on another machine of which only reports/ was committed.
    """
    if not run.modified_files or reference.stale_reasons or not run.scenarios:
        return run
    is_equal = len(run.scenarios) == len(reference.scenarios) and all(
        map(_are_results_equal, run.scenarios, reference.scenarios)
    )
    return replace(run, modified_files=[]) if is_equal else run


def _are_results_equal(first: ScenarioResults, second: ScenarioResults) -> bool:
    fields = ("settings", "metadata", "code", "files", "recommended")
    old, new = (each.grid_trials.errors | each.final_model[0].errors for each in (first, second))
    return (
        all(getattr(first, name) == getattr(second, name) for name in fields)
        and old.keys() == new.keys()
        and all(are_errors_equal(old[cell], new[cell], 0) for cell in old)
    )
