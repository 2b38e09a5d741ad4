"""The file of a study's samples. It also holds a table's rows, so that fitting reads no table."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from fitsweep.sources.source import Draw
from fitsweep.storage.archive import deserialize_record, open_archive, read_archive, write_archive
from fitsweep.storage.versioned import FileFormat
from fitsweep.study.plan import Plan
from fitsweep.tables.dataset import Dataset

_FORMAT = FileFormat("samples")


def save_samples(plans: Sequence[Plan], path: Path) -> None:
    """Draw and write every seed's samples, one piece of seeds at a time to bound memory.

    The second piece has arrays such as "1/test_y". Pieces are numbered on across scenarios.

    Parameters
    ----------
    plans
        The scenarios.
    path
        The npz file.
    """

    def iter_arrays() -> Iterator[tuple[str, Any]]:
        for index, (plan, indices) in enumerate(_list_pieces(plans)):
            for name, values in plan.source.draw(plan.get_seeds(indices), plan.n_train).items():
                yield f"{index}/{name}", values

    write_archive(path, _FORMAT, {"table": plans[0].source.data}, iter_arrays())


def load_table(path: Path) -> Dataset | None:
    """Read the table's rows, or return None if the source is not a table.

    Parameters
    ----------
    path
        The npz file.
    """
    table = read_archive(path, _FORMAT)["table"]
    return table and deserialize_record(Dataset, table)


def load_draws(plans: Sequence[Plan], path: Path) -> list[Iterator[Draw]]:
    """Return, for each scenario, an iterator that reads the samples of each block.

    Parameters
    ----------
    plans
        The scenarios. Only their families may differ from those that were saved.
    path
        The npz file.
    """
    first_pieces = accumulate((len(_list_pieces([plan])) for plan in plans), initial=0)
    return [
        _iter_draws(plan, first, path) for plan, first in zip(plans, first_pieces, strict=False)
    ]


def _list_pieces(plans: Sequence[Plan]) -> list[tuple[Plan, range]]:
    return [(plan, piece) for plan in plans for piece in plan.split_seeds(plan.seeds_per_piece)]


def _iter_draws(plan: Plan, first_piece: int, path: Path) -> Iterator[Draw]:
    with open_archive(path, _FORMAT) as (_, arrays):
        piece: Draw = {}
        for block in plan.blocks:
            index, start = divmod(block.start, plan.seeds_per_piece)
            if start == 0:
                prefix = f"{first_piece + index}/"
                piece = {
                    name.removeprefix(prefix): arrays[name]
                    for name in arrays
                    if name.startswith(prefix)
                }
            yield {name: values[start : start + len(block)] for name, values in piece.items()}
