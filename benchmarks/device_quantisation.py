"""What quantising costs the methods that are MLPs: the integer program's mean error beside the float model's.

python benchmarks/device_quantisation.py SITES
"""

import logging
import sys
from pathlib import Path

from score import read, score

import rayfix
from rayfix_codegen.ops.dense import Dense

SITES = ("cetc", "guelph", "hcxy", "library", "tetam")
"""Those whose surveys have positions."""


def main(sites):
    logging.disable(logging.WARNING)
    print("| Trial | Method | Weights, bits | Float, m | Integer, m | Added |\n|---|---|---|---|---|---|")
    for folder in (sites / name for name in SITES):
        for method in ("cascade", "mlp"):
            model = rayfix.train(rayfix.load_site(folder), method)
            bits = ", ".join(op.weights.dtype[3:] for op in model.program.ops if isinstance(op, Dense))
            for truth in sorted(folder.glob("*.truth.csv")):
                trial = truth.name.removesuffix(".truth.csv")
                exact, rounded = (
                    score(model.locate(folder / f"{trial}.csv", floating=floating), read(truth))["mean_m"]
                    for floating in (True, False)
                )
                cells = f"{folder.name}/{trial}", method, bits, exact, rounded, f"{rounded / exact - 1:+.1%}"
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
