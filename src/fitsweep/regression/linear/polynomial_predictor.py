"""A fitted polynomial in the features or their logs, for the target or its log."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.terms import Terms, count_terms, list_terms
from fitsweep.regression.linear.orthogonal_polynomial import OrthogonalPolynomial
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.schema import parse_array

_ARRAY_FIELDS = [field.name for field in fields(OrthogonalPolynomial) if field.name != "terms"]


@dataclass(frozen=True)
class PolynomialSpec(PolynomialGrid):
    """A polynomial before it is fitted: a grid of one cell, and its variables.

    products : if not empty, the only terms above degree 1, as column indices: (0, 0) is x0².
    log_columns : the columns that enter as their natural log.
    """

    products: tuple[tuple[int, ...], ...] = ()
    log_columns: tuple[int, ...] = ()
    log_target: bool = False

    @cached_property
    def terms(self) -> Terms:
        if not self.products:
            return list_terms(self.exclusions, self.degrees[-1])
        # Each term brings its divisors, or the model would depend on the origin of x.
        columns = range(len(self.exclusions))
        divisors = {
            divisor
            for term in [*self.products, *zip(columns)]
            for size in range(len(term) + 1)
            for divisor in combinations(sorted(term), size)
        }
        ordered = sorted(divisors, key=lambda term: (len(term), term))
        indices = {term: index for index, term in enumerate(ordered)}
        steps = [(t[-1], t.count(t[-1]) - 1, indices[t[:-1]], indices[t[:-2]]) for t in ordered[1:]]
        powers = [np.bincount(np.array(term, np.int64), minlength=len(columns)) for term in ordered]
        return Terms(np.array(powers), np.array([(0, 0, 0, 0), *steps], np.int64))


@dataclass(frozen=True)
class PolynomialPredictor(Predictor):
    """y = polynomial(x), or factor * exp(polynomial(x)) with a log target.

    floors : for each log column, the value that replaces one which is not positive.
    """

    kind: ClassVar[str] = "polynomial"

    spec: PolynomialSpec
    polynomial: OrthogonalPolynomial
    floors: Array
    factor: float = 1.0

    @np.errstate(over="ignore", invalid="ignore")
    def predict(self, x: Array) -> Array:
        return self.invert_link(self.polynomial.predict(self.transform_features(x)))

    @np.errstate(over="ignore", invalid="ignore")
    def predict_variance(self, x: Array) -> Array:
        return self.polynomial.predict_variance(self.transform_features(x))

    @property
    def smearing_factor(self) -> float | None:
        return self.factor if self.spec.log_target else None

    def transform_features(self, x: Array) -> Array:
        return take_logs(x, self.spec.log_columns, self.floors)

    @np.errstate(over="ignore")
    def invert_link(self, values: Array) -> Array:
        """Convert values of the polynomial to the target's units."""
        return self.factor * np.exp(values) if self.spec.log_target else values

    def to_json(self) -> dict[str, Any]:
        return {
            "degree": self.spec.degrees[0],
            "exclusions": self.spec.exclusions,
            "products": self.spec.products,
            "log_columns": self.spec.log_columns,
            "floors": self.floors.tolist(),
            "factor": self.smearing_factor,
            **{name: getattr(self.polynomial, name).tolist() for name in _ARRAY_FIELDS},
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        degree, term_count = int(content["degree"]), len(content["coefficients"])
        exclusions = tuple(None if index is None else int(index) for index in content["exclusions"])
        log_columns, factor = tuple(content["log_columns"]), content["factor"]
        products = tuple(map(tuple, content["products"]))
        columns = {*log_columns, *(column for term in products for column in term)}
        if not columns <= set(range(len(exclusions))):
            raise ValueError("the terms do not match the features")
        if not products and count_terms(exclusions, min(degree, term_count))[-1] != term_count:
            raise ValueError("the terms do not match the degree")
        spec = PolynomialSpec(
            (degree,),
            (0.0,),
            PolynomialForm(),
            exclusions,
            products=products,
            log_columns=log_columns,
            log_target=factor is not None,
        )
        # Compiled code does not check these shapes, and reshape refuses any other size.
        terms = spec.terms
        basis = (3, terms.degree, len(exclusions), 1)
        shapes = {"basis": basis, "whitener_basis": basis, "whitener": (len(terms), len(terms))}
        arrays = {
            name: parse_array(content[name]).reshape(shapes.get(name, len(terms)))
            for name in _ARRAY_FIELDS
        }
        floors = parse_array(content["floors"]).reshape(len(log_columns))
        polynomial = OrthogonalPolynomial(terms, **arrays)
        return cls(spec, polynomial, floors, float(parse_array(factor or 1)))


def take_logs(x: Array, columns: tuple[int, ...], floors: Array) -> Array:
    """Replace `columns` by their logs, with `floors` in place of values that are not positive."""
    if not columns:
        return x
    x, values = x.copy(), x[:, list(columns)]
    x[:, list(columns)] = np.log(np.where(values <= 0, floors, values))
    return x
