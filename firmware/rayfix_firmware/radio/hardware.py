"""Builds links and the Wi-Fi station from their configuration. Each driver is imported only where it is used."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from machine import UART

    from rayfix_firmware.radio.links import Link
    from rayfix_firmware.radio.wifi import Station

_UART_BUFFER_BYTES = 1024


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


def link(settings: "dict[str, Any]") -> "Link":
    if settings["kind"] == "udp":
        from rayfix_firmware.radio.udp_link import UdpLink

        return UdpLink(settings["host"], settings["port"], settings.get("gateway"))
    if settings["kind"] == "espnow":
        from rayfix_firmware.radio.espnow_link import EspNowLink

        return EspNowLink(settings["channel"], settings["is_gateway"])
    from rayfix_firmware.radio.uart_link import UartLink

    return UartLink(uart(settings))


def station(config: "dict[str, Any]", in_use: "Callable[[], bool]") -> "Station":
    from rayfix_firmware.radio.wifi import Station

    beside_bluetooth = "radio" in config and config["radio"]["kind"] == "ble"
    return Station(config["wifi"]["ssid"], config["wifi"]["password"], beside_bluetooth, in_use)
