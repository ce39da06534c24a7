"""Byte-exact radio packets, and a simulated network on which the real hub and reporters run against a test's clock."""

import json
import os
import random
import subprocess
from collections import deque
from pathlib import Path

import rayfix_firmware
from rayfix.enrolment.roster import anchor_listing, tag_listing
from rayfix.site import keys
from rayfix.site.schema import Site
from rayfix_firmware import readings
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.hub import Hub
from rayfix_firmware.radio.keys import key_of
from rayfix_firmware.radio.reporter import Reporter
from support.tools import need

DRIVERS = Path(__file__).with_name("radio_drivers")
MICROPYPATH = os.pathsep.join([str(DRIVERS), str(Path(rayfix_firmware.__file__).parent.parent), ".frozen"])

UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"
# The Bluetooth Core specification's sample for the function ah.
IRK = bytes.fromhex("ec0234a357c8ad05341010a60a397d9b")
ROTATING_ADDRESS = bytes.fromhex("7081940dfbaa")
FLAGS = bytes.fromhex("020106")


def address(number):
    return bytes.fromhex("c3000000") + number.to_bytes(2)


def ibeacon(major=1, minor=2, uuid=UUID):
    return FLAGS + bytes.fromhex(f"1aff4c000215{uuid.replace('-', '')}{major:04x}{minor:04x}c5")


def eddystone_uid(namespace="00010203040506070809", instance="aabbccddeeff"):
    return FLAGS + bytes.fromhex(f"0303aafe1716aafe00ee{namespace}{instance}0000")


def eddystone_tlm(millivolts):
    return FLAGS + bytes.fromhex(f"0303aafe1116aafe2000{millivolts:04x}1780000003e800002710")


def xbee_frame(data, escaped=False):
    rest = len(data).to_bytes(2) + data + bytes([0xFF - (sum(data) & 0xFF)])
    if escaped:
        rest = b"".join(bytes([0x7D, b ^ 0x20] if b in b"\x7e\x7d\x11\x13" else [b]) for b in rest)
    return b"\x7e" + rest


def micropython(script, folder, timeout_s=600):
    """Run a script beside the firmware and the stand-in drivers; return its last line, which is JSON."""
    environment = {**os.environ, "MICROPYPATH": MICROPYPATH}
    command = [need("micropython"), "-X", "heapsize=16M", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=timeout_s)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def make_site(anchors=3, tags=2, **more):
    listed = [{"id": f"tag{n}", "mac": address(n).hex()} for n in range(tags)] if isinstance(tags, int) else tags
    names = [{"id": f"a{n}"} for n in range(anchors)] if isinstance(anchors, int) else anchors
    return Site.model_validate({"name": "test", "anchors": names, "tags": listed, **more})


class RecordingGateway:
    grace_ms = 200

    def __init__(self, network):
        self._network = network
        self.heard = []  # (when it was heard, tag, anchor, dBm, when it arrived)
        self.health = {}
        self.batteries = []
        self.news = []
        self.has_room = True

    def hear(self, records, anchor, held_ms, one_tag=-1):
        now_ms = self._network.now_ms
        for at in range(0, len(records), readings.SIZE):
            tag, own, rssi_dbm, age_ms = readings.unpack(records, at)
            tag, own = (tag, 0) if one_tag < 0 else (one_tag, own)
            name = self.tags[tag] if tag < len(self.tags) else None
            self.heard.append((now_ms - age_ms - held_ms, name, anchor + own, rssi_dbm, now_ms))

    def set_tags(self, names):
        self.tags = names

    def set_health(self, anchor, up):
        self.health[anchor] = up

    def battery(self, tag, millivolts, percent):
        self.batteries.append((self.tags[tag], millivolts, percent))

    def tell(self, news):
        assert len(json.dumps(news, ensure_ascii=False).encode()) <= 350
        self.news += [news] if self.has_room else []
        return self.has_room

    def ms_to_period_end(self):
        return 1000 - self._network.now_ms % 1000


class Socket:
    batch_readings = packets.UDP_BATCH_READINGS

    def __init__(self, network, name, depth):
        self.network, self.name, self.depth = network, name, depth
        self.inbox = deque()

    def receive(self):
        return self.inbox.popleft() if self.inbox else None

    def send(self, packet, to):
        self.network.carry(packet, self.name, to)

    def close(self):
        pass


class QuietRadio:
    fault, dropped, restarts = "", 0, 0

    def poll(self, now_ms, listener):
        pass


class Network:
    """`depth` is how many datagrams the gateway's socket holds."""

    STEP_MS = 5

    def __init__(self, site, irks=None, loss=0.0, depth=64, start_ms=0, site_keys=None):
        random.seed(1)  # the firmware's jitter
        self.site, self.irks, self.loss, self.depth, self.now_ms = site, irks or {}, loss, depth, start_ms
        self.keys = site_keys or keys.SiteKeys(keys.new_key(), keys.new_key())
        self.key = self.keys.gateway
        self.members = []
        self.sockets = {}
        self.captured = []  # (packet, sender, receiver)
        self._random = random.Random(2)
        self._boards = 0
        self._gateway_socket = None
        self.start_gateway()

    def listing(self, site=None, struck_off=None):
        return tag_listing(site or self.site, self.key, self.irks, struck_off)

    def start_gateway(self, name="gateway", flashed="000000000001"):
        self.sockets.pop(self._gateway_socket, None)
        self._gateway_socket = name
        self.sockets[name] = Socket(self, name, self.depth)
        config = {"key": self.key.hex(), "flashed": flashed, "period_ms": 1000, "folder": "."}
        config |= self.listing() | anchor_listing(self.site, self.site.anchor_ids, self.key)
        self.gateway = RecordingGateway(self)
        self.hub = Hub(config, self.gateway, [self.sockets[name]], [])

    def add(self, name, role=packets.READER, key=None, board=None):
        self._boards += 1
        socket = self.sockets[self._boards] = Socket(self, self._boards, 4)
        board = (1_800_000_000_000 + (board or self._boards)).to_bytes(6) + b"serial"
        vitals = lambda: (False, 90_000, "0.1.0")  # noqa: E731
        key = key_of(key or self.keys.member(role, name, board[:6].hex()))
        self.members.append(Reporter(QuietRadio(), socket, key, role, name, board, vitals))
        return self.members[-1]

    def carry(self, packet, sender, to=None):
        assert len(packet) <= 250 or packet[1] == packets.READINGS
        self.captured.append((packet, sender, to))
        socket = self.sockets.get(to or self._gateway_socket)
        if socket and len(socket.inbox) < socket.depth and self._random.random() >= self.loss:
            socket.inbox.append((packet, sender))

    def advertise(self, member, sender, rssi_dbm=-60, payload=FLAGS, is_random=1):
        member.listener.hear_advertisement(sender, is_random, payload, rssi_dbm, self.now_ms)

    def run(self, seconds, each_step=None, gateway_is_busy=None):
        for _ in range(round(seconds * 1000 / self.STEP_MS)):
            self.now_ms += self.STEP_MS
            if each_step:
                each_step()
            for member in self.members:
                member.poll(self.now_ms & 0x3FFFFFFF)
            has_work = not (gateway_is_busy and gateway_is_busy())
            while has_work:  # as the gateway's own loop does
                has_work = self.hub.poll(self.now_ms & 0x3FFFFFFF)
