"""Copy the log's fixes, events and alerts to PostgreSQL. The log is the buffer, so no record is held here."""

import logging
import math
import threading
import time
from pathlib import Path

import psycopg

from rayfix.errors import RayfixError
from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.log import changed_rows, changes
from rayfix.log.database import snapshot
from rayfix.log.forgetting import cutoffs
from rayfix.log.writer import TIDY_EVERY_S
from rayfix.outputs import postgres_tables
from rayfix.outputs.postgres_tables import Address
from rayfix.records import Record
from rayfix.site.secrets import Secrets

logger = logging.getLogger(__name__)

SEND_EVERY_S = 1.0
RETRY_S = 5.0
ROWS_A_ROUND = 50_000


class PostgresOutput(Output):
    """It sends on a thread of its own, since a database that hangs would fill the queue of records that it ignores."""

    name = "PostgreSQL"

    def __init__(
        self,
        address: Address,
        state: LiveState,
        log: Path,
        keep_days: float | None = None,
        keep_event_days: float | None = None,
    ) -> None:
        self._address, self._state, self._log = address, state, log
        self._keep = keep_days, keep_event_days or keep_days
        self._connection: psycopg.Connection | None = None
        self._tidy_at = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="postgres", daemon=True)
        changes.start_copy(log, str(address))

    def write(self, records: list[Record]) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.is_set():
            self._try_sending()
            self._closing.wait(RETRY_S if self.error else SEND_EVERY_S)
        self._try_sending()  # the log is complete by now
        self._disconnect()
        if self.error:
            logger.warning("What PostgreSQL lacks is sent when %s is next used with --postgres", self._log)

    def _try_sending(self) -> None:
        try:
            while self._send_oldest():
                self._note_success()
            self._note_success()
        except Exception as error:  # whatever it is, the rows are safe and the page must say so
            self._disconnect()
            reason = str(error).partition("\n")[0].rstrip(".")
            message = f"PostgreSQL at {self._address} can't be written: {reason}. Meanwhile, rows wait in the log."
            if message != self.error:
                logger.warning("%s", message, exc_info=not isinstance(error, psycopg.Error | RayfixError | OSError))
            self.error = message

    def _note_success(self) -> None:
        if self.error:
            logger.warning("PostgreSQL at %s is being written again", self._address)
        self.error = None

    def _send_oldest(self) -> bool:
        """Send the oldest changes, and return whether more are due. The log isn't held open meanwhile."""
        site = self._state.site
        if self._connection is None:
            secrets = Secrets(site.folder).section("postgres") if site and site.folder else {}
            self._connection = self._address.connect(secrets)
        with snapshot(self._log) as database:
            copy, due = changes.copy_of(database), changes.oldest(database, ROWS_A_ROUND)
            has_more = bool(due) and changes.has_after(database, due[-1])
            own_site = site.name if site else changed_rows.newest_site(database)
            site_of = changed_rows.sites_of_runs(database, own_site)
            written = changes.merged(change for change in due if change.tag_hash is None)
            batches = [(change, changed_rows.rows_of(database, change)) for change in written]
            names = changed_rows.names_since(database, min((change.first for change in written), default=math.inf))
        if copy is None:  # the log was moved away for a new one
            changes.start_copy(self._log, str(self._address))
            return True
        if copy.address != str(self._address):
            raise RayfixError(f"another program now copies {self._log} to {copy.address}")
        sites = list({own_site, *site_of.values()})
        if self._keep[1] and time.monotonic() >= self._tidy_at:
            postgres_tables.delete_before(self._connection, sites, *cutoffs(time.time(), *self._keep))
            self._tidy_at = time.monotonic() + TIDY_EVERY_S
        if due and due[0].tag_hash:
            postgres_tables.erase(self._connection, sites, due[0].tag_hash)
        for change, rows in batches:
            postgres_tables.upsert(
                self._connection, change.kind, rows, site_of.get(change.run or 0, own_site), sites, names
            )
        if due:
            changes.remove(self._log, copy, due[-1].id)
        return has_more

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
