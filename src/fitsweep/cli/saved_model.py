"""The arguments of the commands that apply a saved model to a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def add_saved_model_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add MODEL, FILE and --level.

    Parameters
    ----------
    command : callable
        Receives `model_file`, `file` and `level`.
    """
    path = click.Path(path_type=Path)
    command = click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.95,
        show_default=True,
        help="The nominal coverage of the intervals.",
    )(command)
    command = click.argument("file", type=path)(command)
    return click.argument("model_file", metavar="MODEL", type=path)(command)
