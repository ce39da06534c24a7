import contextlib
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rayfix import RayfixError, train
from rayfix.inputs.espresense import Espresense
from rayfix.inputs.espresense_payloads import Nodes, aliases_of
from rayfix.inputs.espresense_reports import HeldReports, Report
from rayfix.inputs.other_hosts import OtherHosts
from rayfix.live.state import LiveState
from rayfix.mqtt import messages
from rayfix.records import Battery, Event, Fix, Gain, Health, Reading, Run, Stranger
from rayfix.site.schema import Site
from support.radios import IRK, UUID, make_site

IDENTITIES = {"mac": "c3:00:00:12:34:56", "ibeacon": f"{UUID}-1-23", "eddystone": "00112233445566778899-aabbccddeeff"}


def read(topic, fields):
    nodes = Nodes(["Lab Door"], aliases_of("keys", IDENTITIES, IRK))
    return nodes.read(f"espresense/{topic}", fields if isinstance(fields, bytes) else json.dumps(fields).encode(), 100)


def test_version_3_sends_a_packet_and_version_4_an_adjusted_mean():
    assert read("devices/keys/lab_door", {"rssi": -70, "rssi@1m": -45, "raw": 3.1}) == [
        Report(100, "keys", "Lab Door", -70, False)
    ]
    assert read("devices/keys/lab_door", {"rssi": -70.25, "rxAdj": 20, "batt": 81}) == [
        Report(100, "keys", "Lab Door", -50.25, True),
        Gain("Lab Door", 20),
        Battery(100, "keys", None, 81),
    ]


@pytest.mark.parametrize(
    ("device", "fields", "listed"),
    [
        (f"iBeacon:{UUID}-1-23", {}, True),
        (f"iBeacon:{UUID}-12-3", {}, False),
        (f"irk:{IRK.hex()}", {}, True),
        ("eddy:0011223344445566778899-aabbccddeeff", {}, True),
        ("md:0059:8", {"mac": "c30000123456"}, True),
        ("apple:1005:9-26", {"mac": "4a0000123456"}, False),
    ],
)
def test_only_listed_devices_are_read(device, fields, listed):
    (record,) = read(f"devices/{device}/lab_door", {"rssi": -70, **fields})
    assert record.tag == "keys" if listed else record == Stranger(100, device, None, "Lab Door", -70)


@pytest.mark.parametrize("device", [f"irk:{'ab' * 16}", "node:attic"])
def test_a_strangers_key_and_a_nodes_own_beacon_go_nowhere(device):
    assert read(f"devices/{device}/lab_door", {"rssi": -70}) == []


def test_version_5_reads_as_version_4_does_and_version_3_tells_its_gain_apart():
    expected = [Report(100, "keys", "Lab Door", -75, True), Gain("Lab Door", -9)]
    assert read("devices/keys/lab_door", {"rssi": -66.0, "rawRssi": -75.0}) == expected
    assert read("devices/keys/lab_door", {"rssi": -66.0, "rxAdj": -9}) == expected
    assert read("rooms/lab_door/rx_adj_rssi", b"-9") == expected[1:]


def test_a_device_is_known_by_its_name_only_if_it_is_listed_so():
    nodes = Nodes(["a"], {tag: tag for tag in ("name:Blue Keyring", "keys")})
    listed, other, phone = (
        nodes.read(f"espresense/devices/{device}/a", json.dumps({"rssi": -70, "name": name}).encode(), 1)[0]
        for device, name in [("tile:12", "blue keyring"), ("tile:34", "Keys"), (f"irk:{IRK.hex()}", "Phone")]
    )
    assert listed.tag == "name:Blue Keyring"
    assert (other.device, other.name, phone.device) == ("tile:34", "Keys", "name:Phone")


def test_a_nodes_status_is_its_health():
    assert read("rooms/lab_door/status", b"offline") == [Health(100, "Lab Door", False)]


@pytest.mark.parametrize(
    ("anchor", "node"), [("Küche", "k_che"), ("küche", "k_che"), ("Room 1-2", "room_1_2"), ("Room 12", "room_12")]
)
def test_an_anchor_is_known_by_what_its_node_makes_of_the_name(anchor, node):
    nodes = Nodes(["room_1", anchor, "kitchen"], {})
    assert nodes.read(f"espresense/rooms/{node}/status", b"online", 1) == [Health(1, anchor, True)]


