"""Seeded mutations of real packets. RAYFIX_FUZZ_ROUNDS makes the run longer."""

import json
import os
import random

from rayfix.doctor.figures import decode_status
from rayfix.enrolment.sightings import decode_sightings
from rayfix.gateway.news import describe_board, warning
from rayfix_firmware.radio import packets
from support import radios
from support.radios import IRK, Network, address, eddystone_tlm, eddystone_uid, ibeacon, make_site, xbee_frame

ROUNDS = int(os.environ.get("RAYFIX_FUZZ_ROUNDS", 4000))
ADVERTISEMENTS = [ibeacon(), eddystone_uid(), eddystone_tlm(3000), bytes.fromhex("04160f18570816d2fc4400090100")]
FRAMES = [xbee_frame(b"\x80" + bytes(range(12))), xbee_frame(b"\x81\x7e\x11\x30\x00", True), xbee_frame(b"\x81")]

PARSE_ALL = """
import hashlib, json
from rayfix_firmware.radio.identity import parse_advertisement
from rayfix_firmware.radio.uart_link import UartLink
from rayfix_firmware.radio.roster import Roster
from rayfix_firmware.radio.xbee import FrameParser
class Uart:
    def any(self):
        return len(self.data)
    def read(self, size):
        data, self.data = self.data, b""
        return data
uart = Uart()
link, parsers = UartLink(uart), [FrameParser(False), FrameParser(True)]
digest, beacons, frames = hashlib.sha256(), 0, 0
with open("inputs") as inputs:
    for line in inputs:
        data = uart.data = bytes.fromhex(line.strip())
        beacon, millivolts, percent = parse_advertisement(data)
        assert len(beacon) in (0, 17, 21) and -1 <= millivolts < 65536 and -1 <= percent <= 100
        heard = [(beacon, millivolts), (b"", percent)] + parsers[0].feed(data) + parsers[1].feed(data)
        heard += sorted(Roster(data).numbers.items())
        for identity, number in heard:
            digest.update(identity + str(number).encode())
        beacons += bool(beacon)
        frames += any(len(identity) == 9 for identity, _ in heard)
        link.receive()
        assert max(len(parsers[0]._pending), len(parsers[1]._pending)) < 150 and len(link._pending) < 700
result = [digest.digest().hex(), beacons, frames]
print(json.dumps(result))
"""


def mutate(choice, data):
    data = bytearray(data)
    for _ in range(choice.choice([1, 1, 2, 8])):
        at, span = choice.randint(0, len(data)), choice.choice([0, 1, 1, 1, 4, 250])
        extreme = bytes([choice.choice([0, 0x7D, 0x7E, 0x7F, 0x80, 0xFF])]) * choice.choice([1, 4])
        data[at : at + span] = choice.choice([b"", choice.randbytes(1), choice.randbytes(min(span, 40)), extreme])
    return bytes(data)


def test_parsers_survive_and_agree_between_micropython_and_cpython(tmp_path):
    choice = random.Random(1)
    with (tmp_path / "inputs").open("w") as inputs:
        for _ in range(ROUNDS):
            print(mutate(choice, choice.choice(ADVERTISEMENTS + FRAMES)).hex(), file=inputs)
    on_host = {}
    exec(PARSE_ALL, on_host)
    assert radios.micropython(PARSE_ALL, tmp_path) == on_host["result"]
    assert min(on_host["result"][1:]) > ROUNDS // 200


def test_both_ends_survive_and_recover_from_malformed_packets_that_are_correctly_signed():
    network = Network(make_site(2, 3), irks={"tag2": IRK})
    reader, choice = network.add("a0"), random.Random(2)
    network.add("tag1", packets.TAG)
    honest, network.STEP_MS = network.carry, 25
    mutated = []

    def carry(packet, sender, to=None):
        if choice.random() < 0.3:
            key = network.members[(to if sender == "gateway" else sender) - 1]._key
            packet = key.sign(mutate(choice, packet[:-8])[:242])
            mutated.append(packet[1:2])
        honest(packet, sender, to)

    network.carry = carry
    while len(mutated) < ROUNDS:
        network.hub.command({"enrol_ms": 5000, "weakest_dbm": -90})
        network.hub.command({"report": True})
        for _ in range(40):
            network.advertise(reader, address(choice.randrange(5)), -60, choice.choice(ADVERTISEMENTS))
            network.run(0.1)
        for news in json.loads(json.dumps(network.gateway.news)):
            decode_sightings(news.get("sightings", ""))
            decode_status(news.get("status", ""))
            warning(news)
            describe_board(news.get("board", "f" * 28))
        network.gateway.news.clear()
        network.captured.clear()
        network.gateway.heard.clear()
        assert len(network.hub._members.by_token) <= 2 * 5
    assert {bytes([kind]) for kind in range(8)} <= set(mutated)

    network.carry = honest
    network.run(20)
    network.advertise(reader, address(0), -33)
    network.run(2)
    assert ("tag0", 0, -33) in [reading[1:4] for reading in network.gateway.heard]
