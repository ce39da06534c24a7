"""`tracker`: a Bayes filter over the floor plan, on a radio map. docs/locator.md says how it works."""

from rayfix.methods.base import LazyMethod

METHOD = LazyMethod("rayfix.methods.choosing:fit_tracker", learns_rooms=True)
