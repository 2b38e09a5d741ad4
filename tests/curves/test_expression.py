"""The parser, the derivatives and the interpreter, against Python and finite differences."""

import math
import subprocess
import sys

import numpy as np
import pytest
from curve_problems import simulate_named_curve
from hypothesis import given, settings
from hypothesis import strategies as st

from fitsweep.core.errors import InputError
from fitsweep.curves.data import GroupedData
from fitsweep.curves.expression import FUNCTIONS, evaluate_expression, parse_expression
from fitsweep.curves.model import resolve_curve
from fitsweep.curves.named import NAMED_CURVES
from fitsweep.curves.projection import factorize_jacobians


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^-1", 0.5),
        ("2**3^2", 512),
        ("8/4/2 - 1 - 1", -1),
        ("1.5e1 + .5*-+2", 14),
        ("cos(pi) * log10(100)", -2),
        ("lambda + `dose (µM)` * µ", 7),
    ],
)
def test_precedence_and_names(text, expected):
    values = {"lambda": 1, "dose (µM)": 2, "µ": 3}
    assert evaluate_expression(parse_expression(text), values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*expp(x)", "unknown function 'expp'. Did you mean 'exp'"),
        ("open('file')", "unknown function 'open'"),
        ("a*x.real", "'.' at character 4"),
        ("a*x[0]", r"'\[' at character 4"),
        ("2x", "'x' at character 2, where an operator"),
        ("a*(x", "ends where"),
        ("", "ends where"),
        ("a*exp + x", "after the function exp"),
        ("a*x + 9^9^9^9", "too large"),
        ("a*x + 1e999", "too large"),
        ("a*x + 1/0", "undefined"),
        ("(" * 50 + "a*x" + ")" * 50, "nested too deeply"),
        ("-" * 50 + "a*x", "nested too deeply"),
        ("a" + "+x" * 100_000, "too long"),
        ("logistc4", "Did you mean 'logistic4'"),
        ("a*dose + b*tempp", "'tempp', which is not a column. Did you mean 'temp'"),
        ("a*Dose", "Did you mean 'dose'"),
        ("a*b", "names no column"),
        ("2*dose", "has 0 parameters"),
        ("logistic4", "takes one feature"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_curve_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        resolve_curve(text, ["dose", "temp"])


@pytest.mark.slow
def test_power_tower_after_cancellation_is_rejected():
    model, _ = resolve_curve("x*" + "^".join(["(a/a + a/a)"] * 8), ["x"])
    with pytest.raises(InputError, match="too large"):
        model.program  # noqa: B018


def test_longest_sum_is_differentiated():
    model, _ = resolve_curve("a" + "+x" * 199, ["x"])
    assert model.is_linear.all()


def test_names_resolve_to_columns_in_any_order():
    model, indices = resolve_curve("b*t + a*E^N", ["E", "unused", "t"])
    assert (model.features, model.parameters, indices) == (("E", "t"), ("b", "a", "N"), [0, 2])
    assert resolve_curve("a*x^b", ["dose"])[0].features == ("x",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a*exp(-k*x) + c", "ac"), ("a*b*x/(1 + b*x)", "a"), ("(a + b*x)/(1 + c*x)", "ab")],
)
def test_conditionally_linear_parameters(text, expected):
    model, _ = resolve_curve(text, ["x"])
    assert "".join(np.array(model.parameters)[model.is_linear]) == expected


@pytest.mark.parametrize("name", NAMED_CURVES)
def test_named_derivatives_equal_sympy(name):
    problem = simulate_named_curve(name, np.random.default_rng(0), max_exponent=0)
    named, _ = resolve_curve(name, ["x"])
    symbolic, _ = resolve_curve(NAMED_CURVES[name].expression, ["x"])
    order = [symbolic.parameters.index(parameter) for parameter in named.parameters]
    actual, expected = (
        model.compute_jacobian(
            problem.x, np.array([problem.parameters[p] for p in model.parameters])
        )
        for model in (named, symbolic)
    )
    np.testing.assert_allclose(actual, expected[:, order], rtol=1e-8, atol=1e-12)


def extend_expression(operands):
    return st.one_of(
        st.builds("({} {} {})".format, operands, st.sampled_from("+-*"), operands),
        st.builds("({} / (2 + ({})**2))".format, operands, operands),
        st.builds("(1.5 + sin({}))**{}".format, operands, st.sampled_from(["b", "-2", "3", "0.5"])),
        st.builds("{}(0.7 + 0.5*sin({}))".format, st.sampled_from(list(FUNCTIONS)), operands),
    )


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.recursive(st.sampled_from(["a", "b", "x", "2.5"]), extend_expression, max_leaves=6))
def test_interpreter_equals_python(text):
    text = f"a*x + b + {text}"
    model, _ = resolve_curve(text, ["x"])
    x, estimates = np.linspace(0.3, 2, 7), np.array([0.8, 1.3])

    def evaluate_python(a, b):
        return np.array([eval(text, vars(math) | {"a": a, "b": b, "x": value}) for value in x])

    steps = 1e-6 * np.eye(2)
    differences = [evaluate_python(*estimates + s) - evaluate_python(*estimates - s) for s in steps]
    jacobian, residuals = np.transpose(differences) / 2e-6, 1 - evaluate_python(*estimates)
    rows = GroupedData.from_rows(x[:, None], np.ones(7)).rows
    factor = factorize_jacobians(model.program, rows, estimates[None], np.arange(2))[0]
    expected = jacobian.T @ np.column_stack([jacobian, residuals])
    np.testing.assert_allclose(factor[:, :2].T @ factor, expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(model.compute_jacobian(x[:, None], estimates), jacobian, atol=1e-6)


@pytest.mark.slow
def test_named_curves_do_not_import_sympy():
    code = (
        "import sys, numpy as np, fitsweep as fs; x = np.arange(24.0);"
        "from fitsweep.curves.model import get_named_model; get_named_model('logistic5').program;"
        "assert 'sympy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
