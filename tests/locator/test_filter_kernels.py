"""The tracker's and the network's operations give the same integers in NumPy, C and viper."""

import numpy as np
import pytest

from rayfix.methods.following.listening import COUNT_SILENCE, Listener, held_peaks
from rayfix.methods.radiomap.map import Noise
from rayfix.methods.tracker.model import Settings
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.atlas import PAGE_BYTES, without_atlas
from rayfix_codegen.program import Memory, constant
from support.kernels import assert_kernels_match
from support.trackers import tracker_of


def eventful(tracker, rng, periods=24):
    """A walk, a rest, a weaker tag, a slow one, one outside, silences, the extremes, and noise."""
    dbm = tracker.model.map.dbm
    anchors = dbm.shape[1]
    walk = dbm[np.arange(periods) % len(dbm)] + rng.normal(0, 3, (periods, anchors))
    rest = np.tile(dbm[-1], (periods, 1))
    extremes = np.repeat([NOT_HEARD, 127, -127, -1, NOT_HEARD, NOT_HEARD], 3)[:, None] + np.zeros(anchors)
    noise = rng.integers(-128, 128, (periods, anchors))
    slow = np.where(np.arange(periods)[:, None] % 3, NOT_HEARD, rest + rng.normal(0, 1, rest.shape))
    outside = tracker.model.map.outside.dbm[-1 - np.arange(periods) // 14] - 6
    silence = np.full((70, anchors), NOT_HEARD)
    rssi = np.vstack([extremes[:1], walk, rest, walk - 30, slow, outside, extremes, noise, silence, walk[:2]])
    return rssi.round().clip(-128, 127).astype(np.int8)


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"width_m": 12, "depth_m": 7, "cell_m": 1, "anchors": 8, "floors": 3}, id="floors"),
        pytest.param({"width_m": 40, "depth_m": 9, "cell_m": 1, "anchors": 40}, id="anchors come and go"),
        pytest.param({"width_m": 1, "depth_m": 1, "cell_m": 1, "anchors": 1}, id="one cell"),
        pytest.param({"width_m": 599, "depth_m": 4, "cell_m": 1, "anchors": 3}, id="long"),
        pytest.param({"width_m": 6, "depth_m": 4, "cell_m": 0.7, "anchors": 5, "period_s": 0.1}, id="quick"),
        pytest.param({"width_m": 30, "depth_m": 30, "cell_m": 6, "anchors": 5, "period_s": 60}, id="slow"),
        pytest.param(
            {
                "width_m": 5,
                "depth_m": 4,
                "cell_m": 1,
                "anchors": 512,
                "noise": Noise(map_db=0.5, rest_db=0.5, skew=0.3),
                "settings": Settings(trust=1, miss_trust=1, caution=0.3, furniture=1.5),
            },
            id="most anchors",
        ),
    ],
)
def test_the_trackers_kernels_match_and_never_overflow(shape):
    tracker, rng = tracker_of(**shape), np.random.default_rng(1)
    rssi = eventful(tracker, rng)
    fixes = assert_kernels_match(tracker.lower((-20, 7)), rssi=rssi, up=rng.random(rssi.shape) < 0.95)["fix"]
    assert (fixes[:, 0] >= 2000 - 1801).all() and (fixes[:, 0] <= 2000 + 1801 + 100 * shape["width_m"]).all()
    assert (fixes[:, 4] > 0).all()


def test_an_atlas_whose_pages_lie_anywhere_gives_the_same_fixes():
    tracker, rng = tracker_of(30, 6, 1, 30), np.random.default_rng(7)
    program, rssi = tracker.lower((0, 0)), eventful(tracker, rng, periods=4)[:30]
    (atlas, starts, _), (_, pages) = tracker.atlas.fields, without_atlas(program)
    order = rng.permutation(len(pages))
    flash = constant("atlas", "uint8", np.frombuffer(b"".join(pages[page] for page in order), np.uint8))
    scattered = program.replacing({atlas: flash, starts: constant("pages", "int32", PAGE_BYTES * np.argsort(order))})
    fixes = assert_kernels_match(scattered, rssi=rssi, up=np.ones_like(rssi))["fix"]
    state = program.start(1)
    whole = [program.run(state, rssi=row, up=np.ones_like(row))["fix"][0] for row in rssi[:, None]]
    np.testing.assert_array_equal(fixes, whole)
    assert len(pages) > 5


