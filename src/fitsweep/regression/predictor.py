"""The protocol of a fitted model: what intervals, inspection and model.json need from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from fitsweep.core.arrays import Array
from fitsweep.regression.schema import dump_record, parse_record


class Predictor(ABC):
    """A fitted model, which holds no training rows. x is (rows, columns), without NaN.

    A subclass that is a dataclass, with field types from `schema`, is stored without more code.

    kind : names the subclass in model.json.
    """

    kind: ClassVar[str]

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """Predict the mean target of each row."""

    def predict_variance(self, x: Array) -> Array:
        """Predict the variance of the fit, over the noise variance of a row of weight 1.

        For a training row, this times the row's weight is its leverage.
        """
        return np.zeros(len(x))

    def predict_process_variance(self, x: Array) -> Array:
        """Predict the variance that does not scale with the noise, such as a random walk's."""
        return np.zeros(len(x))

    @property
    def smearing_factor(self) -> float | None:
        """If the noise and both variances are those of log y: the mean over the median of y."""
        return None

    def drop_variance(self) -> Self:
        """Return a smaller copy, for a use that never calls `predict_variance`."""
        return self

    def to_json(self) -> dict[str, Any]:
        return dump_record(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Raises ValueError or LookupError if the content is not that of `to_json`."""
        return parse_record(cls, content)


def dump_predictor(predictor: Predictor) -> dict[str, Any]:
    """Convert any predictor to {kind: content}."""
    return {predictor.kind: predictor.to_json()}


def parse_predictor(content: dict[str, Any]) -> Predictor:
    """Invert `dump_predictor`, for any imported subclass of Predictor."""
    ((kind, fields),) = content.items()
    types = {vars(subclass).get("kind"): subclass for subclass in _iter_subclasses(Predictor)}
    return types[kind].from_json(fields)


def _iter_subclasses(base: Any) -> Iterator[type[Predictor]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _iter_subclasses(subclass)


# The type of a stored field that holds another predictor.
NestedPredictor = Annotated[
    Predictor, PlainValidator(parse_predictor), PlainSerializer(dump_predictor)
]
