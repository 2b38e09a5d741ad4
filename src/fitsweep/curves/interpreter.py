"""The compiled interpreter of a `Program`, vectorised over the rows of one group."""

import math

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel
from fitsweep.curves import program as opcodes
from fitsweep.curves.program import Program


@compile_kernel
def _apply_function(opcode: int, value: float, exponent: float) -> float:
    if opcode == opcodes.LOG:
        return np.log(value)
    if opcode == opcodes.SIN:
        return np.sin(value)
    if opcode == opcodes.COS:
        return np.cos(value)
    if opcode == opcodes.POWER:
        return value**exponent
    if opcode == opcodes.SQRT:
        return np.sqrt(value)
    if opcode == opcodes.TAN:
        return np.tan(value)
    if opcode == opcodes.ATAN:
        return np.arctan(value)
    if opcode == opcodes.TANH:
        return np.tanh(value)
    if opcode == opcodes.LOG10:
        return np.log10(value)
    if opcode == opcodes.ERF:
        return math.erf(value)
    return abs(value) if opcode == opcodes.ABS else np.sign(value)


@compile_kernel
def run_section(
    program: Program, section: int, parameters: Array, registers: Array, row_count: int
) -> None:
    """Execute one section of a program.

    Parameters
    ----------
    program : Program
    section : int
        SETUP, BASIS or JACOBIAN.
    parameters : (parameter_count,)
    registers : (register_count, at least row_count)
        Updated in place.
    row_count : int
    """
    instructions, section_offsets, constants, _ = program
    for index in range(section_offsets[section], section_offsets[section + 1]):
        opcode, target = instructions[index, 0], instructions[index, 1]
        left, right = instructions[index, 2], instructions[index, 3]
        is_scalar = instructions[index, 4]
        count = 1 if is_scalar else row_count
        if opcode == opcodes.MULTIPLY:
            for row in range(count):
                registers[target, row] = registers[left, row] * registers[right, row]
        elif opcode == opcodes.ADD:
            for row in range(count):
                registers[target, row] = registers[left, row] + registers[right, row]
        elif opcode == opcodes.SUBTRACT:
            for row in range(count):
                registers[target, row] = registers[left, row] - registers[right, row]
        elif opcode == opcodes.DIVIDE:
            for row in range(count):
                registers[target, row] = registers[left, row] / registers[right, row]
        elif opcode == opcodes.NEGATE:
            for row in range(count):
                registers[target, row] = -registers[left, row]
        elif opcode == opcodes.LOAD_PARAMETER:
            registers[target, 0] = parameters[left]
        elif opcode == opcodes.LOAD_CONSTANT:
            registers[target, 0] = constants[left]
        elif opcode == opcodes.EXP:
            for row in range(count):
                registers[target, row] = np.exp(registers[left, row])
        else:
            for row in range(count):
                registers[target, row] = _apply_function(
                    opcode, registers[left, row], registers[right, row]
                )
        if is_scalar:
            value = registers[target, 0]
            for row in range(row_count):
                registers[target, row] = value
