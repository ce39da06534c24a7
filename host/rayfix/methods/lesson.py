"""What a model learnt from traffic."""

from dataclasses import dataclass
from typing import Literal

from rayfix_codegen.storage import Array, Stored


@dataclass(frozen=True)
class AnchorChange(Stored):
    anchor: str
    kind: Literal["replaced", "covered", "moved", "swapped"]
    message: str


@dataclass(frozen=True, eq=False)
class Lesson(Stored):
    walked_s: float
    places: int
    """At which tags rested."""
    changes: tuple[AnchorChange, ...]
    survey_point: tuple[float, float, str] | None
    """The x, y and floor at which one surveyed point would help most."""
    stretches: Array
    """The checksums of those that it was given. Only other stretches can judge it."""
