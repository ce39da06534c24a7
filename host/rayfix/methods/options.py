"""The settings of training."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING

from rayfix.errors import RayfixError
from rayfix_codegen.boards import Board, board_named

if TYPE_CHECKING:
    from rayfix.site.schema import Site
    from rayfix.site.tables import TableSource

USUAL_BOARD = "picow"
HOST_BOARD = "unix"
ANY_BOARD = "auto"
"""The usual board where fitting it costs little accuracy, or else the host."""

_PATH_LOSS = ("reference_dbm", "exponent", "wall_loss_db")
METHOD_OPTIONS = {
    "auto": ("unlabelled",),
    "tracker": ("unlabelled",),
    "signpost": ("n",),
    "centroid": ("k", "n"),
    "knn": ("k", "n"),
    "trilateration": ("k", "n", "ranging", "reference_dbm", "exponent"),
    "cascade": ("k", "n", "ranging", "unlabelled"),
    "deductive": ("n", "grid_m", *_PATH_LOSS),
    "inductive": ("n", "density"),
    "hybrid": ("k", "n", "density", "combine", "grid_m", "exponent", "wall_loss_db"),
}
"""The options that only some methods take."""

CHOICES = {
    "ranging": ("linear", "log", "svr", "mlp"),
    "density": ("histogram", "kernel"),
    "combine": ("sum", "product"),
}
WHOLE_NUMBERS = {"tags": (1, 100_000), "seed": (0, 2**32 - 1), "folds": (0, 100), "k": (1, 64), "n": (1, 120)}
NUMBERS = {"reference_dbm": (-127, 0), "exponent": (0.5, 10), "wall_loss_db": (0, 60), "grid_m": (0.1, 20)}


@dataclass(frozen=True)
class Options:
    """None leaves a setting to the method. docs/methods.md gives each method's defaults."""

    board: str = ANY_BOARD
    tags: int = 20
    seed: int = 0
    folds: int = 5
    """How many groups of places are held out in turn to estimate the error; 0 skips the estimate."""
    k: int | None = None
    """How many anchors, or neighbours in the survey, make a fix."""
    n: int | None = None
    """How many periods of history make a fix."""
    ranging: str | None = None
    unlabelled: "TableSource | None" = None
    density: str | None = None
    combine: str | None = None
    grid_m: float | None = None
    reference_dbm: float | None = None
    exponent: float | None = None
    wall_loss_db: float | None = None

    def __post_init__(self) -> None:
        if self.board != ANY_BOARD:
            object.__setattr__(self, "board", self.device.name)
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise RayfixError(f"{flag(name)} is {getattr(self, name)!r}: choose from {', '.join(choices)}")
        for noun, kind, ranges in ("a whole number", Integral, WHOLE_NUMBERS), ("a number", Real, NUMBERS):
            for name, (least, most) in ranges.items():
                value = getattr(self, name)
                if value is not None and not (isinstance(value, kind) and least <= float(value) <= most):
                    raise RayfixError(f"{flag(name)} is {value!r}: give {noun} from {least:,} to {most:,}")
        if self.folds == 1:
            raise RayfixError("--folds is 1, which leaves nothing to train on: give 2 or more, or 0 for no estimate")

    @property
    def device(self) -> Board:
        """The board that the model must fit."""
        return board_named(USUAL_BOARD if self.board == ANY_BOARD else self.board)

    def check_applies(self, method: str) -> None:
        """Refuse a setting that the method would ignore."""
        for field in fields(self):
            takers = [name for name, taken in METHOD_OPTIONS.items() if field.name in taken]
            if takers and method not in takers and getattr(self, field.name) is not None:
                raise RayfixError(
                    f"{flag(field.name)} doesn't apply to the method {method}: "
                    f"leave it out, or use --method {'|'.join(takers)}"
                )


def default_tags(site: "Site") -> int:
    return max(len(site.tags), Options.tags)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
