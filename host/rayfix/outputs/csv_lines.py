"""What `monitor` prints when piped: fixes as CSV or, from gateways with no model, readings."""

from typing import TextIO

from rayfix.fixes import write_fixes
from rayfix.log.exporting import write_readings
from rayfix.records import Fix, Reading, Record, Run


class PlainLines:
    """A subscriber. The first gateway to speak decides which of the two it prints."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._shown: type | None = None

    def __call__(self, records: list[Record]) -> None:
        is_first = self._shown is None
        if is_first:
            first = next((record for record in records if isinstance(record, Run | Fix)), None)
            if first is None:
                return
            self._shown = Reading if isinstance(first, Run) and first.model is None else Fix
        if self._shown is Fix:
            write_fixes([record for record in records if isinstance(record, Fix)], self._stream, is_first)
        else:
            write_readings([record for record in records if isinstance(record, Reading)], self._stream, is_first)
        self._stream.flush()
