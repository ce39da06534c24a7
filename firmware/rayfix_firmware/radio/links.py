"""The interface of the ways that packets travel, for type checking. Each is a module, loaded only if it is used."""

from typing import Any, Protocol


class Link(Protocol):
    """It never blocks, and may lose a packet. `send(packet, None)` is addressed to whichever gateway is listening."""

    batch_readings: int
    """The most that a packet can have."""

    def receive(self) -> "tuple[bytes, Any] | None": ...
    def send(self, packet: bytes, address: "Any") -> None: ...
    def close(self) -> None: ...
