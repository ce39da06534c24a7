"""The packets between a member (a reader, or a tag that reports) and its gateway.

A member says HELLO with a fresh nonce, and the gateway's WELCOME gives it a fresh token. Every report then
carries that token and a rising counter, and is answered by an ACK. Neither side stores anything: a restart
forgets the tokens, and with them every packet ever recorded.
"""

import struct

MAX_PACKET_BYTES = 250  # ESP-NOW's limit
SIGNATURE_BYTES = 8
TOKEN_BYTES = 8
VERSION_BYTES = 4
STAMP_BYTES = 6  # a board is known by the time of its flashing, and then its serial number
BOARD_BYTES = 14
MAX_COUNTER = 0x3FFFFFFF  # the largest integer that a board holds without allocating
HEARTBEAT_MS = 1000  # a member reports at least this often

# Every packet starts with PROTOCOL, its kind, and a nonce or token.
PROTOCOL = 2
HELLO, WELCOME, ACK, READINGS, BATTERIES, SIGHTINGS, STATUS, FETCH, ANSWER, LINKS = range(10)
READER, TAG = range(2)  # roles
ACCEPTED, UNLISTED, REPLACED, STRUCK_OFF = range(4)  # verdicts

HELLO_HEAD = "<BB8sB14s"  # nonce, role, board; then the name
WELCOME_HEAD = "<BB8s8sB"  # nonce, token, verdict
REPORT_HEAD = "<BB8sIB4sH"  # token, counter, batch, roster version, held_ms; then the body
# Token, counter, verdict, the member's number, the weakest dBm to report while enrolling (or 0), the milliseconds
# until the next report is due, the roster's version and size. After a FETCH there follow the roster's wrapped
# secret and a piece of it; after any other report, the host's mail, until the member's ANSWER.
ACK_HEAD = "<BB8sIBHbH4sH"
HELLO_BYTES = struct.calcsize(HELLO_HEAD)
WELCOME_BYTES = struct.calcsize(WELCOME_HEAD)
REPORT_BYTES = struct.calcsize(REPORT_HEAD)
ACK_BYTES = struct.calcsize(ACK_HEAD)
MAX_BODY_BYTES = MAX_PACKET_BYTES - REPORT_BYTES - SIGNATURE_BYTES
BATCH_READINGS = MAX_BODY_BYTES // 4
UDP_BATCH_READINGS = 160  # a datagram can be longer, and a packet costs its gateway more than the readings in it do
MAX_PIECE_BYTES = MAX_PACKET_BYTES - ACK_BYTES - SIGNATURE_BYTES

BATTERY = "<Hib"  # tag, millivolts, percent
BATTERY_BYTES = struct.calcsize(BATTERY)
SIGHTING = "<bhBBB"  # rssi_dbm, tag or -1, address lasts, lengths of the address and the beacon identity that follow
SIGHTING_BYTES = struct.calcsize(SIGHTING)
CODE_BYTES = 4  # of a hash of an anchor's id
LINK = "<4shB"  # the code of a reader that was heard, the sum of its dBm, and how many readings that is
# Works, watchdog reset, uptime_s, free bytes, heard, dropped, resent, restarts, firmware; then any fault.
STATUS_HEAD = "<BBIIIIIH12s"
