"""Fixes that use later readings too."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rayfix.methods.base import FLOOR, RADIUS, X, Y
from rayfix.methods.visits import Visits
from rayfix.model.steppers import FloatStepper
from rayfix_codegen.storage import Array

SIGMA_S = 2.0
LEAP_M = 10.0
LEVELS_AT_ONCE = 4_000_000


def smooth(stepper: FloatStepper, visits: Visits, period_s: float) -> Array:
    """Use the method's own smoother. Lacking one, average its fixes over a few seconds either way."""
    fixes = np.zeros((len(visits.period), 5), np.int32)
    share = visits.bounds[:-1] * visits.stream.anchors // LEVELS_AT_ONCE
    for first, last in pairwise([*np.unique(share, return_index=True)[1], len(share)]):
        start, stop = visits.bounds[first], visits.bounds[last]
        rssi, up = visits.heard(start, stop), visits.up(np.arange(start, stop))
        estimates = stepper.locator.smooth(rssi, up, visits.bounds[first : last + 1] - start)
        if estimates is None:
            estimates = _averaged(visits.follow(stepper.locator), visits.bounds, SIGMA_S / period_s)
            return stepper.to_integers(stepper.locator.rezoned(estimates))
        fixes[start:stop] = stepper.to_integers(estimates)
    return fixes


def _averaged(estimates: Array, bounds: Array, sigma_periods: float) -> Array:
    """Average in place, within each visit's time on each floor. The radius leaps as a tag goes outside."""
    breaks = (np.diff(estimates[:, FLOOR]) != 0) | (np.abs(np.diff(estimates[:, RADIUS])) > LEAP_M)
    for start, stop in pairwise(np.union1d(bounds, np.flatnonzero(breaks) + 1)):
        stay = estimates[start:stop]
        stay[:, [X, Y]] = gaussian_filter1d(stay[:, [X, Y]], sigma_periods, axis=0, mode="reflect")
    return estimates
