"""A gateway that is short of memory, under real MicroPython."""

import json

from rayfix.deploy.roles import RadioOptions, plan_site
from rayfix.enrolment.enrolling import site_listing
from rayfix.site.editing import save_site
from support.radios import make_site, micropython

SCRIPT = """
import gc, json, os
from rayfix_firmware.protocol import escape
from rayfix_firmware.radio.hub import Hub
class Gateway:
    def set_tags(self, names):
        self.tags = [escape(name) for name in names]
    def tell(self, news):
        return True
with open("configs.json") as file:
    config, listing = json.load(file)
outcomes = []
for free_kb in range(20, 160, 4):
    gateway = Gateway()
    hub = Hub(config, gateway, [], [])
    gc.collect()
    taken = [None] * 20_000
    for index in range((gc.mem_free() >> 10) - free_kb):
        try:
            taken[index] = bytearray(992)
        except MemoryError:
            break
    hub.command(listing)
    taken.clear()
    is_saved = "tags.json" in os.listdir()
    outcomes.append([len(gateway.tags), is_saved])
    if is_saved:
        os.remove("tags.json")
print(json.dumps(outcomes))
"""


def test_a_longer_list_of_tags_is_either_followed_and_saved_or_refused_whole(tmp_path):
    site = save_site(tmp_path / "lab", make_site(1, 1))
    gateway = plan_site(site, "gateway", "unix", RadioOptions())
    longer = site_listing(make_site(1, 200).kept_in(site.folder))
    (tmp_path / "configs.json").write_text(json.dumps([gateway.config | {"folder": "."}, longer]))
    assert {tuple(outcome) for outcome in micropython(SCRIPT, tmp_path)} == {(1, False), (200, True)}
