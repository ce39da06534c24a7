"""Builds a board's radio and its reporter from their configuration. A gateway that has no radio never loads this."""

import gc

from rayfix_firmware.radio import keys
from rayfix_firmware.radio.hardware import uart
from rayfix_firmware.radio.reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rayfix_firmware.radio.links import Link
    from rayfix_firmware.radio.listener import Listener
    from rayfix_firmware.radio.reporter import Radio
    from rayfix_firmware.radio.wifi import Station


class MissingRadio:
    """Stands in for a driver that this MicroPython lacks, so that the gateway can be told why."""

    def __init__(self, error: ImportError) -> None:
        self.fault = f"this board's MicroPython has {error}"
        self.dropped = 0
        self.restarts = 0

    def poll(self, now_ms: int, listener: "Listener") -> None:
        pass

    def close(self) -> None:
        pass


def radio(settings: "dict[str, Any]", station: "Station | None" = None) -> "Radio":
    try:
        if settings["kind"] == "ble":
            from rayfix_firmware.radio.ble import BleRadio, bluetooth_driver

            return BleRadio(bluetooth_driver(), settings["scan_percent"], station.is_on_first_try if station else None)
        if settings["kind"] == "wifi":
            from rayfix_firmware.radio.wifi import AccessPointRadio

            return AccessPointRadio()
        from rayfix_firmware.radio.xbee import XBeeRadio

        return XBeeRadio(uart(settings), settings["api_mode"] == 2)
    except ImportError as error:
        return MissingRadio(error)


def reporter(config: "dict[str, Any]", uplink: "Link", station: "Station | None" = None) -> Reporter:
    import machine

    serial_number = machine.unique_id() if hasattr(machine, "unique_id") else b""
    reset_cause = machine.reset_cause() if hasattr(machine, "reset_cause") else 0
    by_watchdog = reset_cause == getattr(machine, "WDT_RESET", -1)
    firmware = config["firmware"]

    def vitals() -> tuple[bool, int, str]:
        gc.collect()
        return by_watchdog, gc.mem_free(), firmware

    key = keys.key_of(bytes.fromhex(config["member_key"]))
    board = bytes.fromhex(config["flashed"]) + serial_number
    return Reporter(radio(config["radio"], station), uplink, key, config["role"], config["name"], board, vitals)
