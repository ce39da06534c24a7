"""Each role on a virtual board: what `flash` and `doctor` say of it, and what reaches the host."""

import contextlib
from unittest import mock

import pytest

from rayfix import train
from rayfix.deploy import confirming, radio_settings
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.doctor import health
from rayfix.doctor.checkup import check_board
from rayfix.doctor.health import Level
from rayfix.enrolment.conversation import converse
from rayfix.enrolment.enrolling import TagSender, update_gateway
from rayfix.errors import RayfixError
from rayfix.radio.simulator import Simulator
from rayfix.records import Fix, Reading
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import load_site
from rayfix.site.secrets import Secrets
from support.radio_boards import following
from support.radios import FLAGS, IRK, address, make_site
from support.sites import small_site
from support.tools import eventually, rayfix

LOOPBACK = {"discovery": "127.0.0.1"}


@pytest.fixture
def site(tmp_path):
    return save_site(tmp_path / "lab", make_site(2, 1, network=LOOPBACK))


@pytest.fixture
def with_wifi(monkeypatch):
    """Treat the virtual board as one that must join a network. The site keeps it on loopback."""
    monkeypatch.setattr(radio_settings, "VIRTUAL_BOARD", "none")


def flash(site, role, port, ask=None, **options):
    said = []
    flash_role(site.folder, role, port, FlashOptions(radio=RadioOptions(**options), ask=ask), progress=said.append)
    return said[-1]


@contextlib.contextmanager
def giving_up(cause, match):
    """Expect `flash` to give up, and let it do so at the second report of this cause."""
    find_trouble = confirming.find_trouble

    def impatiently(summary):
        trouble = find_trouble(summary)
        return trouble._replace(patience=2) if trouble and cause in trouble.message else trouble

    with mock.patch.object(confirming, "find_trouble", impatiently), pytest.raises(RayfixError, match=match) as raised:
        yield raised


def problems(port, site=None):
    return [f"{subject} {text}" for level, subject, text in check_board(port, site) if level == Level.PROBLEM]


def test_a_mistyped_wifi_password_is_named_and_asked_for_again(boards, site, with_wifi):
    gateway, reader = boards.plug("gateway"), boards.plug("reader")
    for name in ("gateway", "reader"):
        boards.surround(name, networks={"home": "right password"})
    answers = ["home", "wrong password", "home", "right password"]
    with giving_up("refused", match=r"refused the password.*asked for the details afresh") as raised:
        flash(site, "gateway", gateway, lambda *_: answers.pop(0))
    assert "wrong password" not in str(raised.value) and not Secrets(site.folder).section("wifi")
    assert "listening for readers on UDP 127.0.0.1:" in flash(site, "gateway", gateway, lambda *_: answers.pop(0))
    assert flash(site, "reader", reader, anchor="a0") == "a0 reached the gateway from 127.0.0.1."


def test_a_reader_says_when_no_gateway_answers_and_when_it_is_not_listed(boards, site, monkeypatch):
    reader = boards.plug("reader")
    with giving_up("no gateway", match="a0 is installed, but no gateway answered"):
        flash(site, "reader", reader, anchor="a0")
    gateway = boards.plug("gateway")
    flash(site, "gateway", gateway)
    assert problems(reader) == []
    with pytest.raises(RayfixError, match="doesn't list 'attic'"):
        flash(site, "reader", reader, anchor="attic")
    monkeypatch.setattr(health, "SETTLING_S", 0)  # the reader has called
    found = "\n".join(problems(gateway, load_site(site.folder)))
    assert "a1 has never called" in found and "attic is calling" in found and "attic is in the site" in found


def test_two_boards_with_one_name_and_a_board_with_no_bluetooth_are_reported(boards, site, monkeypatch):
    gateway, old = boards.plug("gateway"), boards.plug("old")
    flash(site, "gateway", gateway)
    flash(site, "reader", old, anchor="a0")
    flash(site, "reader", boards.plug("new"), anchor="a0")
    monkeypatch.delenv("MICROPYPATH")
    with pytest.raises(RayfixError, match="no module named 'bluetooth'"):
        flash(site, "reader", boards.plug("bare"), anchor="a1")
    monkeypatch.setattr(health, "SETTLING_S", 0)
    eventually(lambda: "a0 Two boards are called a0" in "".join(problems(gateway)))
    eventually(lambda: "a1 its radio doesn't work" in "".join(problems(gateway)))


