"""Which serial ports to call: those that were named, or else that of the one board which is plugged in."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from serial.tools.list_ports import comports

from rayfix.device.ports import board_ports, device_of
from rayfix.log.history import History
from rayfix.sources import SourceOptions


class GatewayPorts:
    def __init__(self, source: SourceOptions, history: History) -> None:
        self._named, self._history = source.ports, history
        self._may_search = not (source.ports or source.on_host or source.no_board)
        self._found: list[str] = []
        self._not_gateways: set[str] = set()
        self._awaited = set(source.ports)
        """Named ports that haven't been seen since the start, or since the last error."""

    def known(self) -> list[str]:
        return list(self._named or self._found)

    def choose(self, search_again: bool) -> Sequence[str]:
        """A named port that is missing doesn't hold up the others. Once it is running, it waits by itself."""
        self._awaited = {port for port in self._awaited if not _is_plugged_in(port)}
        if self._may_search and (search_again or not self._found):
            plugged = board_ports()
            self._not_gateways &= set(plugged)
            self._found = plugged if len(plugged) == 1 else []
        return [port for port in self._named if port not in self._awaited] or self.known()

    def why_none(self) -> str:
        if len(board_ports()) > 1:
            return "Several boards are plugged in: name the gateway's with --port."
        return "No gateway is plugged in. Plug one in, or start the server with --port, --on-host or --mqtt."

    def missing_gateways(self, are_all_missing: bool) -> list[str]:
        """With no port named, a gateway is missed only if the log shows that there has been one."""
        if are_all_missing:
            return gateway_names(self._named) or self._history.last_gateway()
        return gateway_names(self._awaited)

    def note_error(self) -> None:
        self._awaited = set(self._named)

    def note_no_answer(self) -> None:
        """Calling a board restarts it, so one that has never been the gateway is left alone until it is replugged."""
        self._not_gateways |= set(self._found) - set(self._history.last_gateway())

    def note_flashed(self, ports: Iterable[str]) -> None:
        self._not_gateways -= set(ports)

    def is_left_alone(self) -> bool:
        return not self._not_gateways.isdisjoint(self._found)


def gateway_names(ports: Iterable[str]) -> list[str]:
    return [port.partition("?")[0] for port in ports]


def _is_plugged_in(port: str) -> bool:
    device = device_of(port)
    return Path(device).exists() or any(device_of(listed.device) == device for listed in comports())
