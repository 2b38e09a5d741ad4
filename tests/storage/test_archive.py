import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from fitsweep.core.arrays import Array
from fitsweep.core.errors import InputError
from fitsweep.storage.archive import read_archive, read_record, write_archive
from fitsweep.storage.versioned import FileFormat

FORMAT = FileFormat("test")
VALUES = np.arange(3000.0).reshape(10, 300)


@dataclass(frozen=True)
class Child:
    values: Array
    sizes: tuple[int | float | str, ...]


@dataclass(frozen=True)
class Parent:
    parts: dict[str, Child]
    table: pd.DataFrame
    gain: float


TABLE = pd.DataFrame(
    {"model": ["a", "b"], "depth": [3, "None"], "alpha": [np.nan, 0.1], "ok": True}
)


@pytest.fixture
def archive_path(tmp_path):
    parts = {
        name: Child(VALUES + index, (1, 1.0, "1")) for index, name in enumerate(["a", "../b", "1"])
    }
    write_archive(tmp_path / "a.npz", FORMAT, Parent(parts, TABLE, np.nan))
    return tmp_path / "a.npz"


def test_record_round_trips_and_numpy_can_load_it(archive_path):
    record = read_record(archive_path, FORMAT, Parent)
    assert [part.values[0, 0] for part in record.parts.values()] == [0, 1, 2]
    assert list(map(type, record.parts["../b"].sizes)) == [int, float, str]
    pd.testing.assert_frame_equal(record.table, TABLE)
    assert np.isnan(record.gain)
    with np.load(archive_path) as arrays:
        assert (arrays["parts/a/values"] == VALUES).all()


def test_member_timestamps_are_fixed(archive_path):
    with zipfile.ZipFile(archive_path) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


@pytest.mark.parametrize("kept_fraction", [0, 0.5, 0.999])
def test_truncated_archive_is_rejected(archive_path, kept_fraction):
    data = archive_path.read_bytes()
    archive_path.write_bytes(data[: int(kept_fraction * len(data))])
    with pytest.raises(InputError, match=r"a\.npz is truncated or damaged"):
        read_archive(archive_path, FORMAT)


def test_corrupted_byte_is_detected(archive_path):
    data = bytearray(archive_path.read_bytes())
    data[5000] ^= 1
    archive_path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_archive(archive_path, FORMAT)


def test_newer_version_is_rejected(tmp_path):
    write_archive(tmp_path / "a.npz", FileFormat("test", dict), {})
    with pytest.raises(InputError, match="format version 2, newer than the 1"):
        read_archive(tmp_path / "a.npz", FORMAT)


def test_pickle_is_never_loaded(tmp_path):
    write_archive(tmp_path / "a.npz", FORMAT, {"x": {"$array": "x"}})
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        read_archive(tmp_path / "a.npz", FORMAT)
