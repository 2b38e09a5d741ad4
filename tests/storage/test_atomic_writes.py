from pathlib import Path

import pytest

from fitsweep.core.errors import InputError
from fitsweep.storage.atomic import replace_atomically, write_text
from fitsweep.storage.output_directory import replace_outputs


def test_failed_write_keeps_old_file_and_removes_temporary_files(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / ".a.1.partial").write_text("from a killed run")
    with pytest.raises(KeyboardInterrupt), replace_atomically(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def write_run(directory, *names, inputs=()):
    with replace_outputs(directory, [], inputs) as temporary:
        for name in names:
            (temporary / name).parent.mkdir(exist_ok=True)
            (temporary / name).write_text("ours")


def test_run_replaces_only_files_in_manifest(tmp_path):
    write_run(tmp_path, "a", "sub/b")
    (tmp_path / "mine").write_text("theirs")
    write_run(tmp_path, "c")
    assert {path.name for path in tmp_path.iterdir()} == {".fitsweep", "c", "mine"}
    with pytest.raises(InputError, match="was not written by fitsweep"):
        write_run(tmp_path, "mine")
    with pytest.raises(InputError, match="would be overwritten"):
        write_run(tmp_path, "c", inputs=[tmp_path / "c"])
    assert ((tmp_path / "mine").read_text(), (tmp_path / "c").read_text()) == ("theirs", "ours")


def simulate_file_lock(monkeypatch, path):
    """As on Windows: while a file is open, neither it nor a directory above it can be moved."""
    original_replace = Path.replace

    def replace_unless_locked(source, destination):
        if path.is_relative_to(source) or destination == path:
            raise PermissionError(13, "The file is in use", str(path))
        return original_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)


def read_files(directory, pattern):
    return {path.name: path.read_text() for path in directory.glob(pattern)}


@pytest.mark.parametrize("locked_name", "abc")
def test_locked_file_preserves_both_runs(tmp_path, monkeypatch, locked_name):
    write_run(tmp_path, *"abc")
    for name in "abc":
        (tmp_path / name).write_text("old")
    with monkeypatch.context() as patch:
        simulate_file_lock(patch, tmp_path / locked_name)
        with pytest.raises(InputError, match=f"{locked_name} cannot be replaced: .*results-new1"):
            write_run(tmp_path, *"abcd")
    assert read_files(tmp_path, "?") == dict.fromkeys("abc", "old")
    write_run(tmp_path, "a")
    assert read_files(tmp_path, "?") == {"a": "ours"}
    assert read_files(tmp_path, ".fitsweep/results-new1/*") == dict.fromkeys("abcd", "ours")


@pytest.mark.parametrize(("name", "saved_name"), [("a.csv", "a-new1.csv"), ("f/a", "f-new1/a")])
def test_locked_stage_output_preserves_both_versions(tmp_path, monkeypatch, name, saved_name):
    top, *rest = name.split("/")
    write_text(tmp_path / name, "old")
    simulate_file_lock(monkeypatch, tmp_path / name)
    with pytest.raises(InputError, match="in use"), replace_atomically(tmp_path / top) as temporary:
        write_text(temporary.joinpath(*rest), "new")
    assert ((tmp_path / name).read_text(), (tmp_path / saved_name).read_text()) == ("old", "new")


def test_concurrent_run_on_same_directory_is_rejected(tmp_path):
    with replace_outputs(tmp_path, []), pytest.raises(InputError, match="Another run is writing"):
        write_run(tmp_path, "a")
    assert not (tmp_path / "a").exists()
