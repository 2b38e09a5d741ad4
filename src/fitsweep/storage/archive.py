"""Serialization of records with arrays to npz files, without pickle.

Each array is stored under its path in the record, such as "curves/bands". All other content is
JSON, in the member "header.json".
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from fitsweep.core.errors import InputError
from fitsweep.storage.atomic import replace_atomically
from fitsweep.storage.versioned import Content, FileFormat

Record = TypeVar("Record")
HEADER_FILENAME = "header.json"


def write_archive(
    path: Path, file_format: FileFormat, content: Any, streamed_arrays: Any = ()
) -> None:
    """Write an archive atomically.

    Parameters
    ----------
    path : Path
        The npz file.
    file_format : FileFormat
        The format whose name and version are recorded.
    content : dataclass or dict
        May nest dataclasses, dicts, lists, arrays and DataFrames.
    streamed_arrays : iterable of (str, ndarray)
        Further named arrays. Each is written as it is yielded, so only one is in memory.
    """
    arrays: dict[str, Any] = {}
    header = json.dumps(file_format.add_version_header(_extract_arrays(content, (), arrays)))
    with replace_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A ZipInfo has a fixed timestamp, which makes the file reproducible.
        archive.writestr(zipfile.ZipInfo(HEADER_FILENAME), header.encode())
        for named_arrays in (arrays.items(), streamed_arrays):
            for name, array in named_arrays:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def read_archive(path: Path, file_format: FileFormat) -> Content:
    """Read an archive's content as nested dicts and lists.

    Parameters
    ----------
    path : Path
        The npz file.
    file_format : FileFormat
        The expected format.
    """
    with open_archive(path, file_format) as (content, _):
        return content


def read_record(path: Path, file_format: FileFormat, record_type: type[Record]) -> Record:
    """Read an archive's content as a dataclass.

    Parameters
    ----------
    path : Path
        The npz file.
    file_format : FileFormat
        The expected format.
    record_type : type
        The dataclass that was written.
    """
    with open_archive(path, file_format) as (content, _):
        return deserialize_record(record_type, content)


@contextmanager
def open_archive(
    path: Path, file_format: FileFormat
) -> Iterator[tuple[Content, Mapping[str, Any]]]:
    """Yield an archive's content, and a mapping that loads any of its arrays by name.

    Parameters
    ----------
    path : Path
        The npz file.
    file_format : FileFormat
        The expected format.
    """
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = arrays[HEADER_FILENAME]
            # A version 1 header does not reference its arrays, so its upgrade receives them all.
            is_version_1 = json.loads(header).get("format_version") == 1
            extra_content = {
                name: arrays[name] for name in arrays if is_version_1 and name != HEADER_FILENAME
            }
            yield _insert_arrays(file_format.parse(header, path, extra_content), arrays), arrays
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise file_format.build_corruption_error(path) from error


def deserialize_record(record_type: type[Record], content: Content) -> Record:
    """Validate content and convert it to a dataclass.

    Parameters
    ----------
    record_type : type
        The dataclass, whose annotations give the nested types.
    content : dict
        Its fields, as nested dicts, lists and arrays.
    """
    # pydantic accepts a config for a list of dataclasses, but not for a dataclass itself.
    config = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(list[record_type], config=config).validate_python([content])[0]  # type: ignore[valid-type]


def _extract_arrays(value: Any, path: tuple[object, ...], arrays: dict[str, Any]) -> Any:
    """Convert `value` to JSON types, moving each array to `arrays` and leaving a reference."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, pd.DataFrame):
        columns = {name: value[name].to_numpy() for name in value}
        columns = {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}
        return {"$table": _extract_arrays(columns, path, arrays)}
    if isinstance(value, np.ndarray):
        arrays[name := "/".join(map(str, path))] = np.asarray(value, order="C")
        return {"$array": name}
    if isinstance(value, Mapping):
        # A user-defined key may hold any character, so its index names the member instead.
        return {
            key: _extract_arrays(item, (*path, key if key.isidentifier() else index), arrays)
            for index, (key, item) in enumerate(value.items())
        }
    if isinstance(value, list | tuple):
        return [_extract_arrays(item, (*path, index), arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _insert_arrays(value: Any, arrays: Mapping[str, Any]) -> Any:
    """Resolve the references that `_extract_arrays` left in `value`."""
    match value:
        case {"$array": str(name)} if name in arrays:
            return arrays[name]
        case {"$table": dict(columns)}:
            return pd.DataFrame(_insert_arrays(columns, arrays))
        case dict():
            return {key: _insert_arrays(item, arrays) for key, item in value.items()}
        case list():
            return [_insert_arrays(item, arrays) for item in value]
    return value
