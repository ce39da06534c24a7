import dataclasses
import json
import os
import subprocess
from pathlib import Path

import pytest

from rayfix.deploy.bundle import FIRMWARE_ROOT, gateway_bundle
from rayfix.gateway.config import KERNELS
from rayfix_codegen.emit.viper import emit_viper
from support.tools import need


@pytest.mark.parametrize("period_ms", [20_000, pytest.param(1000, marks=pytest.mark.slow)])
def test_seven_days_of_churn_across_a_tick_wrap_leave_memory_flat_and_listed_tags_in_place(model, tmp_path, period_ms):
    bundle = gateway_bundle(dataclasses.replace(model, tags=5), model.site)
    (tmp_path / "kernels.py").write_text(emit_viper(bundle.programs[KERNELS], word_bits=64))
    (tmp_path / "config.json").write_text(json.dumps(bundle.config | {"period_ms": period_ms}))
    command = [need("micropython"), Path(__file__).with_name("week.py")]
    environment = os.environ | {"MICROPYPATH": f"{tmp_path}:{FIRMWARE_ROOT}:{Path(__file__).parents[1]}"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=1500)
    assert done.returncode == 0, done.stdout + done.stderr
    week = json.loads(done.stdout)
    assert week["uptime_s"] == pytest.approx(7 * 86_400, abs=20)
    assert max(week["heap_bytes"]) - min(week["heap_bytes"]) < 1024
    assert (week["fixes"], week["aways"]) == (2 * (week["periods"] - 2), 0)
    assert all(week["drops"][cause] > 0 for cause in ("no_slot", "fixes", "events", "readings"))
