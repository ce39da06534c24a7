"""`mlp`: a network on the levels, trained on walks that are simulated from the radio map."""

from rayfix.methods.base import LazyMethod

METHOD = LazyMethod("rayfix.methods.choosing:fit_network")
