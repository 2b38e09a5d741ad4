"""The families that `sweep` takes as its `model`, and the base classes for new ones."""

from fitsweep.core.cells import Axis
from fitsweep.families.curve import Curve
from fitsweep.families.kernel import Kernel
from fitsweep.families.polynomial.family import Polynomial
from fitsweep.families.protocol import Family, Fitted
from fitsweep.families.sklearn import Sklearn
from fitsweep.families.spline.family import Spline
from fitsweep.families.tuned import Tuned

__all__ = [
    "Axis",
    "Curve",
    "Family",
    "Fitted",
    "Kernel",
    "Polynomial",
    "Sklearn",
    "Spline",
    "Tuned",
]
