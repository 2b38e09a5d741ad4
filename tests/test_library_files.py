"""Which files belong to a library, and so are neither tracked nor sent to workers."""

import sys
from pathlib import Path

import numpy as np

from fitsweep.storage.layout import is_library_file


def test_library_is_recognized_through_a_symlinked_prefix(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    (tmp_path / "opt").symlink_to(Path(np.__file__).parent)
    assert is_library_file(tmp_path / "opt/__init__.py")
    assert not is_library_file(tmp_path / "project/my_model.py")


def test_distribution_on_pythonpath_is_a_library_and_an_editable_install_is_not(
    tmp_path, monkeypatch
):
    for name in ("target/package-1.0.dist-info", "editable/package.egg-info"):
        (tmp_path / name).mkdir(parents=True)
        monkeypatch.syspath_prepend((tmp_path / name).parent)
    assert is_library_file(tmp_path / "target/package/__init__.py")
    assert not is_library_file(tmp_path / "editable/package/__init__.py")
