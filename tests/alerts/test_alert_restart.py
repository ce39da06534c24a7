"""Across a restart no alert is lost, none is raised again, and each that ends is cleared."""

import time
from contextlib import closing

import pytest

from rayfix.live.session import Session
from rayfix.log.writer import LogWriter
from rayfix.records import Battery, Contact, Event, Fix, Health, Reading
from rayfix.service.alerting import raise_alerts
from rayfix.site.editing import save_site
from rayfix.site.secrets import Secrets
from rayfix.sources import SourceOptions
from support.wards import TAGS, Ward, fix, site_with
from support.webhooks import receiver

pytestmark = pytest.mark.usefixtures("settled")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.mark.parametrize(
    ("rules", "lasting", "ending"),
    [
        ([{"when": "enter", "zone": "study"}], [fix("t1", "study")], fix("t1", None)),
        ([{"when": "stay", "zone": "study", "seconds": s} for s in (5, 20)], [fix("t1", "study")], fix("t1", None)),
        ([{"when": "silent", "seconds": 5, "tags": ["t1"]}], [], (Reading, "t1", "a1", -50)),
        ([], [(Battery, "t1", None, 5)], (Battery, "t1", None, 90)),
        ([], [(Health, "a1", False)], (Health, "a1", True)),
        ([], [(Contact, "usb", False)], (Contact, "usb", True)),
    ],
)
def test_an_alert_that_is_on_stays_on_and_is_cleared_once(log, rules, lasting, ending):
    ward = Ward(*rules)
    raised = ward.after(1, *lasting) + ward.after(31, *lasting)
    on = ward.watcher.active()
    assert len(raised) == len(on) == max(1, len(rules))
    for _ in range(2):
        ward.restart(log, answers=ending[0] is not Contact)
        assert ward.after(1, *lasting) + ward.after(31, *lasting) == []
        assert sorted(ward.watcher.active()) == sorted(on)
    assert [said[:3] for said in ward.after(1, ending)] == ["off"]
    ward.restart(log)
    assert ward.watcher.active() == []


@pytest.mark.parametrize(
    ("gateway", "said"),
    [("usb", "off The gateway on usb is back"), ("other", "off No longer watched: The gateway on usb is silent")],
)
def test_a_silent_gateway_that_is_back_or_replaced_at_the_restart_is_cleared(log, gateway, said):
    ward = Ward()
    assert ward.after(1, (Contact, "usb", False)) + ward.after(20)
    ward.restart(log, gateway=gateway)
    assert ward.after(1) == [said]
    ward.restart(log, gateway=gateway)
    assert ward.after(100) == []


@pytest.mark.parametrize(("down_s", "due_s"), [(60, 300), (5000, 900)])
def test_a_stay_goes_on_being_timed_unless_the_outage_was_long(log, down_s, due_s):
    ward = Ward({"when": "stay", "zone": "study", "seconds": 900})
    for zone in ["study"] * 5 + ["kitchen"] + ["study"] * 10:
        assert ward.after(60, fix("t1", zone)) == []
    ward.restart(log, down_s)
    said = [ward.after(seconds, fix("t1", "study")) for seconds in [1, *[60] * 20]]
    assert said.index(["on Trolley has been in study for 15 min"]) == due_s // 60


def test_a_silence_goes_on_being_timed(log):
    ward = Ward({"when": "silent", "seconds": 7200, "tags": ["t1"]})
    assert ward.after(1, fix("t1", None)) + ward.after(7000) == []
    ward.restart(log, 600)
    assert ward.after(89) == []
    assert ward.after(2) == ["on Trolley hasn't been heard for 2 h"]


def test_a_tag_that_left_during_a_long_outage_is_missed_but_not_one_that_had_gone_before_the_rule(log):
    ward = Ward()
    ward.after(1, fix("t1", "study"), fix("t2", "study"))
    ward.after(90, fix("t1", "study"), (Event, "t2", "away", None))
    ward.site = site_with({"when": "leave", "zone": "study"})
    ward.restart(log, 5000)
    assert ward.after(100) == ["on Trolley left study"]


@pytest.mark.parametrize("site", [site_with(), site_with({"when": "enter", "zone": "study"}, tags=TAGS[1:])])
def test_an_alert_whose_rule_or_tag_was_removed_meanwhile_is_cleared_once(log, site):
    ward = Ward({"when": "enter", "zone": "study"})
    ward.after(1, fix("t1", "study"))
    ward.site = site
    for said in ["off No longer watched: Trolley entered study"], []:
        ward.restart(log)
        assert ward.after(1) == said


def test_the_alerts_of_a_site_that_lists_no_tags_are_kept_too(log):
    ward = Ward({"when": "enter", "zone": "study"})
    ward.site = site_with({"when": "enter", "zone": "study"}, tags=[])
    assert ward.after(1, fix("guest", "study"))
    ward.restart(log)
    assert ward.after(1, fix("guest", "study")) == []


@pytest.mark.parametrize(
    ("model", "word", "said"),
    [(None, [], ["on The gateway on small is silent"]), (None, [(Contact, "small", True)], []), ("own", [], [])],
)
def test_a_collector_misses_a_remote_host_that_died_while_it_was_down_itself(log, model, word, said):
    with closing(LogWriter(log)) as writer:
        writer.add("small", [Fix(1000, "t1", 1, 1, "1", None, 1, 0)])
    ward = Ward(model=None)
    ward.restart(log, model=model)
    assert ward.after(1, *word) + ward.after(20) == said


def test_monitor_tells_the_webhook_once_however_often_it_is_restarted(tmp_path, log):
    site = save_site(tmp_path, site_with({"when": "enter", "zone": "study"}))
    with receiver() as (url, posted):
        Secrets(tmp_path).set("alerts", "webhook", url)
        for zone in "study", "study", "kitchen":
            session = Session([], LogWriter(log), site)
            raise_alerts(session, SourceOptions(), log, tell_of_tags=False)
            session.publish(Fix(time.time(), "t1", 1, 1, "1", zone, 1, 0))
            session.stop()
            session.run()
    assert [body["message"] for body in posted] == ["Trolley entered study", "Trolley is out of study"]
