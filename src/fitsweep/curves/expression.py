"""Expression trees, and their whitelist parser. No text is ever evaluated as Python."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy.special import erf

from fitsweep.core.errors import InputError, suggest_names

MAX_LENGTH = 2000
MAX_TOKEN_COUNT = 400
MAX_DEPTH = 20

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan": np.arctan,
    "tanh": np.tanh,
    "abs": np.abs,
    "erf": erf,
}
# `sign` occurs only in derivatives.
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    "sign": np.sign,
    **FUNCTIONS,
}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|`(?P<quoted>[^`]+)`|(?P<symbol>\*\*|\S)"
)


class Node(NamedTuple):
    """A node of an expression tree. Equal subtrees compare and hash equal.

    Parameters
    ----------
    operator : str
        "number", "name", or a key of `OPERATORS`.
    operands : tuple of Node
    value : float or str
        The number or the name of a leaf.
    """

    operator: str
    operands: tuple["Node", ...] = ()
    value: Any = None


def build_number(value: float) -> Node:
    """Build the leaf for the constant `value`."""
    return Node("number", value=float(value))


def iterate_nodes(node: Node) -> Iterator[Node]:
    """Yield `node` and its descendants, with the leaves from left to right."""
    stack = [node]
    while stack:
        yield (current := stack.pop())
        stack.extend(reversed(current.operands))


def list_names(node: Node) -> list[str]:
    """List the distinct names in `node`, in order of first occurrence."""
    return list(dict.fromkeys(n.value for n in iterate_nodes(node) if n.operator == "name"))


def substitute_names(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Replace each name of `node` that is a key of `replacements`."""
    if node.operator == "name":
        return replacements.get(node.value, node)
    operands = tuple([substitute_names(operand, replacements) for operand in node.operands])
    return node._replace(operands=operands)


def split_terms(node: Node) -> list[Node]:
    """List the additive terms of `node`, without their signs."""
    if node.operator in ("+", "-", "negative"):
        return [term for operand in node.operands for term in split_terms(operand)]
    return [node]


@np.errstate(all="ignore")
def evaluate_expression(node: Node, values: Mapping[str, Any]) -> Any:
    """Evaluate `node` with NumPy broadcasting. Results outside a function's domain are NaN.

    Parameters
    ----------
    node : Node
    values : mapping
        A number or an array for each name.
    """

    def evaluate_node(current: Node) -> Any:
        if not current.operands:
            return values[current.value] if current.operator == "name" else current.value
        return OPERATORS[current.operator](*map(evaluate_node, current.operands))

    return evaluate_node(node)


def parse_expression(text: str) -> Node:
    """Parse arithmetic on numbers, names, `pi` and `FUNCTIONS`.

    Parameters
    ----------
    text : str
        `^` and `**` are both the power. Backticks quote a name that is not an identifier.

    Raises
    ------
    InputError
        With the key "curve", for any other syntax or beyond the size limits.
    """
    parser = _Parser(text)
    node = parser.parse_sum(0)
    if parser.peek():
        parser.reject_token("an operator such as *")
    return node


class _Parser:
    """Recursive descent, with Python's precedence."""

    def __init__(self, text: str) -> None:
        self.text, self.index = text, 0
        self.tokens = list(_TOKEN.finditer(text[:MAX_LENGTH]))
        if len(text) > MAX_LENGTH or len(self.tokens) > MAX_TOKEN_COUNT:
            self.fail(
                f"is too long. Use at most {MAX_LENGTH:,} characters and {MAX_TOKEN_COUNT} "
                "names, numbers and operators."
            )

    def fail(self, problem: str) -> NoReturn:
        excerpt = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        raise InputError(f"{excerpt!r} {problem}", "curve")

    def reject_token(self, expected: str) -> NoReturn:
        if not self.peek():
            self.fail(f"ends where {expected} is expected.")
        position = self.tokens[self.index].start() + 1
        self.fail(f"has {self.peek()!r} at character {position}, where {expected} is expected.")

    def peek(self) -> str:
        return self.tokens[self.index][0] if self.index < len(self.tokens) else ""

    def accept(self, *symbols: str) -> str | None:
        if (symbol := self.peek()) not in symbols:
            return None
        self.index += 1
        return symbol

    def build_node(self, operator: str, *operands: Node) -> Node:
        node = Node(operator, operands)
        if not list_names(node) and not math.isfinite(evaluate_expression(node, {})):
            self.fail("has a constant that is too large or undefined. Keep it below 1e308.")
        return node

    def parse_sum(self, depth: int) -> Node:
        node = self.parse_product(depth)
        while operator := self.accept("+", "-"):
            node = self.build_node(operator, node, self.parse_product(depth))
        return node

    def parse_product(self, depth: int) -> Node:
        node = self.parse_power(depth)
        while operator := self.accept("*", "/"):
            node = self.build_node(operator, node, self.parse_power(depth))
        return node

    def parse_power(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self.fail(f"is nested too deeply. Use at most {MAX_DEPTH} levels.")
        if sign := self.accept("+", "-"):
            operand = self.parse_power(depth + 1)
            return operand if sign == "+" else Node("negative", (operand,))
        base = self.parse_atom(depth)
        if self.accept("^", "**"):
            return self.build_node("^", base, self.parse_power(depth + 1))
        return base

    def parse_atom(self, depth: int) -> Node:
        if self.accept("("):
            return self.parse_parenthesized(depth)
        if not self.peek() or self.tokens[self.index].lastgroup == "symbol":
            self.reject_token("a number, a name or '('")
        token = self.tokens[self.index]
        self.index += 1
        if token["quoted"]:
            return Node("name", value=token["quoted"])
        if token["number"]:
            if not math.isfinite(float(token[0])):
                self.fail(f"has {token[0]}, which is too large. Keep constants below 1e308.")
            return build_number(float(token[0]))
        if self.accept("("):
            if token[0] not in FUNCTIONS:
                self.fail(
                    f"has the unknown function {token[0]!r}. {suggest_names(token[0], FUNCTIONS)}"
                )
            return self.build_node(token[0], self.parse_parenthesized(depth))
        if token[0] in FUNCTIONS:
            self.reject_token(f"'(' after the function {token[0]}")
        return build_number(math.pi) if token[0] == "pi" else Node("name", value=token[0])

    def parse_parenthesized(self, depth: int) -> Node:
        node = self.parse_sum(depth + 1)
        if not self.accept(")"):
            self.reject_token("an operator or ')'")
        return node
