"""The figures that `doctor` gives for a bug report."""

from unittest.mock import Mock

import pytest

from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.doctor import measuring
from rayfix.doctor.checkup import check_board
from rayfix.doctor.figures import board_row, decode_status, member_row, table
from rayfix.doctor.health import check_gateway
from rayfix.records import Heartbeat
from rayfix.site.editing import save_site
from rayfix.site.keys import site_keys
from rayfix.site.secrets import Secrets
from support.radios import FLAGS, Network, address, make_site, micropython
from support.tools import rayfix


def report_of(network):
    network.gateway.news.clear()
    network.hub.command({"report": True})
    return next(news for news in network.gateway.news if "member" in news)


def test_rates_and_losses_are_those_of_the_air_even_as_counters_wrap():
    network = Network(make_site(1, 1))
    reader = network.add("a0")
    network.run(15)
    reader.listener.heard = 2**30 - 100
    network.run(10)
    before, network.loss = report_of(network), 0.1
    network.run(600, lambda: network.now_ms % 50 or network.advertise(reader, address(0)))
    name, _, up, heap, heard, lost, dropped, restarts = member_row("a0", before, report_of(network))
    assert (name, up, heap, dropped, restarts) == ("a0", "10 min", "87 KB", "0", "0")
    assert float(heard) == pytest.approx(20, abs=0.3)
    assert int(lost.split("(")[1][:-2]) == pytest.approx(19, abs=4)  # a tenth each way


def test_a_reader_that_restarted_meanwhile_gets_no_rates():
    network = Network(make_site(1, 1))
    network.add("a0")
    network.run(35)
    before = report_of(network)
    network.members.clear()
    network.add("a0")
    network.run(15)
    assert member_row("a0", before, report_of(network))[4:7] == ["-"] * 3


def test_a_reader_whose_status_is_late_is_waited_for(monkeypatch):
    network = Network(make_site(1, 1))
    network.add("a0")
    network.run(5)
    first = report_of(network)
    network.run(10)
    monkeypatch.setattr(measuring, "ask_for_report", Mock(side_effect=[[first]] * 14 + [[report_of(network)]]))
    gateway = Mock(heartbeat=Mock(uptime_s=15, free_bytes=0, facts={}, drops={}))
    gateway.run.legend.anchors = ["a0"]
    assert "(0%)" in next(line for line in measuring.measure_gateway(gateway) if line.startswith("| a0"))


@pytest.mark.parametrize(("firmware", "step"), [("0.2.0", "flash it over USB"), ("0.9.0", "rayfix update")])
def test_only_firmware_that_can_be_updated_is_sent_to_update_and_enrol(tmp_path, monkeypatch, firmware, step):
    site = save_site(tmp_path / "lab", make_site(1, 1))
    site_keys(Secrets(site.folder))
    network = Network(site)
    network.add("a0")
    network.run(5)
    report = report_of(network)
    status = decode_status(report["status"])._replace(firmware=firmware)
    monkeypatch.setattr("rayfix.doctor.health.ask_for_report", lambda _: [report])
    monkeypatch.setattr("rayfix.doctor.health.decode_status", lambda _: status)
    gateway = Mock(heartbeat=Heartbeat(0, "", firmware, "", None, 9, None, 0, 9, {"forged": 8}, {"roster": "00"}))
    gateway.run.legend.anchors = ["a0"]
    said = "\n".join(finding.text for finding in check_gateway(gateway, site))
    assert step in said and "needs USB again" in said
    assert ("rayfix enrol" in said) == (firmware == "0.9.0")


def test_an_esp32_also_reports_the_heap_that_its_radios_use(tmp_path):
    (tmp_path / "esp32.py").write_text("HEAP_DATA = 4\ndef idf_heap_info(_): return [(9, 2048, 9, 9), (9, 1024, 9, 9)]")
    script = """
import json, sys
sys.path.append("")
from rayfix_firmware.radio import hardware
class hardware_sys:
    platform = "esp32"
hardware.sys = hardware_sys
print(json.dumps(hardware.chip_facts()))"""
    row = board_row("a|b", "1.0", 5, 4096, micropython(script, tmp_path))
    assert table([row])[2].startswith("| a\\|b  | 1.0 on esp32 | 5 s | 4 KB, system 3 KB | - ")


def test_doctor_measures_a_reader_through_the_gateway_and_on_usb(boards, tmp_path, monkeypatch):
    site = save_site(tmp_path / "lab", make_site(1, 1, network={"discovery": "127.0.0.1"}))
    gateway, reader = boards.plug("gateway"), boards.plug("reader")
    flash_role(site.folder, "gateway", gateway)
    flash_role(site.folder, "reader", reader, FlashOptions(radio=RadioOptions(anchor="a0")))
    boards.senders["stranger"] = lambda: (address(51), FLAGS, {"reader": -40})

    pasted = rayfix("doctor", site.folder, "--port", gateway).stdout.partition("bug report:")[2]
    assert not any(private in pasted for private in ("tag0", "127.0.0.1", Secrets(site.folder).get("network", "key")))
    assert "| gateway " in pasted
    monkeypatch.setattr(measuring, "MEASURING_S", 2)
    on_usb = []
    list(check_board(reader, None, on_usb))
    for lines, name in (pasted.splitlines(), "a0"), (on_usb, "this board"):
        cells = next(line for line in lines if line.startswith(f"| {name} ")).split("|")
        assert cells[4].strip().endswith(" KB") and float(cells[5]) > 0 and " of " in cells[6]
