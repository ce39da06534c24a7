"""The integer tracker looks only near each tag, and still does what the floating-point one does with every cell."""

import numpy as np
import pytest

from rayfix.site.stream import NOT_HEARD
from support.trackers import tracker_of

TAGS = 40


@pytest.fixture(scope="module")
def tracker():
    return tracker_of(50, 20, 1, 60, floors=2)


def errors_m(tracker, cells):
    """Play [periods, tags] of cells, with -1 for silence. Return the errors: [integer or float, periods, tags]."""
    radio_map, program, rng = tracker.model.map, tracker.lower((0, 0)), np.random.default_rng(0)
    integers, floats, found = program.start(TAGS), tracker.start(TAGS), []
    for now in cells:
        dbm = radio_map.dbm[now] + rng.normal(0, 3, (TAGS, len(radio_map.used)))
        rssi = np.where((dbm > -95) & (now[:, None] >= 0), dbm.round(), NOT_HEARD).astype(np.int8)
        up = np.ones_like(rssi)
        fixes = program.run(integers, rssi=rssi, up=up)["fix"][:, :3] / [100, 100, 1]
        found.append([fixes, tracker.step(floats, rssi, up)[:, :3]])
    apart = np.array(found).swapaxes(0, 1) - radio_map.grid.places[cells]
    return np.linalg.norm(apart * [1, 1, 8], axis=3)


def test_a_tags_memory_and_work_are_the_same_on_ten_times_the_floor(tracker):
    small, large = tracker_of(20, 10, 1, 30), tracker
    assert small.lower((0, 0)).bytes("state") == large.lower((0, 0)).bytes("state")
    assert (small.atlas.tried, small.atlas.channels) == (large.atlas.tried, large.atlas.channels)


def test_a_walker_is_followed_from_one_set_of_anchors_to_the_next(tracker):
    cells = 50 * np.arange(TAGS) + np.arange(50)[:, None]
    integer_m, float_m = errors_m(tracker, cells).mean(axis=(1, 2))
    assert integer_m < 1.2 * float_m < 2  # this map is exact, so all 60 anchors help the floating-point filter


@pytest.mark.parametrize("silent_periods", [0, 20])
def test_a_tag_that_jumps_anywhere_is_found(tracker, silent_periods):
    before, after = np.random.default_rng(1).integers(tracker.atlas.cells, size=(2, TAGS))
    cells = np.repeat([before, np.full(TAGS, -1), after], [15, silent_periods, 8], axis=0)
    errors = errors_m(tracker, cells)[:, -1]
    integer_found, float_found = (errors < 3).mean(axis=1)
    assert integer_found >= min(float_found, 0.95) > 0.85
