"""Validation of YAML values into frozen settings, with errors that carry the dotted key."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from fitsweep.core.errors import InputError, suggest_names

Parsed = TypeVar("Parsed", bound=BaseModel)
MISSING_VALUE_MESSAGE = "is not set. Give it a value."
_YAML_TYPE_MESSAGES = {
    "tuple_type": "It must be a list, such as [a, b]",
    **dict.fromkeys(("model_type", "dict_type", "dataclass_type"), "It must be {key: value, ...}"),
}


class StrictSettings(BaseModel):
    """A frozen section of the settings that rejects undeclared keys."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        allows_extra = cls.model_config.get("extra") == "allow"
        return values if allows_extra else _reject_unknown_keys(cls.model_fields, values)


def parse_settings(schema: type[Parsed], values: Any) -> Parsed:
    """Validate `values` against `schema`, raising the first error as an `InputError`.

    Parameters
    ----------
    schema
        The settings class.
    values
        Plain values from YAML or JSON.
    """
    try:
        return schema.model_validate(values)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
        path = []
        # The other parts of the location are list indices and union members.
        for part in error["loc"]:
            if isinstance(values, dict) and (part in values or error["type"] == "missing"):
                path.append(str(part))
                values = values.get(part)
        if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
            problem, path = cause.problem, [*path, *filter(None, [cause.key])]
        elif error["type"] == "missing" or error["input"] is None:
            problem = MISSING_VALUE_MESSAGE
        else:
            requirement = _YAML_TYPE_MESSAGES.get(error["type"], error["msg"])
            problem = f"has {error['input']!r}. {requirement}."
        raise InputError(problem, ".".join(path) or None) from validation_error


def make_validator(check: Callable[[Any], Any]) -> BeforeValidator:
    """Make a field validator from `check`, which returns the normalized value. None passes.

    Parameters
    ----------
    check
        Raises `InputError` for an invalid value.
    """

    def validate_value(value: Any) -> Any:
        try:
            return None if value is None else check(value)
        except InputError as error:
            # The field's location replaces the key that `check` reports.
            raise InputError(error.problem) from error

    return BeforeValidator(validate_value)


def make_dataclass_validator(dataclass_type: Any) -> BeforeValidator:
    """Make a validator that rejects keys that are not fields of `dataclass_type`.

    Parameters
    ----------
    dataclass_type
        The type of the validated field.
    """
    names = [field.name for field in fields(dataclass_type)]
    return BeforeValidator(lambda values: _reject_unknown_keys(names, values))


def parse_tagged_union(schemas: Mapping[str, type[Parsed]], tag_key: str, values: Any) -> Any:
    """Validate `values` against the schema that `values[tag_key]` selects from `schemas`.

    Parameters
    ----------
    schemas
        The settings classes, by tag.
    tag_key
        The key that holds the tag, such as "family".
    values
        Plain values from YAML or JSON.
    """
    if not isinstance(values, dict):
        return values
    if (tag := str(values.get(tag_key))) not in schemas:
        raise InputError(f"is {values.get(tag_key)!r}. {suggest_names(tag, schemas)}", tag_key)
    return parse_settings(schemas[tag], values)


def _reject_unknown_keys(known_keys: Collection[str], values: Any) -> Any:
    for key in values if isinstance(values, dict) else ():
        if key not in known_keys:
            raise InputError(f"is not a known key. {suggest_names(str(key), known_keys)}", str(key))
    return values
