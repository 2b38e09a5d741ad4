"""Content hashes of Python objects that also identify the code behind them."""

import hashlib
import pickle
import sys
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from fitsweep.storage.layout import is_library_file


def compute_fingerprint(value: Any, user_code_digest: str) -> str | None:
    """Compute the SHA-256 of a value's pickle stream, which is hashed but never stored or loaded.

    Parameters
    ----------
    value
        Any object. Values of different types, such as 1 and 1.0, have different fingerprints.
    user_code_digest
        Identifies the user's code. It affects only values that contain the user's classes or
        functions.

    Returns
    -------
    str | None
        None if the value cannot be serialised, as with an open file or a cycle.
    """
    digest = hashlib.sha256()
    pickler = _FingerprintPickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    pickler.user_code_digest = user_code_digest
    pickler.fast = True  # without a memo, the stream does not depend on object identity
    try:
        pickler.dump(value)
    except Exception:
        return None
    return digest.hexdigest()


class _FingerprintPickler(pickle.Pickler):
    user_code_digest: str

    def persistent_id(self, value: Any) -> Any:
        """Describe the objects whose default serialisation is incomplete or not deterministic."""
        if isinstance(value, type | FunctionType):
            return self._describe_code(value)
        if isinstance(value, set | frozenset):
            return sorted(compute_fingerprint(item, self.user_code_digest) for item in value)
        if is_dataclass(value) and type(value).__module__.startswith("fitsweep."):
            # This leaves out cached properties, whose presence depends on earlier calls.
            return type(value), [getattr(value, field.name) for field in fields(value)]
        return None

    def _describe_code(self, value: type | FunctionType) -> tuple[Any, ...]:
        version = _get_library_version(value.__module__)
        description = value.__module__, value.__qualname__, version or self.user_code_digest
        if version and "<" not in value.__qualname__:
            return description
        if isinstance(value, type):
            if "<" in value.__qualname__:
                raise pickle.PicklingError("a local class can depend on its enclosing scope")
            return description
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        positions = list(value.__code__.co_positions())  # these tell two lambdas apart
        return *description, positions, closure, value.__defaults__, value.__kwdefaults__


@cache
def _get_library_version(module_name: str) -> str | None:
    """Return a library module's package version and file hash, or None for the user's module."""
    if module_name.partition(".")[0] in sys.stdlib_module_names:
        return sys.version
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None or not is_library_file(file):
        return None
    version = getattr(sys.modules[module_name.partition(".")[0]], "__version__", "")
    return f"{version} {hashlib.sha256(Path(file).read_bytes()).hexdigest()}"
