"""The radio firmware on the emulated Pico, with its small integers and small buffers."""

import json

import pytest

from rayfix import load_site, train
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.device.ports import open_port
from rayfix.device.repl import Repl
from rayfix.doctor.checkup import check_board
from rayfix.doctor.health import Level
from rayfix.enrolment.conversation import converse
from rayfix.enrolment.enrolling import site_listing, update_gateway
from rayfix.enrolment.roster import listing_version
from rayfix.errors import RayfixError
from rayfix.radio.simulator import Simulator
from rayfix.records import Fix
from rayfix.site.editing import save_site, site_data
from support.radio_boards import following
from support.radios import DRIVERS, UUID, make_site
from support.sites import small_site
from support.tools import eventually


@pytest.mark.slow
def test_a_beacon_that_was_sent_input_can_be_reflashed_as_a_tag_that_locates_itself(pico, tmp_path):
    data = site_data(load_site(small_site(tmp_path)))
    data["anchors"] = [anchor | {"mac": f"a42bb000000{number}"} for number, anchor in enumerate(data["anchors"])]
    site = save_site(tmp_path, data)
    heard_dbm = Simulator(site).mean_dbm([[8, 4]])[0]
    points = {anchor["mac"]: round(dbm) for anchor, dbm in zip(data["anchors"], heard_dbm, strict=True)}
    with open_port(pico.port) as port:
        repl = Repl(port)
        for driver in ("bluetooth.py", "network.py"):
            repl.write_file(driver, (DRIVERS / driver).read_bytes())
        repl.write_file("wifi.json", json.dumps({"points": points, "scan_ms": 1500}).encode())

    flash_role(site, "tag", pico.port, FlashOptions(radio=RadioOptions(tag="trolley", radio="ble")))
    with pico.paused():
        pico.run(3, b"meant for a gateway\r\n" * 60)
        assert pico.waiting_bytes == 0

    flash_model(train(site), pico.port, FlashOptions(radio=RadioOptions(tag="trolley")), role="tag")
    with following(pico.port, Fix) as (_, fixes):
        eventually(lambda: len(fixes) >= 4, 300)
    assert (fixes[-1].tag, fixes[-1].zone, pico.watchdog_resets) == ("trolley", "study", 0)


@pytest.mark.slow
def test_a_gateway_opens_its_uarts_and_is_its_own_xbee_anchor(port, tmp_path):
    site = save_site(tmp_path, make_site(1, 30, network={"link": "uart", "xbee": {"id": 0, "tx": 12, "rx": 13}}))
    flash_role(site, "gateway", port, FlashOptions(radio=RadioOptions(anchor="a0", radio="xbee")))
    findings = {finding.subject: finding for finding in check_board(port, site)}
    assert {finding.level for finding in findings.values()} == {Level.OK}
    assert "KB free" in findings["a0"].text


@pytest.mark.slow
def test_a_nearly_full_gateway_takes_fifty_tags_and_refuses_what_it_has_no_room_for(pico, tmp_path):
    def listing(count):
        tags = [{"id": f"resident-{number:03}", "ibeacon": f"{UUID}-1-{number}"} for number in range(count)]
        return save_site(tmp_path, make_site(12, tags, network={"link": "uart"}))

    with open_port(pico.port) as port:
        Repl(port).write_file("boot.py", b"as_a_model_would = bytearray(118_000)")
    flash_role(listing(0), "gateway", pico.port)
    with converse(pico.port) as gateway:
        assert gateway.heartbeat.free_bytes < 36_000
        for count in range(45, 51):
            update_gateway(gateway, listing(count))
        with pytest.raises(RayfixError, match="no room"):
            update_gateway(gateway, listing(250))
        assert gateway.ask({})["roster"] == listing_version(site_listing(listing(50)))
