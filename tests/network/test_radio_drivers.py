"""The code that touches drivers, under real MicroPython."""

import json

import pytest

from support.radios import IRK, ROTATING_ADDRESS, micropython, xbee_frame

BLE = """
import bluetooth, json, micropython
from rayfix_firmware.radio.ble import BleRadio
bluetooth.BLE.threaded = False
driver = bluetooth.BLE()
radio = BleRadio(driver)
heard = []
class Listener:
    def hear_advertisement(self, address, is_random, payload, rssi, at_ms):
        heard.append([address.hex(), is_random, payload.hex(), rssi])
def poll(now_ms):
    radio.poll(now_ms, Listener())
    return [radio.restarts, driver.scanning, bool(radio.fault)]
poll(0)
"""

PAIR = """
import json
from rayfix_firmware.radio import espnow_link, uart_link
def drain(link):
    got = []
    for _ in range(80):
        received = link.receive()
        if received:
            got.append(received[0].hex())
    return got
class Uart:
    def __init__(self):
        self.buffer = b""
    def any(self):
        return min(len(self.buffer), 37)
    def read(self, size):
        assert size <= self.any(), "would block"
        data, self.buffer = self.buffer[:size], self.buffer[size:]
        return data
    def write(self, data):
        self.buffer += data
"""


def test_scanning_is_passive_continuous_and_keeps_repeats_in_order(tmp_path):
    script = """
for rssi in (-60, -60, -61):
    driver.deliver(1, b"abcdef", rssi, b"\\x02\\x01\\x06")
driver.deliver(0, b"ghijkl", -90, bytes(200))
poll(1)
print(json.dumps([driver.calls[-1], heard]))"""
    scan, heard = micropython(BLE + script, tmp_path)
    assert scan == ["gap_scan", 0, 100_000, 100_000, False]
    assert heard == [[b"abcdef".hex(), 1, "020106", rssi] for rssi in (-60, -60, -61)] + [
        [b"ghijkl".hex(), 0, "00" * 31, -90]
    ]


def test_the_interrupt_allocates_nothing_and_counts_what_its_ring_cannot_hold(tmp_path):
    script = """
event = (1, memoryview(b"abcdef"), 3, -60, memoryview(bytes(31)))
handler = driver._handler
_ = 0
micropython.heap_lock()
for _ in range(100):
    handler(5, event)
micropython.heap_unlock()
poll(1)
print(json.dumps([len(heard), radio.dropped]))"""
    assert micropython(BLE + script, tmp_path) == [63, 37]


def test_a_radio_that_goes_silent_stops_or_fails_is_restarted(tmp_path):
    script = """
driver.deliver(1, b"abcdef", -60, b"")
states = [poll(20_000), poll(49_000)]
driver.scanning = False
states.append(poll(50_000))
driver._handler(6, ())
states.append(poll(50_005))
driver.broken = True
states += [poll(81_000), poll(81_005)]
driver.broken = False
states.append(poll(83_000))
print(json.dumps(states))"""
    working, broken = [True, False], [False, True]
    expected = [[0, *working], [0, *working], [1, *working], [2, *working], [3, *broken], [3, *broken], [4, *working]]
    assert micropython(BLE + script, tmp_path) == expected


def test_an_irk_follows_a_rotating_address_in_a_crowd_with_bounded_memory(tmp_path):
    script = f"""
import gc, json, random
from rayfix_firmware.radio.listener import Listener
from rayfix_firmware.radio.roster import Roster, encode_roster
listener = Listener()
listener.follow(Roster(encode_roster([(3, b"\\x05" + bytes(16)), (7, b"\\x05" + {IRK!r})])))
random.seed(1)
used = []
for _ in range(3):
    for _ in range(1024):
        listener.hear_advertisement(b"\\x55" + bytes(random.getrandbits(8) for _ in range(5)), 1, b"", -50, 0)
    listener.hear_advertisement({ROTATING_ADDRESS!r}, 1, b"", -61, 0)
    listener.hear_advertisement({ROTATING_ADDRESS!r}, 0, b"", -62, 0)
    gc.collect()
    used.append(gc.mem_alloc())
print(json.dumps([list(listener.outbox.take(0, None, 100)), used[2] - used[0]]))"""
    records, growth = micropython(script, tmp_path)
    assert records == [7, 0, 61, 0] * 3 and growth < 4096


