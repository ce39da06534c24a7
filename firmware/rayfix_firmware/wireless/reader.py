"""The program of a reader, and of a tag that reports the access points it scans."""

import binascii
import time

from rayfix_firmware.wireless import hardware
from rayfix_firmware.wireless.console import print_summary
from rayfix_firmware.wireless.ticks import Timer, read_clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PASS_MS = 5
PRINT_MS = 1000


def main(bundle: "dict[str, Any]", feed_watchdog: "Callable[[], None]") -> None:
    config = bundle["radio"]
    parts: list[Any] = []
    station = None
    if "wifi" in config:
        station = hardware.station(config, lambda: parts[-1].is_joined())
        parts.append(station)
    parts.append(hardware.reporter(config, hardware.link(config["links"][0]), station))
    printing = Timer()
    try:
        while True:
            feed_watchdog()
            for part in parts:
                part.poll(read_clock())
            if printing.every(read_clock(), PRINT_MS):
                print_summary(_summary(config, parts))
            time.sleep_ms(PASS_MS)
    finally:
        for part in parts:
            part.close()


def _summary(config: "dict[str, Any]", parts: "list[Any]") -> dict[str, object]:
    summary = {"name": config["name"], "firmware": config["firmware"], "link": config["links"][0]["kind"]}
    for part in parts:
        summary.update(part.summary())
    summary.update(hardware.chip_facts())
    summary["status"] = binascii.b2a_base64(parts[-1].status()).decode().strip()
    summary["sent"] = parts[-1].uplink.counter
    return summary
