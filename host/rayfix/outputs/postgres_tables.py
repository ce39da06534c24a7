"""Connecting to PostgreSQL, and writing its tables. Writing a row a second time changes nothing."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from itertools import islice
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from rayfix.errors import RayfixError

VERSION = 1
PASSWORD_VARIABLE = "RAYFIX_POSTGRES_PASSWORD"
ROWS_AT_ONCE = 10_000
SETUP_LOCK = int.from_bytes(b"rayfix")
TABLES = ("fixes", "events", "alerts")

_DEFAULTS: dict[str, Any] = {
    "fallback_application_name": "rayfix",
    "connect_timeout": 5,
    # Without these, a server that vanishes is waited for for hours.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}

# Each `r` is a row of `log.changed_rows`. Sent as JSON, a batch is encoded and decoded in C at both ends.
_ROWS = "FROM jsonb_array_elements(%(rows)s::jsonb) AS r"
_UPSERTS = {
    "fixes": f"""
        INSERT INTO rayfix.fixes AS known (site, tag, time, floor, zone, x, y, radius, age)
        SELECT DISTINCT ON (2, 3) %(site)s, r->>0, to_timestamp((r->1)::float8 / 1000), r->>2, r->>3,
            (r->>5)::float8 / 100, (r->>6)::float8 / 100, (r->>7)::float8 / 100, (r->8)::float8 / 1000 {_ROWS}
        ON CONFLICT (tag, site, time) DO UPDATE SET (floor, zone, x, y, radius, age) =
            (excluded.floor, excluded.zone, excluded.x, excluded.y, excluded.radius, excluded.age)
        WHERE known IS DISTINCT FROM excluded""",
    "events": f"""
        INSERT INTO rayfix.events (site, time, tag, kind, zone)
        SELECT %(site)s, to_timestamp((r->0)::float8), r->>1, r->>2, r->>3 {_ROWS} ON CONFLICT DO NOTHING""",
    "alerts": f"""
        WITH sent (time, kind, message, tag, anchor, zone, gateway, area, acknowledged, cleared, withdrawn) AS (
            SELECT DISTINCT ON (1, 2, 3) to_timestamp((r->0)::float8), r->>1, r->>2, r->>3, r->>4, r->>5, r->>6, r->>7,
                to_timestamp((r->>8)::float8), to_timestamp((r->>9)::float8), (r->>10)::boolean {_ROWS}
        )
        INSERT INTO rayfix.alerts AS known
            (site, time, kind, message, tag, anchor, zone, gateway, area, acknowledged, cleared, withdrawn)
        SELECT coalesce(( -- an alert stays with the name that its site had when it was first sent
            SELECT min(site) FROM rayfix.alerts
            WHERE site = ANY(%(sites)s) AND (time, kind, message) = (sent.time, sent.kind, sent.message)
        ), %(site)s), * FROM sent
        ON CONFLICT (site, time, kind, md5(message)) DO UPDATE SET
            acknowledged = coalesce(excluded.acknowledged, known.acknowledged),
            cleared = coalesce(excluded.cleared, known.cleared), withdrawn = excluded.withdrawn OR known.withdrawn""",
}
_NAMES = """
    INSERT INTO rayfix.tags AS known
    SELECT %(site)s, key, value FROM jsonb_each_text(%(names)s::jsonb)
    WHERE NOT EXISTS (SELECT FROM rayfix.tags WHERE (site, tag) = (%(site)s, key) AND (value IS NULL OR name = value))
    ON CONFLICT (site, tag) DO UPDATE SET name = excluded.name"""
_TAG_COLUMN = {"fixes": 0, "events": 1, "alerts": 3}


class Address:
    """A database's URL, as libpq reads it. A refused one may hold a password, so no message quotes it."""

    def __init__(self, url: str) -> None:
        try:
            self._given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            self._given = {}
        if not url.startswith(("postgresql://", "postgres://")) or not self._given:
            raise RayfixError("--postgres takes postgresql://[USER@]HOST[:PORT]/DATABASE[?sslmode=verify-full]")
        # A password with a slash in it is taken for a port, and the rest for the database.
        if self._given.keys() & {"password", "sslpassword"} or "@" in str(self._given.get("dbname")):
            raise RayfixError(
                "every user of this computer can read a command line, so take the password out of --postgres: "
                f"put it in the site's secrets.toml, as password under [postgres], or in {PASSWORD_VARIABLE}"
            )

    def __str__(self) -> str:
        host, port, name = (self._given.get(key, "") for key in ("host", "port", "dbname"))
        return f"{host}{port and ':'}{port}/{name}"

    def connect(self, secrets: Mapping[str, str]) -> psycopg.Connection:
        """Connect, and create the tables if this is the first host."""
        password = os.environ.get(PASSWORD_VARIABLE) or secrets.get("password")
        settings: dict[str, Any] = _DEFAULTS | self._given | {"client_encoding": "UTF8", "password": password}
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
        try:
            _set_up(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def upsert(
    connection: psycopg.Connection,
    table: str,
    rows: Iterable[Sequence[Any]],
    site: str,
    sites: list[str],
    names: Mapping[str, str | None],
) -> None:
    """Write a site's rows, and their tags. `sites` are all those that the log has known."""
    remaining = iter(rows)
    while batch := list(islice(remaining, ROWS_AT_ONCE)):
        tags = {tag: names.get(tag) for tag in {row[_TAG_COLUMN[table]] for row in batch} - {None}}
        with connection.transaction():
            connection.execute(_NAMES, {"site": site, "names": json.dumps(tags)})
            connection.execute(_UPSERTS[table], {"site": site, "sites": sites, "rows": json.dumps(batch)})


def erase(connection: psycopg.Connection, sites: list[str], tag_hash: bytes) -> None:
    find = "DELETE FROM rayfix.tags WHERE site = ANY(%s) AND sha256(convert_to(tag, 'UTF8')) = %s RETURNING tag"
    with connection.transaction():
        for (tag,) in set(connection.execute(find, (sites, tag_hash))):
            for table in TABLES:
                connection.execute(f"DELETE FROM rayfix.{table} WHERE tag = %s AND site = ANY(%s)", (tag, sites))


def delete_before(connection: psycopg.Connection, sites: list[str], cutoff: float, event_cutoff: float) -> None:
    """Apply the log's retention, and forget the tags that it leaves with no rows."""
    for table, before in zip(TABLES, (cutoff, event_cutoff, event_cutoff), strict=True):
        statement = f"DELETE FROM rayfix.{table} WHERE site = ANY(%s) AND time < to_timestamp(%s)"
        connection.execute(statement, (sites, before if before > 0 else float("-inf")))
    unused = (f"(SELECT 1 FROM rayfix.{one} WHERE (tag, site) = (t.tag, t.site) LIMIT 1) IS NULL" for one in TABLES)
    connection.execute(f"DELETE FROM rayfix.tags AS t WHERE site = ANY(%s) AND {' AND '.join(unused)}", [sites])


def _set_up(connection: psycopg.Connection) -> None:
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [SETUP_LOCK])  # hosts may start together
        if not connection.execute(
            "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('rayfix', 'version')"
        ).rowcount:
            connection.execute(resources.files(__package__).joinpath("postgres.sql").read_bytes())
        if connection.execute("SELECT version FROM rayfix.version").fetchall() != [(VERSION,)]:
            raise RayfixError("its tables are those of a newer rayfix: upgrade rayfix on this host")
