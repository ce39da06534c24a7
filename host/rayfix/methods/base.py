"""The one interface of every locating method."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

from rayfix.errors import RayfixError
from rayfix.methods.lesson import Lesson
from rayfix.methods.options import Options
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix_codegen.program import Buffer, Program
from rayfix_codegen.storage import Array, Stored

X, Y, FLOOR, ZONE, RADIUS = range(5)
"""The columns of an estimate, and of a program's `fix`."""

State = dict[str, Array]
"""What a method remembers. Every array has one row a tag."""
Progress = Callable[[str, float], None]
"""Told the stage of the work, and how much of the whole is done, from 0 to 1."""


def no_progress(stage: str, done: float) -> None:
    pass


class Unsupported(RayfixError):
    """The site lacks something that this method needs."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Locator(Stored, ABC):
    """A fitted method. Its fields are all that the model file keeps of it."""

    learns_rooms: ClassVar[bool] = False
    name: ClassVar[str | None] = None
    """What it is called, if `auto` can choose it."""

    expected_error_m: float | None = None
    """The mean error at places that were held out of training."""
    expected_right_zone: float | None = None
    """For a model of rooms, the share of right zones in stretches that were held out."""
    notes: tuple[str, ...] = ()
    """What `train` tells the user: what was chosen, and what to improve."""
    learnt_from_traffic: bool = False
    lesson: Lesson | None = None
    has_position: bool = True
    decides_zones: bool = False
    """If not, the zone is the polygon that holds the position."""

    def start(self, tags: int) -> State:
        """Return the state of tags that have just appeared."""
        return {}

    @abstractmethod
    def step(self, state: State, rssi: Array, up: Array) -> Array:
        """Advance one period, updating `state`, and return [tags, 5]: x, y, floor index, zone index or -1, radius.

        `rssi` is int8 [tags, anchors], with NOT_HEARD; a whole row may be silent. `up` is uint8 of the same shape.
        """

    def smooth(self, rssi: Array, up: Array, bounds: Array) -> Array | None:
        """Return [periods, 5] for whole visits, using later readings too, if the method has a way to.

        The visits lie end to end. `bounds` has each one's first row, then the number of rows.
        """
        return None

    def rezoned(self, estimates: Array) -> Array:
        """Give estimates whose positions have been changed their new zones, if the method decides those."""
        return estimates

    def lower(self, origin_m: tuple[int, int]) -> Program | None:
        """Return the integer program `locate`, whose arguments are `locating_arguments`, if there is one."""
        return None


class Method(Protocol):
    """What a method's module calls METHOD: usually its locator's class, with `fit` as a class method."""

    @property
    def learns_rooms(self) -> bool:
        """Whether `fit` is also given the samples that have a zone and no coordinates."""

    def fit(self, site: Site, samples: Samples | None, options: Options, progress: Progress = ...) -> Locator:
        """Learn the site. `samples` is None with no survey."""


@dataclass(frozen=True)
class LazyMethod:
    """A method whose `fit` is imported when it is called, as running a model must not need SciPy or scikit-learn."""

    function: str
    learns_rooms: bool = False

    def fit(self, site: Site, samples: Samples | None, options: Options, progress: Progress = no_progress) -> Locator:
        locator: Locator = pkgutil.resolve_name(self.function)(site, samples, options, progress)
        return locator


def locating_arguments(anchors: int) -> tuple[Buffer, Buffer, Buffer]:
    """Return rssi, up and fix. A fix is in centimetres from the model's origin."""
    return (
        Buffer("rssi", "int8", anchors, "input"),
        Buffer("up", "uint8", anchors, "input"),
        Buffer("fix", "int32", 5, "output"),
    )
