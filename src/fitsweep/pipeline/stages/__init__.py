"""The DVC stages: each module has a `run_stage` that loads inputs and saves outputs."""

from importlib import import_module

from fitsweep.storage.layout import allow_project_imports


def run_stage(stage: str, *study: str) -> None:
    module = import_module(f"{__name__}.{stage}")
    with allow_project_imports():  # user code may import modules lazily
        module.run_stage(*study)
