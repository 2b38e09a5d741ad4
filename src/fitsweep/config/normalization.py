"""Normalization of a study's `model`, `methods` and `grid` keys into one `model` section.

Selecting a model can leave keys unused, as a spline does grid.degrees. An unused key gets a note
if a later layer selected the model, and an error otherwise.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from fitsweep.config.models import POLYNOMIAL_AXES, POLYNOMIAL_FAMILIES, infer_family
from fitsweep.config.overrides import OverrideLayer
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_list

_FORM_KEYS = ("scale", "intercept", "basis")
_POLYNOMIAL_KEYS = (*(f"grid.{k}" for k in POLYNOMIAL_AXES), *(f"model.{k}" for k in _FORM_KEYS))


def normalize_model(values: dict[str, Any], layers: Sequence[OverrideLayer]) -> list[str]:
    """Move all model settings of `values` under `model`, in place, and return notes for the user.

    Parameters
    ----------
    values
        The composed configuration.
    layers
        The study's file and its overrides, in increasing precedence.
    """
    methods, model, grid = values.pop("methods", None), values.get("model"), values.get("grid")
    axes = {key: grid.pop(key, None) for key in POLYNOMIAL_AXES if isinstance(grid, dict)}
    if not isinstance(model, dict) or not axes:
        return []  # the schema rejects these
    origins = {key: index for index, layer in enumerate(layers) for key in layer.values}
    origins = {key: i for key, i in origins.items() if layers[i].values[key] is not None}
    selected_index = _find_selecting_layer(origins, layers)
    methods_index = next((i for i, layer in enumerate(layers) if layer.has_key("methods")), 0)

    if methods and methods_index >= selected_index:
        values["model"] = {"family": "several", "methods": methods}
        unused = {key: "methods.NAME" for key in origins if key.partition(".")[0] == "model"}
        for key, value in axes.items():
            if not _set_polynomial_default(methods, key, value):
                unused[f"grid.{key}"] = f"methods.NAME.{key}"
        reason = "the study has several methods"
        return _report_unused_keys(unused, origins, layers, methods_index, reason)

    notes, unused = [], {key: "model" for key in origins if key.partition(".")[0] == "methods"}
    family = model.setdefault("family", "sklearn" if "_target_" in model else "polynomial")
    later_keys = [key for key in _POLYNOMIAL_KEYS if origins.get(key, -1) >= selected_index]
    if family in POLYNOMIAL_FAMILIES:
        model |= axes
        unused |= {f"model.{key}": f"grid.{key}" for key in axes}
        if family == "auto" and later_keys:
            model["family"] = "polynomial"
            notes.append(f"{later_keys[0]} is set, so the family is polynomial.")
    else:
        hint = "model.grid.{}" if family == "sklearn" else "the keys of model"
        for key in (key for key in origins if key.startswith("grid.") and key != "grid.n_train"):
            unused[key] = hint.format(next(iter(model.get("grid") or ["NAME"])))
        # An inline model is merged over conf/model/polynomial.yaml, which `basis` identifies.
        is_inline = "basis" in model
        for key in _FORM_KEYS:
            if family != "sklearn" or (is_inline and f"model.{key}" not in later_keys):
                model.pop(key, None)
                unused[f"model.{key}"] = hint.format("NAME")
    reason = f"the model is {str(model.get('_target_') or family).rpartition('.')[2]}"
    return notes + _report_unused_keys(unused, origins, layers, selected_index, reason)


def _find_selecting_layer(origins: Mapping[str, int], layers: Sequence[OverrideLayer]) -> int:
    """Return the index of the last layer that selects a model, by its file or inline."""
    file_index = origins.get("model", -1)
    inline_index = max(origins.get(key, -1) for key in ("model.family", "model._target_"))
    if file_index > inline_index >= 0:
        raise InputError(
            f"is {layers[file_index].values['model']!r}, but {layers[inline_index].origin} names a "
            "model in its own keys, which take precedence. Select it in the defaults list instead.",
            "model",
        )
    return max(file_index, inline_index, 0)


def _set_polynomial_default(methods: Any, key: str, value: Any) -> bool:
    """Set `key` in the polynomial methods that lack it, and return whether there were any."""
    targets = [
        method
        for name, method in (methods.items() if isinstance(methods, dict) else ())
        if isinstance(method, dict) and infer_family(method, name) == "polynomial"
        if method.get(key) is None
    ]
    for method in targets:
        method[key] = value
    return bool(targets)


def _report_unused_keys(
    alternatives: Mapping[str, str],
    origins: Mapping[str, int],
    layers: Sequence[OverrideLayer],
    selected_index: int,
    reason: str,
) -> list[str]:
    """`alternatives` maps each unused key to the key that the user should set instead."""
    keys_by_origin: dict[str, dict[str, None]] = {}
    for key in filter(origins.__contains__, alternatives):
        if origins[key] >= selected_index:
            raise InputError(
                f"is not used, as {reason}. Remove it, or set {alternatives[key]}.", key
            )
        name = "methods" if key.startswith("methods") else key
        keys_by_origin.setdefault(layers[origins[key]].origin, {})[name] = None
    return [
        f"As {reason}, {format_list(list(keys))} of {origin} will not be used."
        for origin, keys in keys_by_origin.items()
    ]