def test_a_batch_gives_what_each_tag_gives_alone():
    tracker, rng = tracker_of(12, 7, 1, 30, floors=2), np.random.default_rng(2)
    program, rssi = tracker.lower((0, 0)), eventful(tracker, rng)
    tags = np.stack([rssi, np.roll(rssi, 40, axis=0), rssi[::-1]], axis=1)

    def fixes(rssi):
        state = program.start(rssi.shape[1])
        return np.array([program.run(state, rssi=now, up=np.ones_like(now))["fix"] for now in rssi])

    np.testing.assert_array_equal(fixes(tags), np.hstack([fixes(tags[:, [tag]]) for tag in range(3)]))


def test_visits_smoothed_together_give_what_each_gives_alone():
    """Two are of one length, one is long enough to be cut in pieces, and in one nothing is heard."""
    tracker, rng = tracker_of(6, 4, 1, 5), np.random.default_rng(5)
    dbm, bounds = tracker.model.map.dbm, np.array([0, 9, 18, 21, 22, 222])
    rssi = (dbm[np.arange(222) // 3 % len(dbm)] + rng.normal(0, 3, (222, 5))).round().astype(np.int8)
    rssi[[0, 4, 9, 12, 18, 19, 20]] = NOT_HEARD
    visits = np.split(rssi, bounds[1:-1])
    alone = [tracker.smooth(visit, np.ones_like(visit), np.array([0, len(visit)])) for visit in visits]
    np.testing.assert_allclose(tracker.smooth(rssi, np.ones_like(rssi), bounds), np.vstack(alone), atol=1e-3)


def test_the_integer_tracker_follows_the_float_one():
    tracker, rng = tracker_of(12, 7, 1, 10), np.random.default_rng(3)
    program, dbm = tracker.lower((0, 0)), tracker.model.map.dbm
    floats, integers, apart = tracker.start(6), program.start(6), []
    for step in range(12):
        rssi = (dbm[12 * np.arange(6) + step] + rng.normal(-4, 2, (6, 10))).round().astype(np.int8)
        up = np.ones_like(rssi)
        apart.append(tracker.step(floats, rssi, up) - program.run(integers, rssi=rssi, up=up)["fix"] / 100)
    assert (np.abs(apart)[..., [0, 1, 4]].mean(axis=(0, 1)) < [0.15, 0.15, 0.3]).all()


@pytest.mark.parametrize("heard", [20, 512])
def test_with_hundreds_of_anchors_one_scan_puts_the_integer_fix_where_the_float_one_is(heard):
    tracker, rng = (
        tracker_of(300, 2, 2, 512, noise=Noise(3, 2, offset_db=0, threshold_dbm=-60)),
        np.random.default_rng(4),
    )
    dbm = tracker.model.map.dbm[5::10]
    rssi = np.where(dbm >= np.sort(dbm)[:, [-heard]], dbm + rng.normal(0, 3, dbm.shape), NOT_HEARD)
    rssi, up = rssi.clip(NOT_HEARD, -1).round().astype(np.int8), np.ones(dbm.shape)
    program = tracker.lower((0, 0))
    x_cm = program.run(program.start(len(rssi)), rssi=rssi, up=up)["fix"][:, 0]
    assert np.abs(x_cm / 100 - tracker.step(tracker.start(len(rssi)), rssi, up)[:, 0]).mean() < 1


def held(listener, rssi, up):
    memory, levels = Memory(1, {}), []
    for memory[listener.hold.values], memory[listener.hold.enabled] in zip(rssi, up, strict=True):
        listener.hold.run(memory)
        COUNT_SILENCE.run(memory)
        levels.append(memory[listener.hold.levels][0].copy())
    return np.array(levels)


def test_peaks_are_held_through_a_short_silence_but_not_a_long_one_or_from_a_disabled_input():
    listener = Listener(1.0, (True, True))
    unheard = [-128, -128]
    given = [[-50, -60], [-70, -128], [-80, -128], unheard, [-90, -40], *[unheard] * 3, [-95, -128], [-55, -40]]
    up = np.array([[1, 1]] * 9 + [[1, 0]])
    levels = held(listener, np.array(given), up).tolist()
    assert levels == [
        [-50, -60],
        [-50, -60],
        [-70, -128],
        unheard,
        [-80, -40],
        *[unheard] * 3,
        [-95, -128],
        [-55, -128],
    ]


@pytest.mark.parametrize("period_s", [0.25, 1.0, 3.0])
def test_a_surveys_levels_are_those_that_a_gateway_holds(period_s):
    rng, listener = np.random.default_rng(6), Listener(period_s, (True,) * 3)
    rssi = np.where(rng.random((300, 1)) < 0.3, rng.integers(-90, -40, (300, 3)), NOT_HEARD).astype(np.int8)
    heard = np.flatnonzero(rssi[:, 0] != NOT_HEARD)
    np.testing.assert_array_equal(
        held_peaks(rssi[heard], heard, 0 * heard, period_s), held(listener, rssi, rssi * 0 + 1)[heard]
    )
