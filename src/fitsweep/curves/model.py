"""A curve whose names are resolved into features and parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache

import numpy as np

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.curves.expression import Node, evaluate_expression, list_names, parse_expression
from fitsweep.curves.named import NAMED_CURVES, NamedCurve
from fitsweep.curves.program import Program, compile_program

MAX_PARAMETER_COUNT = 24
_MISSPELLING_SIMILARITY = 0.75


@dataclass(frozen=True)
class CurveModel:
    """A curve of features and parameters.

    Parameters
    ----------
    text : str
        The name or the expression, as it was given.
    tree : Node
    features, parameters : tuple of str
        The names in `tree`.
    positive : tuple of str
        The parameters that are optimised on a log scale.
    """

    text: str
    tree: Node
    features: tuple[str, ...]
    parameters: tuple[str, ...]
    positive: tuple[str, ...] = ()

    @property
    def named(self) -> NamedCurve | None:
        return NAMED_CURVES.get(self.text)

    @cached_property
    def derivatives(self) -> tuple[Node, ...]:
        if self.named:
            return tuple(map(parse_expression, self.named.derivatives.values()))
        from fitsweep.curves.derivatives import differentiate_expression

        return differentiate_expression(self.tree, self.parameters)

    @cached_property
    def is_linear(self) -> Mask:
        """A maximal set of parameters whose second derivatives, mixed ones included, are zero."""
        is_linear = np.zeros(len(self.parameters), bool)
        depends = np.array([self.mask_names(list_names(node)) for node in self.derivatives])
        for index in np.argsort(depends.sum(axis=1) - depends.sum(axis=0), kind="stable"):
            is_linear[index] = True
            is_linear[index] = not depends[np.ix_(is_linear, is_linear)].any()
        return is_linear

    @cached_property
    def program(self) -> Program:
        faster = self.named and self.named.solver_expression
        tree = parse_expression(faster) if faster else self.tree
        linear = [self.parameters[index] for index in np.flatnonzero(self.is_linear)]
        return compile_program(tree, self.derivatives, self.features, self.parameters, linear)

    def mask_names(self, names: Sequence[str]) -> Mask:
        """Mark the parameters that are among `names`."""
        return np.array([name in names for name in self.parameters])

    def predict(self, x: Array, estimates: Array) -> Array:
        """Evaluate the curve.

        Parameters
        ----------
        x : (..., feature_count)
        estimates : (..., parameter_count)
            Its leading axes broadcast against those of `x`.
        """
        return self._evaluate(self.tree, x, estimates)

    def compute_jacobian(self, x: Array, estimates: Array) -> Array:
        """Evaluate the derivatives, as (..., parameter_count). Arguments as in `predict`."""
        jacobian = np.stack([self._evaluate(node, x, estimates) for node in self.derivatives], -1)
        # 0 * inf and inf / inf arise where the curve is at a limit, as at a zero dose.
        return np.where(np.isfinite(jacobian), jacobian, 0.0)

    def _evaluate(self, node: Node, x: Array, estimates: Array) -> Array:
        # Adding 0 turns -0.0 into 0.0, whose reciprocal is +inf.
        values = {name: x[..., index] + 0.0 for index, name in enumerate(self.features)}
        values |= {name: estimates[..., index] for index, name in enumerate(self.parameters)}
        shape = np.broadcast_shapes(x.shape[:-1], estimates.shape[:-1])
        return evaluate_expression(node, values) + np.zeros(shape)


@cache
def get_named_model(name: str) -> CurveModel:
    """Get the model of `name`, a key of `NAMED_CURVES`."""
    named = NAMED_CURVES[name]
    tree = parse_expression(named.expression)
    return CurveModel(name, tree, ("x",), tuple(named.derivatives), named.positive)


def resolve_curve(text: str, columns: Sequence[str]) -> tuple[CurveModel, list[int]]:
    """Resolve a curve's name or expression against the columns of a table.

    Parameters
    ----------
    text : str
        A name in an expression is a feature if it is a column, and otherwise a parameter.
    columns : sequence of str
        If there is one, it may also be called `x`.

    Returns
    -------
    model : CurveModel
    column_indices : list of int
        The index in `columns` of each of the model's features.
    """
    text = text.strip()
    if text in NAMED_CURVES:
        if len(columns) != 1:
            raise InputError(
                f"{text!r} takes one feature, but there are {len(columns)}: "
                f"{', '.join(map(repr, columns[:10]))}. Select one.",
                "curve",
            )
        return get_named_model(text), [0]
    tree = parse_expression(text)
    names = list_names(tree)
    if tree.operator == "name":
        raise InputError(
            f"{text!r} is not a named curve. {suggest_names(text, NAMED_CURVES)}", "curve"
        )
    if len(columns) == 1 and columns[0] not in names and "x" in names:
        columns = ["x"]
    features = tuple(column for column in columns if column in names)
    parameters = tuple(name for name in names if name not in features)
    _check_names(text, features, parameters, [c for c in columns if c not in features])
    return _build_model(text, tree, features, parameters), list(map(columns.index, features))


# Equal requests share one model, and so its derivatives and its program.
_build_model = lru_cache(maxsize=64)(CurveModel)


def _check_names(
    text: str, features: Sequence[str], parameters: Sequence[str], unused_columns: Sequence[str]
) -> None:
    folded = {column.casefold(): column for column in unused_columns}
    for name in parameters:
        # Short names resemble each other by chance, as b1 does B1.
        if (len(name) > 2 or not features) and (
            matches := get_close_matches(name.casefold(), folded, 1, _MISSPELLING_SIMILARITY)
        ):
            raise InputError(
                f"{text!r} has {name!r}, which is not a column. Did you mean "
                f"{folded[matches[0]]!r}? If it is a parameter, rename it.",
                "curve",
            )
    if not features:
        raise InputError(
            f"{text!r} names no column. Use one of {', '.join(map(repr, unused_columns[:20]))}, "
            "in backticks if it has spaces or punctuation.",
            "curve",
        )
    if not 0 < len(parameters) <= MAX_PARAMETER_COUNT:
        raise InputError(
            f"{text!r} has {len(parameters)} parameters. Use 1 to {MAX_PARAMETER_COUNT} names "
            "that are not columns.",
            "curve",
        )
