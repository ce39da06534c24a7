-- docs/postgres.md describes these tables.
CREATE SCHEMA IF NOT EXISTS rayfix;

CREATE TABLE rayfix.version (version integer NOT NULL);
INSERT INTO rayfix.version VALUES (1);

CREATE TABLE rayfix.tags (site text, tag text, name text, PRIMARY KEY (site, tag));

CREATE TABLE rayfix.fixes (
    time timestamptz, x double precision, y double precision, radius double precision, age double precision,
    site text, tag text, floor text, zone text,
    PRIMARY KEY (tag, site, time)
);
CREATE INDEX ON rayfix.fixes (site, time);

CREATE TABLE rayfix.events (
    time timestamptz, site text, tag text, kind text, zone text,
    PRIMARY KEY (tag, site, time, kind, zone)
);
CREATE INDEX ON rayfix.events (site, time);

CREATE TABLE rayfix.alerts (
    time timestamptz NOT NULL, site text NOT NULL, kind text NOT NULL, message text NOT NULL,
    tag text, anchor text, zone text, gateway text, area text,
    acknowledged timestamptz, cleared timestamptz, withdrawn boolean NOT NULL
);
-- A message may be too long for an index.
CREATE UNIQUE INDEX ON rayfix.alerts (site, time, kind, md5(message));
CREATE INDEX ON rayfix.alerts (tag);
