"""The commands of `fitsweep`, each imported when it is called."""

from importlib import import_module
from typing import Any

import click

from fitsweep import __version__
from fitsweep.core.process import exit_on_error

COMMANDS = ("run", "fit", "predict", "score", "compare", "init", "stage")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"fitsweep.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        with exit_on_error():
            return super().invoke(ctx)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fitsweep")
def main() -> None:
    """How complex a model can your data support, how much should it be regularised, and would
    more data help?

    \b
    Start with one of:
      fitsweep run sine_degree
      fitsweep run FILE --target COLUMN
    """
