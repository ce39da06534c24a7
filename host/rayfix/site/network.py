"""How readers reach the gateway."""

from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rayfix.site.fields import Name, Table


class Uart(Table):
    """UART 1 on pins 4 and 5 is free on every supported board."""

    id: int = Field(default=1, ge=0, le=2)
    tx: int = Field(default=4, ge=0, le=48)
    rx: int = Field(default=5, ge=0, le=48)
    baud: int = Field(default=115_200, ge=57_600, le=1_000_000)


class XBee(Uart):
    baud: int = Field(default=9600, ge=1200, le=921_600)
    api_mode: Literal[1, 2] = 1


class Network(Table):
    link: Literal["udp", "espnow", "uart"] = "udp"
    port: int | None = Field(default=None, ge=1, le=65_535)
    """The gateway's UDP port. Without one, it follows from the site key."""
    discovery: Annotated[str, AfterValidator(lambda text: str(IPv4Address(text.strip())))] = "255.255.255.255"
    """Where readers call for the gateway."""
    channel: int = Field(default=1, ge=1, le=13)
    """ESP-NOW's Wi-Fi channel."""
    scan_percent: int | None = Field(default=None, ge=10, le=100)
    """How much of the time a reader listens for Bluetooth. Without one, it follows from the board and the link."""
    advertise: bool = True
    """Whether readers advertise, and report how strongly they hear each other."""
    uart: Uart = Uart()
    """A wired reader's end of its link."""
    gateway_uarts: tuple[Uart, ...] = Field(default=(), max_length=3)
    """The gateway's ends. With link = "uart" and none given, it has one, on the same pins as the reader's."""
    xbee: XBee = XBee()
    gateway_anchor: Name | None = None
    """The anchor that the gateway's own radio serves as. `flash --anchor` sets it, so that it outlives retraining."""
    gateway_radio: Literal["ble", "xbee"] = "ble"
