"""The program of a beacon tag: it advertises one iBeacon identity."""

import gc
import time

from rayfix_firmware.radio.ble import bluetooth_driver
from rayfix_firmware.radio.console import print_summary
from rayfix_firmware.radio.identity import ibeacon_advertisement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

INTERVAL_US = 250_000
PASS_MS = 500


def main(bundle: "dict[str, Any]", feed_watchdog: "Callable[[], None]") -> None:
    config = bundle["radio"]
    ble = bluetooth_driver()
    ble.active(True)
    try:
        ble.gap_advertise(INTERVAL_US, ibeacon_advertisement(bytes.fromhex(config["identity"])), connectable=False)
        while True:
            feed_watchdog()
            gc.collect()
            summary = {"name": config["name"], "firmware": config["firmware"], "advertising": True}
            print_summary(dict(summary, free=gc.mem_free()))
            time.sleep_ms(PASS_MS)
    finally:
        ble.active(False)
