"""Forged, replayed and flooding packets, on the simulated network."""

import base64
import hmac
import random

import pytest

from rayfix.site import keys
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.keys import Key, key_of, roster_secret
from rayfix_firmware.radio.sealing import seal, unseal
from support.radios import IRK, Network, address, make_site


@pytest.fixture
def network():
    """One reader, which has joined and reported a few readings."""
    network = Network(make_site(2), irks={"tag1": IRK})
    reader = network.add("a0")
    network.run(3, lambda: network.now_ms % 200 or network.advertise(reader, address(0)))
    network.run(1.5)
    assert network.gateway.heard
    network.gateway.heard.clear()
    return network


def replay(network, recorded):
    for packet in recorded:
        network.carry(packet, "intruder")
        network.run(0.1)


def sent_by_reader(network):
    return [packet for packet, sender, _ in network.captured if sender == 1]


@pytest.mark.parametrize("size", [0, 1, 55, 56, 64, 242])
def test_signatures_are_hmac_sha256(size):
    secret, message = keys.new_key(), random.Random(size).randbytes(size)
    assert key_of(secret).sign(message) == message + hmac.digest(secret, message, "sha256")[:8]


def test_a_sealed_roster_opens_only_unchanged_and_with_its_key():
    key, plain = key_of(keys.new_key()), bytes(100)
    sealed = seal(key, plain)
    assert unseal(key, sealed) == plain and bytes(8) not in sealed
    assert unseal(key_of(keys.new_key()), sealed) is None
    assert unseal(key, sealed[:50] + bytes([sealed[50] ^ 1]) + sealed[51:]) is None


def test_no_key_or_identity_crosses_the_network_in_the_clear(network):
    everything = b"".join(packet for packet, *_ in network.captured)
    assert not any(secret in everything for secret in (network.key, IRK, address(0)))


def test_a_reader_with_another_key_gets_no_answer(network):
    stranger = network.add("a1", key=keys.new_key())
    network.run(3)
    assert stranger.uplink.state == "searching" and 1 not in network.gateway.health
    assert network.hub.drops["forged"] == sum(sender == 2 for _, sender, _ in network.captured) > 0


def test_a_change_to_any_byte_is_dropped_and_counted(network):
    network.loss = 1
    network.advertise(network.members[0], address(0))
    network.run(1)
    network.members.clear()
    network.loss = 0
    packet = max(sent_by_reader(network)[-3:], key=len)
    replay(network, [packet[:at] + bytes([packet[at] ^ 1]) + packet[at + 1 :] for at in range(len(packet))])
    assert network.hub.drops["forged"] + network.hub.drops["replayed"] == len(packet) and not network.gateway.heard


@pytest.mark.parametrize("restarted", ["nothing", "gateway", "reader", "both"])
def test_a_recording_is_dropped_and_counted(network, restarted):
    recorded = sent_by_reader(network)
    if restarted in ("reader", "both"):
        network.members.clear()
        network.add("a0", board=1)
    if restarted in ("gateway", "both"):
        network.start_gateway()
    network.run(5)
    before = dict(network.hub.drops)
    replay(network, recorded)
    network.run(6)
    counted = {cause: count - before[cause] for cause, count in network.hub.drops.items()}
    assert counted == {
        "forged": 0,
        "flood": 0,
        "replayed": len(recorded) - 1,
        "unused_hellos": 1,
        "renumbered": 0,
        "struck_off": 0,
    }
    assert not network.gateway.heard and not network.gateway.news and network.members[0].is_joined()


def test_a_recording_does_not_bring_a_dead_reader_up(network):
    recorded = sent_by_reader(network)
    network.members.clear()
    network.start_gateway()
    replay(network, recorded)
    assert network.gateway.health == {}


