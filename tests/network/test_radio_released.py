"""A gateway and a host must go on talking to readers of an earlier release, or they could never update them."""

import base64
import itertools
from pathlib import Path

from rayfix.deploy.mailing import Dialogue, Member
from rayfix.site.keys import SiteKeys
from rayfix_firmware import launcher
from rayfix_firmware.radio import packets, updater
from rayfix_firmware.radio.routes import Routes
from rayfix_firmware.radio.staging import Staging
from support.radios import Network, address, eddystone_tlm, make_site

RECORDED = Path(__file__).with_name("conversation-0.3.0.txt")
"""Every packet of the steps below, from release 0.3.0."""


def converse(monkeypatch):
    tokens = itertools.count(1)
    monkeypatch.setattr("os.urandom", lambda size: next(tokens).to_bytes(size))
    network = Network(make_site(2, 2), site_keys=SiteKeys(bytes(range(32)), bytes(range(32, 64))))
    reader, member, flashed = network.add("a1"), Member(packets.READER, "a1"), (1_800_000_000_001).to_bytes(6).hex()
    network.run(0.3)
    network.advertise(reader, address(1), -61, eddystone_tlm(2950))
    network.run(1.85)

    Path("rayfix").mkdir()
    launcher.save(launcher.state_of("a"))
    config = {"flashed": flashed, "update_key": network.keys.update(*member, flashed).hex(), "build": "00"}
    config |= {"board": "picow", "radio": {"kind": "ble"}, "own_link": None}
    readers_end = updater.Updater(config, Staging("rayfix/a", Routes(config, "rayfix/a")))

    class Mailer:
        def exchange(self, to, mail, read):
            network.hub.command({"to": to, "mail": base64.b64encode(mail)})
            network.run(1)
            reader.answer = readers_end.answer(reader.mail, False)
            network.run(0.1)
            return read(base64.b64decode(network.gateway.news[-1]["answer"]))

    dialogue = Dialogue(Mailer(), member, network.keys)
    dialogue.ask(updater.BEGIN)
    dialogue.send_file("bundle.json", b"{}")
    dialogue.ask(updater.SWITCH, b"1000")
    return [f"{'gateway' if by == 'gateway' else 'reader'} {packet.hex()}" for packet, by, _ in network.captured]


def test_both_ends_send_byte_for_byte_what_the_release_did(monkeypatch):
    assert converse(monkeypatch) == RECORDED.read_text().splitlines()
    assert launcher.load() == {"good": "a", "new": "b", "tried": False, "keep_within_ms": 1000}