def test_wifi_says_why_it_cannot_join_and_rejoins_when_lost_or_useless(tmp_path):
    script = """
import json, network
from rayfix_firmware.radio.wifi import Station
now_ms, in_use = 0, True
station = Station("home", "password", True, lambda: in_use)
def run(seconds, networks):
    global now_ms
    with open("wifi.json", "w") as file:
        json.dump({"networks": networks}, file)
    network.WLAN.calls.clear()
    for now_ms in range(now_ms, now_ms + 1000 * seconds, 250):
        station.poll(now_ms)
    return [station.state, network.WLAN.calls.count(("connect", "home")), ("active", False) in network.WLAN.calls]
good = {"home": "password"}
states = [run(20, {}), run(35, {"home": "other"}), run(20, good), run(600, good)]
network.WLAN._status = network.STAT_IDLE
states.append(run(2, good))
in_use = False
states.append(run(310, good))
print(json.dumps(states))"""
    assert micropython(script, tmp_path) == [
        ["not-found", 2, False],
        ["wrong-password", 2, True],
        ["connected", 1, False],
        ["connected", 0, False],
        ["connected", 1, False],
        ["connected", 1, False],
    ]


def test_espnow_serves_more_readers_than_it_has_peers_and_follows_a_new_gateway(tmp_path):
    script = """
import network
gateway = espnow_link.EspNowLink(11, True)
readers = [espnow_link.EspNowLink(11, False) for _ in range(25)]
answered = 0
for gateway in (gateway, espnow_link.EspNowLink(11, True)):
    for number, reader in enumerate(readers):
        reader.send(bytes([number]) * 250, gateway._espnow.mac)
        packet, sender = gateway.receive()
        gateway.send(packet[:5], sender)
        answered += drain(reader)[-1] == packet[:5].hex()
        drain(gateway)
for number, reader in enumerate(readers[:12]):
    reader.send(bytes([number]) * 250, None)
print(json.dumps([answered, [packet[:2] for packet in drain(gateway)], network.WLAN.calls[1]]))"""
    answered, burst, setting = micropython(PAIR + script, tmp_path)
    assert answered == 50 and burst == [f"{n:02x}" for n in range(12)] and setting == ["config", {"channel": 11}]


def test_espnow_recovers_when_its_driver_loses_its_place(tmp_path):
    script = """
gateway, reader = espnow_link.EspNowLink(1, True), espnow_link.EspNowLink(1, False)
got = []
for _ in range(2):
    reader.send(b"up", gateway._espnow.mac)
    gateway.send(b"down", None)
    got.append(drain(gateway) + drain(reader))
    gateway._espnow.is_out_of_step = reader._espnow.is_out_of_step = True
    got.append(drain(gateway) + drain(reader))
print(json.dumps(got))"""
    assert micropython(PAIR + script, tmp_path) == [[b"up".hex(), b"down".hex()], ["", ""]] * 2


def test_an_esp32s_unnamed_wifi_errors_are_outlasted(tmp_path):
    (tmp_path / "wifi.json").write_text(json.dumps({"networks": {"home": "password"}, "points": {}}))
    script = """
import json, network
from rayfix_firmware.radio.wifi import AccessPointRadio, Station
class Listener:
    ready = True
station, radio = Station("home", "password", False, lambda: True), AccessPointRadio()
for now_ms in range(0, 20_000, 500):
    network.WLAN.failure = RuntimeError("Wifi Unknown Error 0x0101") if now_ms == 0 else None
    station.poll(now_ms)
    radio.poll(now_ms, Listener())
print(json.dumps([station.state, radio.dropped]))"""
    assert micropython(script, tmp_path) == ["connected", 1]


def test_an_esp32_lets_wifi_sleep_again_before_it_starts_bluetooth(tmp_path):
    script = """
import json, network
from rayfix_firmware.radio import ble, radios
class sys:
    platform = "esp32"
ble.sys, wlan = sys, network.WLAN(network.STA_IF)
radios.radio({"kind": "ble", "scan_percent": 100})
wlan.active(True)
radios.radio({"kind": "ble", "scan_percent": 100})
print(json.dumps(wlan.calls == [("active", True), ("config", {"pm": wlan.PM_PERFORMANCE})]))"""
    assert micropython(script, tmp_path)


