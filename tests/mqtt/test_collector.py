"""With a real Mosquitto: what a collector misses is counted, and no gateway or output holds up the rest."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from rayfix import load_site
from rayfix.deploy.flashing import flash_model
from rayfix.device.emulator import virtual_board
from rayfix.live import delivery
from rayfix.live import session as sessions
from rayfix.live.interfaces import Output
from rayfix.log.database import snapshot
from rayfix.records import Event, Fix, Reading
from rayfix.service.alerting import raise_alerts
from rayfix.site.editing import save_site, site_data
from rayfix.sources import LogOptions, SourceOptions, open_session
from support.broker import Listener
from support.nodes import Nodes, running
from support.tools import eventually, need


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def site(quick_model, tmp_path):
    changes = {"tags": [{"id": "cart"}], "alerts": [{"when": "enter", "zone": "study"}]}
    return save_site(tmp_path / "site", site_data(load_site(quick_model.parent)) | changes)


def logged(log, query):
    with snapshot(log) as database:
        return database.execute(query).fetchone()[0]


@contextlib.contextmanager
def collecting(mosquitto, log):
    command = [sys.executable, "-m", "rayfix", "monitor", "--mqtt", mosquitto.url, "--log", log]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "collecting" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_a_collector_that_reconnects_after_the_publisher_counts_the_events_that_it_missed(quick_model, mosquitto, log):
    def enter(*tags):
        session.publish(*(Event(time.time(), tag, "enter", "study") for tag in tags))

    source = SourceOptions(on_host=quick_model, mqtt=mosquitto.url)
    with mosquitto, collecting(mosquitto, log) as collector, running(open_session(source)) as session:
        with Listener(mosquitto) as heard:
            eventually(lambda: heard.on("rayfix/small/sent"))
            enter("before")
            eventually(lambda: logged(log, "SELECT count(*) FROM events"))
        collector.send_signal(signal.SIGSTOP)
        mosquitto.__exit__()
        eventually(session.errors)
        enter("a", "b", "c")
        with Listener(mosquitto.__enter__()) as heard:
            eventually(lambda: 4 in [sent["events"] for sent in heard.json_on("rayfix/small/sent")])
        collector.send_signal(signal.SIGCONT)
        assert any("small: 3 events that it published never came here" in line for line in collector.stderr)
        enter("after")
        eventually(lambda: logged(log, "SELECT count(*) FROM events") == 2)
        collector.terminate()
        collector.wait(60)
    assert json.loads(logged(log, "SELECT drops FROM runs")) == {"uncollected_events": 3}


def test_a_collector_that_is_behind_at_sigterm_finishes(mosquitto, log):
    with mosquitto, collecting(mosquitto, log) as collector, Listener(mosquitto) as heard:
        collector.send_signal(signal.SIGSTOP)
        for second in range(900):  # Mosquitto holds 1,000 for a client
            heard.publish("rayfix/far/tags/cart", Fix(second, "cart", 1, 1, "1", None, 1, 0)._asdict())
        eventually(lambda: len(heard.messages) == 900)
        collector.terminate()
        collector.send_signal(signal.SIGCONT)
        assert collector.wait(60) == 0
    assert logged(log, "SELECT count(*) FROM fixes") == 900


def test_a_gateway_that_never_answers_does_not_hold_up_the_other(quick_model, site, mosquitto, monkeypatch):
    need("micropython")
    monkeypatch.setattr("rayfix.gateway.link.ANSWER_WITHIN_S", 2.0)
    terminal = os.openpty()
    with virtual_board() as port, mosquitto, Listener(mosquitto) as heard, Nodes(mosquitto, site, {"cart": (8, 3)}):
        flash_model(quick_model, port)
        source = SourceOptions([mute := os.ttyname(terminal[1]), port], mqtt=mosquitto.url)
        with running(open_session(source, None, site)) as session:
            eventually(lambda: session.state.equipment.silent_gateways() == [mute])
            before = len(heard.on("rayfix/small/tags/cart"))
            eventually(lambda: len(heard.on("rayfix/small/tags/cart")) > before)
    for end in terminal:
        os.close(end)


def test_late_readings_are_a_warning(quick_model, mosquitto, monkeypatch, caplog):
    monkeypatch.setattr("rayfix_firmware.gateway.server.HEARTBEAT_S", 1)
    with mosquitto, running(open_session(SourceOptions(on_host=quick_model, mqtt=mosquitto.url))) as session:
        eventually(lambda: session.feed([Reading(time.time() - 1, "cart", "a1", -60)]) or "too late" in caplog.text)


@pytest.mark.usefixtures("quickly")
def test_outputs_that_fail_or_hang_stop_neither_the_log_nor_the_alerts_nor_each_other(
    quick_model, site, mosquitto, log, monkeypatch, caplog
):
    class Hanging(Output):
        name = "The hanging output"
        takes_readings = True  # which soon fill its queue

        def write(self, records):
            if records:
                released.wait()

    def failing(records):
        raise KeyError("oops")

    monkeypatch.setattr(delivery, "MOST_WAITING", 100)
    monkeypatch.setattr(sessions, "PARTING_S", 1.0)
    source, released, seen = SourceOptions(on_host=quick_model, mqtt=mosquitto.url), threading.Event(), []
    with mosquitto, Listener(mosquitto) as heard, Nodes(mosquitto, site, {"cart": (8.5, 3)}):
        session = open_session(source, LogOptions(log), site, [failing, seen.extend])
        session.add_output(Hanging())
        raise_alerts(session, source, log, tell_of_tags=False)
        with running(session):
            eventually(lambda: heard.on("rayfix/small/alerts") and logged(log, "SELECT count(*) FROM alerts"))
            eventually(lambda: len(session.errors()) == 2)
    released.set()
    assert logged(log, "SELECT count(*) FROM fixes") == sum(isinstance(record, Fix) for record in seen)
    assert caplog.text.count("A subscriber failed") == 1 and "The hanging output was too slow" in caplog.text
