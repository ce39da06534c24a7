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

WEAKEST_DBM = -127
STRONGEST_DBM = -1
"""Radios report 0, or more, for "unknown"."""
