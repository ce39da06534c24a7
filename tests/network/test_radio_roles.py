"""What each role is configured with, and what is refused."""

import json

import pytest

from rayfix.deploy.jobs import gateway_job
from rayfix.deploy.roles import RadioOptions, plan_member, plan_model, plan_site
from rayfix.errors import RayfixError
from rayfix.site.editing import save_site
from rayfix.site.loading import load_site, parse_site
from rayfix.site.secrets import Secrets
from rayfix_codegen.boards import BOARDS
from support.radios import IRK, UUID, make_site

POINTS = [{"id": "hall", "mac": "a42bb0000001"}]


@pytest.fixture
def site_with(tmp_path):
    return lambda **more: save_site(tmp_path / "site", make_site(**more))


def plan(site, role, board="picow", **options):
    return plan_site(site, role, board, RadioOptions(**options), lambda question, hidden: "an answer")


@pytest.mark.parametrize(
    ("key", "typed", "kept"),
    [
        ("mac", "C3-00-00-12-34-5F", "c3:00:00:12:34:5f"),
        ("mac", " c300.0012.345f", "c3:00:00:12:34:5f"),
        ("ibeacon", f"iBeacon:{UUID}-1-2", f"{UUID}-1-2"),
        ("ibeacon", f"{UUID.upper().replace('-', '')}_0100_2", f"{UUID}-100-2"),
        ("eddystone", "0x00010203040506070809 0xAABBCCDDEEFF", "00010203040506070809-aabbccddeeff"),
        ("xbee", "0013A200 41B2C3D4", "0013a20041b2c3d4"),
    ],
)
def test_identities_as_people_type_them(key, typed, kept):
    assert make_site(tags=[{"id": "keys", key: typed}]).tags[0].identities == {key: kept}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('mac = "c3:00:00:12:34"', "line 4.*isn't a MAC"),
        (f'ibeacon = "{UUID}"', "UUID-MAJOR-MINOR"),
        (f'ibeacon = "{UUID}-1-65536"', "0 to 65535"),
        (f'irk = "{IRK.hex()}"', "an IRK is a secret"),
        ('[network]\ndiscovery = "gateway.local"', "line 5.*discovery"),
    ],
)
def test_a_wrong_setting_names_its_line(tmp_path, line, message):
    with pytest.raises(RayfixError, match=message) as raised:
        parse_site(f'name = "x"\n[[tags]]\nid = "keys"\n{line}', tmp_path / "site.toml")
    assert IRK.hex() not in str(raised.value)


def test_wifi_is_asked_for_once(site_with):
    site, asked = site_with(), []

    def ask(question, hidden):
        asked.append(hidden)
        return "secret words" if hidden else "home"

    for role, anchor in (("gateway", None), ("reader", "a0"), ("reader", "a1")):
        planned = plan_site(site, role, "esp32", RadioOptions(anchor=anchor), ask)
        assert planned.config["wifi"] == {"ssid": "home", "password": "secret words"}
        assert "secret words" not in repr(planned)
    assert asked == [False, True]


def test_with_no_terminal_it_says_where_the_wifi_details_go(site_with):
    with pytest.raises(RayfixError, match=r"secrets.toml as \[wifi\]"):
        plan_site(site_with(), "gateway", "picow", RadioOptions())


def test_a_readers_configuration_depends_on_no_tag_and_no_other_anchor(site_with):
    first = plan(site_with(), "reader", anchor="a0").config
    second = plan(site_with(anchors=9, tags=5), "reader", anchor="A0").config
    assert second["flashed"] > first["flashed"]
    assert {key for key in first if first[key] != second[key]} == {"flashed", "member_key", "update_key", "build"}
    again = plan_member(site_with(anchors=9), 0, "a0", "ble", first["board"], None, first["flashed"])
    assert again.config == first


def test_a_virtual_board_stays_on_loopback_whatever_the_site_says(site_with):
    site = site_with(network={"discovery": "192.0.2.7", "port": 5000})
    assert plan(site, "gateway", "unix").config["links"] == [{"kind": "udp", "host": "127.0.0.1", "port": 5000}]
    assert plan(site, "reader", "unix", anchor="a0").config["links"][0]["gateway"] == ["127.0.0.1", 5000]
    assert plan(site, "reader", "picow", anchor="a0").config["links"][0]["gateway"] == ["192.0.2.7", 5000]


def test_each_network_setting_reaches_the_board(site_with):
    wire = {"id": 0, "tx": 0, "rx": 1, "baud": 230_400}
    network = {"link": "espnow", "channel": 6, "uart": wire, "gateway_uarts": [{"id": 2}], "xbee": {"api_mode": 2}}
    site = site_with(network=network)
    gateway = plan(site, "gateway", "esp32").config
    assert [(link["kind"], link.get("id"), link.get("channel")) for link in gateway["links"]] == [
        ("uart", 2, None),
        ("espnow", None, 6),
    ]
    reader = plan(site, "reader", "pico", anchor="a0", link="uart", radio="xbee").config
    assert reader["links"] == [{"kind": "uart", **wire}]
    assert (reader["radio"]["api_mode"], reader["radio"]["baud"]) == (2, 9600)
    assert "wifi" not in gateway and "wifi" not in reader


