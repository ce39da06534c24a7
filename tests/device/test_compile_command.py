import dataclasses
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rayfix import RayfixError, load_model
from rayfix.deploy.compiling import write_module
from rayfix.gateway_memory import backlog_cut_bytes
from rayfix_codegen.boards import BOARDS
from rayfix_codegen.mpy.compilers import ARCHITECTURES
from support.tools import need, rayfix

DOC = (Path(__file__).parents[2] / "docs/boards.md").read_text(encoding="utf-8")
USAGE = re.search(r"(?s)```python no-run\n(.*?)```", DOC)[1]


@pytest.mark.parametrize("form", ["native", "viper"])
def test_the_module_runs_as_the_docs_show(model, tmp_path, form):
    report = rayfix("compile", model, "--board", "unix", "-o", tmp_path, "--format", form).stdout
    size_kb = (tmp_path / "rayfix_kernels.mpy").stat().st_size / 1024
    assert f"flash: {size_kb:.1f} KB" in report
    assert float(re.search(r"RAM: ([\d.]+) KB", report)[1]) > size_kb
    printed = subprocess.check_output([need("micropython"), "-c", USAGE], cwd=tmp_path, timeout=60)
    expected = load_model(model).program.run(rssi=np.full((1, 6), -70), up=np.ones((1, 6)))["fix"][0]
    assert json.loads(printed) == expected.tolist()


@pytest.mark.parametrize("board", [board for board in BOARDS.values() if board.architecture], ids=lambda b: b.name)
def test_every_board_gets_a_module_for_its_architecture(model, tmp_path, board):
    report = write_module(load_model(model), board, tmp_path)
    assert ("viper" if board.architecture == "xtensawin" else "native C") in report
    assert (tmp_path / "rayfix_kernels.mpy").read_bytes()[2] >> 2 == ARCHITECTURES[board.architecture].number


def test_a_tight_budget_gets_compact_code_and_a_tighter_one_a_refusal(model, tmp_path):
    loaded, pico = load_model(model), BOARDS["pico"]

    def ram_kb(board, **options):
        return float(re.search(r"RAM: ([\d.]+) KB", write_module(loaded, board, tmp_path / "fits", **options))[1])

    def leaving(kilobytes):
        firmware_bytes = pico.firmware_bytes - backlog_cut_bytes(loaded.tags)
        return dataclasses.replace(pico, ram_bytes=firmware_bytes + round(kilobytes * 1024))

    fast_kb, compact_kb = ram_kb(pico), ram_kb(pico, compact=True)
    assert ram_kb(leaving(compact_kb + 0.2)) == compact_kb < fast_kb
    with pytest.raises(RayfixError, match=r"doesn't fit the pico: it needs [\d.]+ KB of RAM"):
        write_module(loaded, leaving(compact_kb - 0.2), tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_the_docs_give_each_boards_budget():
    documented = dict(re.findall(r"(?m)^\| `(\w+)` .* ([\d.]+) KB \|$", DOC))
    sized = [board for board in BOARDS.values() if board.budget_bytes < 1024 * 1024]
    assert documented == {board.name: f"{round(board.budget_bytes / 1024, 1):g}" for board in sized}


def test_c_is_the_default_only_without_micropython(model, tmp_path):
    assert "C99" in rayfix("compile", model, "--board", "cortex-m4", "-o", tmp_path).stdout
    assert "for the picow" in rayfix("compile", model, "-o", tmp_path).stdout
    refused = rayfix("compile", model, "--board", "generic", "--format", "viper", "-o", tmp_path, check=False)
    assert "use --format c" in refused.stderr