@pytest.mark.parametrize("is_slow_to_leave", [False, True])
def test_an_esp32_that_is_stuck_on_a_wrong_password_takes_any_new_role(tmp_path, is_slow_to_leave):
    (tmp_path / "wifi.json").write_text(json.dumps({"networks": {"home": "right"}}))
    script = f"""
import json, network
from rayfix_firmware.radio import ble, espnow_link, wifi
class sys:
    platform = "esp32"
ble.sys = wifi.sys = sys
network.WLAN.is_esp32, network.WLAN.is_slow_to_leave = True, {is_slow_to_leave}
wlan = wifi.station_interface()
def join(password):
    station = wifi.Station("home", password, True, lambda: True)
    station.poll(0)
    station.poll(500)
    return station
def after_a_wrong_password(start):
    join("wrong")
    assert wlan.status() == network.STAT_CONNECTING
    wlan.calls.clear()
    start()
    return [call[1] for call in wlan.calls if call[0] == "config"]
settings = [after_a_wrong_password(start) for start in (ble.bluetooth_driver, lambda: espnow_link.EspNowLink(6, False))]
join("wrong")
state = join("right").state
join("wrong").close()
print(json.dumps([settings, state, wlan.status() == network.STAT_IDLE]))"""
    assert micropython(script, tmp_path) == [[[{"pm": 0xA11142}], [{"channel": 6}]], "connected", True]


def test_scanning_takes_its_share_of_the_time_and_lets_wifi_join_first(tmp_path):
    script = """
import bluetooth, json, network
from rayfix_firmware.radio import hardware, radios
bluetooth.BLE.threaded = False
config = {"wifi": {"ssid": "home", "password": "right"}, "radio": {"kind": "ble", "scan_percent": 30}}
station = hardware.station(config, lambda: True)
radio = radios.radio(config["radio"], station)
def scanning_at(now_ms, networks):
    with open("wifi.json", "w") as file:
        json.dump({"networks": networks}, file)
    station.poll(now_ms)
    radio.poll(now_ms, None)
    return radio._ble.scanning
states = [scanning_at(now_ms, {"home": "right"}) for now_ms in (0, 500)]
network.WLAN._status = network.STAT_IDLE
states += [scanning_at(now_ms, {}) for now_ms in (1000, 15_000, 16_000)]
print(json.dumps([states, radio._ble.calls[-1], radio.restarts]))"""
    states, scan, restarts = micropython(script, tmp_path)
    assert states == [False, True, False, False, True]
    assert (scan, restarts) == (["gap_scan", 0, 100_000, 30_000, False], 0)


def test_a_uart_link_finds_its_packets_after_noise(tmp_path):
    script = """
uart = Uart()
link = uart_link.UartLink(uart)
uart.write(bytes(range(128, 256)) * 6 + b"\\n")
link.send(bytes(range(250)), None)
link.send(b"\\n\\r\\x03", None)
print(json.dumps(drain(link) + drain(link)))"""
    assert [packet for packet in micropython(PAIR + script, tmp_path) if packet] == [bytes(range(250)).hex(), "0a0d03"]


def test_an_xbee_reader_hears_listed_tags_and_explains_frames_without_rssi(tmp_path):
    frames = [b"\x81\x12\x34\x40\x00hi", b"\x81\x99\x99\x41\x00hi"]
    script = f"""
from rayfix_firmware.radio.listener import Listener
from rayfix_firmware.radio.roster import Roster, encode_roster
from rayfix_firmware.radio.xbee import XBeeRadio
uart, listener = Uart(), Listener()
listener.follow(Roster(encode_roster([(2, b"\\x04\\x12\\x34")])))
radio = XBeeRadio(uart, False)
faults = []
for data in ({xbee_frame(bytes([0x90, *range(14)]))!r}, {b"".join(map(xbee_frame, frames))!r}):
    uart.write(data)
    radio.poll(0, listener)
    faults.append(radio.fault)
print(json.dumps([list(listener.outbox.take(0, None, 100)), faults]))"""
    records, faults = micropython(PAIR + script, tmp_path)
    assert records == [2, 0, 64, 0] and "AO=2" in faults[0] and faults[1] == ""


def test_a_scan_is_timed_from_its_end_and_followed_by_a_pause(tmp_path):
    (tmp_path / "wifi.json").write_text(json.dumps({"points": {"a42bb0000001": -55}}))
    script = """
import json
from rayfix_firmware.radio.wifi import AccessPointRadio
heard = []
class Listener:
    ready = True
    def hear(self, identity, rssi, at_ms):
        heard.append([identity.hex(), rssi, at_ms])
radio = AccessPointRadio()
for now_ms in (0, 2500, 2505, 3000, 3500, 6000):
    radio.poll(now_ms, Listener())
print(json.dumps(heard))"""
    assert micropython(script, tmp_path) == [["06a42bb0000001", -55, 2500], ["06a42bb0000001", -55, 6000]]
