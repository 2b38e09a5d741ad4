"""An expression tree as text, Python or a spreadsheet formula."""

import math
from collections.abc import Mapping
from typing import Literal

from fitsweep.curves.expression import Node

Language = Literal["text", "python", "spreadsheet"]
_SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(5)
_PRECEDENCE = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER}
_PI = {"text": "pi", "python": "np.pi", "spreadsheet": "PI()"}
_PYTHON_FUNCTIONS = {"atan": "np.arctan", "erf": "erf"}


def format_expression(
    node: Node, names: Mapping[str, str], language: Language = "text", digits: int | None = None
) -> str:
    """Format an expression with only the parentheses that it needs.

    Parameters
    ----------
    node : Node
    names : mapping
        The text of each name, which must bind as tightly as a name does.
    language : "text", "python" or "spreadsheet"
    digits : int, optional
        The significant digits of numbers. By default they are exact.
    """

    def format_operand(operand: Node, min_precedence: int) -> str:
        text, precedence = format_node(operand)
        return text if precedence >= min_precedence else f"({text})"

    def format_node(current: Node) -> tuple[str, int]:
        operator, operands = current.operator, current.operands
        if operator == "name":
            return names[current.value], _ATOM
        if operator == "number":
            if current.value == math.pi:
                return _PI[language], _ATOM
            text = f"{current.value:.{digits}g}" if digits else repr(current.value)
            return text.removesuffix(".0"), _SIGNED if text.startswith("-") else _ATOM
        if operator == "negative":
            # A spreadsheet reads -x^2 as (-x)^2.
            min_precedence = _ATOM if language == "spreadsheet" else _POWER
            return f"-{format_operand(operands[0], min_precedence)}", _SIGNED
        if operator not in _PRECEDENCE:
            return f"{_format_function(operator, language)}({format_node(operands[0])[0]})", _ATOM
        precedence = _PRECEDENCE[operator]
        if operator == "^":
            base, exponent = (format_operand(operand, _ATOM) for operand in operands)
            return f"{base}{'**' if language == 'python' else '^'}{exponent}", _POWER
        left, right = (
            format_operand(operands[0], precedence),
            format_operand(operands[1], precedence + 1),
        )
        if precedence == _PRODUCT:
            return f"{left}{operator}{f'({right})' if right[0] == '-' else right}", _PRODUCT
        if right[0] == "-":
            operator, right = "-" if operator == "+" else "+", right[1:]
        return f"{left} {operator} {right}", _SUM

    return format_node(node)[0]


def _format_function(name: str, language: Language) -> str:
    if language == "python":
        return _PYTHON_FUNCTIONS.get(name, f"np.{name}")
    if language == "spreadsheet":
        return "LN" if name == "log" else name.upper()
    return name
