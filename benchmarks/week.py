"""Time `train --unlabelled` on a simulated week's log of 100 tags in the care home, as full as its cap allows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from rayfix import load_site
from rayfix.log.writer import LogWriter
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading

SITE = Path(__file__).parent / "care-home"
START, WEEK_S, LAP_S = 1_800_000_000, 7 * 86_400, 300
READINGS = 25_000_000
TAGS, WALKING = 100, 30


def write_log(path):
    """The same five minutes come round again and again, each time with other noise."""
    simulator = Simulator(load_site(SITE))
    tracks = {}
    for tag in range(TAGS):
        floor = tag % len(simulator.plans)
        place = simulator.plans[floor].random_points(1, simulator.rng)[0]
        tracks[f"tag-{tag}"] = simulator.walk(LAP_S, floor, 0.7, 8) if tag < WALKING else stand(place, LAP_S, floor)
    lap, log = simulator.readings(tracks, 1.0), LogWriter(path)
    for start in np.linspace(START, START + WEEK_S, READINGS // len(lap)).round():
        rssi = lap["rssi"] + simulator.rng.integers(-1, 2, len(lap))
        columns = (own.tolist() for own in (lap["time"] + start, lap["tag"], lap["anchor"], rssi))
        log.add("gateway", list(map(Reading, *columns)))
        log.commit_if_due()
    log.close()


def time_training(folder, *options):
    command = [sys.executable, "-m", "rayfix", "train", SITE, "--no-survey", "-o", folder / "model.rayfix", *options]
    usage = os.wait4(subprocess.Popen(command).pid, 0)[2]
    print(*options[:1], f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_log(log := Path(name) / "week.db")
        time_training(Path(name))
        time_training(Path(name), "--unlabelled", log)