def test_a_node_that_the_gateway_has_called_down_comes_up_with_its_next_report():
    site, broker = make_site(1, 1), mock.Mock(error=None)
    session, fed = mock.Mock(state=LiveState(site)), []
    session.feed = fed.extend
    nodes = Espresense(session, broker)
    for records in session.state.apply("usb", [Run(0, "usb", None, site.legend())]), [], [Health(0, "a0", False)]:
        nodes.poll(records)
        broker.subscribe.call_args.args[1]("espresense/devices/tag0/a0", b'{"rssi": -60}', False)
    assert [record.up for record in fed if isinstance(record, Health)] == [True, True]


def test_a_key_as_a_tags_id_reaches_no_model_topic_or_message():
    tag = f"irk:{IRK.hex()}"
    site = Site.model_validate({"name": "lab", "anchors": [{"id": "a"}], "tags": [{"id": tag}]})
    for use in (lambda: Nodes([], aliases_of(tag, {}, None)), lambda: train(site, no_survey=True)):
        with pytest.raises(RayfixError, match="is its IRK") as raised:
            use()
        assert IRK.hex() not in str(raised.value)


@pytest.mark.parametrize("change", [{"tag": "\ud800"}, {"kind": "exit"}, {"tag": "a\x1b[2J"}, {"time": None}])
def test_an_event_that_the_log_could_not_take_is_refused(change):
    payload = json.dumps(Event(1.0, "a", "enter", "hall")._asdict() | change).encode()
    with pytest.raises(ValueError, match="bad"):
        messages.decode("rayfix/lab/events", payload)


def test_a_collector_that_loses_its_broker_has_lost_every_site():
    session, broker = mock.Mock(state=LiveState(), sources=()), mock.Mock()
    collector = OtherHosts(session, broker)
    for broker.error in None, "lost", "lost", None:
        collector.poll([])
        if not broker.error:
            broker.subscribe.call_args.args[1]("rayfix/a%2Fb/status", b"online", True)
    contacts = [call.args[1][0][1:] for call in session.receive.call_args_list]
    assert contacts == [("a/b", True), ("a/b", False), ("a/b", True)]


def test_an_unknown_node_is_named(caplog):
    assert isinstance(read("devices/keys/attic", {"rssi": -70})[0], Stranger)
    assert "'attic' isn't an anchor" in caplog.text


def test_a_report_stands_for_a_while_and_a_mean_follows_its_trend():
    held = HeldReports()
    for time, rssi_dbm in (0, -70), (5, -66):
        held.add(Report(time, "mean", "a", rssi_dbm, True))
        held.add(Report(time, "packet", "a", rssi_dbm, False))
    assert held.due(5.1, 1) == [Reading(5.1, "mean", "a", -60), Reading(5.1, "packet", "a", -66)]
    assert [len(held.due(now, 1)) for now in (5.6, 6.1, 12.1, 13.1)] == [0, 2, 2, 0]


VALUES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | st.just([])
KEYS = st.sampled_from([*Fix._fields, "kind", "rssi", "rxAdj", "rawRssi", "name", "mac", "irk", "mV", "batt"])


@given(st.binary(max_size=20) | st.dictionaries(KEYS, VALUES).map(json.dumps).map(str.encode) | st.just(b"[" * 9999))
def test_any_payload_is_read_or_refused(payload):
    with contextlib.suppress(ValueError):
        assert -127 <= read("devices/keys/lab_door", payload)[0].rssi_dbm < 0
    with contextlib.suppress(ValueError):
        assert isinstance(messages.decode("rayfix/s/tags/t", payload).time, int | float)


@pytest.mark.parametrize(
    "record", [Fix(1.0, "a/+#%é", None, None, "1", "hall", None, 0.0), Event(1.0, "a", "away", None)]
)
def test_records_round_trip_on_topics_without_wildcards(record):
    topic, payload = messages.encode("my/site", record)
    assert topic in ("rayfix/my%2Fsite/tags/a%2F%2B%23%25é", "rayfix/my%2Fsite/events")
    assert messages.decode(topic, payload.encode()) == record
