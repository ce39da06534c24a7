"""Wi-Fi: staying on the site's network, and scanning access points for a tag that is located by them."""

import sys

import network
from rayfix_firmware.radio.identity import ACCESS_POINT
from rayfix_firmware.radio.ticks import Timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rayfix_firmware.radio.listener import Listener

JOIN_MS = 15_000
CHECK_MS = 500
IDLE_MS = 300_000  # a connection can say that it is up and carry nothing
SCAN_PAUSE_MS = 1_000
_TRIES_BEFORE_RESET = 4
_DRIVER_ERRORS = OSError, RuntimeError  # an ESP32 raises the second for each error that MicroPython has no words for


def station_interface() -> "network.WLAN":
    wlan = network.WLAN(network.STA_IF)
    wlan.active(True)
    return wlan


def leave(wlan: "network.WLAN") -> None:
    """An ESP32's driver otherwise tries its last network for ever, even through a soft reset."""
    try:
        wlan.disconnect()
    except _DRIVER_ERRORS:
        pass


def configure(wlan: "network.WLAN", **settings: "Any") -> None:
    """Leave any network, and change settings. An ESP32 refuses them until it has quite stopped joining."""
    leave(wlan)
    try:
        wlan.config(**settings)
    except _DRIVER_ERRORS:
        wlan.active(False)
        wlan.active(True)
        wlan.config(**settings)


class Station:
    """Joins the network without blocking, and again whenever it is lost."""

    def __init__(self, ssid: str, password: str, beside_bluetooth: bool, in_use: "Callable[[], bool]") -> None:
        self._ssid = ssid
        self._password = password
        self._in_use = in_use
        self._wlan = wlan = station_interface()
        # Power saving delays and loses packets, but an ESP32 aborts without it while Bluetooth is on.
        self._power_mode = wlan.PM_PERFORMANCE if beside_bluetooth and sys.platform == "esp32" else wlan.PM_NONE
        self._check = Timer()
        self._attempt = Timer()
        self._idle = Timer()
        self._tries = 0
        self.state = "joining"

    def poll(self, now_ms: int) -> None:
        if not self._check.every(now_ms, CHECK_MS):
            return
        if self._in_use() or self.state != "connected":
            self._idle.start(now_ms, IDLE_MS)
        # The driver outlives a soft reset, so a connection that we didn't ask for may be to another network.
        asked_for = self._tries or self.state == "connected"
        if asked_for and self._wlan.isconnected() and not self._idle.due(now_ms):
            self.state, self._tries = "connected", 0
            self._attempt.start(now_ms, 0)
            return
        self.state = self._failure() if self._tries else "joining"
        if self._attempt.every(now_ms, JOIN_MS):
            self._join()

    def summary(self) -> dict[str, object]:
        return {"wifi": self.state, "address": self._wlan.ifconfig()[0]}

    def is_on_first_try(self) -> bool:
        return self.state != "connected" and self._tries <= 1

    def close(self) -> None:
        leave(self._wlan)

    def _failure(self) -> str:
        status = self._wlan.status()
        if status == network.STAT_WRONG_PASSWORD:
            return "wrong-password"
        if status == network.STAT_NO_AP_FOUND:
            return "not-found"
        return self.state  # the last known cause outlives the next attempt

    def _join(self) -> None:
        self._tries += 1
        try:
            if self._tries % _TRIES_BEFORE_RESET == 0:
                self._wlan.active(False)
                self._wlan.active(True)
            configure(self._wlan, pm=self._power_mode)
            self._wlan.connect(self._ssid, self._password)
        except _DRIVER_ERRORS:
            pass  # the driver is busy; the next attempt follows


class AccessPointRadio:
    """A scan blocks for seconds, so each is followed by a pause in which its readings are dealt with."""

    def __init__(self) -> None:
        self._wlan = station_interface()
        self._pause = Timer()
        self._found: list[tuple[bytes, int]] | None = None
        self.fault = ""
        self.dropped = 0
        self.restarts = 0

    def poll(self, now_ms: int, listener: "Listener") -> None:
        if self._found is not None:  # handed over a pass later, when now_ms is the end of the scan
            for bssid, rssi_dbm in self._found:
                listener.hear(ACCESS_POINT + bssid, rssi_dbm, now_ms)
            self._found = None
            self._pause.start(now_ms, SCAN_PAUSE_MS)
        elif listener.ready and self._pause.due(now_ms):
            try:
                self._found = [(point[1], point[3]) for point in self._wlan.scan()]
            except _DRIVER_ERRORS:  # refused while the station is joining
                self._found = []
                self.dropped += 1

    def close(self) -> None:
        pass
