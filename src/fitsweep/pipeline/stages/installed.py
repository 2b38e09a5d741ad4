"""Record the installed version in a project of `fitsweep init`, so that an upgrade reruns it."""

from fitsweep import __version__
from fitsweep.core.dependencies import compute_code_digest
from fitsweep.storage import layout
from fitsweep.storage.atomic import write_text
from fitsweep.storage.versioned import serialize_json


def run_stage() -> None:
    record = {"version": __version__, "code_sha256": compute_code_digest(excluded_packages=())}
    write_text(layout.INSTALLED, serialize_json(record))
