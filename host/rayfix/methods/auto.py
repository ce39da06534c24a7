"""`auto`, the default: the tracker, unless the board leaves it so few cells that the network does better."""

from rayfix.methods.base import LazyMethod

METHOD = LazyMethod("rayfix.methods.choosing:choose", learns_rooms=True)
