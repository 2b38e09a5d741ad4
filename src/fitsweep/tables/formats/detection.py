"""Detection of a file's format from its signature, and dispatch to that format's reader."""

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from fitsweep.core.errors import InputError
from fitsweep.tables.formats.delimited import read_delimited
from fitsweep.tables.formats.parquet import read_parquet
from fitsweep.tables.formats.workbook import read_workbook
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.raw_table import MAX_BYTES, RawTable

_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # zip and OLE2
_PARQUET_SIGNATURE, _GZIP_SIGNATURE = b"PAR1", b"\x1f\x8b"


def read_table(path: Path, expected_names: Sequence[str], options: ReadOptions) -> RawTable:
    """Read a file of any supported format, without parsing its cells.

    Parameters
    ----------
    path : Path
        A text, workbook or Parquet file, which may be gzipped.
    expected_names : sequence of str
        Column names that help to detect the sheet and the header.
    options : ReadOptions
        Overrides of the detected layout.
    """
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a CSV, text, xlsx or Parquet file.")
        if not size:
            raise InputError(f"{path} is empty. Save or export it again.")
        if size > MAX_BYTES:
            raise InputError(
                f"{path} holds {size:,} bytes, past the limit of {MAX_BYTES // 10**9} GB. "
                f"Use at most {MAX_BYTES * 100 // size}% of its rows, or fewer columns."
            )
        with path.open("rb") as file:
            return _read_stream(str(path), file, expected_names, options)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be decompressed ({error}). Compress it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _read_stream(
    source: str, stream: IO[bytes], expected_names: Sequence[str], options: ReadOptions
) -> RawTable:
    if _read_signature(stream).startswith(_GZIP_SIGNATURE):
        stream = io.BytesIO(gzip.open(stream).read(MAX_BYTES + 1))  # noqa: SIM115
        if stream.seek(0, io.SEEK_END) > MAX_BYTES:
            raise InputError(
                f"{source} decompresses to more than the limit of {MAX_BYTES // 10**9} GB. "
                "Use fewer of its rows or columns."
            )
    # The extension is unreliable: instruments often export text as .xls.
    signature = _read_signature(stream)
    if signature.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(source, stream, expected_names, options)
    if signature.startswith(_PARQUET_SIGNATURE) and not signature.decode("latin-1").isprintable():
        return read_parquet(source, stream, options)
    return read_delimited(source, stream, expected_names, options)


def _read_signature(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    signature = stream.read(5)
    stream.seek(0)
    return signature
