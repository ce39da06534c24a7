"""Updates survive power cuts and versions that don't start, and the watchdog keeps out of the way."""

import random
import subprocess
import sys
import threading
import time
from operator import itemgetter

import pytest

from rayfix import train
from rayfix.deploy.flashing import flash_model
from rayfix.deploy.installing import Installer
from rayfix.device.ports import open_port
from rayfix.device.repl import Repl
from rayfix.errors import RayfixError
from rayfix.gateway.heartbeat import await_heartbeat
from rayfix_firmware.launcher import WATCHDOG_MS
from support.boards import install, read_line, running_version, toy_version
from support.sites import small_site
from support.tools import rayfix

GROUPS = 4
PAST_THE_WATCHDOG_S = WATCHDOG_MS / 1000 + 1


@pytest.fixture(scope="module")
def update(new_pico):
    """The flash chip before an update, and each write of that update. Its slot holds a still older version."""
    with new_pico() as pico:
        install(pico.port, toy_version("older", padding=3000))
        install(pico.port, toy_version("old", padding=3000))
        with open_port(pico.port) as connection:  # so that the launcher is replaced too
            Repl(connection).run("with open('main.py', 'a') as file: file.write('# an earlier release')")
        before = pico.read_flash()
        pico.flash_writes.clear()
        install(pico.port, toy_version("new", padding=5000))
        return before, pico.flash_writes


def flash_after_cut(update, index, fraction):
    """A power cut leaves nothing but the flash chip: all the writes so far, and part of the one under way."""
    before, writes = update
    flash = bytearray(before)
    for write in writes[:index]:
        write.apply(flash)
    for write in writes[index : index + 1]:
        write.apply(flash, fraction)
    return bytes(flash)


def assert_survives(pico, update, cuts):
    booted = []
    pico.idle_speed = 10
    for index, fraction in cuts:
        pico.power_cycle(flash_after_cut(update, index, fraction))
        booted.append(running_version(pico.port))
        assert booted[-1] in ("old", "new"), f"cut in write {index}"
        install(pico.port, toy_version("next"))
        assert running_version(pico.port) == "next", f"cut in write {index}"
    assert pico.watchdog_resets == 0
    return booted


@pytest.mark.parametrize(
    "some",
    [
        pytest.param(lambda cuts: [*cuts[:-3:20], cuts[-3]], id="a few"),
        *(
            pytest.param(itemgetter(slice(group, None, GROUPS)), id=str(group), marks=pytest.mark.slow)
            for group in range(GROUPS)
        ),
    ],
)
def test_a_power_cut_inside_any_write_leaves_the_whole_old_version_or_the_whole_new_one(pico, update, some):
    seeded = random.Random(1)
    *cuts, after_all = [(index, seeded.random()) for index in range(len(update[1]) + 1)]
    assert len(cuts) >= 50
    booted = assert_survives(pico, update, [*some(cuts), after_all])
    assert (booted[0], booted[-1]) == ("old", "new")


@pytest.mark.slow
def test_a_power_cut_between_any_two_writes(pico, update):
    assert_survives(pico, update, [(index, 0) for index in range(len(update[1]))])


@pytest.mark.slow
def test_power_cuts_across_a_flash_of_the_real_gateway(pico, tmp_path):
    site = small_site(tmp_path / "site")
    old, new = (train(site, method, folds=0) for method in ("cascade", "auto"))
    new.save(tmp_path / "new.rayfix")
    flash_model(old, pico.port)
    before = pico.read_flash()
    pico.flash_writes.clear()
    rayfix("flash", tmp_path / "new.rayfix", "--port", pico.port, timeout=1800)
    writes = list(pico.flash_writes)
    booted = []
    for cut in range(51):
        pico.power_cycle(flash_after_cut((before, writes), round(cut * len(writes) / 50), 0.5))
        with open_port(pico.port) as connection:
            booted.append(await_heartbeat(connection, 300).model)
        install(pico.port, toy_version("next"))
    assert set(booted) == {old.hash, new.hash}
    assert pico.watchdog_resets == 0


def test_a_power_cut_under_the_installer_ends_in_an_error_and_the_old_version(pico, monkeypatch):
    monkeypatch.setattr("rayfix.device.repl.REPLY_TIMEOUT_S", 10)
    install(pico.port, toy_version("old"))
    pico.flash_writes.clear()

    def cut():
        while len(pico.flash_writes) < 10:
            time.sleep(0.001)
        pico.power_cycle()

    threading.Thread(target=cut, daemon=True).start()
    with pytest.raises(RayfixError, match="stopped answering"):
        install(pico.port, toy_version("new", padding=20_000))
    assert running_version(pico.port) == "old"


def test_a_version_that_fails_at_start_is_rolled_back(port):
    install(port, toy_version("old"))
    with pytest.raises(RayfixError, match=r"(?s)didn't start.*ZeroDivisionError"):
        install(port, toy_version("broken", body="feed(); 1 // 0"))
    assert running_version(port) == "old"


def test_a_version_that_hangs_at_start_is_rolled_back_by_the_watchdog(pico):
    install(pico.port, toy_version("old"))
    with pytest.raises(RayfixError, match="It hung"):
        install(pico.port, toy_version("stuck", body="time.sleep(1000)"))
    assert pico.watchdog_resets == 1
    assert running_version(pico.port) == "old"


def test_another_programs_watchdog_doesnt_break_off_a_flash(pico):
    with open_port(pico.port) as connection:
        repl = Repl(connection)
        repl.write_file("main.py", b"import machine\ndog = machine.WDT(timeout=8000)\nprint('on')\nwhile 1: dog.feed()")
        repl.restart()
        assert connection.read_until(b"on\r\n")
        Installer(Repl(connection), replace_main=True)
    with pico.paused():
        pico.run(PAST_THE_WATCHDOG_S)
    assert pico.watchdog_resets == 0


def test_a_boot_py_that_never_ends_is_named_and_the_advice_works(pico, monkeypatch, tmp_path):
    with open_port(pico.port) as connection:
        Repl(connection).write_file("boot.py", b"import time\ntime.sleep(10_000)")
        with monkeypatch.context() as patch, pytest.raises(RayfixError, match=r"boot\.py doesn't finish") as refusal:
            patch.setattr("rayfix.device.repl.REPLY_TIMEOUT_S", 5)
            Repl(connection)
    advice = str(refusal.value).split("`")[1].split()[1:]
    subprocess.run([sys.executable, "-m", "mpremote", "connect", pico.port, *advice], cwd=tmp_path, check=True)
    assert "sleep" in (tmp_path / "boot.py").read_text()
    install(pico.port, toy_version("one"))


def test_the_watchdog_restarts_a_good_version_that_hangs_later(pico):
    install(pico.port, toy_version("good", body="feed(); time.sleep(1000 * (time.ticks_ms() > 20_000))"))
    with pico.paused():
        pico.run(20 + PAST_THE_WATCHDOG_S)
    assert pico.watchdog_resets == 1
    assert running_version(pico.port) == "good"


def test_the_watchdog_leaves_the_repl_and_mpremote_alone(pico):
    install(pico.port, toy_version("good"))
    mpremote = [sys.executable, "-m", "mpremote", "connect", pico.port]
    assert "main.py" in subprocess.run([*mpremote, "ls"], capture_output=True, text=True, timeout=120).stdout
    with pico.paused():
        pico.run(3 * PAST_THE_WATCHDOG_S)
    assert pico.resets == 0
    subprocess.run([*mpremote, "reset"], check=True, timeout=120)
    assert read_line(pico.port, "version ").endswith("good")
