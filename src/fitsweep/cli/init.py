"""fitsweep init"""

import shlex
from pathlib import Path
from typing import Any

import click

from fitsweep.cli.model_options import add_model_options
from fitsweep.cli.table_options import add_column_options, add_read_options
from fitsweep.core.errors import InputError
from fitsweep.tables.options import Columns, ReadOptions


@click.command(short_help="Make a new git and DVC project.")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--data", type=click.Path(path_type=Path), metavar="FILE", help="A table to study.")
@add_column_options
@add_model_options
@add_read_options
def command(
    directory: Path,
    data: Path | None,
    columns: Columns | None,
    model_flags: dict[str, Any],
    read_options: ReadOptions,
) -> None:
    """Make DIR a git and DVC project that runs on the installed fitsweep.

    It holds the shipped studies or, with --data and --target, a copy of your table and its study.
    The other flags are those of `fit`, and are written to that study's file.
    """
    from fitsweep.config.overrides import convert_flags_to_sections
    from fitsweep.pipeline.scaffold import (
        check_directory_is_empty,
        create_project,
        create_table_study,
        move_staged_project,
    )

    has_table_flags = data or columns or model_flags or read_options != ReadOptions()
    if has_table_flags and not (data and columns and columns.target):
        raise InputError(
            "A table needs both --data FILE and --target COLUMN. Give both, or neither."
        )
    if move_staged_project(directory):
        click.echo(f"Finished {directory} from an interrupted init, with the flags of that call.")
        return
    check_directory_is_empty(directory)
    sections = convert_flags_to_sections(columns, read_options, model_flags)
    study = create_table_study(data, sections, model_flags.get("family", "auto")) if data else None
    committed = create_project(directory, study)
    for note in study.notes if study else ():
        click.echo(note)
    click.echo(f"Made {directory}. Next:\n\n  cd {shlex.quote(str(directory))}")
    if not committed:
        click.echo("  git commit -m 'Start the project'  # once git knows your name and email")
    click.echo("  dvc repro\n\nThen open reports/index.html.")
