import heapq

import pandas as pd
import pytest

from rayfix import train
from rayfix.alerts.watcher import Watcher
from rayfix.live.state import LiveState
from rayfix.radio.example import example_site
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.records import Fix, Reading, Run
from rayfix.site.alerts import AlertRule


@pytest.fixture(scope="module")
def model():
    return train(example_site(), "tracker", folds=0, survey=Simulator(example_site()).survey(2.5, 8))


def alerts_from(model, readings, *rules, lead_s=0):
    state = LiveState(model.site.model_copy(update={"alerts": rules}))
    watcher = Watcher(state)
    watcher.follow_model(model)
    heard = sorted(map(Reading._make, readings[list(Reading._fields)].itertuples(index=False)))
    records = heapq.merge(
        model.fixes(readings), heard, key=lambda record: record.time + lead_s * isinstance(record, Fix)
    )
    run = Run(heard[0].time, "usb", model.hash, model.legend, "digest")
    alerts = [alert for record in [run, *records] for alert in watcher(state.apply("usb", [record]))]
    return [(alert.kind, alert.anchor, alert.active) for alert in alerts]


def walking(site, radio=None, start_s=0, seconds=300):
    air = Simulator(site, radio)
    return air.readings({"tag": air.walk(seconds)}, start_s=start_s)


def with_first_anchor_moved(site):
    moved = site.anchors[0].model_copy(update={"x": 5, "y": 16})
    return site.model_copy(update={"anchors": (moved, *site.anchors[1:])})


def test_only_the_moved_anchor_is_named_and_the_limit_can_be_set(model):
    readings = walking(with_first_anchor_moved(model.site))
    assert alerts_from(model, readings) == [("drift", "reader-01", True)]
    assert alerts_from(model, readings, AlertRule(when="drift", db=30)) == []


def test_the_alert_clears_once_the_anchor_is_put_back(model):
    readings = pd.concat([walking(with_first_anchor_moved(model.site)), walking(model.site, None, 300, 1500)])
    assert alerts_from(model, readings) == [("drift", "reader-01", True), ("drift", "reader-01", False)]


@pytest.mark.parametrize("lead_s", [-0.9, 60])
def test_readings_are_matched_with_their_own_fix_whichever_comes_first(model, lead_s):
    readings = walking(with_first_anchor_moved(model.site))
    assert alerts_from(model, readings, lead_s=lead_s) == [("drift", "reader-01", True)]


def test_a_weak_tag_blames_no_anchor(model):
    assert alerts_from(model, walking(model.site, Radio(tag_offset_db=-10))) == []


def test_a_tag_that_lies_in_one_fade_blames_no_anchor(model):
    readings = Simulator(model.site).readings({"tag": stand((2, 3), 600)})
    readings.loc[readings["anchor"] == "reader-01", "rssi"] -= 20
    assert alerts_from(model, readings) == []
