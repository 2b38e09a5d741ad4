import shutil
from pathlib import Path

import pytest
from projects import ROOT, copy_configuration

from fitsweep.config.overrides import expand_sweep
from fitsweep.config.project import Project


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    copy_configuration(tmp_path, ["sine_ridge", "glucose"], seeds=10)
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def resolve_overrides():
    def resolve_overrides(*overrides, study="sine_ridge"):
        project = Project(Path())
        ((layer, _),) = expand_sweep(overrides, False, project.conf.list_options)
        return project.resolve_study(study, [layer])

    return resolve_overrides
