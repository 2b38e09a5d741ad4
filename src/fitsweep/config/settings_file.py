"""The format of data/config/NAME.json, which holds a study's settings for the stages."""

import json
from typing import Any

from fitsweep.core.dependencies import Settings, compute_sha256
from fitsweep.storage.versioned import FileFormat

# DVC compares parsed values, so it misses 1 → 1.0 and reordered keys. This key is their digest.
LITERAL_DIGEST_KEY = "as_written"
_VERSION_2_TABLE_DEFAULTS: dict[str, Any] = {
    "exclude": [],
    "drop_rows": [],
    "time": None,
    "sd": None,
    "weights": None,
    "flexible": False,
}


def add_literal_digest(section: Settings) -> Settings:
    """Add a digest of the JSON text of `section`, if it has nested or free-form content.

    Parameters
    ----------
    section
        The `source` or `model` of stored settings.
    """
    text = json.dumps(section)
    if not any(f'"{key}"' in text for key in ("_target_", "methods", "factors")):
        return section
    return section | {LITERAL_DIGEST_KEY: compute_sha256(text.encode())[:16]}


def upgrade_settings(record: Settings) -> Settings:
    """Upgrade from version 1, which had only polynomials, and fewer column roles.

    Parameters
    ----------
    record
        Stored settings of any version.
    """
    if "source" not in record:  # the lesson's settings have only a style
        return record
    source = {key: value for key, value in record["source"].items() if key != "sha256"}
    if source["kind"] == "table":
        source = _VERSION_2_TABLE_DEFAULTS | source
    return record | {"source": source, "model": {"family": "polynomial", **record["model"]}}


SETTINGS_FORMAT = FileFormat("settings", upgrade_settings)
