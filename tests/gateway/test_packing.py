"""Packed readings on their way to a gateway, and fixes as text on their way back."""

import numpy as np
import pytest

from rayfix.gateway.encoding import ReadingEncoder, pack_runs
from rayfix.gateway.heartbeat import Greeting
from rayfix_codegen.ops.decimals import writing_program
from rayfix_codegen.ops.unpack import unpack_program
from rayfix_firmware import readings
from rayfix_firmware.gateway.outbox import FULL_LINE, Drops, Outbox, Packer
from rayfix_firmware.protocol import FIX_QUEUE, FIXES, NAME_TAG, unframe
from support.kernels import assert_kernels_match


def packed_and_ordered(heard):
    records = bytearray(readings.SIZE * len(heard))
    for index, reading in enumerate(heard):
        readings.pack(records, readings.SIZE * index, *reading)
    return pack_runs(bytes(records))


def test_unpacking_matches_numpy_on_random_bytes_even_if_they_hold_too_many_readings():
    rng = np.random.default_rng(0)
    outputs = assert_kernels_match(
        unpack_program(40, 200),
        packed=rng.integers([[0], [100]] * 25, [[256], [130]] * 25, (50, 200)),
        batch=rng.integers(1, 201, (50, 1)),
    )
    assert outputs["batch"].min() < 40 < outputs["batch"].max()


def test_a_gateway_unpacks_the_readings_that_the_host_packed():
    rng = np.random.default_rng(1)
    tags, anchors = rng.choice([0, 1, 3, 67, 132, 1023], 300), rng.choice([0, 1, 2, 5, 9, 73, 256, 511], 300)
    ages_ms = rng.choice([0, 25, 1575], 300)
    heard = np.column_stack([tags, anchors, rng.integers(-127, 0, 300), ages_ms]).tolist()
    packed, in_order = packed_and_ordered(heard)
    assert min(packed) > 32 and max(packed) < 127
    outputs = unpack_program(300, len(packed)).run(packed=np.array([list(packed)]), batch=np.array([[len(packed)]]))
    assert (outputs["samples"].tobytes(), outputs["batch"][0, 0]) == (in_order, 300)
    assert sorted(list(readings.unpack(in_order, at)) for at in range(0, 1200, 4)) == sorted(heard)


def test_a_packet_that_every_anchor_heard_takes_little_more_than_a_byte_a_reading():
    packed, _ = packed_and_ordered([(tag, anchor, -70, 50) for tag in range(20) for anchor in range(12)])
    assert len(packed) == 20 * 13 + 1


def test_rows_are_written_as_python_would_write_them():
    rng = np.random.default_rng(2)
    numbers = rng.integers(-(2**31) + 1, 2**31, (40, 12)) >> rng.integers(0, 32, (40, 12))
    numbers[0] = 0, -1, 9, 10, 39_999, 40_000, -40_000, 2**31 - 1, 1 - 2**31, 100, 99, -10
    sizes = np.append(4, rng.integers(0, 5, 39))
    outputs = assert_kernels_match(writing_program(3, rows=4), size=sizes, numbers=numbers)
    assert outputs["text"][0].tobytes().startswith(b" %s,0,-1,9 %s,10,39999,40000 %s,-40000,2147483647,-2147483647")


def test_items_are_cut_into_lines_whole_however_long_they_are():
    outbox = Outbox(b"boot", [100, 10_000, 100], Drops())
    packer, queue = Packer(outbox, FIXES), outbox.queues[FIX_QUEUE]
    items = [
        b"x" * length
        for length in (30, FULL_LINE - 32, 1, FULL_LINE + 50, FULL_LINE - 1, FULL_LINE, *[20] * 30, FULL_LINE + 9)
    ]
    for start in range(0, len(items), 5):
        packer.add(7, b"".join(b" " + item for item in items[start : start + 5]))
    packer.flush(7)
    lines = []
    while queue.sent != queue.next:
        lines.append(unframe(bytes(queue.take_unsent()))[3][1:])
    assert [item for line in lines for item in line] == items and queue.next == len(items)
    assert all(len(line) == 1 or len(b" ".join(line)) < FULL_LINE for line in lines)


@pytest.mark.parametrize(("most_packed", "lines"), [(512, range(2, 10)), (0, [100])], ids=["packed", "earlier"])
def test_a_crowds_names_share_lines_only_for_a_gateway_that_takes_packed_readings(most_packed, lines):
    encoder = ReadingEncoder(Greeting(None, 4096, 128, most_packed), lambda tag: False)
    commands = list(encoder.encode([(f"tag-{number}", 0, -70, 0) for number in range(100)]))
    assert [command.kind for command in commands[:-1]] == [NAME_TAG] * (len(commands) - 1)
    assert len(commands) - 1 in lines and commands[-1].readings == 100
    named = b" ".join(command.fields for command in commands[:-1])
    assert named == b" ".join(b"%d tag-%d 0" % (number, number) for number in range(100))
