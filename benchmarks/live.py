"""What `monitor --on-host --mqtt --log` takes of a core, and the alerts that it raises, while every tag rests.

python benchmarks/live.py [--tags 100 512 2000] [--nodes 15] [--seconds 30]    on Linux, with Mosquitto

All is simulated: on the example site, ESPresense nodes report each tag every 5 s.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import shapely
from paho.mqtt.client import CallbackAPIVersion, Client

from rayfix import train
from rayfix.radio.example import example_site
from rayfix.radio.simulator import Simulator
from rayfix.site.editing import save_site, site_data
from support.broker import Mosquitto

REPORT_EVERY_S = 5
WARM_UP_S = 15
INSET_M = 1.5
"""A tag that rests on a room's edge may be placed on either side, which is no fault of the start."""


def resting_places(site, count, rng):
    rooms = shapely.union_all([shapely.Polygon(zone.polygon).buffer(-INSET_M) for zone in site.zones])
    places = rng.uniform(rooms.bounds[:2], rooms.bounds[2:], (20 * count, 2))
    return places[shapely.contains_xy(rooms, *places.T)][:count]


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def report(client, reports, seconds, rng):
    """`reports` are a phase in seconds, a topic and a mean level, in order of phase."""
    end = time.time() + seconds
    for start in range(int(time.time()) // REPORT_EVERY_S * REPORT_EVERY_S, int(end) + 1, REPORT_EVERY_S):
        for phase_s, topic, level_dbm in reports:
            if end - seconds <= start + phase_s < end:
                time.sleep(max(0, start + phase_s - time.time()))
                client.publish(topic, json.dumps({"rssi": round(level_dbm + rng.normal(0, 1), 2), "rxAdj": 0}))


def run(folder, broker, client, reports, seconds, rng):
    """Start `monitor`, and return its figures."""
    options = "--on-host", folder / "model", "--site", folder, "--mqtt", broker.url, "--log", folder / "log.db"
    command, began = [sys.executable, "-m", "rayfix", "monitor", *map(str, options)], time.time()
    # In a session of its own it doesn't share its processor time with the simulated nodes.
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=nowhere, stderr=nowhere, start_new_session=True) as monitor:
        report(client, reports, WARM_UP_S, rng)
        before_s, measured_from = cpu_s(monitor), time.time()
        report(client, reports, seconds, rng)
        load = (cpu_s(monitor) - before_s) / (time.time() - measured_from)
        memory_mb = int(Path(f"/proc/{monitor.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
        monitor.terminate()
        monitor.communicate()
    with closing(sqlite3.connect(folder / "log.db")) as log:
        window = measured_from, measured_from + seconds - 2
        (fixes,) = log.execute("SELECT count(*) FROM fixes WHERE time > ? AND time <= ?", window).fetchone()
        (alerts,) = log.execute("SELECT count(*) FROM alerts WHERE active AND time > ?", [began]).fetchone()
        (drops,) = log.execute("SELECT drops FROM runs ORDER BY id DESC").fetchone()
    figures = {"load": round(load, 3), "memory_mb": memory_mb, "fixes_per_s": round(fixes / (seconds - 2))}
    return figures | {"alerts": alerts, "drops": json.loads(drops)}


def figures_for(tags, nodes, seconds, starts):
    rng, plan = np.random.default_rng(0), example_site()
    simulator = Simulator(plan)
    with tempfile.TemporaryDirectory() as name, Mosquitto(folder := Path(name)) as broker:
        rules = [{"when": "leave", "zone": zone} for zone in plan.zone_names]
        listed = [{"id": f"tag-{number:04}"} for number in range(tags)]
        site = save_site(folder, site_data(plan) | {"tags": listed, "alerts": rules})
        train(site, survey=simulator.survey(2.5, 8), board="unix", tags=20).save(folder / "model")
        levels = simulator.mean_dbm(resting_places(site, tags, rng), np.zeros(tags, int))
        reports = sorted(
            (round(rng.uniform(0, REPORT_EVERY_S), 1), f"espresense/devices/{tag}/{anchor}", float(level))
            for tag, row in zip(site.tag_ids, levels, strict=True)
            for anchor, level in zip(site.anchor_ids, row, strict=True)
            if level >= np.sort(row)[-nodes]
        )
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        for start in range(1, starts + 1):
            given = {"tags": tags, "start": start, "reports_per_s": len(reports) // REPORT_EVERY_S}
            yield given | run(folder, broker, client, reports, seconds, rng)
        client.disconnect()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, nargs="+", default=[100, 512, 2000])
    parser.add_argument("--nodes", type=int, default=15, help="how many hear each tag, of the site's 15")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--starts", type=int, default=2, help="how often to start it on the same log")
    arguments = parser.parse_args()
    for tags in arguments.tags:
        for figures in figures_for(tags, arguments.nodes, arguments.seconds, arguments.starts):
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
