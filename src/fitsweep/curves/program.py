"""Compilation of a curve and its derivatives to instructions for the solver's interpreter.

Every register holds one value for each row. Equal subexpressions share a register.
"""

from collections.abc import Collection, Sequence

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.curves.expression import Node, build_number

ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, LOAD_PARAMETER, LOAD_CONSTANT = range(7)
EXP, LOG, POWER, SQRT, SIN, COS, TAN, ATAN, TANH, LOG10, ABS, ERF, SIGN = range(7, 20)
_OPCODES = {
    **{"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "negative": NEGATE, "^": POWER},
    **{"exp": EXP, "log": LOG, "sqrt": SQRT, "sin": SIN, "cos": COS, "tan": TAN, "atan": ATAN},
    **{"tanh": TANH, "log10": LOG10, "abs": ABS, "erf": ERF, "sign": SIGN},
}
# The sections of a program. SETUP depends on the features alone, and runs once for each group.
# BASIS gives the curve and its derivatives by the linear parameters. JACOBIAN gives the other
# derivatives, after the linear parameters have been solved for.
SETUP, BASIS, JACOBIAN = range(3)

# instructions: (count, 5) of opcode, target register, two operands, and whether it is a scalar.
# section_offsets: (4,). constants. outputs: the register of each derivative, then of the curve.
Program = tuple[Indices, Indices, Array, Indices]


def compile_program(
    curve: Node,
    derivatives: Sequence[Node],
    features: Sequence[str],
    parameters: Sequence[str],
    linear: Collection[str],
) -> Program:
    """Compile a curve.

    Parameters
    ----------
    curve : Node
    derivatives : sequence of Node
        One for each of `parameters`.
    features : sequence of str
        They occupy the first registers.
    parameters : sequence of str
    linear : collection of str
        The conditionally linear parameters.
    """
    registers = {Node("name", value=name): index for index, name in enumerate(features)}
    dependencies = [{name} for name in features]
    instructions: list[list[int]] = []
    constants: list[float] = []

    def emit_node(node: Node) -> int:
        node = _expand_power(node)
        if node in registers:
            return registers[node]
        if node.operator == "number":
            opcode, operands, names = LOAD_CONSTANT, [len(constants)], set()
            constants.append(node.value)
        elif node.operator == "name":
            opcode, operands, names = LOAD_PARAMETER, [parameters.index(node.value)], {node.value}
        else:
            opcode, operands = _OPCODES[node.operator], list(map(emit_node, node.operands))
            names = dependencies[operands[0]] | dependencies[operands[-1]]
        registers[node] = target = len(dependencies)
        dependencies.append(names)
        instructions.append([opcode, target, operands[0], operands[-1], names.isdisjoint(features)])
        return target

    def collect_instructions(targets: list[int]) -> list[list[int]]:
        required = set(targets)
        for opcode, target, left, right, _ in reversed(instructions):
            if target in required and opcode not in (LOAD_CONSTANT, LOAD_PARAMETER):
                required |= {left, right}
        return [row for row in instructions if row[1] in required and row not in setup]

    outputs = [*map(emit_node, derivatives), emit_node(curve)]
    setup = [row for row in instructions if dependencies[row[1]].isdisjoint(parameters)]
    by_parameter = dict(zip(parameters, outputs, strict=False))
    basis = collect_instructions([outputs[-1], *(by_parameter.pop(name) for name in linear)])
    jacobian = [
        row
        for row in collect_instructions(list(by_parameter.values()))
        if row not in basis or not dependencies[row[1]].isdisjoint(linear)
    ]
    return (
        np.array(setup + basis + jacobian, np.int64),
        np.cumsum([0, len(setup), len(basis), len(jacobian)]),
        np.array(constants, float),
        np.array(outputs),
    )


def _expand_power(node: Node) -> Node:
    """Rewrite a small integer power as products, which are about 20 times faster than `pow`."""
    if node.operator != "^" or node.operands[1].operator != "number":
        return node
    base, exponent = node.operands[0], node.operands[1].value
    if exponent == 1:
        return _expand_power(base)
    if exponent in (2, 3, 4):
        return Node("*", (base, Node("^", (base, build_number(exponent - 1)))))
    if exponent in (-1, -2, -3, -4):
        return Node("/", (build_number(1), Node("^", (base, build_number(-exponent)))))
    return node