@pytest.mark.slow
def test_a_gateway_that_is_an_anchor_follows_a_beacon_tag_that_was_added_later(boards, site, caplog):
    gateway = boards.plug("gateway")
    flash(site, "gateway", gateway, anchor="a1")
    assert flash(site, "tag", boards.plug("beacon"), tag="trolley") == "trolley is advertising as an iBeacon."
    advertised = bytes.fromhex((boards.folder / "beacon" / "advertised").read_text())
    boards.senders["trolley"] = lambda: (address(50), advertised, {"gateway": -61})
    boards.senders["stranger"] = lambda: (address(51), FLAGS, {"gateway": -40})
    site = load_site(site.folder)
    assert any("aren't the site's" in problem for problem in problems(gateway, site))
    with following(gateway, Reading) as (session, readings):
        TagSender(session).send(site)
        eventually(lambda: len(readings) > 3)
    assert {reading[1:] for reading in readings} == {("trolley", "a1", -61)}

    listing = rayfix("enrol", site.folder, "--port", gateway, "--seconds", 2).stdout.splitlines()
    assert listing[0] == "-40 dBm at a1: mac c3:00:00:00:00:33" and listing[1].endswith("(tag trolley)")
    rayfix(
        "enrol", site.folder, "tag0", "--address", "C30000000033", "--anchor", "A1", "--port", gateway, "--seconds=2"
    )
    assert load_site(site.folder).tags[0].mac == "c3:00:00:00:00:33"

    save_site(site.folder, site_data(site) | {"tags": [{"id": "renamed"}]})
    assert "to know renamed by" in rayfix("enrol", site.folder, "--port", gateway, "--seconds", 1).stderr

    Secrets(site.folder).set("network", "key", "00" * 32)
    with converse(gateway) as talk, pytest.raises(RayfixError, match="another site key"):
        update_gateway(talk, site)
    with following(gateway, Reading) as (session, _):
        TagSender(session).send(site)
        eventually(lambda: "didn't take the tags" in caplog.text)


def test_a_tag_that_scans_wifi_reports_or_locates_itself(boards, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "SETTLING_S", 0)  # doctor is asked only once the tag has been heard
    data = site_data(load_site(small_site(tmp_path / "lab"))) | {"network": LOOPBACK, "tags": [{"id": "trolley"}]}
    bssids = {anchor["id"]: f"a42bb000000{number}" for number, anchor in enumerate(data["anchors"])}
    data["anchors"] = [anchor | {"mac": bssids[anchor["id"]]} for anchor in data["anchors"]]
    site = save_site(tmp_path / "lab", data)
    scan = dict(zip(site.anchor_ids, Simulator(site).mean_dbm([[8, 4]])[0].round().astype(int).tolist(), strict=True))
    gateway, tag = boards.plug("gateway"), boards.plug("tag")
    boards.surround("tag", points={bssids[name]: dbm for name, dbm in scan.items()} | {"ff" * 6: -30}, scan_ms=1500)

    flash(site, "gateway", gateway)
    assert flash(site, "tag", tag, tag="trolley") == "trolley reached the gateway."
    with following(gateway, Reading) as (_, readings):
        eventually(lambda: len(readings) >= 2 * len(scan))
    assert {reading[1:] for reading in readings} == {("trolley", *heard) for heard in scan.items()}
    assert problems(gateway, site) == []

    boards.unplug("gateway")
    flash_model(train(site), tag, FlashOptions(radio=RadioOptions(tag="trolley")), role="tag")
    with following(tag, Fix) as (_, fixes):
        eventually(lambda: len(fixes) >= 5)
    assert (fixes[-1].tag, fixes[-1].zone) == ("trolley", "study")
    assert problems(tag, site) == []


def test_a_phone_is_enrolled_with_no_board_on_a_site_that_has_no_gateway(site):
    said = rayfix("enrol", site.folder, "phone", "--irk", input=IRK.hex()).stderr
    assert Secrets(site.folder).get("irks", "phone") == IRK.hex() not in said
    assert load_site(site.folder).tag_ids == ("tag0", "phone")


def test_doctor_checks_the_toolchain_and_fails_for_a_port_that_is_not_there(tmp_path):
    done = rayfix("doctor", "--port", tmp_path / "nothing", check=False)
    assert done.returncode == 1 and "PROBLEM board        there is no port" in done.stdout
    assert "ok      mpy-cross" in done.stdout and "native C" in done.stdout
