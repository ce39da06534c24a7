"""One connection, and what is published on it, with a real Mosquitto."""

import contextlib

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
