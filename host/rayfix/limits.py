"""Sizes past which rayfix refuses, rather than run out of time or memory."""

ANCHORS = 2000
FLOORS = 100
ZONES = 1000
LISTED_TAGS = 2000
NAME_BYTES = 128
SITE_SPAN_M = 600
"""Centimetres from the middle of the site then fit in 16 bits."""
SITE_FILE_BYTES = 10 * 2**20
MODEL_BYTES = 2**30
TABLE_BYTES = 4 * 2**30
WORKBOOK_BYTES = 100 * 2**20
LINE_CHARACTERS = 100_000
FIXES = 50_000_000
MESSAGE_READINGS = 1000
ANCHOR_READINGS_PER_S = 2000
READINGS_BODY_BYTES = 2**20
ADVERTISEMENT_BYTES = 1650
"""The most that extended advertising can carry."""

WEAKEST_DBM = -127
STRONGEST_DBM = -1
"""Radios report 0, or more, for "unknown"."""
