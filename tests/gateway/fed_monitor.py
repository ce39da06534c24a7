"""Run as a script: the real `rayfix monitor`, in whose session some tags are heard all the time."""

import time

from rayfix import cli, sources
from rayfix.outputs import spool
from rayfix.records import Reading

TAGS = [f"tag-{number:03}-{'x' * 100}" for number in range(200)]  # long lines soon fill a pipe
open_session = sources.open_session


def open_fed_session(*arguments):
    def hear(_records):
        if time.time() > heard_at[0] + 0.5:
            heard_at[0] = time.time()
            session.feed([Reading(time.time(), tag, "a1", -60) for tag in TAGS])

    session, heard_at = open_session(*arguments), [0]
    session.subscribe(hear)
    return session


if __name__ == "__main__":
    spool.MOST_BYTES, spool.PARTING_S = 10_000, 0.2
    sources.open_session = open_fed_session
    cli.main()