@pytest.mark.parametrize(
    ("network", "board", "percent"),
    [({}, "picow", 50), ({}, "esp32", 100), ({"link": "uart"}, "picow", 100), ({"scan_percent": 80}, "pico2w", 80)],
)
def test_a_pico_w_leaves_wifi_some_of_its_time(site_with, network, board, percent):
    site = site_with(network=network)
    Secrets(site.folder).set("wifi", "ssid", "home")
    Secrets(site.folder).set("wifi", "password", "")
    for role in ("reader", "gateway"):
        assert plan(load_site(site.folder), role, board, anchor="a0").config["radio"]["scan_percent"] == percent


@pytest.mark.parametrize(
    ("network", "role", "board", "options", "message"),
    [
        ({}, "reader", "picow", {}, "--anchor ID"),
        ({}, "tag", "picow", {}, "--tag ID"),
        ({}, "reader", "picow", {"anchor": "a\x1b[2J"}, "control character"),
        ({}, "reader", "pico", {"anchor": "new"}, "no radio of its own"),
        ({}, "reader", "pico", {"anchor": "new", "radio": "xbee"}, "no Wi-Fi"),
        ({}, "reader", "picow", {"anchor": "new", "link": "uart"}, "doesn't listen on uart"),
        ({}, "tag", "picow", {"tag": "new", "radio": "wifi"}, "no anchor is an access point"),
        ({"link": "espnow"}, "reader", "picow", {"anchor": "new"}, "needs an ESP32"),
        ({"link": "espnow"}, "gateway", "esp32", {"anchor": "new"}, "deafen"),
        ({"link": "espnow", "channel": 13}, "gateway", "esp32", {}, "channels 1 to 11"),
        ({"link": "uart"}, "reader", "pico", {"anchor": "new", "radio": "xbee"}, "twice.*{id = 0, tx = 0, rx = 1}"),
        ({"link": "uart"}, "reader", "esp32", {"anchor": "new", "radio": "xbee"}, "twice.*{id = 2, tx = 25"),
        ({"link": "uart"}, "reader", "esp32c3", {"anchor": "new", "radio": "xbee"}, "twice: use fewer"),
        ({"link": "uart", "uart": {"id": 0}}, "reader", "esp32s3", {"anchor": "new"}, "can't use UART 0"),
        ({"link": "uart", "uart": {"id": 2}}, "reader", "picow", {"anchor": "new"}, "can't use UART 2"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_the_site_alone(site_with, network, role, board, options, message):
    site = site_with(network=network)
    with pytest.raises(RayfixError, match=message):
        plan(site, role, board, **options)
    assert load_site(site.folder) == site


def test_new_names_are_added_to_the_site_and_a_beacon_keeps_its_identity(site_with):
    site = site_with()
    plan(site, "reader", anchor="hall-1")
    first = plan(load_site(site.folder), "tag", tag="trolley").config
    site = load_site(site.folder)
    assert site.anchor_ids[-1] == "hall-1" and site.tags[-1].ibeacon
    assert plan(site, "tag", tag="trolley").config == first and "key" not in first


def test_two_tags_with_one_identity_are_refused(site_with):
    site = site_with(tags=[{"id": "a", "ibeacon": f"{UUID}-0-0"}, {"id": f"iBeacon:{UUID}-0-0"}])
    with pytest.raises(RayfixError, match="have the same ibeacon"):
        plan(site, "gateway")


def test_a_model_takes_todays_tags_from_its_site_and_keeps_its_own_anchors(site_with, tmp_path):
    trained, model = site_with().kept_in(None), tmp_path / "test.rayfix"
    assert plan_model(trained, model, "gateway", "picow", RadioOptions()) is None
    key = plan(site_with(), "gateway").config["key"]
    site = site_with(anchors=[{"id": "added"}, {"id": "a0"}], tags=[{"id": "phone"}])
    Secrets(site.folder).set("irks", "phone", IRK.hex())
    config = plan_model(trained, model, "gateway", "picow", RadioOptions()).config
    assert (config["key"], config["tags"], config["anchors"]) == (key, ["phone"], ["a0", "a1", "a2"])
    assert IRK.hex() not in json.dumps(config)


def test_a_tag_scans_by_default_where_the_anchors_are_access_points(site_with):
    assert plan(site_with(anchors=POINTS), "tag", tag="trolley").config["radio"] == {"kind": "wifi"}


def test_a_gateway_stays_an_anchor_through_retraining_until_a_reader_takes_the_name(site_with, tmp_path):
    site = site_with()
    plan(site, "gateway", anchor="a1", radio="xbee")

    def retrained():
        return plan_model(site.kept_in(None), tmp_path / "model", "gateway", "picow", RadioOptions()).config

    assert (retrained()["name"], retrained()["radio"]["kind"]) == ("a1", "xbee")
    plan(load_site(site.folder), "reader", anchor="a1")
    assert "radio" not in retrained()


def test_a_site_lists_2000_tags_and_a_gateway_refuses_more_than_its_readers_have_numbers_for(site_with):
    def job(count):
        site = site_with(tags=[{"id": f"t{number}", "mac": f"c3000000{number:04x}"} for number in range(count)])
        return gateway_job(None, site, plan(site, "gateway"))

    assert job(960).bundle.config["host_numbers"] == 64
    with pytest.raises(RayfixError, match="lists 2,000 tags, and a gateway's readers can tell 960 apart"):
        job(2000)
    with pytest.raises(RayfixError, match="tags and anchors don't fit the picow"):
        job(960).build(BOARDS["picow"])
