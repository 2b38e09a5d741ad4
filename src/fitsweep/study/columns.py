"""The column names of result tables, which axes, factors and metrics must not duplicate."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from fitsweep.core.errors import InputError

if TYPE_CHECKING:  # figures import this module, and must not import code that fits
    from fitsweep.families.protocol import Family

TEST_MSE, EXCESS_MSE = "test_mse", "excess_mse"
# A factor may be named `noise`. That column of the bias-variance table then takes this name.
NOISE_VARIANCE = "noise_variance"
_RESERVED_NAMES = frozenset(
    """seed n_train model rank difference low high ratio tied share_lower oracle_tuned bias2
    variance bias2_plus_noise failed underdetermined heavy_tail note train_mse test_mse""".split()  # noqa: SIM905
)
# A study varies these through keys of their own, not as factors.
_FACTOR_REMEDIES = {
    "n_train": "List the training sizes as grid.n_train, or as n_train of fs.sweep.",
    "seed": "List the seeds as seeds.",
    "model": "List the models under methods, or as model of fs.sweep.",
}


def check_column_names(
    families: Mapping[str, "Family"], factor_names: Collection[str], metric_names: Collection[str]
) -> None:
    """Raise InputError if an axis, a factor or a metric has the name of another column.

    Parameters
    ----------
    families
        The family of each method. Methods may share axis names.
    factor_names, metric_names
        The names that the user gave.
    """
    for name in factor_names:
        if name in _FACTOR_REMEDIES:
            raise InputError(f"is reserved. {_FACTOR_REMEDIES[name]}", f"factors.{name}")
    advice = "names a column of the results. Give it another name."
    used = set(_RESERVED_NAMES)
    for method, family in families.items():
        for axis in family.axes:
            if axis.name in {*_RESERVED_NAMES, "noise"}:
                raise InputError(
                    advice, f"{method}.{axis.name}" if len(families) > 1 else axis.name
                )
        used |= {axis.name for axis in family.axes}
    for key, names in (("factors", factor_names), ("metrics", metric_names)):
        for name in names:
            if name in used:
                raise InputError(advice, f"{key}.{name}")
        used |= set(names)
