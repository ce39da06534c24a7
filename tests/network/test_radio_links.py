"""A reader and a gateway, as `flash` configures them, joined by ESP-NOW or a wire. Both run in one MicroPython."""

import json

import pytest

from rayfix.deploy.roles import RadioOptions, plan_site
from rayfix.site.editing import save_site
from support.radios import address, make_site, micropython, xbee_frame

FRAME = xbee_frame(b"\x81\x7e\x11\x3c\x00", escaped=True)
SCRIPT = f"""
import bluetooth, json, sys
pins = {{}}
class machine:
    Pin = int
    class UART:
        def __init__(self, id, baudrate, *, tx, rx, rxbuf, txbuf):
            self.tx, self.rx = tx, rx
        def any(self):
            return min(len(pins.get(self.rx, b"")), 57)
        def read(self, size):
            data, pins[self.rx] = pins[self.rx][:size], pins[self.rx][size:]
            return data
        def write(self, data):
            pins[self.tx] = pins.get(self.tx, b"") + data
sys.modules["machine"] = machine
bluetooth.BLE.threaded = False
from rayfix_firmware.radio import hardware, hub, radios
heard = []
class Gateway:
    grace_ms = 250
    def hear(self, records, anchor, held_ms):
        heard.extend([records[at], anchor, -records[at + 2]] for at in range(0, len(records), 4))
    def ms_to_period_end(self):
        return 1000 - now_ms % 1000
    set_tags = set_health = lambda *_: None
with open("configs.json") as file:
    gateway_config, reader_config = json.load(file)
gateway = hub.start(gateway_config, Gateway())
reader = radios.reporter(reader_config, hardware.link(reader_config["links"][0]))
for _ in range(20_000):
    garbage = [None]  # fills the holes
high_address = id([None])  # the first packets are handled above this
for now_ms in range(0, 5000, 5):
    if 1000 <= now_ms < 3000 and now_ms % 10 == 0:
        if reader_config["radio"]["kind"] == "ble":
            reader.radio._ble.deliver(1, {address(1)!r}, -60, b"")
        else:
            pins[9] = {FRAME!r}
    reader.poll(now_ms)
    gateway.poll(now_ms)
(session,) = gateway._members.joined.values()
stays_low = max(id(session), id(session.token), id(session.credentials)) < high_address - 100_000
print(json.dumps([heard, sum(gateway.drops.values()), stays_low]))
"""


@pytest.mark.parametrize(("link", "radio"), [("espnow", "ble"), ("uart", "ble"), ("uart", "xbee")])
def test_every_reading_crosses_and_the_session_does_not_fragment_the_heap(tmp_path, link, radio):
    network = {
        "link": link,
        "gateway_uarts": [{"tx": 5, "rx": 4}] if link == "uart" else [],
        "xbee": {"id": 2, "tx": 8, "rx": 9, "api_mode": 2},
    }
    tags = [{"id": "other"}, {"id": "keys", "mac": address(1).hex(), "xbee": "7e11"}]
    site = save_site(tmp_path / "lab", make_site(3, tags, network=network))
    gateway = plan_site(site, "gateway", "esp32", RadioOptions())
    reader = plan_site(site, "reader", "esp32", RadioOptions(anchor="a2", radio=radio))
    (tmp_path / "configs.json").write_text(json.dumps([gateway.config, reader.config]))
    assert micropython(SCRIPT, tmp_path) == [[[1, 2, -60]] * 200, 0, True]
