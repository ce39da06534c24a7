-- docs/monitor.md describes what other programs may read. There, times are seconds and lengths metres.
-- A migration runs this file too, so each statement leaves alone what exists.

CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY,
    started REAL NOT NULL,
    gateway TEXT NOT NULL,
    site TEXT,
    model TEXT,
    replay TEXT,
    legend TEXT,
    drops TEXT NOT NULL DEFAULT '{}'
);

-- Every tag that has a fix.
CREATE TABLE IF NOT EXISTS tags (tag TEXT PRIMARY KEY) WITHOUT ROWID;

-- A tag has one fix at a time. When a later run covers the same times, the earlier run's fixes are kept here.
CREATE TABLE IF NOT EXISTS replaced_fixes (
    tag TEXT, time REAL, x REAL, y REAL, floor TEXT, zone TEXT, radius REAL, age REAL, run INTEGER,
    PRIMARY KEY (tag, time, run)
) WITHOUT ROWID;

-- An away event's zone is ''.
CREATE TABLE IF NOT EXISTS events (
    tag TEXT, time REAL, kind TEXT, zone TEXT, run INTEGER,
    PRIMARY KEY (time, tag, kind, zone)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS health (
    time REAL, anchor TEXT, up INTEGER, run INTEGER,
    PRIMARY KEY (time, anchor)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS batteries (
    time REAL, tag TEXT, millivolts INTEGER, percent INTEGER,
    PRIMARY KEY (tag, time)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS alerts (
    time REAL, kind TEXT, message TEXT, active INTEGER, tag TEXT, anchor TEXT, zone TEXT, gateway TEXT, withdraws REAL,
    area TEXT, acknowledged REAL
);
CREATE UNIQUE INDEX IF NOT EXISTS alerts_once ON alerts (time, kind, message, active);
CREATE INDEX IF NOT EXISTS alerts_by_condition ON alerts (kind, tag, anchor, zone, gateway, area);

-- When a tag was erased, but not which, so that a running server can tell.
CREATE TABLE IF NOT EXISTS erasures (time REAL);

-- The PostgreSQL database that the log is copied to, if any, and what that has yet to get. changes.py describes them.
CREATE TABLE IF NOT EXISTS copied_to (address TEXT NOT NULL, since REAL NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, run INTEGER, first REAL, last REAL,
    count INTEGER NOT NULL, tag_hash BLOB
);

-- Counting them would read the whole table.
CREATE TABLE IF NOT EXISTS totals (readings INTEGER NOT NULL);
INSERT INTO totals SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM totals);

-- Fixes and readings are stored as integers: centimetres, milliseconds for fixes and microseconds for readings, and
-- numbers for names. No record of a tag is later than its `until`, in seconds.
CREATE TABLE IF NOT EXISTS tag_numbers (
    tag TEXT PRIMARY KEY, tag_number INTEGER NOT NULL UNIQUE, name TEXT, until REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS anchor_numbers (anchor_number INTEGER PRIMARY KEY, anchor TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS places (place INTEGER PRIMARY KEY, floor TEXT, zone TEXT, UNIQUE (floor, zone));

-- The last few minutes' fixes, in order of arrival, so that a commit writes one or two pages and not one a tag.
CREATE TABLE IF NOT EXISTS recent_fixes (
    tag_number INTEGER, time INTEGER, place INTEGER, run INTEGER, x INTEGER, y INTEGER, radius INTEGER, age INTEGER
);

-- A tag's evenly spaced fixes in one place and run. packing.py describes `codes`. A tag's blocks never overlap.
CREATE TABLE IF NOT EXISTS fix_blocks (
    id INTEGER PRIMARY KEY, tag_number INTEGER, place INTEGER, run INTEGER, first INTEGER, step INTEGER, count INTEGER,
    x INTEGER, x_span INTEGER, y INTEGER, y_span INTEGER,
    radius INTEGER, radius_span INTEGER, age INTEGER, age_span INTEGER, codes BLOB
);
CREATE UNIQUE INDEX IF NOT EXISTS fix_blocks_by_tag ON fix_blocks (tag_number, first);

-- A run's readings of one commit, in order of time. The id is the first one's time, or just under it if that is taken.
CREATE TABLE IF NOT EXISTS reading_blocks (
    id INTEGER PRIMARY KEY, run INTEGER, count INTEGER, tick_us INTEGER,
    tag INTEGER, tag_span INTEGER, anchor INTEGER, anchor_span INTEGER,
    rssi INTEGER, rssi_span INTEGER, tick INTEGER, tick_span INTEGER, codes BLOB
);

-- The rest unpacks the blocks in plain SQL, for other programs.
CREATE TABLE IF NOT EXISTS counting (n INTEGER PRIMARY KEY);
WITH RECURSIVE up(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n + 1 < $MOST_ROWS)
INSERT OR IGNORE INTO counting SELECT n FROM up;

CREATE VIEW IF NOT EXISTS fixes AS
SELECT
    tag,
    (first + n * step) / 1000.0 AS time,
    (x + code % x_span) / 100.0 AS x,
    (y + code / x_span % y_span) / 100.0 AS y,
    floor,
    zone,
    (radius + code / x_span / y_span % radius_span) / 100.0 AS radius,
    (age + code / x_span / y_span / radius_span) / 1000.0 AS age,
    run
FROM (
    SELECT *, $CODE AS code
    FROM tag_numbers CROSS JOIN fix_blocks USING (tag_number) CROSS JOIN places USING (place)
    CROSS JOIN counting AS row ON n < count
)
UNION ALL
SELECT tag, time / 1000.0, x / 100.0, y / 100.0, floor, zone, radius / 100.0, age / 1000.0, run
FROM recent_fixes JOIN tag_numbers USING (tag_number) JOIN places USING (place);

CREATE VIEW IF NOT EXISTS readings AS
SELECT
    (tick + code / tag_span / anchor_span / rssi_span) * tick_us / 1e6 AS time,
    (SELECT tag FROM tag_numbers WHERE tag_number = block.tag + code % tag_span) AS tag,
    (SELECT anchor FROM anchor_numbers WHERE anchor_number = block.anchor + code / tag_span % anchor_span) AS anchor,
    rssi + code / tag_span / anchor_span % rssi_span AS rssi,
    run
FROM (SELECT *, $CODE AS code FROM reading_blocks CROSS JOIN counting AS row ON n < count) AS block;
