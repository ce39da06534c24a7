"""Builds radios and links from their configuration. Each driver is imported only where it is used."""

import gc
import sys

from rayfix_firmware.wireless import links, packets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from machine import UART

    from rayfix_firmware.wireless.listener import Listener
    from rayfix_firmware.wireless.reporter import Radio, Reporter
    from rayfix_firmware.wireless.wifi import Station

_UART_BUFFER_BYTES = 1024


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


def chip_facts() -> dict[str, object]:
    """Name the chip. On an ESP32, add what is free in the system's heap, from which its radios take."""
    if sys.platform != "esp32":
        return {"platform": sys.platform}
    import esp32

    return {"platform": sys.platform, "system_free": sum(heap[1] for heap in esp32.idf_heap_info(esp32.HEAP_DATA))}


def uart(settings: "dict[str, Any]") -> "UART":
    from machine import UART, Pin

    tx, rx = Pin(settings["tx"]), Pin(settings["rx"])
    return UART(settings["id"], settings["baud"], tx=tx, rx=rx, rxbuf=_UART_BUFFER_BYTES, txbuf=_UART_BUFFER_BYTES)


def link(settings: "dict[str, Any]") -> "links.Link":
    if settings["kind"] == "udp":
        return links.UdpLink(settings["host"], settings["port"], settings.get("gateway"))
    if settings["kind"] == "espnow":
        return links.EspNowLink(settings["channel"], settings["is_gateway"])
    return links.UartLink(uart(settings))


def radio(settings: "dict[str, Any]", station: "Station | None" = None) -> "Radio":
    try:
        if settings["kind"] == "ble":
            from rayfix_firmware.wireless.ble import BleRadio, bluetooth_driver

            return BleRadio(bluetooth_driver(), settings["scan_percent"], station.is_on_first_try if station else None)
        if settings["kind"] == "wifi":
            from rayfix_firmware.wireless.wifi import AccessPointRadio

            return AccessPointRadio()
        from rayfix_firmware.wireless.xbee import XBeeRadio

        return XBeeRadio(uart(settings), settings["api_mode"] == 2)
    except ImportError as error:
        return MissingRadio(error)


def station(config: "dict[str, Any]", in_use: "Callable[[], bool]") -> "Station":
    from rayfix_firmware.wireless.wifi import Station

    beside_bluetooth = "radio" in config and config["radio"]["kind"] == "ble"
    return Station(config["wifi"]["ssid"], config["wifi"]["password"], beside_bluetooth, in_use)


def reporter(config: "dict[str, Any]", uplink: "links.Link", station: "Station | None" = None) -> "Reporter":
    import machine

    from rayfix_firmware.wireless.reporter import Reporter

    serial_number = machine.unique_id() if hasattr(machine, "unique_id") else b""
    reset_cause = machine.reset_cause() if hasattr(machine, "reset_cause") else 0
    by_watchdog = reset_cause == getattr(machine, "WDT_RESET", -1)
    firmware = config["firmware"]

    def vitals() -> tuple[bool, int, str]:
        gc.collect()
        return by_watchdog, gc.mem_free(), firmware

    key = packets.SiteKey(bytes.fromhex(config["key"]))
    board = bytes.fromhex(config["flashed"]) + serial_number
    return Reporter(radio(config["radio"], station), uplink, key, config["role"], config["name"], board, vitals)
