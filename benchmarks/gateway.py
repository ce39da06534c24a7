"""The whole gateway on the emulated Pico, in emulated time. docs/speed.md explains the figures.

python benchmarks/gateway.py [--only native|viper|uart]      with RAYFIX_SITES set
"""

import argparse
import json
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path += [str(ROOT / "tests"), str(ROOT / "hardware-in-loop")]

import numpy as np  # noqa: E402

import rayfix  # noqa: E402
from emulated.lockstep import LockstepWire  # noqa: E402
from emulated.pico import Pico  # noqa: E402
from rayfix.deploy.flashing import FlashOptions, flash_model  # noqa: E402
from rayfix.gateway.real_time import LiveSource  # noqa: E402
from rayfix.model.training import load_samples  # noqa: E402
from rayfix.records import Fix, Heartbeat, Reading  # noqa: E402
from support.gateways import only  # noqa: E402

TAGS = 100
MANY_TAGS = 250
PACKETS_PER_S = 2
WARM_UP_S = 4
LATEST_S = 0.5
UART_BYTES_PER_S = 11_520


def survey_rows(site):
    """Return periods of the real survey in which every anchor heard the tag, in order."""
    rssi = load_samples(site)[1].rssi
    return rssi[(rssi > -128).all(axis=1)]


def measure(pico, model, rows, tags, seconds, bytes_per_s=None):
    """Feed each tag's packets in real time, through the host's own protocol code, and log nothing."""
    with pico.paused():
        wire = LockstepWire(pico, bytes_per_s)
        source = LiveSource(wire, wire)
        records, delays, marks, fed = [], [], [], []

        def send_packet():
            tag, turn = len(fed) % tags, len(fed) // tags
            row = rows[(tag * len(rows) // tags + turn) % len(rows)].tolist()
            source.feed(
                [Reading(wire.time(), f"tag-{tag:03}", *pair) for pair in zip(model.site.anchor_ids, row, strict=True)]
            )
            fed.append(wire.now)

        def take(batch):
            records.extend(batch)
            if len(marks) == 1:
                delays.extend(wire.time() - fix.time for fix in only(Fix, batch))

        def mark():
            marks.append(np.array([pico.time_s, pico.busy_s, wire.bytes_to_board, wire.bytes_from_board]))

        wire.every(1 / (tags * PACKETS_PER_S), send_packet, 1, WARM_UP_S + seconds)
        wire.at(WARM_UP_S, mark)
        wire.at(WARM_UP_S + seconds, mark)
        wire.at(WARM_UP_S + seconds + 0.5, source.stop)
        source.run(take)
    elapsed_s, busy_s, bytes_in, bytes_out = marks[1] - marks[0]
    free = [heartbeat.free_bytes for heartbeat in only(Heartbeat, records)[1:]]
    return {
        "tags": tags,
        "load": round(busy_s / elapsed_s, 3),
        "fixes_per_s": round(len(delays) / elapsed_s, 1),
        "latest_fix_s": round(max(delays, default=np.inf), 3),
        "readings_not_logged": len(fed) * len(model.site.anchors) - len(only(Reading, records)),
        "bytes_per_s_in": round(bytes_in / elapsed_s),
        "bytes_per_s_out": round(bytes_out / elapsed_s),
        "free_bytes": free,
        "drops": only(Heartbeat, records)[-1].drops,
    }


def run(pico, *arguments, **options):
    """Measure from a fresh boot, and print the figures."""
    pico.power_cycle()
    with pico.paused():
        pico.run(2)
    figures = measure(pico, *arguments, **options)
    print(json.dumps(figures), flush=True)
    return figures


def keeps_up(figures):
    dropped = figures["drops"] or figures["readings_not_logged"]
    return not dropped and figures["fixes_per_s"] >= 0.99 * figures["tags"] and figures["latest_fix_s"] <= LATEST_S


def capacity(pico, model, rows, bytes_per_s=None):
    """Return the most tags, in fives, for which nothing is dropped and no fix is late."""
    low, high = 0, model.tags // 5 + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if keeps_up(run(pico, model, rows, 5 * middle, 5, bytes_per_s)) else (low, middle)
    return 5 * low


def device_figures(parts=("native", "uart", "viper"), seconds=10):
    site = rayfix.load_site(Path(os.environ.get("RAYFIX_SITES", "")) / "tetam")
    model, rows = rayfix.train(site, tags=MANY_TAGS, board="pico"), survey_rows(site)
    figures = {}
    with Pico() as pico:
        if "native" in parts or "uart" in parts:
            flash_model(model, pico.port, FlashOptions(format="native"))
        for tags in (TAGS, MANY_TAGS) * ("native" in parts):
            full = run(pico, model, rows, tags, seconds)
            figures |= {f"pico_load_{tags}_tags": full["load"], f"pico_{tags}_tags": full}
        if "uart" in parts:
            figures["tags_at_115200_baud"] = capacity(pico, model, rows, UART_BYTES_PER_S)
        if "viper" in parts:
            model = replace(model, tags=TAGS)
            flash_model(model, pico.port, FlashOptions(format="viper"))
            figures["viper_100_tags"] = run(pico, model, rows, TAGS, 5)
            figures["viper_tags"] = capacity(pico, model, rows)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["native", "uart", "viper"])
    parser.add_argument("--seconds", type=int, default=10, help="of emulated time, for the loads at 100 and 250 tags")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(
        json.dumps(
            device_figures([arguments.only] if arguments.only else ["native", "uart", "viper"], arguments.seconds)
        )
    )


if __name__ == "__main__":
    main()
