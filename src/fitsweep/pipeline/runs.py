"""A study, or a sweep over its settings, run in one process without DVC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fitsweep.config.overrides import OverrideLayer
from fitsweep.config.project import Project, ResolvedStudy
from fitsweep.config.sources import TableFileSettings
from fitsweep.core import dependencies
from fitsweep.core.errors import InputError
from fitsweep.core.parallel import Workers
from fitsweep.core.progress import report_progress
from fitsweep.pipeline.dependency_tracking import DependencyTracker
from fitsweep.pipeline.fit_cache import open_fit_cache
from fitsweep.storage import layout
from fitsweep.storage.atomic import write_text
from fitsweep.storage.output_directory import replace_outputs
from fitsweep.study.findings import Findings

_EXECUTION_KEYS = ("workers", "scheduler")


@dataclass(frozen=True)
class Run:
    """One run.

    Parameters
    ----------
    resolved, workers
        The study, and where it runs.
    swept_values
        Its values of the keys that a multirun sweeps.
    file_digests
        The content digest of each of the user's files that it depends on, by path.
    """

    resolved: ResolvedStudy
    workers: Workers
    swept_values: dict[str, Any]
    file_digests: dict[str, str]


def prepare_run(
    project: Project,
    study: str | None,
    name: str,
    flags: OverrideLayer,
    overrides: OverrideLayer,
    swept_values: dict[str, Any],
    tracker: DependencyTracker,
) -> Run:
    """Resolve and validate one run, while `tracker` records the files that it opens.

    Parameters
    ----------
    project
        Provides conf/ and params.yaml.
    study
        A file of conf/study/, or None for a table.
    name
        The name of the study.
    flags
        The layer of the command's flags.
    overrides
        The layer of its KEY=VALUE arguments, which may set workers and scheduler.
    swept_values
        This run's values of the swept keys.
    tracker
        An active tracker.
    """
    execution = (overrides.values.get(key, getattr(project.params, key)) for key in _EXECUTION_KEYS)
    try:
        workers = Workers(*execution)
        resolved = project.resolve_study(study, [flags, overrides.drop_keys(_EXECUTION_KEYS)], name)
    except InputError as error:
        if not swept_values:
            raise
        raise InputError(f"In the run with {_format_sweep_label(swept_values)}: {error}") from error
    paths = tracker.find_files(resolved.to_record())
    digests = {path: dependencies.compute_content_digest(Path(path).read_bytes()) for path in paths}
    return Run(resolved, workers, swept_values, digests)


def write_runs(runs: Sequence[Run], out: Path) -> str:
    """Write the results and the report under `out`, and return the summary to print.

    Parameters
    ----------
    runs
        One run, or those of a multirun.
    out
        The output directory.
    """
    # Imported late, so that invalid input is rejected without importing matplotlib.
    from fitsweep.report.messages import format_terminal_summary
    from fitsweep.report.multirun import CompletedRun, write_multirun_report

    sources = (run.resolved.study.source for run in runs)
    inputs = [Path(source.path) for source in sources if isinstance(source, TableFileSettings)]
    with (
        replace_outputs(out, (layout.PAGE, layout.METRICS, layout.SUMMARY), inputs) as staging,
        layout.allow_project_imports(),
    ):
        if not runs[0].swept_values:
            return "\n".join(format_terminal_summary(_write_run(runs[0], staging)))
        completed_runs = []
        with report_progress("Runs", len(runs)) as advance:
            for number, run in enumerate(runs, 1):
                name = f"run-{number:0{len(str(len(runs)))}}"
                scenarios = [replace(item, curves=None) for item in _write_run(run, staging / name)]
                label = _format_sweep_label(run.swept_values)
                source = run.resolved.to_record()["source"]
                completed_runs.append(
                    CompletedRun(name, label, run.swept_values, source, scenarios)
                )
                advance(1)
        return write_multirun_report(runs[0].resolved.to_record(), completed_runs, staging)


def _write_run(run: Run, directory: Path) -> list[Findings]:
    from fitsweep.pipeline.table_model import fit_table_model
    from fitsweep.report.index import render_report
    from fitsweep.report.study_section import build_study_section
    from fitsweep.study.evaluation import evaluate_study
    from fitsweep.study.export import write_results
    from fitsweep.study.findings import save_findings
    from fitsweep.study.fitting import fit_study
    from fitsweep.study.scores import save_scores

    study, plans, record = run.resolved.study, run.resolved.plans, run.resolved.to_record()
    if isinstance(study.source, TableFileSettings):
        file = Path(study.source.path)
        digest = run.file_digests.get(dependencies.get_relative_path(file, Path()))
        record["source"][dependencies.FILES_KEY] = {file.name: digest}
    plan, cache = plans[0], open_fit_cache(run.file_digests)
    inspection = fit_table_model(plan.source, study.build_model_config(), directory, run.workers)
    label = f"Seeds of {directory.name}" if run.swept_values else "Seeds"
    with report_progress(label, len(plans) * len(plan.seeds)) as advance:
        results = fit_study(plans, run.workers, inspection, advance=advance, cache=cache)
    if reuse := cache.describe_reuse():
        print(reuse)
    scenarios = evaluate_study(plans, results, run.workers, study.tolerance, study.audit)
    save_scores([result.scores for result in results], plan.n_train, directory / layout.SCORES)
    save_findings(scenarios, directory / layout.FINDINGS)
    write_results(directory, scenarios, record)
    section = build_study_section(
        scenarios, record, directory / layout.FIGURES, run.workers.local_count
    )
    write_text(
        directory / layout.PAGE, render_report([section], run=_format_sweep_label(run.swept_values))
    )
    return scenarios


def _format_sweep_label(swept_values: dict[str, Any]) -> str:
    """Format the values as on the command line: a list has neither quotes nor spaces."""
    lists = {
        key: f"[{','.join(map(str, v))}]" for key, v in swept_values.items() if isinstance(v, list)
    }
    return " ".join(f"{key}={value}" for key, value in (swept_values | lists).items())
