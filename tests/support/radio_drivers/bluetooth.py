"""Stands in for MicroPython's Bluetooth driver. It hears the lines added to the file `air`, as interrupts."""

import _thread
import time

import micropython


class BLE:
    threaded = True

    def __init__(self):
        self.calls = []
        self.broken = False
        self.scanning = False
        self._active = False
        self._handler = None
        self._air = None

    def active(self, on):
        self.calls.append(("active", on))
        if on and self.broken:
            raise OSError(110)
        was_scanning, self.scanning, self._active = self.scanning, False, on
        if was_scanning:
            self._handler(6, ())  # NimBLE does this, and BTstack doesn't

    def irq(self, handler):
        self._handler = handler

    def gap_scan(self, duration_ms, interval_us=1280000, window_us=11250, active=False):
        if not self._active:
            raise OSError(19)
        self.calls.append(("gap_scan", duration_ms, interval_us, window_us, active))
        self.scanning = duration_ms is not None
        if self.threaded and self._air is None:
            self._air = open("air", "a+")  # noqa: SIM115
            self._air.seek(0, 2)
            _thread.start_new_thread(self._tick, ())

    def gap_advertise(self, interval_us, adv_data=None, *, resp_data=None, connectable=True):
        if not self._active or len(adv_data) > 31:
            raise OSError(19)
        with open("advertised", "w") as file:
            file.write(adv_data.hex())

    def deliver(self, address_type, address, rssi, payload):
        """As in the real driver, the views are valid only during the call."""
        address, payload = bytearray(address), bytearray(payload)
        if self.scanning:
            self._handler(5, (address_type, memoryview(address), 3, rssi, memoryview(payload)))
        address[:] = bytes(6)
        payload[:] = bytes(len(payload))

    def _tick(self):
        while True:
            time.sleep_ms(50)
            try:  # noqa: SIM105
                micropython.schedule(self._listen, None)
            except RuntimeError:
                pass

    def _listen(self, _):
        for line in self._air.read().splitlines():
            address_type, address, rssi, payload = line.split(",")
            self.deliver(int(address_type), bytes.fromhex(address), int(rssi), bytes.fromhex(payload))
