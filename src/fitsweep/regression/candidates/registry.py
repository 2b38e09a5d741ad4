"""The candidate classes that compete for a table."""

from fitsweep.regression.candidates.base import Candidate
from fitsweep.regression.candidates.curve import CurveCandidate
from fitsweep.regression.candidates.gaussian_process import GaussianProcessCandidate
from fitsweep.regression.candidates.polynomial import PolynomialCandidate
from fitsweep.regression.candidates.spline import LinearRidgeCandidate, SplineCandidate

# Nonparametric classes come first: `SearchContext.has_multiplicative_noise` reads their errors.
CANDIDATE_TYPES: list[type[Candidate]] = [
    SplineCandidate,
    LinearRidgeCandidate,
    GaussianProcessCandidate,
    PolynomialCandidate,
    CurveCandidate,
]
