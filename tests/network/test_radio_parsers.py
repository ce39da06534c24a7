import pytest

from rayfix.enrolment.roster import decode_identity, encode_identity
from rayfix_firmware.radio.identity import XBEE, ibeacon_advertisement, parse_advertisement
from rayfix_firmware.radio.xbee import FrameParser
from support.radios import FLAGS, UUID, eddystone_tlm, eddystone_uid, ibeacon, xbee_frame

IBEACON = ("ibeacon", f"{UUID}-258-65535")
NAME = b"\x05\x09keys"
# The example in Digi's XBee S2C 802.15.4 user guide: "TxData" from 0x1234 at -94 dBm.
DIGI_EXAMPLE = bytes.fromhex("7E 00 0B 81 12 34 5E 01 54 78 44 61 74 61 93")
LONG_ADDRESS = bytes.fromhex("0013a2007e7d1113")


@pytest.mark.parametrize(
    ("payload", "identity"),
    [
        (ibeacon(258, 65535), IBEACON),
        (ibeacon(258, 65535)[3:], IBEACON),
        (ibeacon(258, 65535) + b"\x00", IBEACON),
        (FLAGS + b"\x19" + ibeacon(258, 65535)[4:-1], IBEACON),
        (eddystone_uid(), ("eddystone", "00010203040506070809-aabbccddeeff")),
        (ibeacon()[:-1], None),
        (FLAGS + bytes.fromhex("0aff4c001005031c000000") + NAME, None),
        (b"\x1b\x09" + ibeacon()[4:], None),
        (b"", None),
        (ibeacon(258, 65535).replace(b"\x4c\x00", b"\xff\xff"), IBEACON),
        (b"\x1b\xff\x18\x01\xbe\xac" + ibeacon(258, 65535)[9:] + b"\x00", IBEACON),
        (NAME + b"\x00\x00\x00" + b"\x02\x00\x07" + b"\x01\xff" + ibeacon(258, 65535), IBEACON),
    ],
    ids=[
        *("ibeacon", "no flags", "padded", "no power byte", "eddystone", "cut", "a phone", "inside a name", "empty"),
        *("a clone", "altbeacon", "after padding and empty fields"),
    ],
)
def test_beacon_identities(payload, identity):
    beacon = parse_advertisement(payload)[0]
    assert (decode_identity(beacon) if beacon else None) == identity


@pytest.mark.parametrize(
    ("payload", "battery"),
    [
        (eddystone_tlm(2950), (2950, -1)),
        (eddystone_tlm(0), (-1, -1)),
        (eddystone_tlm(2950).replace(b"\x20\x00", b"\x20\x01"), (-1, -1)),
        (NAME + bytes.fromhex("04160f1857"), (-1, 87)),
        (bytes.fromhex("04160f18ff"), (-1, -1)),
        (FLAGS + bytes.fromhex("0916d2fc40016102c409"), (-1, 97)),
        (FLAGS + bytes.fromhex("0816d2fc4400090100"), (-1, 0)),
        (FLAGS + bytes.fromhex("0a16d2fc4002c40903bf13"), (-1, -1)),
        (FLAGS + bytes.fromhex("0916d2fc41016102c409"), (-1, -1)),
    ],
    ids=["tlm", "mains", "encrypted tlm", "service", "past 100", "bthome", "numbered", "no battery", "encrypted"],
)
def test_batteries(payload, battery):
    assert parse_advertisement(payload)[1:] == battery


