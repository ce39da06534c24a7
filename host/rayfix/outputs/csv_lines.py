"""What `monitor` prints when piped: fixes as CSV or, from gateways with no model, readings."""

from collections.abc import Callable
from typing import TextIO

from rayfix.fixes import write_fixes
from rayfix.live.interfaces import Output
from rayfix.log.exporting import write_readings
from rayfix.records import Fix, Reading, Record, Run


class CsvLines(Output):
    """Unless a model runs on the host, the first gateway to speak decides which of the two it prints."""

    name = "Standard output"

    def __init__(self, stream: TextIO, is_on_host: bool, after_write: Callable[[], None]) -> None:
        self._stream, self._is_on_host, self._after_write = stream, is_on_host, after_write
        self.takes_readings = not is_on_host
        self._shown: type | None = None

    def write(self, records: list[Record]) -> None:
        is_first = self._shown is None
        if is_first:
            first = next((record for record in records if isinstance(record, Run | Fix)), None)
            if first is None:
                return
            self._shown = Reading if isinstance(first, Run) and not (first.model or self._is_on_host) else Fix
        if self._shown is Fix:
            write_fixes([record for record in records if isinstance(record, Fix)], self._stream, is_first)
        else:
            write_readings([record for record in records if isinstance(record, Reading)], self._stream, is_first)
        self._stream.flush()
        self._after_write()
