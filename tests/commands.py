"""In-process invocation of the command line."""

import json

from click.testing import CliRunner

from fitsweep.cli.group import main


def run_cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def get_cli_error(*arguments):
    return run_cli(*arguments, status=2).stderr


def run_fit_json(file, *flags, target="y"):
    return json.loads(run_cli("fit", file, "--target", target, "--json", *flags).stdout)
