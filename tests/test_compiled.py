"""Invalidation and location of the kernel cache, and its effect on results."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest

from fitsweep.core import compiled

KERNELS = """
from constants import GAIN
from fitsweep.core.compiled import compile_kernel

@compile_kernel
def outer(x):
    return inner(x) + 1

@compile_kernel
def inner(x):
    return GAIN * x
"""
CALL = "from kernels import outer; print(outer(1.0), len(outer.compiled.stats.cache_hits))"
SWEEP = """
import fitsweep as fs
result = fs.sweep(fs.Sine(), degrees=range(12), alphas=[0, 1e-4], n_train=[10, 50], seeds=100)
print(*result.trials().test_mse.map(float.hex))
"""


def run_python(code, source, cache):
    """Return the output of a new process."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=source, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_kernel(source, cache):
    """Return the result of a new process, and whether it had a cache hit."""
    value, hits = run_python(CALL, source, cache).split()
    return float(value), hits == "1"


@pytest.mark.slow
def test_cache_is_shared_by_copies_and_rebuilt_if_truncated_or_a_constant_changes(tmp_path):
    source, cache = tmp_path / "source", tmp_path / "cache"
    source.mkdir()
    (source / "kernels.py").write_text(KERNELS)
    (source / "constants.py").write_text("GAIN = 2")
    assert run_kernel(source, cache) == (3, False)
    assert run_kernel(shutil.copytree(source, tmp_path / "copy"), cache) == (3, True)
    for file in cache.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert run_kernel(source, cache) == (3, False)
    (source / "constants.py").write_text("GAIN = 5")
    assert run_kernel(source, cache) == (6, False)


@pytest.mark.slow
def test_new_and_cached_kernels_give_identical_results(tmp_path):
    new, cached = (run_python(SWEEP, tmp_path, tmp_path / "cache").split() for _ in range(2))
    assert len(new) == 12 * 2 * 2 * 100
    assert sum(first != second for first, second in zip(new, cached, strict=True)) == 0


def double_value(x):
    return 2 * x


def test_fastmath_flags_change_digest():
    decorators = (
        compiled.compile_kernel,
        compiled.compile_reduction_kernel,
        compiled.compile_strict_kernel,
    )
    assert len({decorator(double_value).digest for decorator in decorators}) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"), [("2 * x", "3 * x"), ("2 * x", "2 + x"), ("scale=1", "scale=4")]
)
def test_edit_between_import_and_first_call_leaves_no_stale_code(tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "kernels.py"
    path.write_text("def compute(x, scale=1):\n    return scale * (2 * x)\n")
    original = compiled.compile_kernel(runpy.run_path(path, run_name=__name__)["compute"])
    path.write_text(path.read_text().replace(old, new))
    assert original(5.0) == 10
    edited = compiled.compile_kernel(runpy.run_path(path, run_name=__name__)["compute"])
    assert edited(5.0) == edited.py_func(5.0) != 10


@pytest.mark.slow
@pytest.mark.parametrize("writable", [["home"], []])
def test_read_only_install_works_with_or_without_user_cache(tmp_path, monkeypatch, writable):
    # A file in the path makes mkdir fail, even for root.
    for name in {"install", "home"} - set(writable):
        (tmp_path / name).touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(compiled.sysconfig, "get_path", lambda name: tmp_path / "install")
    monkeypatch.setattr(compiled, "user_cache_path", lambda: tmp_path / "home")
    assert compiled.compile_kernel(double_value)(2.0) == 4
    assert [file.parents[2].name for file in tmp_path.rglob("*.nbi")] == writable
