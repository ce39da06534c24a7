"""A site of virtual boards to update."""

import json
import shutil

from rayfix.deploy import bundle, mailing, updating
from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.enrolment.conversation import converse
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import load_site
from support.radios import make_site
from support.tools import rayfix

LOSSY_SOCKET = """
import random
from usocket import *
from rayfix_firmware.radio.udp_link import UdpLink
_send = UdpLink.send
UdpLink.send = lambda *arguments: random.getrandbits(8) < 40 or _send(*arguments)
"""


class Lab:
    def __init__(self, boards, folder, monkeypatch, readers, is_lossy=False):
        self.boards, self.folder, self.monkeypatch = boards, folder / "lab", monkeypatch
        self.names = save_site(self.folder, make_site(readers, network={"discovery": "127.0.0.1"})).anchor_ids
        self.ports = {name: boards.plug(name) for name in ("gateway", *self.names)}
        for name in self.ports:
            boards.surround(name, networks={"home": "old password"})
            if is_lossy:
                (boards.folder / name / "socket.py").write_text(LOSSY_SOCKET)
        flash_role(self.folder, "gateway", self.ports["gateway"])
        for name in self.names:
            self.flash(name)

    def flash(self, name, board=None):
        flash_role(self.folder, "reader", self.ports[board or name], FlashOptions(radio=RadioOptions(anchor=name)))

    def set(self, **settings):
        data = site_data(load_site(self.folder))
        save_site(self.folder, data | {"network": data["network"] | settings})

    def change_firmware(self, module, old, new):
        root = self.folder.parent / "firmware"
        shutil.copytree(bundle.FIRMWARE_ROOT / "rayfix_firmware", root / "rayfix_firmware")
        path = root / "rayfix_firmware" / "radio" / module
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        self.monkeypatch.setattr(bundle, "FIRMWARE_ROOT", root)

    def update(self, stop=None):
        with converse(self.ports["gateway"]) as gateway:
            return updating.update_readers(load_site(self.folder), gateway.session, lambda *_: None, stop=stop)

    def command(self, *options):
        return rayfix("update", self.folder, "--port", self.ports["gateway"], *options, check=False)

    def kept(self, name):
        """Return the folder of the version that a board would go back to."""
        folder = self.boards.folder / name / "rayfix"
        return folder / json.loads((folder / "state.json").read_text())["good"]

    def settings(self, name):
        return json.loads((self.kept(name) / "bundle.json").read_text())["config"]["radio"]

    def before(self, action, do):
        """Call `do` with the member's name before each request of this kind."""
        ask = mailing.Dialogue.ask

        def asking(dialogue, asked, data=b""):
            if asked == action:
                do(dialogue._member.name)
            return ask(dialogue, asked, data)

        self.monkeypatch.setattr(mailing.Dialogue, "ask", asking)

    def cut_power(self, name):
        self.boards.unplug(name)
        self.boards.plug(name)
