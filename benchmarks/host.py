"""Time the commands and the Python API on two simulated sites, one ten times the size of the other.

python benchmarks/host.py [--methods] [--only TEXT]

Each figure comes from a process of its own. docs/speed.md describes the inputs. This needs Linux.
"""

import argparse
import multiprocessing
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import rayfix
from rayfix.methods import METHODS


class Size(NamedTuple):
    side_m: float
    anchor_grid: tuple[int, int]
    readings: int
    mlp_shape: tuple[int, ...]


SIZES = {"small": Size(19, (4, 3), 100_000, (60, 39, 4)), "large": Size(60, (12, 10), 1_000_000, (200, 100, 50, 4))}
CROWD_TAGS, CROWD_WALK_S, LONE_WALK_S = 100, 40, 600

COMMANDS = {
    "`--help`": "--help",
    "`init`": "init new",
    "`simulate`": "simulate site -o simulated --spacing 3 --dwell 10",
    "`train`": "train site -o trained --board pico2w",
    "`compile`": "compile model --board unix -o compiled",
    "`evaluate`, two methods": "evaluate site --methods auto,knn --jobs 1 --board pico2w",
    "`locate`, one reading": "locate model first.csv",
    "`locate`, 100 tags": "locate model crowd.csv",
    "`locate`, 100 tags, ten times the readings": "locate model longer.csv",
    "`locate`, one tag": "locate model lone.csv",
    "`locate`, a new tag every second": "locate model brief.csv",
    "`locate --float`, 100 tags": "locate model crowd.csv --float",
    "`locate --float`, one tag": "locate model lone.csv --float",
    "`locate --smooth`, 100 tags": "locate model crowd.csv --smooth",
    "`locate --smooth`, one tag": "locate model lone.csv --smooth",
    "`monitor --on-host --replay --log`, 100 tags": "monitor --on-host model --replay crowd.csv --log log.db",
    "`export` of that log": "export log.db",
    "`backup` of the site and that log": "backup site -o backup.zip --log log.db",
    "`restore`": "restore backup.zip restored",
    "`train --no-survey`": "train site -o trained --board pico2w --no-survey",
    "`train --no-survey`, with links": "train linked -o trained --board pico2w --no-survey",
    "`train --no-survey`, a room for each anchor": "train rooms -o rooms.rayfix --board pico2w --no-survey",
    "`locate`, 100 tags in those rooms": "locate rooms.rayfix crowd.csv",
    "`init --from-table`, a CSV file": "init from-csv --from-table scans.csv",
    "`init --from-table`, a workbook": "init from-workbook --from-table scans.xlsx",
}


