-- Times are seconds, and lengths metres. docs/monitor.md describes the tables.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    started REAL NOT NULL,
    gateway TEXT NOT NULL,
    site TEXT,
    model TEXT,
    replay TEXT,
    legend TEXT,
    drops TEXT NOT NULL DEFAULT '{}'
);

-- Every tag that has a fix, so that queries can seek tag by tag.
CREATE TABLE tags (tag TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE fixes (
    tag TEXT, time REAL, x REAL, y REAL, floor TEXT, zone TEXT, radius REAL, age REAL, run INTEGER,
    PRIMARY KEY (tag, time)
) WITHOUT ROWID;

-- A tag has one fix at a time. When a later run covers the same times, the earlier run's fixes are kept here.
CREATE TABLE replaced_fixes (
    tag TEXT, time REAL, x REAL, y REAL, floor TEXT, zone TEXT, radius REAL, age REAL, run INTEGER,
    PRIMARY KEY (tag, time, run)
) WITHOUT ROWID;

CREATE TRIGGER keep_replaced AFTER UPDATE ON fixes WHEN old.run != new.run BEGIN
    DELETE FROM replaced_fixes WHERE tag = old.tag AND time = old.time AND run IN (old.run, new.run);
    INSERT INTO replaced_fixes
    VALUES (old.tag, old.time, old.x, old.y, old.floor, old.zone, old.radius, old.age, old.run);
END;

-- An away event's zone is ''.
CREATE TABLE events (
    tag TEXT, time REAL, kind TEXT, zone TEXT, run INTEGER,
    PRIMARY KEY (time, tag, kind, zone)
) WITHOUT ROWID;

CREATE TABLE readings (
    time REAL, tag TEXT, anchor TEXT, rssi INTEGER, run INTEGER,
    PRIMARY KEY (time, tag, anchor, rssi)
) WITHOUT ROWID;

CREATE TABLE health (time REAL, anchor TEXT, up INTEGER, run INTEGER, PRIMARY KEY (time, anchor)) WITHOUT ROWID;

CREATE TABLE batteries (
    time REAL, tag TEXT, millivolts INTEGER, percent INTEGER,
    PRIMARY KEY (tag, time)
) WITHOUT ROWID;

CREATE TABLE alerts (
    time REAL, kind TEXT, message TEXT, active INTEGER, tag TEXT, anchor TEXT, zone TEXT, gateway TEXT, withdraws REAL
);
CREATE UNIQUE INDEX alerts_once ON alerts (time, kind, message, active);

-- Counting the rows of a full table would take seconds.
CREATE TABLE totals (readings INTEGER NOT NULL);
INSERT INTO totals VALUES (0);
