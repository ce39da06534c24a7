"""Readers on MicroPython advertise, and report each other through their gateway."""

import pytest

from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions, plan_site
from rayfix.enrolment.enrolling import InRange
from rayfix.enrolment.readers import Readers, reader_identity
from rayfix.records import RadioNews
from rayfix.site.editing import save_site
from rayfix_firmware.radio import neighbours
from rayfix_firmware.radio.identity import ibeacon_advertisement
from rayfix_firmware.radio.listener import MAX_SIGHTINGS_BYTES
from support.radio_boards import following
from support.radios import address, ibeacon
from support.tools import eventually

SITE = {"name": "lab", "anchors": [{"id": "hall"}, {"id": "den"}], "network": {"discovery": "127.0.0.1"}}


@pytest.mark.slow
def test_a_reader_reports_its_own_sites_readers_as_links_and_none_as_a_tag(boards, tmp_path):
    site, gateway = save_site(tmp_path / "lab", SITE), boards.plug("gateway")
    flash_role(site, "gateway", gateway, FlashOptions())
    for name in site.anchor_ids:
        flash_role(site, "reader", boards.plug(name), FlashOptions(radio=RadioOptions(anchor=name)))
    sent = bytes.fromhex((boards.folder / "den" / "advertised").read_text())
    next_door = ibeacon_advertisement(reader_identity(b"another site's key", "den"))
    boards.senders["den"] = lambda: (address(1), sent, {"hall": -67})
    boards.senders["next door"] = lambda: (address(2), next_door, {"hall": -40})
    boards.senders["keys"] = lambda: (address(3), ibeacon(0, 0), {"hall": -80})
    with following(gateway, RadioNews) as (session, news):
        in_range = InRange(session)
        links = eventually(lambda: [link for one in news for link in Readers(site.anchor_ids).links(one)], 120)
        seen = eventually(lambda: in_range.sightings() or in_range.listen(10))
    assert {link[1:4] for link in links} == {("den", "hall", -67)}
    assert [one.rssi_dbm for one in seen] == [-80]


def test_a_readers_table_is_bounded_and_its_batches_fit_a_line():
    heard = neighbours.Neighbours(reader_identity(b"key", "own"))
    for number in range(100 * 300):
        heard.hear(reader_identity(b"key", f"a{number % 100}"), -127)
    sizes = [len(body) for _, body in heard.take(0)]
    assert len(sizes) == 2 and max(sizes) <= MAX_SIGHTINGS_BYTES
    assert heard.take(neighbours.REPORT_MS) == []


@pytest.mark.parametrize("advertise", [True, False])
def test_advertising_can_be_switched_off(tmp_path, advertise):
    site = save_site(tmp_path, SITE | {"network": {"advertise": advertise}})
    assert ("identity" in plan_site(site, "reader", "unix", RadioOptions(anchor="den")).config) == advertise
