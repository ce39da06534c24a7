"""tetam's packets through the real Home Assistant and Mosquitto, beside the same packets read from a file.

Usage: python benchmarks/home_assistant.py
RAYFIX_SITES names the folder of the sites that prepare.py makes. Every walk and still point plays at once, in real
time, each as an iBeacon of its own, to made-up scanners. It takes about four minutes.
"""

import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from score import score

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import rayfix
from rayfix.records import Fix, Reading
from rayfix.site.editing import save_site, site_data
from rayfix.sources import SourceOptions
from support.broker import Mosquitto
from support.home_assistant import HomeAssistant
from support.tools import eventually
from support.web import served, station_in

TRIALS = "walks", "still"
UUID = "11111111-2222-3333-4444-555555555555"


def from_zero(folder: Path, trial: str) -> list[pd.DataFrame]:
    """Return the readings and the truth, with each tag moved by whole seconds to start in the first."""
    tables = [pd.read_csv(folder / f"{trial}{kind}.csv", dtype={"anchor": str}) for kind in ("", ".truth")]
    starts = tables[0].groupby("tag")["time"].min() // 1
    return [table.assign(time=table["time"] - table["tag"].map(starts)) for table in tables]


def packets_of(readings: pd.DataFrame, tags: list[str]) -> list[tuple[float, str, str, str, int]]:
    senders = {
        tag: (f"C3:00:00:00:00:{minor:02X}", f"0201061aff4c000215{UUID.replace('-', '')}0001{minor:04x}c5")
        for minor, tag in enumerate(tags)
    }
    return [(row.time, address_of(row.anchor), *senders[row.tag], row.rssi) for row in readings.itertuples()]


def address_of(anchor: str) -> str:
    return bytes.fromhex(anchor).hex(":").upper()


def through_home_assistant(folder: Path, readings: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return the fixes, and what forwarding cost and lost."""
    site, records = rayfix.load_site(folder), []
    packets = packets_of(readings, list(site.tag_ids))
    with Mosquitto(folder) as broker, HomeAssistant(folder / "config") as assistant:
        assistant.connect(broker)
        assistant.flow("rayfix", {})
        for anchor in site.anchor_ids:
            assistant.add_scanner(address_of(anchor), f"proxy-{anchor}")
        with served(station_in(folder, SourceOptions(on_host=folder / "model.rayfix", mqtt=broker.url))) as server:
            server.station.session.subscribe(records.extend)
            eventually(lambda: {row["state"] for row in server.get("anchors")} == {"up"})
            eventually(lambda: sum(name.startswith("device_tracker.") for name in assistant.states()) == len(site.tags))
            start = math.ceil(time.time()) + 3
            assistant.play("tetam", packets, start=start)
            cpu_s = assistant.cpu_s()
            time.sleep(start + packets[-1][0] + 3 - time.time())
            cpu_s = assistant.cpu_s() - cpu_s
    fixes = pd.DataFrame([record for record in records if isinstance(record, Fix)])
    arrived = sum(isinstance(record, Reading) for record in records)
    costs = {
        "packets": len(packets),
        "arrived": arrived,
        "home_assistant_cpu_us_a_packet": round(1e6 * cpu_s / len(packets)),
    }
    return fixes.assign(time=fixes["time"] - start), costs


def main(folder: Path) -> None:
    tetam = Path(os.environ["RAYFIX_SITES"]) / "tetam"
    trials = {trial: from_zero(tetam, trial) for trial in TRIALS}
    readings = pd.concat([readings for readings, _ in trials.values()]).sort_values("time")
    tags = [{"id": tag, "ibeacon": f"{UUID}-1-{minor}"} for minor, tag in enumerate(readings["tag"].unique())]
    save_site(folder, site_data(rayfix.load_site(tetam)) | {"tags": tags})
    (folder / "survey.csv").symlink_to(tetam / "survey.csv")
    (model := rayfix.train(folder)).save(folder / "model.rayfix")
    forwarded, costs = through_home_assistant(folder, readings)
    print(json.dumps(costs))
    for route, fixes in ("file", model.locate(readings)), ("Home Assistant", forwarded):
        for trial, (_, truth) in trials.items():
            print(f"{trial}, {route}: {json.dumps(score(fixes, truth))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
