"""The host's side of a gateway: `monitor`'s start, a replay, and what the log costs.

The readings are simulated, and the fixes are the default method's for them. Bytes written are the kernel's count, so
the temporary folder must be on a disk, under Linux.

python benchmarks/gateway_log.py [monitor] [live] [large]
"""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from bisect import bisect_right
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import rayfix
from rayfix.deploy.flashing import flash_model
from rayfix.device.emulator import virtual_board
from rayfix.log import writer
from rayfix.log.database import open_log
from rayfix.log.exporting import export_fixes
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.radio.example import example_site
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading

TAGS = [f"tag-{number:03}" for number in range(100)]
START = 1_800_000_000
LIVE_S = 1200
LARGE_FIXES = 10_000_000
MONITOR = [sys.executable, "-m", "rayfix", "monitor"]


@contextlib.contextmanager
def timed(what):
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"{what}: {time.perf_counter() - started:.2f} s ({sum(os.times()[:4]) - cpu:.2f} s of CPU)", flush=True)


def simulate(site, seconds, walking, interval_s=0.5, start_s=0):
    simulator = Simulator(site)
    places = simulator.plans[0].random_points(len(TAGS), simulator.rng)
    tracks = [simulator.walk(seconds) if walking else stand(place, seconds) for place in places]
    return simulator.readings(dict(zip(TAGS, tracks, strict=True)), interval_s, start_s)


def time_monitor(folder, model):
    model.save(folder / "model.rayfix")
    readings = simulate(model.site, 120, walking=True)
    readings.to_csv(folder / "readings.csv", index=False)
    with virtual_board() as port:
        flash_model(model, port)
        for source in ("--port", port), ("--on-host", folder / "model.rayfix"):
            with (
                timed(f"monitor {source[0]}, to its first line"),
                subprocess.Popen([*MONITOR, *source], stdout=subprocess.PIPE) as monitor,
            ):
                monitor.stdout.readline()
                monitor.kill()
            with timed(f"replay {source[0]} of {len(readings):,} readings, logged"):
                replay = ["--replay", folder / "readings.csv", "--log", folder / f"{source[0][2:]}.db"]
                subprocess.run([*MONITOR, *source, *replay], stdout=subprocess.DEVNULL, check=True)


def log_live(path, records, **options):
    """Log records in their order, on a clock that goes by their times. Return the bytes written, and the log's size."""
    times, clock = [record.time for record in records], SimpleNamespace(time=lambda: now, monotonic=lambda: now)
    now = times[0]
    with patch.object(writer, "time", clock):
        log = LogWriter(path, **options)
        blocks = resource.getrusage(resource.RUSAGE_SELF).ru_oublock
        for before, now in pairwise(np.arange(times[0] - 0.05, times[-1] + 0.05, 0.05).tolist()):
            log.add("gateway", records[bisect_right(times, before) : bisect_right(times, now)])
            log.commit_if_due()
        log.close()
    return 512 * (resource.getrusage(resource.RUSAGE_SELF).ru_oublock - blocks), path.stat().st_size


def measure_live(folder, model):
    for name, walking, interval_s in ("resting", False, 0.5), ("resting", False, 3), ("walking", True, 0.5):
        table = simulate(model.site, LIVE_S, walking, interval_s, START)
        fixes = list(model.fixes(table))
        _, size = log_live(folder / f"{name}-{interval_s}.db", fixes)
        print(f"{name}, a packet every {interval_s} s: {size / len(fixes):.1f} bytes a fix", flush=True)
    readings = list(map(Reading, *(table[column].tolist() for column in Reading._fields)))
    records = sorted(readings + fixes, key=lambda record: record.time)
    print(f"{len(readings) / LIVE_S:,.0f} readings a second")
    limits = {
        "no": {"most_readings": 0},
        "all": {},
        "capped": {"most_readings": len(readings) // 4, "keep_days": LIVE_S / 3 / 86_400},
    }
    for name, options in limits.items():
        # A short log is rewritten as it is closed, which is no part of a day's cost.
        with timed(f"{LIVE_S} s of walking tags, with {name} readings"), patch.object(writer, "SMALL_LOG_PAGES", 0):
            written, whole = log_live(folder / f"{name}.db", records, **options)
        print(f"  {written / LIVE_S * 86_400 / 1e9:.2f} GB written to the disk a day")
        if name == "all":
            print(f"  {(whole - size) / len(readings):.1f} bytes a reading")


def time_large(folder, model):
    """Five minutes of walking, over and over."""
    fixes = [fix for fix in model.fixes(simulate(model.site, 300, walking=True)) if fix.time <= 300]
    log = LogWriter(path := folder / "large.db")
    with timed(f"writing {LARGE_FIXES:,} fixes"):
        for lap in range(LARGE_FIXES // len(fixes)):
            log.add("gateway", [fix._replace(time=START + 300 * lap + fix.time) for fix in fixes])
            log.commit_if_due()
        log.close()
    with timed("a tag's day in SQL"), contextlib.closing(open_log(path)) as database:
        database.execute("SELECT * FROM fixes WHERE tag = ? AND time < ?", (TAGS[50], START + 86_400)).fetchall()
    with timed("export"), open(os.devnull, "w", encoding="utf-8") as nowhere:
        export_fixes(path, nowhere)
    with timed("erase"):
        erase_tag(path, TAGS[50])


if __name__ == "__main__":
    parts = {"monitor": time_monitor, "live": measure_live, "large": time_large}
    trained = rayfix.train(example_site(), no_survey=True, tags=len(TAGS), board="unix")
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as name:
            parts[part](Path(name), trained)
