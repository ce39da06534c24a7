"""The device benchmarks, all on emulators. docs/speed.md explains them. The last line printed is JSON.

python benchmarks/device.py [--only mlp]
"""

import argparse
import json
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path += [str(ROOT / "tests"), str(ROOT / "hardware-in-loop")]

import device_mlp  # noqa: E402

SHAPES = [(60, 39, 4), (12, 25, 2), (24, 64, 32, 2)]
UNITS = {
    "m0plus": "cycles",
    "m0plus_compact": "cycles",
    "m4": "cycles",
    "m4_compact": "cycles",
    "atmega1281": "cycles",
}


def cell(figures):
    return "{cost:,} ({flash_bytes:,} / {ram_bytes:,})".format(**figures) if figures else ""


def mlp_figures():
    """Print a table: the worst cost of 100 inputs, then bytes of flash and of RAM."""
    print("| MLP | Code | " + " | ".join(f"{form}, {unit}" for form, unit in UNITS.items()) + " | Error |")
    print("|---" * (len(UNITS) + 3) + "|")
    results = {}
    for shape in SHAPES:
        for activation in ("relu", "logistic"):
            name = f"{'-'.join(map(str, shape))} {activation}"
            result = results[name] = device_mlp.measure(shape, activation)
            for code, error in ("rayfix", f"{result['error']:.2%}"), ("rayfix_from_floats", ""), ("emlearn", ""):
                cells = [cell(result[code].get(form)) for form in UNITS]
                print("| " + " | ".join([name, code, *cells, error]) + " |", flush=True)
    headline = results["60-39-4 relu"]["rayfix"]
    return {
        **{f"{form}_{unit}": headline[form]["cost"] for form, unit in UNITS.items()},
        **{f"{form}_instructions": headline[form]["instructions"] for form in ("m4", "m4_compact")},
        "m0plus_compact_flash_bytes": headline["m0plus_compact"]["flash_bytes"],
        "mlps": results,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["mlp"], help="leave out the tracker and the gateway")
    only = parser.parse_args().only
    figures = mlp_figures()
    if not only:
        import area

        import gateway
        import network

        figures = gateway.device_figures() | network.radio_figures() | area.area_figures() | figures
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
