"""Stands in for MicroPython's Wi-Fi driver, with a Pico W's status codes. The file `wifi.json` is its surroundings.

With `is_esp32` it keeps trying a wrong password, says only that it is connecting, and meanwhile refuses settings.
"""

import json
import time

STA_IF = 0
STAT_IDLE, STAT_CONNECTING, STAT_GOT_IP, STAT_NO_AP_FOUND, STAT_WRONG_PASSWORD = 0, 1, 3, -2, -3


def _surroundings():
    with open("wifi.json") as file:
        return json.load(file)


class WLAN:
    PM_NONE, PM_PERFORMANCE = 0x10, 0xA11142
    failure = None
    is_esp32 = False
    is_slow_to_leave = False
    _is_leaving = False
    calls = []  # noqa: RUF012
    _active = False
    _status = STAT_IDLE

    def __init__(self, interface):
        assert interface == STA_IF

    def active(self, on=None):
        if on is not None:
            WLAN.calls.append(("active", on))
            WLAN._active = on
            WLAN._is_leaving = WLAN._is_leaving and on
        return WLAN._active

    def config(self, **settings):
        assert WLAN._active and set(settings) <= {"pm", "channel"}
        self._refuse_while_connecting()
        WLAN.calls.append(("config", settings))

    def connect(self, ssid, key):
        assert WLAN._active
        self._refuse_while_connecting()
        WLAN.calls.append(("connect", ssid))
        if WLAN.failure:
            raise WLAN.failure
        password = _surroundings()["networks"].get(ssid)
        WLAN._status = STAT_NO_AP_FOUND if password is None else STAT_GOT_IP if password == key else STAT_WRONG_PASSWORD
        if WLAN.is_esp32 and WLAN._status == STAT_WRONG_PASSWORD:
            WLAN._status = STAT_CONNECTING

    def _refuse_while_connecting(self):
        if WLAN._status == STAT_CONNECTING or WLAN._is_leaving:
            raise OSError("Wifi Internal State Error")

    def disconnect(self):
        WLAN._is_leaving = WLAN._is_leaving or (WLAN.is_slow_to_leave and WLAN._status == STAT_CONNECTING)
        WLAN._status = STAT_IDLE

    def status(self):
        return WLAN._status

    def isconnected(self):
        return WLAN._status == STAT_GOT_IP

    def ifconfig(self):
        return ("127.0.0.1" if self.isconnected() else "0.0.0.0", "255.0.0.0", "0.0.0.0", "0.0.0.0")

    def scan(self):
        assert WLAN._active
        if WLAN.failure:
            raise WLAN.failure
        time.sleep_ms(_surroundings().get("scan_ms", 0))
        return [(b"net", bytes.fromhex(bssid), 6, rssi, 3, 1) for bssid, rssi in _surroundings()["points"].items()]