def make_inputs(size):
    """Write a site, its default model, and files of readings, in the working folder."""
    import numpy as np

    from rayfix.radio.folder import Experiment, simulate_site
    from rayfix.radio.simulator import Simulator
    from rayfix.site.editing import save_site
    from rayfix.site.schema import Site

    xs, ys = ((np.arange(count) + 0.5) * size.side_m / count for count in size.anchor_grid)
    anchors = [{"id": f"a{x:.0f}-{y:.0f}", "x": x, "y": y} for x in xs for y in ys]
    outline = size.side_m * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    plan = Site(name="hall", anchors=anchors, floors=[{"id": "1", "outline": outline.tolist()}])
    # The large site has ten times the anchors at each point too, so a tenth of the time gives ten times the readings.
    site = simulate_site(plan, Path("site"), Experiment(dwell_s=720 / len(anchors)))
    rayfix.train(site, board="pico2w").save("model")
    simulate_site(plan, Path("linked"), Experiment(spacing_m=10, dwell_s=1, walks=0, still_points=0, links=True))
    save_site(Path("rooms"), {"name": "rooms", "anchors": [{"id": id, "zone": f"by {id}"} for id in site.anchor_ids]})
    write_scans(size)
    simulator = Simulator(site, seed=1)
    crowd = simulator.readings({f"tag-{tag}": simulator.walk(CROWD_WALK_S) for tag in range(CROWD_TAGS)}, 0.5)
    lone = repeated(simulator.readings({"tag": simulator.walk(LONE_WALK_S)}, 0.5), LONE_WALK_S, size.readings)
    tables = {
        "first": lone.head(1),
        "crowd": repeated(crowd, CROWD_WALK_S, size.readings),
        "longer": repeated(crowd, CROWD_WALK_S, 10 * size.readings),
        "lone": lone,
        "brief": lone.assign(tag="tag-" + lone["time"].astype(int).astype(str)),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def write_scans(size):
    """Write the survey as a wide table, with a cell for each of the size's readings."""
    import pandas as pd

    scans = pd.read_csv("site/survey.csv").pivot_table("rssi", ["x", "y", "time"], "anchor")
    scans = scans.head(size.readings // scans.shape[1]).reset_index().drop(columns="time")
    scans.to_csv("scans.csv", index=False)
    scans.to_excel("scans.xlsx", index=False)


def repeated(readings, length_s, count):
    import pandas as pd

    starts_s = [1.7e9 + turn * length_s for turn in range(count // len(readings) + 1)]
    return pd.concat(readings.assign(time=(readings["time"] + start).round(3)) for start in starts_s).head(count)


def locating_a_frame(size):
    import pandas as pd

    return partial(rayfix.load_model("model").locate, pd.read_csv("crowd.csv"))


def compiling_an_mlp(size):
    import numpy as np
    from sklearn.neural_network import MLPRegressor

    inputs, *hidden, outputs = size.mlp_shape
    sample = np.random.default_rng(0).normal(size=(size.readings // 50, inputs))
    with warnings.catch_warnings(action="ignore"):
        mlp = MLPRegressor(hidden_layer_sizes=hidden, max_iter=5, random_state=0).fit(sample, sample[:, :outputs])
    return partial(rayfix.compile_mlp, mlp, sample, board="cortex-m4")


CALLS = {
    "`load_site`": lambda size: partial(rayfix.load_site, "site"),
    "`load_model`": lambda size: partial(rayfix.load_model, "model"),
    "`Model.save`": lambda size: partial(rayfix.load_model("model").save, "saved"),
    "`Model.locate`, 100 tags in a file": lambda size: partial(rayfix.load_model("model").locate, "crowd.csv"),
    "`Model.locate`, 100 tags in a data frame": locating_a_frame,
    "`compile_mlp`": compiling_an_mlp,
}
"""Each returns the call to time, with what it needs loaded."""


def cpu_s():
    """Count the compilers that a call runs, too."""
    return time.process_time() + os.times().children_user + os.times().children_system


def time_call(label, size):
    call = CALLS[label](size)
    started_s = cpu_s()
    call()
    return cell(cpu_s() - started_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def time_command(arguments):
    command = [sys.executable, "-m", "rayfix", *shlex.split(arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"rayfix {arguments} failed: {messages}")
    return cell(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def cell(seconds, kilobytes):
    return f"{seconds:.{2 if seconds < 1 else 1}f} s, {kilobytes >> 10:,} MB"


def apart(function, *arguments):
    """Call it in a new process, so that this one stays small: a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def method_commands():
    commands = {}
    for method in METHODS:
        commands[f"{method}: `train`"] = f"train site -o {method}.rayfix --method {method} --board unix"
        for shape, tags in ("crowd", "100 tags"), ("lone", "one tag"):
            commands[f"{method}: `locate`, {tags}"] = f"locate {method}.rayfix {shape}.csv"
    return commands


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", action="store_true", help="time `train` and `locate` for every method instead")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose label has this text")
    options = parser.parse_args()
    commands, calls = (method_commands(), {}) if options.methods else (COMMANDS, CALLS)
    for name, size in SIZES.items():
        (scratch / name).mkdir()
        with chdir(scratch / name):
            apart(make_inputs, size)
    print("| | Small | Large |\n|---|---|---|")
    for label in filter(lambda label: options.only in label, [*commands, *calls]):
        cells = []
        for name, size in SIZES.items():
            with chdir(scratch / name):
                cells.append(time_command(commands[label]) if label in commands else apart(time_call, label, size))
        print("| " + " | ".join([label, *cells]) + " |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
