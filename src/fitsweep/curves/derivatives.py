"""Symbolic derivatives of an expression tree. Importing this module imports SymPy."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import sympy

from fitsweep.core.errors import InputError
from fitsweep.curves.expression import Node, build_number, list_names

_MAX_EXACT_INTEGER = 16
_FUNCTIONS = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sin", "cos", "tan", "atan")},
    **{name: getattr(sympy, name) for name in ("tanh", "erf", "sign")},
}
_TO_SYMPY: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "negative": operator.neg,
    "sqrt": sympy.sqrt,
    "log10": lambda argument: sympy.log(argument) / math.log(10),
    **_FUNCTIONS,
}
_FROM_SYMPY = {function: name for name, function in _FUNCTIONS.items()}


class _RealAbs(sympy.Function):  # type: ignore[misc]
    """|u| of a real u. `sympy.Abs` differentiates through re(u) and im(u) if u may be complex."""

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.sign(self.args[0], evaluate=False)


def differentiate_expression(node: Node, parameters: Sequence[str]) -> tuple[Node, ...]:
    """Compute the partial derivatives of an expression.

    Parameters
    ----------
    node : Node
    parameters : sequence of str
        The names to differentiate by.
    """
    symbols: dict[Node, Any] = {}

    def get_symbol(subtree: Node) -> Any:
        return symbols.setdefault(subtree, sympy.Symbol(f"s{len(symbols)}"))

    def convert_to_sympy(current: Node) -> Any:
        if current.operator == "number":
            return _convert_number(current.value)
        names = list_names(current)
        # A subtree of features alone is a constant, which SymPy need not see.
        if current.operator == "name" or (names and not set(names) & set(parameters)):
            return get_symbol(current)
        operands = list(map(convert_to_sympy, current.operands))
        if current.operator == "^":
            base, exponent = operands
            result = base ** (_convert_number(exponent) if exponent.is_Number else exponent)
        else:
            result = _TO_SYMPY.get(current.operator, _RealAbs)(*operands)
        # Cancellation can turn names into numbers, whose exact powers would exhaust memory.
        if result.has(sympy.zoo, sympy.nan, sympy.I) or any(
            abs(number) > sys.float_info.max
            or (number.is_Rational and number.q > sys.float_info.max)
            for number in result.atoms(sympy.Number)
        ):
            raise InputError("simplifies to a constant that is too large or undefined.", "curve")
        return result

    expression = convert_to_sympy(node)
    subtrees = {symbol: subtree for subtree, symbol in symbols.items()}

    @cache
    def convert_from_sympy(current: Any) -> Node:
        if current.is_Symbol:
            return subtrees[current]
        if current.is_number:
            return build_number(float(current) if current.is_real else math.nan)
        operands = tuple(map(convert_from_sympy, current.args))
        if current.is_Add or current.is_Mul:
            symbol = "+" if current.is_Add else "*"
            return reduce(lambda left, right: Node(symbol, (left, right)), operands)
        return Node("^" if current.is_Pow else _FROM_SYMPY.get(current.func, "abs"), operands)

    return tuple(
        convert_from_sympy(expression.diff(get_symbol(Node("name", value=name))))
        for name in parameters
    )


def _convert_number(number: Any) -> Any:
    value = float(number)
    is_exact = value.is_integer() and abs(value) <= _MAX_EXACT_INTEGER
    return sympy.Integer(int(value)) if is_exact else sympy.Float(value, 17)
