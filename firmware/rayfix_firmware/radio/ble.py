"""Continuous BLE scanning on the raw interrupt. The handler only copies into a fixed ring."""

import struct
import sys

from rayfix_firmware.radio.ticks import TICKS_MASK, Timer, read_clock, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from bluetooth import BLE

    from rayfix_firmware.radio.listener import Listener

SILENT_MS = 30_000  # scanning has been known to stop without a word
RETRY_MS = 2_000
RING_SLOTS = 64

_SCAN_RESULT = 5
_SCAN_DONE = 6
_INTERVAL_US = 100_000  # Espressif asks for less than 160 ms beside Wi-Fi
_ADVERTISE_US = 2_000_000
_SLOT = "<IBb6sB31s"  # time, address type, rssi, address, payload length, payload
_SLOT_BYTES = struct.calcsize(_SLOT)


def bluetooth_driver() -> "BLE":
    import bluetooth

    if sys.platform == "esp32":
        # It can abort if Bluetooth starts while Wi-Fi never sleeps, which the role that it had before may have set.
        import network
        from rayfix_firmware.radio.wifi import configure

        wlan = network.WLAN(network.STA_IF)
        if wlan.active():
            try:
                configure(wlan, pm=wlan.PM_PERFORMANCE)
            except (OSError, RuntimeError):  # the mode is set before the step that fails
                pass
    return bluetooth.BLE()


class BleRadio:
    """Listens for `scan_percent` of the time, but not while `must_wait`: Wi-Fi joins through the same antenna."""

    def __init__(self, ble: "BLE", scan_percent: int = 100, must_wait: "Callable[[], bool] | None" = None) -> None:
        self._ble = ble
        self._window_us = _INTERVAL_US // 100 * scan_percent
        self._must_wait = must_wait
        self._ring = bytearray(RING_SLOTS * _SLOT_BYTES)
        self._head = 0  # written only by the interrupt
        self._tail = 0  # written only by poll
        self._restart = Timer()
        self._scanning = False
        self.advertisement = b""  # what to send, if anything
        self.fault = ""
        self.dropped = 0
        self.restarts = 0
        self._is_restart = False

    def _interrupt(self, event: int, data: "Any") -> None:
        # No allocation here: one MemoryError, and MicroPython would remove the handler.
        if event == _SCAN_RESULT:
            following = (self._head + 1) % RING_SLOTS
            if following == self._tail:
                self.dropped = (self.dropped + 1) & TICKS_MASK
                return
            address_type, address, _, rssi_dbm, payload = data
            now_ms = read_clock()
            at = self._head * _SLOT_BYTES
            struct.pack_into(_SLOT, self._ring, at, now_ms, address_type, rssi_dbm, address, len(payload), payload)
            self._head = following
        elif event == _SCAN_DONE:
            self._scanning = False

    def poll(self, now_ms: int, listener: "Listener") -> None:
        head = self._head
        drained_ms = read_clock()  # later than any slot up to head, which now_ms may not be
        if head != self._tail and self._scanning:
            self._restart.start(now_ms, SILENT_MS)
        while self._tail != head:
            slot = struct.unpack_from(_SLOT, self._ring, self._tail * _SLOT_BYTES)
            self._tail = (self._tail + 1) % RING_SLOTS
            at_ms, address_type, rssi_dbm, address, length, payload = slot
            heard_ms = now_ms - since(drained_ms, at_ms)
            listener.hear_advertisement(address, address_type & 1, payload[:length], rssi_dbm, heard_ms)
        if self._must_wait and self._must_wait():
            if self._scanning:
                self._pause()
        elif self._restart.due(now_ms) or not (self._scanning or self.fault):
            self._start(now_ms)

    def _pause(self) -> None:
        self._scanning = False
        self._is_restart = False
        try:
            self._ble.gap_scan(None)  # type: ignore[arg-type]
        except OSError:  # it had stopped already
            pass

    def _start(self, now_ms: int) -> None:
        self.restarts += self._is_restart
        self._is_restart = True
        try:
            self._ble.active(False)
            self._ble.active(True)
            self._ble.irq(self._interrupt)
            self._advertise()
            self._ble.gap_scan(0, _INTERVAL_US, self._window_us, False)
        except OSError as error:
            self._scanning = False
            self.fault = f"Bluetooth doesn't start: {error}"
            self._restart.start(now_ms, RETRY_MS)
        else:
            self._scanning = True
            self.fault = ""
            self._restart.start(now_ms, SILENT_MS)

    def _advertise(self) -> None:
        try:
            if self.advertisement:
                self._ble.gap_advertise(_ADVERTISE_US, self.advertisement, connectable=False)
        except OSError:  # tags matter more than links
            pass

    def close(self) -> None:
        self._ble.active(False)
