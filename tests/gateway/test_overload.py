"""A real session that drops readings or stands still. tests/alerts/test_listening.py has what the state makes of it."""

import time

import pytest

from rayfix.live import session as sessions
from rayfix.live import tags
from rayfix.records import Event, Reading
from rayfix.sources import SourceOptions, open_session
from support.nodes import running
from support.tools import eventually


@pytest.mark.parametrize("overload", ["dropped readings", "stall"])
def test_a_tag_that_is_there_stays_when_its_gateway_gives_it_up(hasty_model, tmp_path, monkeypatch, caplog, overload):
    def feed(age_s=0):
        levels = zip(hasty_model.site.anchor_ids, [-50, -55, -60, -70, -80, -80], strict=True)
        session.feed(Reading(time.time() - age_s, "keys", anchor, level) for anchor, level in levels)

    def feed_until(check, age_s=0):
        eventually(lambda: feed(age_s) or check())

    monkeypatch.setattr(tags, "SETTLING_S", 0)
    monkeypatch.setattr(sessions, "STALL_S", 0.5)
    hasty_model.save(tmp_path / "model")
    session, events = open_session(SourceOptions(on_host=tmp_path / "model")), []
    session.subscribe(lambda records: events.extend(one.kind for one in records if isinstance(one, Event)))
    with running(session):
        feed_until(lambda: events)
        tag = session.state.tags.by_name["keys"]
        if overload == "stall":
            session.call(lambda: time.sleep(3))  # as on a disk that doesn't answer, while the gateway runs on
            session.flush()
            assert "stood still" in caplog.text
        feed_until(lambda: not tag.fixes, age_s=60)
        feed_until(lambda: tag.fixes)
    assert events == ["enter"]
