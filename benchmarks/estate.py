"""Several hosts copying their logs to one PostgreSQL: live, and then catching up as after an outage.

python benchmarks/estate.py [--hosts 4] [--tags 2500] [--seconds 30]    on Linux, with PostgreSQL installed

Each host is a process with a real session and log, and is handed a simulated fix for each tag each second.
"""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rayfix.legend import Legend
from rayfix.live.state import LiveState
from rayfix.outputs.postgres import PostgresOutput
from rayfix.outputs.postgres_tables import PASSWORD_VARIABLE, Address
from rayfix.records import Fix, Run
from rayfix.sources import LogOptions, SourceOptions, wire_session
from support.postgres import PASSWORD, Postgres


def live_host(log, url, tags, seconds):
    """Return the CPU time of the whole host, and how long after its last fix it had sent everything."""
    session = wire_session([], SourceOptions(), LogOptions(log, postgres=url), None)
    running = threading.Thread(target=session.run)
    running.start()
    start, cpu, rng = round(time.time()) + 1, time.process_time(), random.Random(0)
    session.receive("usb", [Run(start, "usb", "model", Legend(log.stem, ("door",), ("1",), ("day room",), 1000, 90))])
    ids = [f"{log.stem}-{number:05}" for number in range(tags)]
    for now in range(start, start + seconds):
        fixes = [Fix(now, tag, rng.uniform(0, 9), rng.uniform(0, 9), "1", "day room", 2.5, 0.3) for tag in ids]
        time.sleep(max(0, now - time.time()))
        session.receive("usb", fixes)
    session.stop()
    running.join()
    return time.process_time() - cpu, time.time() - now


def catch_up(log, url):
    cpu = time.process_time()
    output = PostgresOutput(Address(url), LiveState(None), log)
    output.write([])
    output.close()
    return time.process_time() - cpu, 0


def server_cpu_s(server):
    """Count the server's processes, with those that have ended."""
    pid = server.process.pid
    ticks = 0
    for one in pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        ticks += sum(map(int, Path(f"/proc/{one}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(what, server, logs, fixes, work, *arguments):
    began, cpu = time.time(), server_cpu_s(server)
    with ProcessPoolExecutor(len(logs)) as pool:
        results = [job.result() for job in [pool.submit(work, log, *arguments) for log in logs]]
    wall_s, cpu = time.time() - began, server_cpu_s(server) - cpu
    [(count, size)] = server.query("SELECT count(*), pg_total_relation_size('rayfix.fixes') FROM rayfix.fixes")
    assert count == fixes, f"{count:,} of {fixes:,} fixes arrived"
    host_s, late_s = zip(*results, strict=True)
    print(
        f"{what}: {count:,} fixes in {wall_s:.1f} s, {size / count:.0f} bytes each; CPU a fix: "
        f"PostgreSQL {1e6 * cpu / count:.1f} us, the host {1e6 * sum(host_s) / count:.1f} us"
        + (f"; all sent {max(late_s):.1f} s after the last" if any(late_s) else "")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("hosts", 4), ("tags", 2500), ("seconds", 30):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    os.environ[PASSWORD_VARIABLE] = PASSWORD
    fixes = given.hosts * given.tags * given.seconds
    with Postgres() as server, tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"site{number}.db") for number in range(given.hosts)]
        measure("live", server, logs, fixes, live_host, server.url, given.tags, given.seconds)
        server.query("CREATE DATABASE second OWNER rayfix")
        server.url = server.url.removesuffix("postgres") + "second"  # a database that is new to them is due everything
        measure("catching up", server, logs, fixes, catch_up, server.url)


if __name__ == "__main__":
    main()
