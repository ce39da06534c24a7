"""Take each receiver's known gain off the readings that go to a model with no survey, which can't know it."""

from rayfix import limits
from rayfix.legend import Legend
from rayfix.records import Gain, Reading, Record


class Gains:
    """What a gateway echoes gets its gain back, so that logs and surveys hold what the antenna measured."""

    def __init__(self) -> None:
        self._gains_db: dict[str, int] = {}
        self._is_needed = False

    def begin(self, legend: Legend) -> None:
        self._is_needed = not legend.knows_gains

    def note(self, gain: Gain) -> None:
        self._gains_db[gain.anchor] = gain.db

    def removed(self, anchor: str, rssi_dbm: int) -> int:
        return self._shifted(anchor, rssi_dbm, -1)

    def restored(self, record: Record) -> Record:
        if self._is_needed and isinstance(record, Reading) and self._gains_db.get(record.anchor):
            return record._replace(rssi=self._shifted(record.anchor, record.rssi, 1))
        return record

    def _shifted(self, anchor: str, rssi_dbm: int, sign: int) -> int:
        if not (self._is_needed and (gain_db := self._gains_db.get(anchor))):
            return rssi_dbm
        return max(limits.WEAKEST_DBM, min(rssi_dbm + sign * gain_db, limits.STRONGEST_DBM))
