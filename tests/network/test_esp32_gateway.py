"""A gateway on an ESP32, whose radios and Python share one heap. The virtual board passes for one."""

from dataclasses import replace

import pytest

from rayfix import RayfixError, train
from rayfix.deploy import esp32
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.device.identity import Identity
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import load_site
from rayfix.site.secrets import Secrets
from rayfix_codegen.boards import BOARDS, KB
from support.sites import small_site

# Notes which large modules are loaded when Wi-Fi is first switched on, and each hard reset.
BOARD_FILES = {
    "machine.py": "import sys\ndef reset():\n    with open('log', 'a') as log: log.write('reset\\n')\n    sys.exit()",
    "network.py": """
import sys
STA_IF, STAT_NO_AP_FOUND, STAT_WRONG_PASSWORD = 0, 201, 202
class WLAN:
    PM_NONE = PM_PERFORMANCE = 0
    is_on = False
    def __init__(self, interface): pass
    def active(self, on=None):
        if on and not WLAN.is_on:
            WLAN.is_on = True
            with open('log', 'a') as log: log.write('model first\\n' if 'rayfix_kernels' in sys.modules else 'wifi\\n')
    def config(self, **settings): pass
    def connect(self, *details): pass
    def disconnect(self): pass
    def isconnected(self): return True
    def ifconfig(self): return ['127.0.0.1']
""",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(small_site(tmp_path_factory.mktemp("site")), "mlp", folds=0)


@pytest.fixture
def site(model, tmp_path):
    site = save_site(tmp_path / "lab", site_data(model.site) | {"network": {"discovery": "127.0.0.1"}})
    for key, value in {"ssid": "home", "password": "password"}.items():
        Secrets(site.folder).set("wifi", key, value)
    return load_site(site.folder)


@pytest.fixture
def plug(boards, monkeypatch):
    def plug(free_bytes):
        board = replace(BOARDS["esp32"], core="generic", architecture="x64", ram_bytes=free_bytes)
        monkeypatch.setattr(Identity, "board", lambda _: board)
        monkeypatch.setattr(esp32, "RESET_S", 0.5)
        monkeypatch.setenv("MICROPYPATH", ":.frozen")
        port = boards.plug("gateway")
        for name, text in BOARD_FILES.items():
            (boards.folder / "gateway" / name).write_text(text)
        return port

    return plug


def test_wifi_starts_before_the_model_loads_and_again_from_cold(plug, boards, site, model):
    said = []
    flash_model(model, plug(4000 * KB), FlashOptions(radio=RadioOptions(site=site.folder)), progress=said.append)
    assert (boards.folder / "gateway" / "log").read_text().split("\n") == ["wifi", "reset", "wifi", ""]
    assert "listening for readers" in said[-1]


def test_without_psram_the_radios_keep_their_memory(plug, site, model):
    port = plug(136 * KB)
    with pytest.raises(RayfixError, match=r"no PSRAM.*--on-host"):
        flash_model(replace(model, tags=60), port, FlashOptions(radio=RadioOptions(site=site.folder)))
    flash_role(site, "gateway", port)
    with pytest.raises(RayfixError, match=r"no PSRAM.*drop --anchor"):
        flash_role(site, "gateway", port, FlashOptions(radio=RadioOptions(anchor=site.anchor_ids[0])))
