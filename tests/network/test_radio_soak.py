"""A gateway with readers, for days on a simulated clock under real MicroPython. soak/ holds the simulation."""

import json
from pathlib import Path

import pytest

from rayfix import load_site, train
from rayfix.deploy.bundle import gateway_bundle
from rayfix.deploy.roles import RadioOptions, plan_model, plan_site
from rayfix.enrolment.enrolling import site_listing
from rayfix.gateway.config import KERNELS
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix.site.tags import Tag
from rayfix_codegen.emit.viper import emit_viper
from support.radios import IRK, UUID, address, ibeacon, micropython
from support.sites import small_site

LASTING = [Tag(id="keys", mac=address(0).hex()), Tag(id="badge", ibeacon=f"{UUID}-1-2"), Tag(id="phone")]


def with_visitor(site, number):
    """Each visitor takes another place in the list, so the other tags' numbers change."""
    tags = LASTING.copy()
    tags.insert(number % 4, Tag(id=f"visitor-{number}", mac=f"c3000001{number:04x}"))
    return site.model_copy(update={"tags": tuple(tags)})


def soak(folder, rounds, round_s):
    data = site_data(with_visitor(load_site(small_site(folder)), 0))
    site = save_site(folder, data | {"away_after": 30})
    Secrets(folder).set("irks", "phone", IRK.hex())
    model = train(site, "cascade", folds=0, tags=5)
    bundle = gateway_bundle(model, site)
    radios = plan_model(model.site, folder / "model", "gateway", "unix", RadioOptions(site=folder))
    installed = site.anchor_ids[:3]  # the others never call
    plan = {
        "gateway": bundle.config | {"radio": radios.config | {"folder": "."}},
        "readers": [plan_site(site, "reader", "unix", RadioOptions(anchor=name)).config for name in installed],
        "beacon": ibeacon().hex(),
        "irk": IRK.hex(),
        "rounds": rounds,
        "round_s": round_s,
    }
    listings = [json.dumps(site_listing(with_visitor(site, number + 1))) for number in range(rounds)]
    (folder / "plan.json").write_text(json.dumps(plan))
    (folder / "listings.jsonl").write_text("\n".join(listings))
    (folder / "kernels.py").write_text(emit_viper(bundle.programs[KERNELS], word_bits=64))
    folders = ["", str(Path(__file__).with_name("soak")), str(Path(__file__).parents[1])]
    script = f"import sys; sys.path += {folders!r}; import run"
    return micropython(script, folder, timeout_s=600 + rounds * round_s // 50)


@pytest.mark.parametrize(
    ("rounds", "round_s"), [(16, 120), pytest.param(7 * 24, 3600, marks=pytest.mark.slow)], ids=["half-hour", "week"]
)
def test_faults_and_churn_leave_memory_flat_health_right_and_every_loss_counted(tmp_path, rounds, round_s):
    result = soak(tmp_path, rounds, round_s)
    print(result)  # for the docs, with -s
    seconds, drops = result["seconds"], result["drops"]
    settled_bytes = result["heap_bytes"][4:]
    half = len(settled_bytes) // 2
    assert max(settled_bytes[half:]) - max(settled_bytes[:half]) < 1024
    assert result["large"] == result["misread"] == 0
    assert result["health_wrong"] == 0 and result["health_checks"] > 0.7 * seconds

    # A reader that gives up on a batch can't know that only the answers were lost, so it may count too many.
    lost = result["heard"] - result["logged"]
    counted = result["dropped"] + result["unpowered"] + drops["renumbered"]
    assert 0 < lost <= counted <= lost + 4 * rounds
    assert not any(drops[cause] for cause in ("forged", "flood", "no_slot", "readings", "fixes", "events", "bad_lines"))
    assert all(seconds - 10 < result["fixes"][tag.id] <= seconds for tag in LASTING)
