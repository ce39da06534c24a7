"""The program of a reader, and of a tag that reports the access points it scans."""

import binascii
import sys
import time

from rayfix_firmware.radio import hardware, radios
from rayfix_firmware.radio.console import print_summary
from rayfix_firmware.radio.identity import ibeacon_advertisement
from rayfix_firmware.radio.neighbours import Neighbours
from rayfix_firmware.radio.routes import Routes
from rayfix_firmware.radio.staging import Staging
from rayfix_firmware.radio.ticks import Timer, read_clock
from rayfix_firmware.radio.updater import Updater

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rayfix_firmware.radio.reporter import Reporter

PASS_MS = 5
PRINT_MS = 1000
MAIL_POLL_MS = 100
MAIL_EXPECTED_MS = 1000
"""For this long after mail, the member asks for more at each MAIL_POLL_MS. Its last answer has as long to leave."""


def main(bundle: "dict[str, Any]", feed_watchdog: "Callable[[], None]") -> None:
    """Return when an update needs a restart, which the launcher then makes."""
    config, folder = bundle["radio"], sys.path[0]
    routes = Routes(config, folder)
    updater = Updater(config, Staging(folder, routes))
    while not updater.wants_restart:
        _run(dict(config, **routes.current), routes, updater, feed_watchdog)


def _run(config: "dict[str, Any]", routes: Routes, updater: Updater, feed_watchdog: "Callable[[], None]") -> None:
    """Report by one route, until the other has its turn or an update needs a restart."""
    parts: list[Any] = []
    station = None
    if config["wifi"]:
        station = hardware.station(config, lambda: parts[-1].is_joined())
        parts.append(station)
    reporter = radios.reporter(config, hardware.link(config["links"][0]), station)
    parts.append(reporter)
    if "identity" in config:
        _join_neighbours(reporter, bytes.fromhex(config["identity"]))
    printing, expecting = Timer(), Timer()
    routes.start(read_clock())
    try:
        while not routes.has_changed(read_clock(), reporter.is_joined()):
            feed_watchdog()
            for part in parts:
                part.poll(read_clock())
            if not _answer_mail(reporter, updater, expecting) and updater.wants_restart:
                return
            if printing.every(read_clock(), PRINT_MS):
                print_summary(_summary(config, parts))
            time.sleep_ms(PASS_MS)
    finally:
        for part in parts:
            part.close()


def _join_neighbours(reporter: "Any", identity: bytes) -> None:
    """Advertise to the other readers, and listen for them."""
    reporter.radio.advertisement = ibeacon_advertisement(identity)
    reporter.listener.neighbours = Neighbours(identity)


def _answer_mail(reporter: "Reporter", updater: Updater, expecting: Timer) -> bool:
    """Return whether more is expected."""
    if reporter.mail:
        if not updater.wants_restart:
            reporter.answer = updater.answer(reporter.mail, bool(reporter.radio.fault))
            expecting.start(read_clock(), MAIL_EXPECTED_MS)
        reporter.mail = b""
    now_ms = read_clock()
    if expecting.due(now_ms):
        expecting.start(now_ms, 0)  # or it would run again when the ticks wrap
        return False
    reporter.report_within(now_ms, MAIL_POLL_MS)
    return True


def _summary(config: "dict[str, Any]", parts: "list[Any]") -> dict[str, object]:
    summary = {"name": config["name"], "firmware": config["firmware"], "link": config["links"][0]["kind"]}
    for part in parts:
        summary.update(part.summary())
    summary.update(hardware.chip_facts())
    summary["status"] = binascii.b2a_base64(parts[-1].status()).decode().strip()
    summary["sent"] = parts[-1].uplink.counter
    return summary
