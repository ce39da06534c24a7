"""A member's end of an update: what it refuses, and power cuts on a real littlefs under MicroPython."""

import json
from itertools import chain, repeat
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from rayfix.deploy import updating
from rayfix.deploy.mailing import Dialogue, Member, NoAnswerError
from rayfix.deploy.member_update import MemberUpdate, Outcome, State
from rayfix.deploy.roles import plan_member
from rayfix.errors import RayfixError
from rayfix.site import keys
from rayfix.site.editing import save_site
from rayfix.site.secrets import Secrets
from rayfix_firmware import launcher
from rayfix_firmware.radio import packets, updater
from rayfix_firmware.radio.keys import key_of
from rayfix_firmware.radio.routes import Routes
from rayfix_firmware.radio.staging import Staging
from support.radios import make_site, micropython

LONGEST = Member(packets.READER, "n" * 64)

POWER_CUTS = """
import hashlib, json, os
from rayfix_firmware import launcher
from rayfix_firmware.radio.routes import Routes
from rayfix_firmware.radio.staging import Staging
BLOCK = 1024
class Flash:
    def __init__(self, data):
        self.data, self.cuts = data, None
    def readblocks(self, block, buffer, offset=0):
        at = block * BLOCK + offset
        buffer[:] = self.data[at : at + len(buffer)]
    def writeblocks(self, block, buffer, offset=0):
        at, half = block * BLOCK + offset, len(buffer) // 2
        self.data[at : at + half] = buffer[:half]
        if self.cuts is not None:
            self.cuts.append((bytes(self.data), phase))
        self.data[at : at + len(buffer)] = buffer
    def ioctl(self, request, block):
        if request == 6:
            self.writeblocks(block, b"\\xff" * BLOCK)
        return {4: len(self.data) // BLOCK, 5: BLOCK}.get(request, 0)
def files(name):
    return {"bundle.json": name * 90, "code/same.mpy": b"same" * 300, "code/deep/own.mpy": name * 500}
def stage(running, name):
    staging = Staging("rayfix/" + running, Routes({}, "rayfix/" + running))
    staging.begin()
    for path, data in files(name).items():
        if not staging.add(path, hashlib.sha256(data).digest()):
            for start in range(0, len(data), 196):
                staging.write(data[start : start + 196])
    staging.switch(1000)
def update(name):
    global phase
    phase = "sending"
    stage(launcher.choose()[0], name)
    phase = "trial"
    slot = launcher.choose()[0]
    phase = "keeping"
    launcher.keep(slot)
def boot():
    folder = "rayfix/" + launcher.choose()[0] + "/"
    found = {}
    for path in files(b""):
        with open(folder + path, "rb") as file:
            found[path] = file.read()
    name = found["bundle.json"][:3]
    assert found == files(name)
    return name.decode()
def mount(flash):
    os.mount(os.VfsLfs2(flash, progsize=256), "/flash")
    os.chdir("/flash")
flash = Flash(bytearray(48 * BLOCK))
os.VfsLfs2.mkfs(flash, progsize=256)
mount(flash)
os.mkdir("rayfix")
launcher.save(launcher.state_of("b"))
update(b"1st")
update(b"old")
flash.cuts = []
update(b"new")
outcomes = []
for image, when in flash.cuts:
    os.umount("/flash")
    mount(Flash(bytearray(image)))
    booted = boot(), boot()
    update(b"end")
    outcomes.append([when, booted[0], booted[1], boot()])
print(json.dumps(outcomes))
"""


class Wire:
    """Takes the gateway's place between a real Dialogue and a real Updater, and records what it carries."""

    def __init__(self, config):
        self.config, self.mail, self.answers = config, [], []
        self.restart()

    def restart(self):
        folder = f"rayfix/{launcher.choose()[0]}"
        self.updater = updater.Updater(self.config, Staging(folder, Routes(self.config, folder)))

    def exchange(self, member, mail, read):
        self.mail.append(mail)
        self.answers += [self.updater.answer(mail, False) for _ in range(2)]  # as when an answer is lost
        if (answer := read(self.answers[-1])) is None:
            raise NoAnswerError
        return answer


@pytest.fixture
def site(tmp_path):
    return save_site(tmp_path / "lab", make_site(2))


@pytest.fixture
def site_keys(site):
    return keys.site_keys(Secrets(site.folder))


@pytest.fixture
def wire(site):
    Path("rayfix/a").mkdir(parents=True)
    launcher.save(launcher.state_of("a"))
    return Wire(plan_member(site, *LONGEST, "ble", "unix", None).config)


def send(dialogue, content):
    dialogue.ask(updater.BEGIN)
    dialogue.send_file("bundle.json", content)
    dialogue.ask(updater.SWITCH, b"1000")


def test_a_power_cut_in_any_write_or_erase_leaves_a_whole_version_that_can_be_updated(tmp_path):
    outcomes = micropython(POWER_CUTS, tmp_path)
    assert len(outcomes) > 50 and {when for when, *_ in outcomes} == {"sending", "trial", "keeping"}
    assert {last for *_, last in outcomes} == {"end"}
    assert {second for when, _, second, _ in outcomes if when != "keeping"} == {"old"}
    assert {second for when, _, second, _ in outcomes if when == "keeping"} == {"old", "new"}


