"""How many readings a second `locate` takes, for 100 tags on tetam. docs/speed.md explains the figures.

python benchmarks/locating.py      with RAYFIX_SITES set
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from host import cpu_s

import rayfix
from gateway import PACKETS_PER_S, TAGS, survey_rows

PACKETS = 2500
"""Of each tag."""


def crowd(site):
    rows = survey_rows(site)
    turn, tag, anchor = np.indices((PACKETS, TAGS, len(site.anchors))).reshape(3, -1)
    return pd.DataFrame({
        "time": (1.7e9 + (turn + tag / TAGS) / PACKETS_PER_S).round(3),
        "tag": np.take([f"tag-{number:03}" for number in range(TAGS)], tag),
        "anchor": np.take(site.anchor_ids, anchor),
        "rssi": rows[(tag * len(rows) // TAGS + turn) % len(rows), anchor],
    })  # fmt: skip


def main(folder):
    site = rayfix.load_site(Path(os.environ["RAYFIX_SITES"]) / "tetam")
    model, readings, figures = rayfix.train(site, folds=0), crowd(site), {}
    readings.to_csv(folder / "crowd.csv", index=False)
    for name, source in ("file", folder / "crowd.csv"), ("data_frame", readings):
        started = np.array([time.perf_counter(), cpu_s()])
        model.locate(source)
        per_s, per_cpu_s = len(readings) / ([time.perf_counter(), cpu_s()] - started)
        figures[name] = {"readings_per_s": round(per_s), "readings_per_cpu_s": round(per_cpu_s)}
    print(json.dumps(figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
