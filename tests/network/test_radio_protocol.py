"""Readers and a gateway on a simulated network: delivery, health, and the tag list."""

import pytest

from rayfix.gateway import news
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.identity import ACCESS_POINT
from support.radios import FLAGS, UUID, Network, address, eddystone_tlm, eddystone_uid, ibeacon, make_site


def joined(readers=3, tags=2, **options):
    network = Network(make_site(readers, tags), **options)
    for name in network.site.anchor_ids:
        network.add(name)
    network.run(1)
    return network


def load(network, tags):
    """Every reader hears every tag twice a second. Return the step, and the list of what it has sent."""
    sent = []

    def step():
        for tag in range(network.now_ms // 5 % 100, tags, 100):
            for anchor, member in enumerate(network.members):
                rssi_dbm = -30 - (network.now_ms // 500 + anchor) % 60
                network.advertise(member, address(tag), rssi_dbm)
                sent.append((f"tag{tag}", anchor, rssi_dbm, network.now_ms))

    return step, sent


def assert_delivered(network, sent):
    heard = sorted((tag, anchor, rssi, at_ms) for at_ms, tag, anchor, rssi, _ in network.gateway.heard)
    assert [reading[:3] for reading in heard] == [reading[:3] for reading in sorted(sent)]
    return [got[3] - wanted[3] for got, wanted in zip(heard, sorted(sent), strict=True)]


@pytest.mark.parametrize("start_ms", [0, 2**30 - 3004], ids=["plain", "ticks wrap"])
def test_every_reading_arrives_once_with_its_time_and_before_its_period_closes(start_ms):
    network = joined(12, 100, start_ms=start_ms)
    network.run(1)
    step, sent = load(network, 100)
    network.run(4, step)
    network.run(2)
    assert all(0 <= error_ms <= 25 for error_ms in assert_delivered(network, sent))
    assert all(arrived < at_ms // 1000 * 1000 + 1200 for at_ms, *_, arrived in network.gateway.heard)
    assert not any(network.hub.drops.values())


def test_lost_packets_and_lost_acknowledgements_lose_and_repeat_nothing():
    network = joined(3, 20)
    network.loss = 0.15
    step, sent = load(network, 20)
    network.run(10, step)
    network.run(3)
    assert max(assert_delivered(network, sent)) <= 25
    assert all(member.uplink.resent for member in network.members)


def test_nothing_is_lost_to_a_socket_of_one_datagram_on_a_gateway_that_is_busy_a_third_of_the_time():
    network = joined(12, 100, depth=1)
    network.run(9)
    step, sent = load(network, 100)
    network.run(5, step, lambda: 250 <= network.now_ms % 1000 < 580)
    network.run(2)
    assert_delivered(network, sent)


def test_an_idle_reader_sends_about_one_packet_a_second():
    network = joined(1)
    network.captured.clear()
    network.run(60)
    assert 60 <= sum(sender == 1 for _, sender, _ in network.captured) <= 70


def test_health_follows_the_heartbeats():
    network = joined()
    assert network.gateway.health == {0: True, 1: True, 2: True}
    network.members.pop()
    network.run(3)
    assert network.gateway.health[2]
    network.run(4)
    assert network.gateway.health == {0: True, 1: True, 2: False}
    network.add("a2")
    network.run(1)
    assert network.gateway.health[2]


def test_a_reader_whose_radio_is_broken_is_down():
    network = joined(1)
    for fault in ("Bluetooth doesn't start", ""):
        network.members[0].radio.fault = fault
        network.run(0.2)
        assert network.gateway.health == {0: not fault}


def test_a_reader_that_never_calls_is_down_but_only_on_a_site_with_readers_and_never_an_access_point():
    network = Network(make_site([{"id": "a0"}, {"id": "a1"}, {"id": "ap", "mac": "a42bb0000001"}]))
    network.run(30)
    assert network.gateway.health == {}
    network.add("a0")
    network.run(12)
    assert network.gateway.health == {0: True, 1: False}


def test_readers_find_a_gateway_that_restarted_at_another_address():
    network = joined()
    network.start_gateway("elsewhere")
    network.run(4.5)
    assert network.gateway.health == {0: True, 1: True, 2: True}
    network.advertise(network.members[1], address(1))
    network.run(1.2)
    assert [reading[1:4] for reading in network.gateway.heard] == [("tag1", 1, -60)]


def test_three_hundred_readers_that_start_together_all_join():
    network = Network(make_site(300), depth=4)
    network.STEP_MS = 10
    for name in network.site.anchor_ids:
        network.add(name)
    network.run(20)
    assert network.gateway.health == dict.fromkeys(range(300), True)


def test_passers_by_never_leave_the_reader():
    network = joined(1)
    network.captured.clear()
    network.run(5, lambda: network.advertise(network.members[0], address(77), -40, ibeacon()))
    assert not network.gateway.heard and not network.gateway.news
    assert not any(address(77) in packet for packet, *_ in network.captured)


def test_a_new_board_takes_over_a_name_and_the_old_one_is_reported_until_it_is_needed_again():
    network = joined(1)
    old, new = network.members[0], network.add("a0")
    network.run(30, lambda: [network.advertise(old, address(0), -80), network.advertise(new, address(0), -50)])
    assert {rssi for _, _, _, rssi, arrived in network.gateway.heard if arrived > 1500} == {-50}
    assert old.uplink.state == "replaced"
    (message,) = map(news.warning, network.gateway.news)
    assert "Two boards are called a0" in message

    network.members.remove(new)
    network.run(12)
    assert old.is_joined() and network.gateway.health == {0: True}


def test_a_reader_that_restarts_is_no_duplicate():
    network = joined(1)
    network.members.clear()
    network.add("a0", board=1)
    network.run(10)
    assert network.members[0].is_joined() and not network.gateway.news


def test_an_unlisted_reader_is_told_so_and_reported():
    network = joined(1)
    stranger = network.add("é" * 64)
    network.run(5)
    assert stranger.uplink.state == "unlisted"
    assert network.gateway.news == [{"unlisted": "é" * 64}]


def test_swapping_a_tag_reaches_running_readers_and_outlives_a_restart_but_not_a_flash():
    network = joined(1)
    reader = network.members[0]
    network.advertise(reader, address(1), -41)  # waiting as number 1, which is about to mean another tag
    swapped = make_site(1, [{"id": "tag1", "mac": address(9).hex()}, {"id": "new", "ibeacon": f"{UUID}-1-2"}])
    network.hub.command(network.listing(swapped))

    def heard():
        network.run(5)
        network.advertise(reader, address(1), -50)
        network.advertise(reader, address(9), -60)
        network.advertise(reader, address(5), -70, ibeacon())
        network.run(1.2)
        return [(tag, rssi) for _, tag, _, rssi, _ in network.gateway.heard]

    assert heard() == [("tag1", -60), ("new", -70)]
    network.start_gateway()
    assert heard() == [("tag1", -60), ("new", -70)]
    network.start_gateway(flashed="000000000002")
    assert heard() == [("tag1", -50)]


def test_the_longest_list_of_tags_crosses_a_lossy_network():
    tags = [{"id": f"t{n}", "ibeacon": f"{UUID}-1-{n}"} for n in range(512)]
    network = Network(make_site(1, tags), loss=0.1)
    reader = network.add("a0")
    network.run(6)
    network.advertise(reader, address(1), -60, ibeacon(1, 511))
    network.run(2)
    assert [tag for _, tag, *_ in network.gateway.heard] == ["t511"]


def test_a_battery_is_reported_once_a_minute_however_many_readers_hear_it():
    network = Network(make_site(3, [{"id": "keys", "eddystone": "00010203040506070809-aabbccddeeff"}]))
    readers = [network.add(name) for name in network.site.anchor_ids]

    def step():
        for reader in readers if network.now_ms % 500 == 0 else []:
            network.advertise(reader, address(7), -60, eddystone_uid())
            network.advertise(reader, address(7), -60, eddystone_tlm(2950))
            network.advertise(reader, address(8), -60, eddystone_tlm(1800))

    network.run(55, step)
    assert network.gateway.batteries == [("keys", 2950, -1)]
    network.run(20, step)
    assert network.gateway.batteries == [("keys", 2950, -1)] * 2
    network.start_gateway()
    network.run(8, step)
    assert network.gateway.batteries == [("keys", 2950, -1)]


def test_a_scanning_tag_reports_the_listed_access_points():
    anchors = [{"id": "reader"}, {"id": "hall", "mac": "A4-2B-B0-00-00-01"}, {"id": "a4:2b:b0:00:00:02"}]
    network = Network(make_site(anchors, [{"id": "other"}, {"id": "trolley"}]))
    tag = network.add("trolley", packets.TAG)
    network.run(1)
    for last, rssi_dbm in ((1, -50), (2, -70), (3, -40)):
        tag.listener.hear(ACCESS_POINT + bytes.fromhex(f"a42bb000000{last}"), rssi_dbm, network.now_ms)
    network.run(1.2)
    assert [reading[1:4] for reading in network.gateway.heard] == [("trolley", 1, -50), ("trolley", 2, -70)]
    assert network.gateway.health == {}

    network.hub.command(network.listing(make_site(anchors, [{"id": "other"}])))
    network.run(2)
    assert tag.uplink.state == "unlisted"


def test_while_the_gateway_is_away_a_reader_keeps_a_fixed_amount_and_never_sends_what_is_stale():
    network = joined(1)
    reader = network.members[0]
    network.loss = 1
    network.run(10, lambda: network.advertise(reader, address(0), -60, FLAGS))
    network.run(2)
    network.loss = 0
    network.run(3)
    assert reader.is_joined() and not network.gateway.heard
    assert reader.dropped() == 2000


def test_a_reader_comes_up_again_after_the_host_has_called_it_down():
    network = joined(1)
    network.gateway.set_health(0, False)
    network.run(11)
    assert network.gateway.health == {0: True}


def test_the_hosts_answers_wait_while_readings_fill_the_line():
    network = joined(3)
    network.gateway.has_room = False
    network.hub.command({"report": True})
    network.run(2)
    network.gateway.has_room = True
    network.run(1)
    assert [next(iter(item)) for item in network.gateway.news] == ["roster", *["member"] * 3, "reported"]
