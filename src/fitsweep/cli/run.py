"""fitsweep run"""

from pathlib import Path
from typing import Any

import click

from fitsweep.cli.model_options import add_model_options
from fitsweep.cli.table_options import add_column_options, add_read_options
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.storage import layout
from fitsweep.tables.options import Columns, ReadOptions


@click.command(short_help="Run a study, or study your own table, and write the report.")
@click.argument("subject", metavar="STUDY|FILE")
@click.argument("overrides", nargs=-1)
@click.option("-m", "--multirun", is_flag=True, help="Run every combination of KEY=A,B,C.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Directory for the results.  [default: NAME-report]",
)
@add_column_options
@add_model_options
@add_read_options
def command(
    subject: str,
    overrides: tuple[str, ...],
    multirun: bool,
    out: Path | None,
    columns: Columns | None,
    model_flags: dict[str, Any],
    read_options: ReadOptions,
) -> None:
    """Run a STUDY of conf/study/, or study your FILE, without DVC or git.

    A FILE gets the model that `fit` selects, its cross-validated error, and a learning
    curve. OVERRIDES are Hydra's KEY=VALUE, for any key of a study, and for workers and scheduler.

    \b
      fitsweep run cars.csv --target mpg --features weight
      fitsweep run sine_ridge 'grid.alphas=[0,1e-3]' seeds=200
      fitsweep run sine_degree model=tree 'model.grid.max_depth=[2,4]'
      fitsweep run sine_degree -m source.noise=0.05,0.1,0.3
    """
    from fitsweep.config.overrides import convert_flags_to_sections, expand_sweep, make_flag_layer
    from fitsweep.config.project import find_current_project
    from fitsweep.pipeline.dependency_tracking import track_dependencies
    from fitsweep.pipeline.runs import prepare_run, write_runs

    project, has_target = find_current_project(), bool(columns and columns.target)
    study = _find_study_name(subject, has_target, project.conf.list_options("study"))
    sections = convert_flags_to_sections(columns, read_options, model_flags)
    flags = make_flag_layer(sections, model_flags.get("family"), None if study else subject)
    name = study or Path(subject).stem
    # Every run is validated before the first one starts.
    with track_dependencies() as tracker:
        runs = [
            prepare_run(project, study, name, flags, layer, swept_values, tracker)
            for layer, swept_values in expand_sweep(overrides, multirun, project.conf.list_options)
        ]
    for note in dict.fromkeys(note for run in runs for note in run.resolved.notes):
        click.echo(f"Note: {note}", err=True)
    out = out or Path(f"{name}-report")
    click.echo(f"{write_runs(runs, out)}\n\nReport: {out / layout.PAGE}")


def _find_study_name(subject: str, has_target: bool, studies: list[str]) -> str | None:
    """Return the study that `subject` names, or None if it is a file."""
    if has_target and Path(subject).is_file():
        return None
    if subject in studies:
        return subject
    if Path(subject).is_file():
        raise InputError(f"Name the column of {subject} to predict, with --target.")
    hint = "Check its path." if has_target else suggest_names(subject, studies)
    raise InputError(f"{subject!r} is neither a file nor a study. {hint}")
