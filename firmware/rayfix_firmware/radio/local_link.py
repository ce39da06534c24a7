"""Packets within a board."""

from rayfix_firmware.radio.packets import BATCH_READINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class LocalLink:
    """One end of a link within a board: a gateway's own radio reports to it as any reader does."""

    batch_readings = BATCH_READINGS
    _DEPTH = 4

    def __init__(self, other: "LocalLink | None" = None) -> None:
        self._inbox: list[bytes] = []
        self.other = other or LocalLink(self)

    def receive(self) -> "tuple[bytes, Any] | None":
        return (self._inbox.pop(0), self) if self._inbox else None

    def send(self, packet: bytes, address: "Any") -> None:
        if len(self.other._inbox) < self._DEPTH:
            self.other._inbox.append(packet)

    def close(self) -> None:
        pass