@pytest.mark.parametrize(
    ("field", "battery"),
    [
        pytest.param("16 aafe 21 010b 0b86 1500 0000 0000 0400", (2950, -1), id="kkm"),
        pytest.param("16 aafe 21 0002 1500", (-1, -1), id="kkm without voltage"),
        pytest.param("16 aafe 22 07 5a c30000000002 0601", (-1, 90), id="kkm system"),
        pytest.param("ff 9904 05 1000 4000 c000 0000 0000 0400 9616 01 0010 c30000000002", (2800, -1), id="ruuvi 5"),
        pytest.param("ff 9904 05 1000 4000 c000 0000 0000 0400 ffff 01 0010 c30000000002", (-1, -1), id="unmeasured"),
        pytest.param("ff 9904 03 50 1500 c000 0000 0000 03e8 0b54", (2900, -1), id="ruuvi 3"),
        pytest.param("16 e1ff a1 08 40 0200000000c3 504c5553", (-1, 64), id="minew"),
        pytest.param("16 4252 41 37 c30000000002 0606 06 0000", (-1, 55), id="holyiot"),
        pytest.param("16 abfe 40 00 0a 0bb8 0200 c30000000002 0100", (3000, -1), id="moko"),
        pytest.param("16 abfe 60 00 0a 01 00 07 0000 0000 4000 0b54 00", (2900, -1), id="moko motion"),
        pytest.param("16 abfe 70 00 0a 00e6 01c2 0af0 03", (2800, -1), id="moko climate"),
        pytest.param("16 f0ff 27 02 0109 c30000000002 4b", (-1, 75), id="feasycom"),
        pytest.param("16 f0ff 27 02 0109 c30000000002 65", (-1, -1), id="feasycom on mains"),
        pytest.param("ff 4f09 01 00 1234 0000 0000 0001 0080 01000000 00 5f", (-1, 95), id="mikrotik"),
        pytest.param("ff 4f09 01 01 1234 0000 0000 0001 0080 01000000 00 5f", (-1, -1), id="mikrotik encrypted"),
        pytest.param("16 1c18 020001 23020101 020161", (-1, 97), id="bthome 1"),
        pytest.param("16 192a 21", (-1, 33), id="characteristic"),
        pytest.param("16 d2fc 42 0200000000c3 0161", (-1, 97), id="bthome with its address"),
        pytest.param("16 d2fc 40 02 0101 3a 01 05 010101 01 61", (-1, 97), id="bthome out of order"),
        pytest.param("16 d2fc 40 53 02 0161", (-1, -1), id="bthome text"),
    ],
)
def test_vendors_batteries_are_read_and_a_cut_frame_gives_no_other_value(field, battery):
    data = bytes.fromhex(field)
    found = [parse_advertisement(FLAGS + bytes([size]) + data[:size])[1:] for size in range(len(data) + 1)]
    assert found[-1] == battery and set(found) <= {battery, (-1, -1)}


def test_a_beacon_tag_sends_an_ibeacon():
    assert ibeacon_advertisement(encode_identity(*IBEACON)) == ibeacon(258, 65535)


def test_digis_own_example():
    assert FrameParser(False).feed(DIGI_EXAMPLE) == [(XBEE + b"\x12\x34", -94)]


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("chunk", [1, 3, 1000])
def test_xbee_frames_are_found_among_noise_however_they_are_cut(escaped, chunk):
    frames = [
        b"\x80" + LONG_ADDRESS + b"\x28\x02" + b"\x7e" * 100,
        b"\x8a\x00",
        b"\x82" + LONG_ADDRESS + b"\x11\x00\x01\x00\x01\x00\x01",
        b"\x83\x00\x07\x5a\x00\x01\x00\x01\x00\x01",
    ]
    damaged = DIGI_EXAMPLE[:-1] + b"\x00" + DIGI_EXAMPLE[:6] + b"\x7e\xff\xff"
    stream = b"OK\r" + damaged + b"".join(xbee_frame(frame, escaped) for frame in frames)
    parser = FrameParser(escaped)
    heard = [one for at in range(0, len(stream), chunk) for one in parser.feed(stream[at : at + chunk])]
    assert heard == [(XBEE + LONG_ADDRESS, -40), (XBEE + LONG_ADDRESS, -17), (XBEE + b"\x00\x07", -90)]
    assert parser.damaged == 3 and not parser.lacks_rssi
