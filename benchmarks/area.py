"""What a fix costs a Cortex-M0+ as the floor grows, on simulated halls. docs/speed.md explains the figures.

python benchmarks/area.py
"""

import json
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path += [str(ROOT / "tests"), str(ROOT / "hardware-in-loop")]

import numpy as np  # noqa: E402

import rayfix  # noqa: E402
from rayfix.radio.simulator import Simulator  # noqa: E402
from rayfix.site.schema import Site  # noqa: E402
from rayfix.site.stream import NOT_HEARD  # noqa: E402
from rayfix_codegen.emit.c import emit_c  # noqa: E402
from rayfix_codegen.targets import Target  # noqa: E402
from support.cores import emulators, run_c  # noqa: E402

HALLS = {"361 m², 12 anchors": (19, 4, 3), "3,600 m², 12 anchors": (60, 4, 3), "3,600 m², 120 anchors": (60, 12, 10)}
"""The side in metres, and the columns and rows of anchors. The first is the size of tetam."""
PERIODS = 40
CORE = "cortex-m0plus"
BUILD = {"flags": ["-O2", "-fno-builtin"], "clang": True, "tables_in_flash": True}
VARIABLES = "static model_locate_state state; static model_locate_work work; static uint8_t up[] = {{{ones}}};"


def hall(side_m, columns, rows):
    xs, ys = ((np.arange(count) + 0.5) * side_m / count for count in (columns, rows))
    anchors = [{"id": f"a{x:.0f}-{y:.0f}", "x": x, "y": y} for x in xs for y in ys]
    outline = side_m * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return Site(name="hall", anchors=anchors, floors=[{"id": "1", "outline": outline.tolist()}])


def measure(site):
    """Follow a walker with the C as `flash` compiles it, and check each fix against NumPy's."""
    model, simulator = rayfix.train(site, no_survey=True, board="unix", folds=0), Simulator(site)
    program, library = model.program, emit_c("model", [model.program], Target(CORE))
    truth = simulator.truth({"tag": simulator.walk(PERIODS)})
    rssi = np.nan_to_num(simulator.hear(truth[["x", "y"]].to_numpy()), nan=NOT_HEARD).astype(np.int8)
    files = {"model.h": library.header, "model.c": library.source}
    variables = VARIABLES.format(ones="1," * len(site.anchors))
    call, fix = "model_locate(io.inputs, up, io.outputs, &state, &work)", np.zeros(5, np.int32)
    with tempfile.TemporaryDirectory() as folder:
        ran = run_c(files, variables, call, CORE, rssi, fix, folder, emulators.rp2040js, **BUILD)
    state = program.start(1)
    expected = [program.run(state, rssi=row, up=np.ones_like(row))["fix"][0] for row in rssi[:, None]]
    np.testing.assert_array_equal(ran.outputs, expected)
    return {
        "cells": model.locator.atlas.cells,
        "mean_cycles": round(ran.costs.mean()),
        "most_cycles": int(ran.costs.max()),
        "tag_bytes": program.bytes("state"),
        "table_bytes": program.bytes("constant"),
    }


def area_figures():
    halls = {name: measure(hall(*shape)) for name, shape in HALLS.items()}
    small, *large = (figures["mean_cycles"] for figures in halls.values())
    return {"ten_times_the_floor": round(max(large) / small, 2), "halls": halls}


if __name__ == "__main__":
    print(json.dumps(area_figures(), ensure_ascii=False))
