"""Neither end of the serial line can be crashed by what arrives. FUZZ_EXAMPLES makes the run longer."""

import base64
import logging
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix.errors import RayfixError
from rayfix.gateway.decoding import Decoder
from rayfix.gateway.description import Description
from rayfix.gateway.lines import LineReader
from rayfix.gateway.link import Link, RestartedError
from rayfix.gateway.real_time import LiveSource
from rayfix.records import Fix, Reading
from rayfix_firmware import protocol
from rayfix_firmware.gateway.backlog import Backlog
from support.gateways import Cable, Clock, follow, only

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 60))

numbers = st.integers(-2, 9) | st.sampled_from([511, 512, 1024, 2**28, 2**29, 2**30, 2**64, -(2**31)])
fields = st.lists(
    numbers.map(b"%d".__mod__)
    | st.sampled_from([b"live", b"replay", b"enter", b"away", b"x" * 400, b"\xff", b"%zz", b"=", b"protocol=1"])
    | st.binary(max_size=40).map(base64.b64encode)
    | st.lists(numbers, max_size=7).map(lambda values: b",".join([b"tag", *map(b"%d".__mod__, values)])),
    max_size=15,
).map(b" ".join)


def lines(kinds):
    return st.lists(st.tuples(st.sampled_from([bytes([kind]) for kind in kinds]), fields) | st.binary(), max_size=25)


@settings(max_examples=EXAMPLES)
@given(lines(b"#sdabbtttrrrppucx?"))
def test_the_gateway_survives_any_lines_and_then_locates(model, given_lines):
    clock = Clock()
    cable = Cable(model, clock, slots=2, backlog_bytes=[1200] * 3)
    for line in given_lines:
        boot, number = cable.gateway.outbox.boot, cable.server._received
        cable.write(line + b"\n" if isinstance(line, bytes) else protocol.frame(line[0], boot, number, line[1]))
        cable.read()
    source = LiveSource(cable, clock, listed_tags=["keys"])
    clock.every(0.5, lambda: source.feed([Reading(clock.time(), "keys", "a1", -60)]))
    assert "keys" in {fix.tag for fix in only(Fix, follow(source, clock, 4))}


@settings(max_examples=EXAMPLES)
@given(lines(b"HSDKEUFFTRGVN?"))
def test_the_host_survives_any_lines(model, given_lines):
    clock = Clock()
    cable = Cable(model, clock)
    link = Link(cable, clock, lambda: None)
    link.connect()
    link.begin(b"live")
    decoder = Decoder(link, lambda period: period)
    try:
        for line in given_lines:
            if not isinstance(line, bytes):
                queue = protocol.QUEUE_OF.get(line[0])
                number = link._probe().token if queue is None else link._inboxes[queue].expected
                line = protocol.frame(line[0], cable.gateway.outbox.boot, number, line[1])
            cable.read = lambda line=line: line + b"\n"
            for fix in only(Fix, decoder.decode(link.exchange())):
                assert fix.floor in model.legend.floors
    except RestartedError:
        pass


@settings(max_examples=EXAMPLES)
@given(fields, st.data())
def test_no_change_of_a_few_bytes_gives_another_valid_line(line_fields, data):
    line = protocol.frame(b"F", b"12345", 7, line_fields)
    at = data.draw(st.integers(0, len(line) - 1))
    changed = line[:at] + data.draw(st.binary(max_size=4)) + line[at + data.draw(st.integers(0, 4)) :]
    assert all(read == protocol.unframe(line) for read in LineReader("port").take(changed + b"\n"))


@settings(max_examples=EXAMPLES)
@given(st.binary(max_size=50) | st.binary(max_size=50).map(base64.b64encode))
def test_rubbish_is_no_description(text):
    with pytest.raises(ValueError):
        Description.decode(text)


@settings(max_examples=EXAMPLES)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["append", "append", "take", "discard", "rewind"]), st.binary(min_size=1, max_size=30)
        )
    )
)
def test_the_backlog_behaves_as_a_list(steps):
    backlog, kept, sent = Backlog(71), [], 0
    for step, line in steps:
        if step == "append" and backlog.fits(len(line)):
            backlog.append((line[:3], line[3:]), len(line), 1)
            kept.append(line)
        elif step == "take" and sent < len(kept):
            assert bytes(backlog.take_unsent()) == kept[sent]
            sent += 1
        elif step == "discard" and kept:
            backlog.acknowledge(backlog.oldest + 1)
            kept, sent = kept[1:], max(0, sent - 1)
        elif step == "rewind":
            backlog.rewind()
            sent = 0
        assert (backlog.sent - backlog.oldest, backlog.next - backlog.oldest) == (sent, len(kept))


def test_a_traceback_is_shown_and_a_damaged_line_is_only_counted(caplog):
    traceback = ["Traceback (most recent call last):", '  File "main.py", line 1, in <module>', "MemoryError:"]
    line = protocol.frame(b"F", b"12345", 7, b"3 keys,1,2,0,0,150,0")
    reader = LineReader("port")
    with caplog.at_level(logging.WARNING):
        assert not reader.take(line[:20] + b"\r\n" + line[9:] + "\r\n".join([*traceback, ""]).encode())
    assert caplog.messages == [f"port: {text}" for text in traceback]
    assert reader.damaged == 2


def test_a_gateway_of_another_protocol_version_is_named(model):
    clock = Clock()
    cable = Cable(model, clock)
    heartbeat = cable.server._heartbeat
    cable.server._heartbeat = lambda: heartbeat().replace(b"protocol=1", b"protocol=2")
    with pytest.raises(RayfixError, match=r"protocol 2.*flash"):
        follow(LiveSource(cable, clock), clock)


def test_a_reader_on_the_port_is_named_at_once(model):
    clock = Clock()
    cable = Cable(model, clock)
    cable.read = lambda: clock.sleep(1) or b'rayfix: member {"name": "door"}\r\n'
    with pytest.raises(RayfixError, match="is a reader or a tag"):
        follow(LiveSource(cable, clock), clock)
    assert clock.now < 5
