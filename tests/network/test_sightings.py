"""Enrolment from the air to the choice of a tag, on the simulated network."""

import pytest

from rayfix.enrolment.sightings import decode_sightings, held_tag, summarise, with_address
from rayfix.errors import RayfixError
from rayfix_firmware.radio import packets
from support.radios import FLAGS, ROTATING_ADDRESS, UUID, Network, address, eddystone_tlm, ibeacon, make_site

PHONE = ROTATING_ADDRESS


def in_range(*radios):
    network = Network(make_site(1, 2))
    reader = network.add("a0")
    network.hub.command({"enrol_ms": 5000, "weakest_dbm": -90})

    def step():
        for radio in radios if network.now_ms % 250 == 0 else []:
            network.advertise(reader, *radio)

    network.run(8, step)
    news = [item["sightings"] for item in network.gateway.news if "sightings" in item]
    network.captured.clear()
    network.run(5, step)
    assert all(packet[1] != packets.SIGHTINGS for packet, *_ in network.captured), "enrolment ends by itself"
    return summarise(glimpse for text in news for glimpse in decode_sightings(text, "a0"))


def choose(*radios, tag="keys"):
    return held_tag(in_range(*radios), ["tag0", "tag1"], tag)


def test_the_held_tag_is_found_in_a_crowd_beside_its_owners_phone():
    crowd = [(address(100 + n), -60 - n % 25, FLAGS) for n in range(200)]
    chosen = choose(*crowd, (PHONE, -38, FLAGS), (address(9), -40, ibeacon()), (address(9), -41, eddystone_tlm(3000)))
    assert (chosen.keys, chosen.warning) == ({"mac": "c3:00:00:00:00:09"}, None)


def test_a_beacon_whose_address_rotates_is_known_by_its_identity():
    assert choose((PHONE, -40, ibeacon())).keys == {"ibeacon": f"{UUID}-1-2"}


def test_a_shared_factory_identity_is_warned_of_and_not_used():
    chosen = choose((address(8), -80, ibeacon(0, 0)), (address(9), -40, ibeacon(0, 0)))
    assert chosen.keys == {"mac": "c3:00:00:00:00:09"} and f"2 beacons share the identity {UUID}-0-0" in chosen.warning


def test_a_tag_can_be_enrolled_again_and_listed_tags_nearby_are_no_rivals():
    assert choose((address(0), -40), (address(1), -45), tag="tag0").tag_number == 0


@pytest.mark.parametrize(
    ("radios", "message"),
    [
        ([(address(9), -70)], "hold it against a reader"),
        ([(address(9), -40), (address(8), -45)], "several radios are near"),
        ([(address(0), -40), (address(8), -45)], "several radios are near"),
        ([(address(0), -40), (address(8), -54)], "already known as 'tag0'"),
        ([(PHONE, -35), (address(8), -50)], "--irk"),
        ([(PHONE, -40, ibeacon()), (address(8), -80, ibeacon())], "give each its own"),
    ],
)
def test_a_bystanders_radio_is_never_enrolled_by_a_guess(radios, message):
    with pytest.raises(RayfixError, match=message):
        choose(*radios)


def test_an_address_settles_it():
    assert with_address(in_range((address(9), -40), (address(10), -85)), "C3-00-00-00-00-0A").rssi_dbm == -85
