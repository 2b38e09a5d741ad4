"""Field types by which pydantic writes and validates the parts of model.json."""

from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AllowInfNan, PlainSerializer, PlainValidator, TypeAdapter

from fitsweep.core.arrays import Array

Record = TypeVar("Record")


def parse_array(values: Any) -> Array:
    """Convert nested lists to an array. Raises ValueError for a null or a non-finite number."""
    array = np.array(values, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError("an array holds a null or a non-finite number")
    return array


FiniteFloat = Annotated[float, AllowInfNan(False)]
FiniteArray = Annotated[
    Array, PlainValidator(parse_array), PlainSerializer(lambda values: values.tolist())
]


def dump_record(record: Any) -> dict[str, Any]:
    """Convert a dataclass to JSON values."""
    return _build_adapter(type(record)).dump_python(record, mode="json")  # type: ignore[arg-type]


def parse_record(record_type: type[Record], content: Any) -> Record:
    """Build a dataclass from JSON values. Raises ValueError if they do not match its fields."""
    return _build_adapter(record_type).validate_python(content)  # type: ignore[arg-type]


@cache
def _build_adapter(record_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(record_type)