def test_the_gateway_carries_an_update_that_it_cannot_read_in_messages_that_fit(wire, site_keys):
    Path(launcher.FAILURE).write_text("x" * 500)
    wire.config |= {"board": "esp32s3", "own_link": "uart"}
    send(Dialogue(wire, LONGEST, site_keys), b"new password " * 100)
    assert Path("rayfix/b/bundle.json").read_bytes() == b"new password " * 100
    assert b"password" not in b"".join(wire.mail)
    assert max(map(len, wire.mail)) == packets.MAX_PIECE_BYTES
    news = {"answer": "x" * (max(map(len, wire.answers)) * 4 // 3 + 4), "from": LONGEST}
    assert len(json.dumps(news)) <= 350


@pytest.mark.parametrize("restarts", [False, True])
def test_a_recorded_update_is_refused(wire, site_keys, restarts):
    send(Dialogue(wire, LONGEST, site_keys), b"old")
    recorded = wire.mail.copy()
    launcher.save(launcher.state_of("a"))
    Path("rayfix/b/bundle.json").write_bytes(b"untouched")
    if restarts:
        wire.restart()
    for mails in recorded[1:-1], recorded:
        answers = {wire.updater.answer(mail, False) for mail in mails}
        assert {answer for answer in answers if not answer.startswith(updater.GREETING)} == {updater.LOST}
    assert launcher.load()["new"] is None and Path("rayfix/b/bundle.json").read_bytes() == b"untouched"


def test_no_key_on_the_gateway_or_on_another_reader_signs_an_update(wire, site, site_keys):
    other = plan_member(site, packets.READER, "a1", "ble", "unix", None).config
    held = [site_keys.gateway, site_keys.site, bytes.fromhex(wire.config["member_key"])]
    for secret in held + [bytes.fromhex(other[name]) for name in ("member_key", "update_key")]:
        dialogue = Dialogue(wire, LONGEST, site_keys)
        nonces = wire.mail[-1][1:], wire.answers[-1][7:15]
        assert updater.conversation_key(key_of(bytes.fromhex(wire.config["update_key"])), *nonces).verify(
            dialogue._key.sign(b"the nonces are the right ones")
        )
        dialogue._key = updater.conversation_key(key_of(secret), *nonces)
        with pytest.raises(NoAnswerError):
            dialogue.ask(updater.BEGIN)
    assert not Path("rayfix/b").exists()
    assert not any(key.hex() in json.dumps(other) for key in (site_keys.site, site_keys.host, site_keys.gateway))


def test_a_file_that_was_stored_wrongly_is_never_started(wire, site_keys):
    dialogue = Dialogue(wire, LONGEST, site_keys)
    dialogue.ask(updater.BEGIN)
    dialogue.send_file("bundle.json", b"whole")
    dialogue.ask(updater.WRITE, b" and more")
    with pytest.raises(RayfixError, match=r"damaged: bundle\.json"):
        dialogue.ask(updater.SWITCH, b"1000")
    assert launcher.load()["new"] is None and not wire.updater.wants_restart


def test_a_version_on_trial_never_overwrites_the_one_to_go_back_to(wire, site_keys):
    send(Dialogue(wire, LONGEST, site_keys), b"new")
    wire.restart()
    dialogue = Dialogue(wire, LONGEST, site_keys)
    with pytest.raises(RayfixError, match="on trial"):
        dialogue.ask(updater.BEGIN)
    assert dialogue.facts.is_on_trial


class BreakingWire(Wire):
    """The member restarts when it wants to, and its radio works with the version in slot a alone."""

    def restart(self):
        self.slot = launcher.choose()[0]
        folder = f"rayfix/{self.slot}"
        config = self.config | {"build": "old"} if self.slot == "a" else self.config
        self.updater = updater.Updater(config, Staging(folder, Routes(config, folder)))

    def exchange(self, member, mail, read):
        answer = read(self.updater.answer(mail, self.slot != "a"))
        if self.updater.wants_restart:
            self.restart()
        return answer


def test_an_interrupted_trial_that_broke_the_radio_is_not_kept_by_the_next_update(wire, site, monkeypatch):
    monkeypatch.setattr("rayfix.deploy.member_update.version_files", lambda _: {"bundle.json": b"new"})
    launcher.save(launcher.state_of("a", "b", 1000))
    outcome = MemberUpdate(site, LONGEST, BreakingWire(wire.config)).run()
    assert "its radio didn't work" in outcome.text and launcher.load()["good"] == "a"


@pytest.mark.parametrize(
    ("endings", "tried"),
    [([State.SILENT] * 3, 3), ([State.FAILED, State.SILENT, State.FAILED], 3), ([State.SILENT, State.FAILED], 6)],
)
def test_the_rest_are_spared_an_update_that_silences_or_fails_the_first_three(tmp_path, monkeypatch, endings, tried):
    states = chain(endings, repeat(State.UPDATED))
    monkeypatch.setattr(MemberUpdate, "check", lambda _: Outcome(State.OUTDATED, "is out of date"))
    monkeypatch.setattr(MemberUpdate, "run", lambda _: Outcome(next(states), "has ended"))
    result = updating.update_readers(save_site(tmp_path / "lab", make_site(6)), MagicMock(), lambda *_: None)
    assert result.count(State.OUTDATED) == 6 - tried
    assert ("left alone" in result.lines()[-1]) == (tried < 6)
