import os
import threading

import pytest

from rayfix.outputs import spool
from rayfix.outputs.spool import Spool
from support.tools import eventually

LINES = [b"%0999d\n" % number for number in range(300)]


@pytest.fixture
def pipe(monkeypatch):
    monkeypatch.setattr(spool, "MOST_BYTES", 5000)
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "w") as stream:
        yield reader, stream


def test_a_lossless_one_makes_its_writer_wait_and_gives_every_line(pipe):
    reader, stream = pipe
    writer = threading.Thread(target=Spool(stream, lossless=True).writelines, args=[LINES], daemon=True)
    writer.start()
    writer.join(0.5)
    assert writer.is_alive()
    assert [reader.readline() for _ in LINES] == LINES


def test_any_other_drops_whole_lines_and_says_how_many_once_it_has_caught_up(pipe, caplog):
    reader, stream = pipe
    output, printed = Spool(stream), []
    output.writelines(LINES)
    reading = threading.Thread(target=lambda: printed.extend(reader), daemon=True)
    reading.start()
    eventually(lambda: output.report_dropped() or caplog.messages)
    stream.close()
    reading.join()
    assert set(printed) < set(LINES)
    assert caplog.messages == [f"{len(LINES) - len(printed)} lines went unprinted while the output was blocked"]
