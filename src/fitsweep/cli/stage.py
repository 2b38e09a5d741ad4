"""fitsweep stage: how the dvc.yaml of a project made by `fitsweep init` starts a stage."""

import click

from fitsweep.pipeline.stages import run_stage


@click.command(hidden=True)
@click.argument("stage")
@click.argument("study", nargs=-1)
def command(stage: str, study: tuple[str, ...]) -> None:
    """Run one stage of dvc.yaml."""
    run_stage(stage, *study)
