"""The gateway's end of the protocol. It checks each packet, and hands its readings to the gateway whole."""

import struct
import sys

from rayfix_firmware import readings
from rayfix_firmware.radio import hardware, keys, packets
from rayfix_firmware.radio.desk import Desk
from rayfix_firmware.radio.members import Members, Quota, Session
from rayfix_firmware.radio.ticks import TICKS_MASK, Timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rayfix_firmware.radio.links import Link

BYTES_PER_POLL = 700  # then the readings get their turn to go on to the host
PACKET_COST_BYTES = 32
TIDY_MS = 500


def start(config: "dict[str, Any]", gateway: "Any") -> "Hub":
    config["folder"] = sys.path[0]  # this version's, so that the tags' names go when it is replaced
    links: list[Link] = []
    parts: list[Any] = []
    hub = Hub(config, gateway, links, parts)
    config["roster"] = None  # the desk has decoded it
    station = None
    if "wifi" in config:
        station = hardware.station(config, hub.has_members)
        parts.append(station)
    links.extend(hardware.link(settings) for settings in config["links"])
    if "radio" in config:
        from rayfix_firmware.radio import radios
        from rayfix_firmware.radio.local_link import LocalLink

        own = LocalLink()
        links.append(own)
        parts.append(radios.reporter(config, own.other, station))
    return hub


