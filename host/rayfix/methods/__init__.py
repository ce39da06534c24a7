"""The locating methods. Each is imported only when it is asked for."""

import importlib
from typing import TYPE_CHECKING

from rayfix.errors import RayfixError

if TYPE_CHECKING:
    from rayfix.methods.base import Method

DEFAULT_METHOD = "auto"
METHODS = (
    "auto",
    "tracker",
    "mlp",
    "cascade",
    "hybrid",
    "signpost",
    "centroid",
    "knn",
    "trilateration",
    "deductive",
    "inductive",
)


def find_method(name: str) -> "Method":
    """Return what the module of that name calls METHOD."""
    if name not in METHODS:
        raise RayfixError(f"there is no method {name!r}: choose from {', '.join(METHODS)}")
    method: Method = importlib.import_module(f"{__name__}.{name}").METHOD
    return method


def import_locators(method: str) -> None:
    """Make the classes that a model of this method may hold known to `storage.decode`."""
    find_method(method)
    for package in ("tracker", "mlp", "rooms") if method in ("auto", "tracker", "mlp") else ():
        importlib.import_module(f"{__name__}.{package}.locator")
