"""The parts of a board's radio configuration, as rayfix_firmware.radio.hardware reads them."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from rayfix.errors import RayfixError
from rayfix.site.network import Network
from rayfix.site.secrets import Secrets

Prompt = Callable[[str, bool], str]
"""Asks the user a question; the answer is typed unseen if the second argument is true."""

LOOPBACK = "127.0.0.1"
VIRTUAL_BOARD = "unix"
WIRELESS_BOARDS = ("picow", "pico2w", "esp32", "esp32s3", "esp32c3", VIRTUAL_BOARD)
ESP32_BOARDS = ("esp32", "esp32s3", "esp32c3")
CYW43_BOARDS = ("picow", "pico2w")
SHARED_SCAN_PERCENT = 50
"""Espressif's chips find time for Wi-Fi within a continuous scan, and nothing says that a Pico W's does."""
_PICO_UARTS = {0: "{id = 0, tx = 0, rx = 1}", 1: "{id = 1, tx = 4, rx = 5}"}
FREE_UARTS = {
    **dict.fromkeys(("pico", "picow", "pico2", "pico2w"), _PICO_UARTS),
    "esp32": {1: _PICO_UARTS[1], 2: "{id = 2, tx = 25, rx = 26}"},
    "esp32s3": {1: _PICO_UARTS[1], 2: "{id = 2, tx = 17, rx = 18}"},
    "esp32c3": {1: _PICO_UARTS[1]},
}
"""Each with a setting that suits it. An ESP32's UART 0 is its REPL."""
LAST_CHANNEL = 11
ROUTE_MS = 5_000
WIFI_ROUTE_MS = 30_000
"""How long a member that has an old route and a new one tries each, without Wi-Fi and with it."""


def longest_route_ms(board: str) -> int:
    return WIFI_ROUTE_MS if board in WIRELESS_BOARDS and board != VIRTUAL_BOARD else ROUTE_MS


def udp_port(network: Network, key: bytes) -> int:
    """Unless one is set, each site has a port of its own, so that neighbours don't hear each other's calls."""
    return network.port or 20_000 + int.from_bytes(hashlib.sha256(b"port" + key).digest()[:4]) % 10_000


def member_link(kind: str, network: Network, key: bytes, board: str) -> dict[str, Any]:
    if kind == "uart":
        return {"kind": kind, **network.uart.model_dump()}
    _check_link(kind, network, board)
    if kind == "espnow":
        return {"kind": kind, "channel": network.channel, "is_gateway": False}
    discovery = LOOPBACK if board == VIRTUAL_BOARD else network.discovery
    return {"kind": kind, "host": _own_host(network, board), "port": 0, "gateway": [discovery, udp_port(network, key)]}


def gateway_links(network: Network, key: bytes, board: str) -> list[dict[str, Any]]:
    uarts = network.gateway_uarts or ((network.uart,) if network.link == "uart" else ())
    links = [{"kind": "uart", **uart.model_dump()} for uart in uarts]
    if network.link == "espnow":
        _check_link("espnow", network, board)
        links.append({"kind": "espnow", "channel": network.channel, "is_gateway": True})
    elif network.link == "udp" and board in WIRELESS_BOARDS:
        links.append({"kind": "udp", "host": _own_host(network, board), "port": udp_port(network, key)})
    return links


def radio(kind: str, network: Network, board: str, links: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    if kind == "xbee":
        return {"kind": kind, **network.xbee.model_dump()}
    check_radio(kind, board)
    if kind == "wifi":
        return {"kind": kind}
    shares_chip = board in CYW43_BOARDS and any(link["kind"] == "udp" for link in links)
    return {"kind": kind, "scan_percent": network.scan_percent or (SHARED_SCAN_PERCENT if shares_chip else 100)}


def check_radio(kind: str, board: str) -> None:
    if kind != "xbee" and board not in WIRELESS_BOARDS:
        raise RayfixError(f"a {board} has no radio of its own: use a Pico W or an ESP32, or an XBee with --radio xbee")


def check_uarts(parts: list[dict[str, Any]], board: str) -> None:
    uarts = [part for part in parts if part["kind"] in ("uart", "xbee")]
    if uarts and board == VIRTUAL_BOARD:
        raise RayfixError("the virtual board has no UART: use a real board, or UDP and Bluetooth")
    free = FREE_UARTS.get(board, {})
    choices = f"its free UARTs are {' and '.join(free.values())}"
    for uart in uarts:
        if uart["id"] not in free:
            raise RayfixError(f"site.toml, [network]: the {board} can't use UART {uart['id']}: {choices}")
    pins = [uart[pin] for uart in uarts for pin in ("tx", "rx")]
    if len({uart["id"] for uart in uarts}) < len(uarts) or len(set(pins)) < len(pins):
        step = "give uart, gateway_uarts and xbee each their own" if len(uarts) <= len(free) else "use fewer"
        raise RayfixError(f"site.toml, [network]: the {board} would use one UART or pin twice: {step}; {choices}")


def wifi(store: Secrets, ask: Prompt | None) -> dict[str, str]:
    """Return the network's name and password, asking for them only if they aren't stored."""
    ssid, password = store.get("wifi", "ssid"), store.get("wifi", "password")
    is_new = ssid is None or password is None
    if ssid is None or password is None:
        if ask is None:
            raise RayfixError(
                f"the Wi-Fi details aren't known: run `rayfix flash` once in a terminal, or add them to {store.path} "
                'as [wifi], ssid = "...", password = "..."'
            )
        ssid = ssid or ask("Wi-Fi network (2.4 GHz)", False)
        password = ask("Wi-Fi password (none for an open network)", True)
    place = "" if is_new else f"{store.path}: "
    if not 1 <= len(ssid.encode()) <= 32:
        raise RayfixError(f"{place}a Wi-Fi network's name has 1 to 32 bytes: give it again")
    if password and not 8 <= len(password.encode()) <= 64:
        raise RayfixError(f"{place}a Wi-Fi password has 8 to 64 characters: give it again")
    store.set("wifi", "ssid", ssid)
    store.set("wifi", "password", password)
    return {"ssid": ssid, "password": password}


def _check_link(kind: str, network: Network, board: str) -> None:
    if kind == "espnow" and network.channel > LAST_CHANNEL:
        raise RayfixError(
            f"an ESP32 that has joined no network keeps to channels 1 to {LAST_CHANNEL}: correct channel in "
            "site.toml's [network]"
        )
    if kind == "espnow" and board not in ESP32_BOARDS:
        raise RayfixError(f'ESP-NOW needs an ESP32, and this is a {board}: set link = "udp" in site.toml\'s [network]')
    if board not in WIRELESS_BOARDS:
        raise RayfixError(f"a {board} has no Wi-Fi: use a Pico W or an ESP32, or wire it up and add --link uart")


def _own_host(network: Network, board: str) -> str:
    """A virtual board, or a site whose readers call on loopback, is never open to the network."""
    return LOOPBACK if board == VIRTUAL_BOARD or network.discovery.startswith("127.") else "0.0.0.0"
