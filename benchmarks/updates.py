"""Time `rayfix update` on virtual boards: a check, a new setting, and new firmware in every file."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import pytest

import gateway  # noqa: F401  (it puts the test support on the path)

# isort: split
from rayfix.deploy import building
from support.radio_boards import Boards
from support.updates import Lab


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", type=int, default=12)
    readers = parser.parse_args().readers
    compile_module = building.cross_compile
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        Boards(Path(folder) / "boards", patch) as boards,
    ):
        lab, seconds = Lab(boards, Path(folder), patch, readers), {}
        for name, percent in ("check", None), ("setting", 70), ("firmware", 80):
            lab.set(scan_percent=percent)
            if name == "firmware":
                patch.setattr(
                    building, "cross_compile", lambda path, text, kind: compile_module(path, f"{text}_ = 1", kind)
                )
            started = time.monotonic()
            assert lab.update().is_complete
            seconds[f"{name}_s"] = round(time.monotonic() - started)
    print(json.dumps({"readers": readers, **seconds}))


if __name__ == "__main__":
    main()
