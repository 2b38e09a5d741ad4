"""The entry point. Other modules are imported only after the Ctrl-C handler is installed."""

from fitsweep.core.process import configure_process


def start() -> None:
    with configure_process():
        from fitsweep.cli.group import main

        # On Windows, click would expand Hydra's ~key and glob(*) as paths.
        main(prog_name="fitsweep", windows_expand_args=False)
