"""How strongly a reader hears the site's other readers. A gateway never loads this."""

import struct

from rayfix_firmware.radio import packets
from rayfix_firmware.radio.ticks import Timer

REPORT_MS = 20_000
MOST = 38  # in one report: the first to be heard, which are mostly the nearest
PER_BATCH = 19  # as base64, with the anchor's name, they must fit one of the gateway's lines
MOST_READINGS = 255


class Neighbours:
    def __init__(self, identity: bytes) -> None:
        """A reader's identity is its site's, and then its own code."""
        self._site = identity[: -packets.CODE_BYTES]
        self._heard: dict[bytes, list[int]] = {}  # the sum of the dBm, and the count
        self._report = Timer()

    def hear(self, beacon: bytes, rssi_dbm: int) -> None:
        if not (beacon.startswith(self._site) and -127 <= rssi_dbm < 0):
            return
        code = beacon[-packets.CODE_BYTES :]
        if code not in self._heard and len(self._heard) < MOST:
            self._heard[code] = [0, 0]
        totals = self._heard.get(code)
        if totals and totals[1] < MOST_READINGS:
            totals[0] += rssi_dbm
            totals[1] += 1

    def take(self, now_ms: int) -> list[tuple[int, bytes]]:
        """Return batches of what has been heard since the last report, if one is due."""
        if not self._report.every(now_ms, REPORT_MS):
            return []
        links = [struct.pack(packets.LINK, code, *totals) for code, totals in self._heard.items()]
        self._heard.clear()
        return [(packets.LINKS, b"".join(links[at : at + PER_BATCH])) for at in range(0, len(links), PER_BATCH)]
