"""JSON files with a format name and version, and the migration of older versions."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fitsweep.core.errors import InputError
from fitsweep.storage.atomic import write_text

Content = dict[str, Any]


class FileFormat:
    """A versioned file format, declared beside the code that writes it.

    Parameters
    ----------
    name : str
        The format's name, such as "model".
    *upgrades : callable
        Migrations from each version to the next, starting at version 1. Appending one increments
        the version. Readers receive only content of the latest version.
    """

    def __init__(self, name: str, *upgrades: Callable[[Content], Content]) -> None:
        self.name, self.upgrades, self.version = name, upgrades, len(upgrades) + 1

    def add_version_header(self, content: Mapping[str, Any]) -> Content:
        """Prepend the keys `format` and `format_version`.

        Parameters
        ----------
        content : mapping
            Content of the latest version.
        """
        return {"format": f"fitsweep {self.name}", "format_version": self.version, **content}

    def write(self, path: Path, content: Mapping[str, Any]) -> None:
        """Write a JSON file atomically.

        Parameters
        ----------
        path : Path
            The file to create or replace.
        content : mapping
            Content of the latest version.
        """
        write_text(path, serialize_json(self.add_version_header(content)))

    def read(self, path: Path) -> Content:
        """Read a JSON file, and return its content as `parse` does.

        Parameters
        ----------
        path : Path
            A file of this format, in any version up to the latest.
        """
        return self.parse(path.read_bytes(), path)

    def parse(
        self, data: bytes, location: object, extra_content: Mapping[str, Any] | None = None
    ) -> Content:
        """Parse JSON, remove the version header, and upgrade the content to the latest version.

        Parameters
        ----------
        data : bytes
            The JSON text.
        location : object
            The file's name in error messages.
        extra_content : mapping, optional
            Merged into the content before the upgrades, such as an archive's arrays.
        """
        try:
            content = json.loads(data)
        except ValueError as error:
            # The corruption error advises deletion, so it must not be raised for a user's own file.
            if b"fitsweep" in data[:100] or (len(data) < 24 and data[:1] in b"{"):
                raise self.build_corruption_error(location) from error
            content = None
        if not isinstance(content, dict) or content.pop("format", None) != f"fitsweep {self.name}":
            raise InputError(
                f"{location} is not a fitsweep {self.name} file. Name one that fitsweep wrote."
            )
        version = content.pop("format_version", None)
        if not isinstance(version, int) or version < 1:
            raise self.build_corruption_error(location)
        if version > self.version:
            raise InputError(
                f"{location} has format version {version}, newer than the {self.version} that this "
                "fitsweep reads. Upgrade fitsweep."
            )
        content |= extra_content or {}
        try:
            for upgrade in self.upgrades[version - 1 :]:
                content = upgrade(content)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self.build_corruption_error(location) from error
        return content

    def build_corruption_error(self, location: object) -> InputError:
        """Build the error for a truncated or invalid file.

        Parameters
        ----------
        location : object
            The file's name in the message.
        """
        return InputError(
            f"{location} is truncated or damaged: it is not a valid fitsweep {self.name} file. "
            "Restore it, or delete it and rerun the command that wrote it."
        )


def serialize_json(content: Any) -> str:
    """Serialize to indented, standard JSON with a final newline.

    Parameters
    ----------
    content : object
        JSON types only. NaN and infinity raise ValueError.
    """
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
