import pytest

from fitsweep.core.errors import InputError
from fitsweep.storage.versioned import FileFormat

UPGRADES = (lambda old: {"metres": old["cm"] / 100}, lambda old: old | {"is_exact": False})
VERSION_1, VERSION_2, VERSION_3 = (FileFormat("length", *UPGRADES[:count]) for count in range(3))


@pytest.mark.parametrize(
    ("writer", "content"),
    [
        (VERSION_1, {"cm": 250}),
        (VERSION_2, {"metres": 2.5}),
        (VERSION_3, {"metres": 2.5, "is_exact": False}),
    ],
)
def test_every_version_is_upgraded_to_latest(tmp_path, writer, content):
    writer.write(tmp_path / "a.json", content)
    assert VERSION_3.read(tmp_path / "a.json") == {"metres": 2.5, "is_exact": False}


def test_newer_version_is_rejected(tmp_path):
    VERSION_3.write(tmp_path / "a.json", {})
    with pytest.raises(InputError, match="format version 3, newer than the 2"):
        VERSION_2.read(tmp_path / "a.json")


def test_failed_upgrade_reports_corruption(tmp_path):
    VERSION_1.write(tmp_path / "a.json", {"cm": None})
    with pytest.raises(InputError, match=r"a\.json is truncated or damaged"):
        VERSION_3.read(tmp_path / "a.json")
