"""One connection, and what is published on it, with a real Mosquitto."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfix.live.state import LiveState
from rayfix.mqtt.address import Address
from rayfix.mqtt.broker import Broker
from rayfix.outputs.home_assistant import HomeAssistant
from rayfix.records import Event, Fix, Run
from support.broker import Listener
from support.sites import small_plan
from support.tools import eventually

STATUS = "rayfix/lab/status"


@pytest.fixture
def broker(mosquitto):
    with contextlib.closing(Broker(Address.parse(mosquitto.url, {}))) as broker:
        yield broker


def test_the_late_will_of_a_broken_connection_does_not_leave_a_running_host_offline(mosquitto, broker):
    with mosquitto, Listener(mosquitto) as heard:
        broker.set_status_topic(STATUS)
        eventually(lambda: heard.on(STATUS))
        heard.publish(STATUS, "offline", retain=True)
        eventually(lambda: broker.deliver() or heard.on(STATUS) == ["online", "offline", "online"], 60)


def test_other_threads_subscribe_and_publish_while_a_new_last_will_takes_a_new_connection(
    mosquitto, broker, monkeypatch, caplog
):
    def use():
        broker.subscribe(["in"], lambda *message: received.append(message))
        broker.publish("out", "event", reliable=True)

    def send_connect_late(*arguments):
        pool.submit(use).result()
        return send_connect(*arguments)

    received, send_connect = [], broker._client._send_connect
    with mosquitto, Listener(mosquitto) as heard, ThreadPoolExecutor(1) as pool:
        heard.publish("in", "report", retain=True)
        monkeypatch.setattr(broker._client, "_send_connect", send_connect_late)
        broker.set_status_topic(STATUS)
        assert not broker.error
        eventually(lambda: broker.deliver() or (received and heard.on("out") and heard.on(STATUS)))
        assert (heard.on("out"), heard.on(STATUS), caplog.get_records("call")) == (["event"], ["online"], [])


def test_online_is_said_once_when_the_dispatcher_notices_a_reconnection_first(mosquitto, broker):
    def connected_late(*arguments):
        eventually(lambda: not broker.error)
        on_connect(*arguments)
        is_connected.set()

    with mosquitto:
        broker.set_status_topic(STATUS)
        eventually(lambda: not broker.unconfirmed())
        on_connect, is_connected = broker._client.on_connect, threading.Event()
        broker._client.on_connect = connected_late
    with mosquitto, Listener(mosquitto) as heard:
        eventually(lambda: broker.error)
        eventually(lambda: broker.deliver() or is_connected.is_set())
        broker.publish("out", "last", reliable=True)
        eventually(lambda: heard.on("out"))
    assert heard.on(STATUS) == ["online"]


def test_events_wait_through_an_outage_in_which_more_fixes_are_dropped_than_mqtt_has_ids(mosquitto, broker):
    for number in range(800):
        broker.publish("events", str(number), reliable=True)
        for _ in range(84):  # 85 divides the 65,535 ids, so each event would meet an earlier one
            broker.publish("fixes", "")
    with mosquitto, Listener(mosquitto) as heard:
        broker.open()
        eventually(lambda: heard.on("events") == [str(number) for number in range(800)], 60)


def test_a_removed_tag_that_a_gateway_still_has_stays_out_of_home_assistant_until_it_is_listed_again(mosquitto, broker):
    fix = Fix(1.0, "dog", 1.0, 1.0, "1", "hall", 1.0, 0.0)
    with mosquitto, Listener(mosquitto) as heard:
        state = LiveState()
        assistant, run = HomeAssistant(state, broker), Run(0, "usb", "model", small_plan().legend())
        assistant.write([run._replace(tags=("dog",))])
        assistant.write([run, fix, Event(2.0, "dog", "away", None)])
        assistant.write([run._replace(tags=("dog",)), fix._replace(zone="yard")])
        eventually(lambda: "yard" in heard.on("rayfix/small/rooms/dog"))
    assert [bool(config) for config in heard.on("homeassistant/sensor/+/config")] == [True, False, True]
    assert "hall" not in heard.on("rayfix/small/rooms/dog")


def test_home_assistant_gets_no_room_before_the_first_and_then_the_floor_or_outside_for_no_zone(mosquitto, broker):
    state = LiveState(small_plan())
    assistant = HomeAssistant(state, broker)
    places = (1, None), (1, "kitchen"), (2, None), (-3, None)
    with mosquitto, Listener(mosquitto) as heard:
        assistant.write(state.apply("usb", [Run(0, "usb", "model", small_plan().legend(), "replay")]))
        for second, (x, zone) in enumerate(places):
            assistant.write(state.apply("usb", [Fix(second, "dog", x, 1, "1", zone, 1, 0)]))
        eventually(lambda: "outside" in heard.on("rayfix/small/rooms/dog"))
    assert heard.on("rayfix/small/rooms/dog") == ["kitchen", "floor 1", "outside"]
    assert set(heard.on("rayfix/small/presence/dog")) == {"home"}
