"""The real firmware of a gateway and its readers, on one simulated clock and a network that loses packets."""

import json
import random
from binascii import a2b_base64, b2a_base64

import bluetooth
import kernels

from rayfix_firmware import protocol, readings
from rayfix_firmware.gateway.core import Gateway
from rayfix_firmware.gateway.locator import Locator
from rayfix_firmware.gateway.server import Server
from rayfix_firmware.radio import packets, radios, ticks
from rayfix_firmware.radio.hub import Hub
from support.scripted_host import ScriptedHost

LOSS = 0.03
WRAPS_AFTER_MS = 100_000
"""Each board's ticks start this close to their wrap."""
GATEWAY = 0


class World:
    """Also stands in for the module `time`, with the ticks of whichever reader is running."""

    def __init__(self):
        self.now_ms = self.packets = 0
        self.sockets = {}
        self.running = None
        bluetooth.BLE.threaded = False
        ticks.time = self

    def ticks_ms(self):
        return self.running.ticks_ms()


class Socket:
    batch_readings = packets.UDP_BATCH_READINGS

    def __init__(self, world, address):
        self.world, self.address, self.inbox, self.is_reachable = world, address, [], True
        world.sockets[address] = self

    def receive(self):
        return self.inbox.pop(0) if self.inbox else None

    def send(self, packet, address):
        other = self.world.sockets[address or GATEWAY]
        self.world.packets += 1
        if self.is_reachable and other.is_reachable and len(other.inbox) < 4 and random.random() >= LOSS:
            other.inbox.append((packet, self.address))


class Board:
    def __init__(self, world, address):
        self.world, self.socket, self.booted_ms = world, Socket(world, address), world.now_ms

    def ticks_ms(self):
        return (self.world.now_ms - self.booted_ms - WRAPS_AFTER_MS) & ticks.TICKS_MASK


class ReaderBoard(Board):
    def __init__(self, world, anchor, config):
        super().__init__(world, anchor + 1)
        self.reporter = radios.reporter(config, self.socket)
        self.reporter.listener.heard = ticks.TICKS_MASK - 500
        self.driver = self.reporter.radio._ble

    def hear(self, address, rssi_dbm, payload):
        """Return whether the reader could take it: one that has just started has no list of tags."""
        self.world.running = self
        self.driver.deliver(1, address, rssi_dbm, payload)
        return self.driver.scanning and self.reporter.listener.ready

    def poll(self):
        self.world.running = self
        self.reporter.poll(self.ticks_ms())
        self.driver.calls.clear()

    def age_counter(self):
        """As if its session had lasted for years."""
        self.reporter.uplink.counter = packets.MAX_COUNTER - 50

    def dropped(self):
        return self.reporter.dropped()

    def holds(self):
        pending = self.reporter.uplink._pending
        is_sending = pending and pending[0] == packets.READINGS
        return self.reporter.listener.outbox.count + (len(pending[2]) // readings.SIZE if is_sending else 0)


class GatewayBoard(Board):
    def __init__(self, world, config, host):
        super().__init__(world, GATEWAY)
        program = getattr(kernels, config["program"])
        locator = Locator(program, config["slots"], config["state_bytes"], config["work_bytes"], 4)
        self.gateway = Gateway(config, kernels, locator, self.ticks_ms, 1)
        self.server = Server(self.gateway, config, host, dict)
        self.hub = self.server.radios = Hub(config["radio"], self.gateway, [self.socket], [])
        self.host = host
        host.connect(self.gateway.outbox)

    def poll(self):
        while self.hub.poll(self.ticks_ms()):
            pass

    def serve(self):
        while not self.server.poll() or self.host.lines:
            pass


class Host(ScriptedHost):
    """Reads the gateway's lines, and checks that each reading has the strength of its own tag and anchor."""

    def __init__(self, strength_dbm):
        super().__init__()
        self.strength_dbm = strength_dbm
        self.readings = self.misread = self.down_mask = 0
        self.fixes = {"keys": 0, "badge": 0, "phone": 0, "visitor": 0}
        self.names = {}

    def connect(self, outbox):
        super().connect(outbox)
        self.command(protocol.BEGIN, b"live")

    def ask_radios(self, request):
        encoded = json.dumps(request).encode()
        self.command(protocol.ASK_RADIOS, b"0 %d %s" % (len(encoded), b2a_base64(encoded, newline=False)))

    def write(self, line):
        kind, _, _, fields = protocol.unframe(bytes(line))
        if kind == protocol.READINGS:
            self._take_readings(a2b_base64(fields[2]))
        elif kind == protocol.NAMES:
            for number, name in (field.decode().split(",") for field in fields[1:]):
                self.names[int(number)] = name
        elif kind == protocol.FIXES:
            for field in fields[1:]:
                self.fixes[field.decode().split(",")[0].split("-")[0]] += 1
        elif kind == protocol.HEALTH:
            self.down_mask = int(fields[1], 16)

    def _take_readings(self, records):
        for at in range(0, len(records), readings.SIZE):
            tag, anchor, rssi_dbm, _ = readings.unpack(records, at)
            self.readings += 1
            self.misread += rssi_dbm != self.strength_dbm(self.names[tag], anchor)
