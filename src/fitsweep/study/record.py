"""The format of study.json, and its upgrades."""

from collections.abc import Sequence
from dataclasses import asdict

from fitsweep.core.cells import Axis, Grid, Method, build_penalty_axis
from fitsweep.storage.archive import deserialize_record
from fitsweep.storage.versioned import Content, FileFormat
from fitsweep.study.findings import StudyMetadata


def _upgrade_to_any_family(record: Content) -> Content:
    """Version 1 described only a polynomial grid."""
    metadata = record["about"]
    degree_axis = Axis("degree", tuple(metadata["degrees"]), "last", 0)
    axes = degree_axis, build_penalty_axis(tuple(metadata["alphas"]))
    form = {key: metadata[key] for key in ("scale", "intercept", "basis")}
    grid = Grid(tuple(metadata["n_train"]), (Method("polynomial", "polynomial", axes, form),))
    return record | {"about": metadata | {"grid": _serialize_grid(grid)}, "procedure": None}


def _add_scenarios(record: Content) -> Content:
    """Version 2 had no factors."""
    return record | {"other_scenarios": []}


STUDY_FORMAT = FileFormat("study", _upgrade_to_any_family, _add_scenarios)


def serialize_scenarios(metadatas: Sequence[StudyMetadata]) -> Content:
    """Convert to the keys "about", of the first scenario, and "other_scenarios", without the grid.

    Parameters
    ----------
    metadatas
        The metadata of each scenario.
    """
    first, *others = ({k: v for k, v in vars(item).items() if k != "grid"} for item in metadatas)
    return {
        "about": {"grid": _serialize_grid(metadatas[0].grid), **first},
        "other_scenarios": others,
    }


def parse_scenarios(record: Content) -> list[StudyMetadata]:
    """Parse the metadata of each scenario.

    Parameters
    ----------
    record
        The content of study.json, as `STUDY_FORMAT` reads it.
    """
    grid = _rename_axis_key(record["about"]["grid"], "least", "minimum")
    scenarios = record["about"], *record["other_scenarios"]
    return [deserialize_record(StudyMetadata, fields | {"grid": grid}) for fields in scenarios]


def _serialize_grid(grid: Grid) -> Content:
    return _rename_axis_key(asdict(grid), "minimum", "least")


def _rename_axis_key(grid: Content, old: str, new: str) -> Content:
    """Translate between a field of `Axis` and its key in the file."""

    def rename_key(axis: Content) -> Content:
        return {new if key == old else key: value for key, value in axis.items()}

    methods = [
        method | {key: list(map(rename_key, method.get(key, ()))) for key in ("axes", "tuned_axes")}
        for method in grid["methods"]
    ]
    return grid | {"methods": methods}