def test_recorded_answers_do_not_hold_a_reader_to_a_gateway_that_has_gone(network):
    answers = [packet for packet, sender, _ in network.captured if sender == "gateway"]
    del network.sockets["gateway"]
    choose = random.Random(0).choice
    network.run(6, lambda: network.carry(choose(answers), "gateway", 1))
    assert network.members[0].uplink.state == "searching"


@pytest.mark.parametrize("depth", [4, 64])
@pytest.mark.parametrize("flood", ["member", "garbage", "many addresses", "hellos"])
def test_a_flood_starves_nobody_and_costs_few_signatures(flood, depth, monkeypatch):
    network = Network(make_site(4), depth=depth)
    *honest, rogue = [network.add(name) for name in network.site.anchor_ids]
    network.run(1)
    hello = network.captured[0][0]
    verified = []
    verify = Key.verify
    is_gateways = lambda packet: packet[1] not in (packets.WELCOME, packets.ACK)  # noqa: E731
    monkeypatch.setattr(Key, "verify", lambda key, packet: verified.append(is_gateways(packet)) or verify(key, packet))
    noise = random.Random(0)

    def step():
        for _ in range(3):  # 600 packets a second
            if flood == "member":
                rogue.uplink.send(network.now_ms, packets.READINGS, rogue._version, bytes([1, 0, 60, 0]) * 55)
            elif flood == "hellos":
                network.carry(hello, "intruder")
            else:
                network.carry(b"\x01" + noise.randbytes(200), noise.random() if flood == "many addresses" else "x")
        for reader in honest if network.now_ms % 100 == 0 else []:
            network.advertise(reader, address(0))

    network.run(10, step)
    network.run(2)
    assert sum(tag == "tag0" for _, tag, *_ in network.gateway.heard) == 3 * 100
    assert network.hub.drops["flood"] > 5000 and sum(verified) < 800


def stamp(board):
    return (1_800_000_000_000 + board).to_bytes(6).hex()


@pytest.mark.parametrize(
    "claim",
    [{"name": "a1", "board": 1}, {"name": "a0", "board": 99}, {"name": "tag0", "role": packets.TAG, "board": 1}],
)
def test_a_readers_key_serves_for_no_other_name_role_or_time_of_flashing(network, claim):
    impostor = network.add(**claim, key=network.keys.member(packets.READER, "a0", stamp(1)))
    network.run(3)
    assert impostor.uplink.state == "searching" and network.members[0].is_joined()
    assert network.hub.drops["forged"] > 0


def test_a_reader_cannot_report_in_anothers_session(network):
    victim, thief = network.members[0], network.add("a1")
    network.run(1)
    thief.uplink._token, thief.uplink.counter = victim.uplink._token, 1000
    network.advertise(thief, address(0))
    network.run(1.5)
    assert not network.gateway.heard and victim.is_joined() and network.hub.drops["forged"] > 0


def test_a_board_that_is_struck_off_stays_out_and_its_replacement_gets_in(network):
    stolen, other = network.members[0], network.add("a1")
    network.run(1)
    known = stolen._version
    listing = network.listing(struck_off={(packets.READER, "a0"): stamp(50)})
    network.hub.command(listing)

    def insist():  # its thief's firmware takes no notice of the gateway's verdict
        if network.now_ms % 200 == 0:
            stolen.uplink.send(network.now_ms, packets.READINGS, other._version, bytes([0, 0, 60, 0]))

    network.members.remove(stolen)
    network.run(7, insist)
    assert not network.gateway.heard and network.gateway.health == {0: False, 1: True}
    network.members.append(stolen)
    network.start_gateway()
    network.run(12)
    assert stolen.uplink.state == "struck-off" and network.hub.drops["struck_off"] > 0
    assert stolen._version == known != other._version
    rosters = [base64.b64decode(one["roster"]) for one in (network.listing(), listing)]
    assert len({roster_secret(key_of(network.key), roster) for roster in rosters}) == 2

    replacement = network.add("a0", board=51)
    network.run(3)
    assert replacement.is_joined() and network.gateway.health[0]