class Hub:
    def __init__(self, config: "dict[str, Any]", gateway: "Any", links: "list[Link]", parts: "list[Any]") -> None:
        """`parts` are polled with the hub: its Wi-Fi station, and the reporter of its own radio."""
        self._key = keys.key_of(bytes.fromhex(config["key"]))
        self._member_key = keys.Key(bytes(2 * keys.SECRET_BYTES))  # loaded for each packet, which spares the garbage
        self._gateway = gateway
        self._period_ms = config["period_ms"]
        self._own_name = config.get("role"), config.get("name")
        self._links = links
        self._parts = parts
        self._members = Members()
        self._quota = Quota()
        self._tidy = Timer()
        self.drops = {"forged": 0, "replayed": 0, "flood": 0, "unused_hellos": 0, "renumbered": 0, "struck_off": 0}
        self._desk = Desk(config, gateway, self._members)
        self._now_ms = 0

    def poll(self, now_ms: int) -> bool:
        """Return whether the gateway may have been given something to do.

        What runs on every idle pass has few locals. MicroPython puts larger frames on the heap, and searching a full
        heap for them took a sixth of a Pico's time.
        """
        part: Any
        self._now_ms, is_busy = now_ms, False
        for part in self._links:
            is_busy = self._drain(part) or is_busy
        if self._tidy.every(now_ms, TIDY_MS):
            is_busy = True
            self._desk.tidy(now_ms, self._members.expire(now_ms))
            self.drops["unused_hellos"] = self._members.unused_offers & TICKS_MASK
        for part in self._parts:  # last, since a scan for access points leaves now_ms behind
            part.poll(now_ms)
        return is_busy

    def _drain(self, link: "Link") -> bool:
        taken_bytes = 0
        while taken_bytes < BYTES_PER_POLL and (received := link.receive()):
            taken_bytes += len(received[0]) + PACKET_COST_BYTES
            self._receive(link, received[0], received[1])
        return taken_bytes > 0

    def command(self, request: "dict[str, Any]") -> None:
        self._desk.command(self._now_ms, request, self._key)

    def facts(self) -> dict[str, object]:
        """For the gateway's heartbeat, so no value holds a space."""
        version = self._desk.versions[packets.READER]
        facts: dict[str, object] = {"roster": version.hex(), "members": len(self._members.joined)}
        facts.update(hardware.chip_facts())
        facts["awaited"] = hex(self._desk.awaited)[2:]
        for part in self._parts:
            facts.update(part.summary())
        facts["fault"] = int(bool(facts.get("fault")))
        if self._own_name[0] == packets.TAG:
            facts["self_locating"] = 1
        return facts

    def has_members(self) -> bool:
        return any(name != self._own_name for name in self._members.joined)

    def stop(self) -> None:
        for thing in self._parts + self._links:
            thing.close()

    def _drop(self, cause: str, count: int = 1) -> None:
        self.drops[cause] = (self.drops[cause] + count) & TICKS_MASK

    def _receive(self, link: "Link", packet: bytes, address: "Any") -> None:
        size = len(packet) - packets.SIGNATURE_BYTES
        report = struct.unpack_from(packets.REPORT_HEAD, packet) if size >= packets.REPORT_BYTES else None
        session = self._members.by_token.get(report[2]) if report else None
        sender = hash(address)
        if not self._quota.admits(self._now_ms, sender, session):
            self._drop("flood")
        elif size < packets.WELCOME_BYTES or packet[0] != packets.PROTOCOL:
            self._drop("forged")
        elif report and session:
            key = self._member_key
            key.load(session.credentials, packets.BOARD_BYTES)
            if report[1] < packets.READINGS or not key.verify(packet):
                self._drop("forged")
            elif report[3] <= session.counter:
                self._drop("replayed")
            else:
                session.counter, session.sender = report[3], sender
                link.send(key.sign(self._acknowledge(session, key, report, packet)), address)
        elif packet[1] == packets.HELLO and size >= packets.HELLO_BYTES:
            self._welcome(link, packet, address)
        elif packet[1] not in (packets.WELCOME, packets.ACK):  # ESP-NOW delivers other gateways' answers to everyone
            self._drop("replayed")

    def _welcome(self, link: "Link", packet: bytes, address: "Any") -> None:
        nonce, role, board = struct.unpack_from(packets.HELLO_HEAD, packet)[2:]
        encoded = packet[packets.HELLO_BYTES : -packets.SIGNATURE_BYTES]
        pads = keys.pads_of(keys.member_secret(self._key, role, board, encoded))
        key = keys.Key(pads)
        if not key.verify(packet):
            self._drop("forged")
            return
        token, verdict = b"", packets.UNLISTED
        if self._desk.is_struck_off(role, encoded, board):
            self._drop("struck_off")
            verdict = packets.STRUCK_OFF
        elif name := self._desk.listed_name(role, encoded):
            token = self._members.offer(name, self._desk.number_of(name), board + pads, hash(address), self._now_ms)
            verdict = packets.ACCEPTED
        welcome = struct.pack(packets.WELCOME_HEAD, packets.PROTOCOL, packets.WELCOME, nonce, token, verdict)
        link.send(key.sign(welcome), address)

    def _acknowledge(self, session: Session, key: keys.Key, report: "tuple[Any, ...]", packet: bytes) -> bytes:
        desk, role, number = self._desk, session.name[0], session.number
        verdict, piece = packets.ACCEPTED, b""
        if number < 0:  # taken off the list, or struck off: its session runs out, however much it sends
            verdict, number = packets.UNLISTED, 0
        elif session.batch < 0 and not self._join(session):
            verdict = packets.REPLACED
        else:
            session.heard_ms = self._now_ms
            self._take(session, report, packet)
            if report[1] == packets.FETCH:
                piece = self._roster_piece(desk.rosters[role], key, packet)
            elif desk.mail:
                piece = desk.mail.get(session.name, b"")
        head = struct.pack(
            packets.ACK_HEAD, packets.PROTOCOL, packets.ACK, session.token, session.counter, verdict, number,
            desk.enrolling_dbm, self._due_ms(number), desk.versions[role], len(desk.rosters[role]),
        )  # fmt: skip
        return head + piece

    def _join(self, session: Session) -> bool:
        holder = self._members.join(session)
        if holder:
            self._desk.note_rival(self._now_ms, holder, session)
        else:
            self._desk.newcomers.add(session.name)
        return holder is None

    def _roster_piece(self, roster: bytes, member: keys.Key, fetch: bytes) -> bytes:
        start = struct.unpack_from("<H", fetch, packets.REPORT_BYTES)[0]
        secret = keys.wrap(keys.roster_secret(self._key, roster), member, roster)
        return secret + roster[start : start + packets.MAX_PIECE_BYTES - len(secret)]

    def _take(self, session: Session, report: "tuple[Any, ...]", packet: bytes) -> None:
        """Act on a report, once however often it is sent."""
        _, kind, _, _, batch, version, held_ms = report
        body = memoryview(packet)[packets.REPORT_BYTES : -packets.SIGNATURE_BYTES]
        role = session.name[0]
        is_new, session.batch = batch != session.batch, batch
        if not is_new:
            return
        if version != self._desk.versions[role] and kind < packets.STATUS:  # its numbers meant other tags
            self._drop("renumbered", len(body) // readings.SIZE if kind == packets.READINGS else 0)
        elif kind != packets.READINGS:
            self._desk.take(session, kind, bytes(body))
        elif body and len(body) % readings.SIZE == 0:
            if role == packets.READER:
                self._gateway.hear(body, session.number, held_ms)
            else:
                self._gateway.hear(body, 0, held_ms, session.number)

    def _due_ms(self, number: int) -> int:
        """Members report just after each period's end, one after another within the first half of the grace."""
        turn_ms = self._gateway.grace_ms * (number % 24) // 48
        return min((self._gateway.ms_to_period_end() + turn_ms) % self._period_ms, packets.HEARTBEAT_MS)
