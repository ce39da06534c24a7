"""`rayfix flash` and `rayfix emulate`, on unix MicroPython."""

import contextlib
import dataclasses
import os
import subprocess
import sys
from unittest import mock

import pytest
from serial.tools.list_ports_common import ListPortInfo

from rayfix import RayfixError, load_model, train
from rayfix.deploy.bundle import Bundle
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.device.emulator import virtual_board
from rayfix.device.identity import identify
from rayfix.device.ports import open_port
from rayfix.device.repl import Repl
from rayfix.gateway.heartbeat import await_heartbeat
from rayfix.records import Run
from rayfix_codegen.boards import BOARDS
from support.boards import install, read_line, running_version, toy_version
from support.radio_boards import following
from support.tools import eventually, need, rayfix

THEIR_MAIN = "import time\nwhile True:\n    print('theirs')\n    time.sleep(0.05)\n"


def running_model(port):
    with open_port(port) as connection:
        return await_heartbeat(connection, 120).model


@contextlib.contextmanager
def emulate(*arguments):
    need("micropython")
    command = [sys.executable, "-m", "rayfix", "emulate", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_flashed_virtual_board_gives_locates_fixes_and_keeps_its_model(model, site, files, tmp_path):
    with emulate("--folder", files) as port:
        said = rayfix("flash", model, "--port", port).stderr
    assert "native C" in said
    assert (files / "rayfix/a/bundle.json").stat().st_mode & 0o077 == 0
    assert f"running model {load_model(model).hash}" in said
    with emulate("--folder", files) as port:
        rayfix("monitor", "--port", port, "--replay", site / "walks.csv", "--log", tmp_path / "run.db")
    assert rayfix("export", tmp_path / "run.db").stdout == rayfix("locate", model, site / "walks.csv").stdout


def test_mpremote_works_on_a_running_virtual_board(port):
    install(port, toy_version("one"))
    command = [sys.executable, "-m", "mpremote", "connect", port, "eval", "6 * 7", "+", "ls"]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "42" in printed
    assert "main.py" in printed


def test_the_documented_command_removes_rayfix(port, files):
    install(port, toy_version("one"))
    command = [sys.executable, "-m", "mpremote", "connect", port, "rm", "-r", "rayfix", "+", "rm", "main.py"]
    subprocess.run(command, check=True, timeout=120)
    assert not list(files.iterdir())


def test_the_users_files_are_left_alone_and_their_main_only_goes_when_told(model, files):
    theirs = {"main.py": THEIR_MAIN, "boot.py": "# mine", "main_old1.py": "# older", "notes.txt": "keep"}
    for name, text in theirs.items():
        (files / name).write_text(text)
    with emulate("--folder", files) as port:
        assert "--replace-main" in rayfix("flash", model, "--port", port, check=False).stderr
        assert read_line(port, "theirs")
        assert sorted(path.name for path in files.iterdir()) == sorted(theirs)
        assert "main_old2.py" in rayfix("flash", model, "--port", port, "--replace-main").stderr
    theirs["main_old2.py"] = theirs.pop("main.py")
    assert {name: (files / name).read_text() for name in theirs} == theirs


def test_without_headers_it_falls_back_to_viper_and_names_the_command(model, port, tmp_path):
    offline = os.environ | {"RAYFIX_CACHE": str(tmp_path), "PIP_NO_INDEX": "1"}
    said = rayfix("flash", model, "--port", port, env=offline).stderr
    assert "`rayfix compile --fetch`" in said
    assert "Compiled to viper" in said
    assert rayfix("flash", model, "--port", port, "--format", "native", env=offline, check=False).returncode
    assert running_model(port) == load_model(model).hash


def test_with_no_cache_to_write_in_it_falls_back_to_viper(model, port, monkeypatch, caplog):
    monkeypatch.setenv("RAYFIX_CACHE", str(model / "under a file"))
    flash_model(model, port)
    assert "set RAYFIX_CACHE" in caplog.text


@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), PermissionError(13, "Permission denied", "secrets.toml")])
def test_trouble_on_the_host_leaves_the_board_running(model, port, monkeypatch, trouble):
    install(port, toy_version("old"))
    monkeypatch.setattr("rayfix.deploy.flashing.version_files", mock.Mock(side_effect=trouble))
    with pytest.raises(type(trouble)):
        flash_model(model, port)
    assert running_version(port) == "old"


def test_without_a_compiler_it_falls_back_to_viper_and_names_the_command(model, port, monkeypatch, caplog):
    monkeypatch.setattr("rayfix_codegen.mpy.compilers.gcc_for", lambda architecture: None)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    flash_model(model, port)
    assert "`pip install ziglang`" in caplog.text


def test_a_gateway_with_no_model_can_be_given_one(model, site, port):
    flash_role(site, "gateway", port)
    assert running_model(port) is None
    flash_model(model, port)
    assert running_model(port) == load_model(model).hash


def test_a_model_too_big_for_this_boards_free_memory_is_refused_and_the_old_version_runs_on(model, port):
    install(port, toy_version("old"))
    with pytest.raises(RayfixError, match="doesn't fit the unix"):
        flash_model(dataclasses.replace(load_model(model), tags=200_000), port)
    assert running_version(port) == "old"


@pytest.mark.parametrize(("free_kb", "slots"), [(1000, 150), (130, 20)])
def test_tags_listed_after_training_get_slots_if_they_fit(model, site, port, tmp_path, monkeypatch, free_kb, slots):
    tags = "".join(f'[[tags]]\nid = "t{number}"\nmac = "aa:00:00:00:00:{number:02x}"\n' for number in range(150))
    (tmp_path / "site.toml").write_text((site / "site.toml").read_text() + "\n" + tags)
    monkeypatch.setattr(
        "rayfix.deploy.flashing.identify", lambda repl: dataclasses.replace(identify(repl), free_bytes=free_kb * 1024)
    )
    flash_model(model, port, FlashOptions(radio=RadioOptions(site=tmp_path)))
    with open_port(port) as connection:
        assert await_heartbeat(connection, 120).slots == slots


def test_a_reader_that_becomes_a_beacon_keeps_no_secret(port, files):
    install(port, toy_version("reader") | {"bundle.json": Bundle("role", {"name": "r", "key": "s3cret"}).manifest()})
    with pytest.raises(RayfixError, match="didn't start"):
        install(port, toy_version("broken", body="undefined"))
    assert read_line(port, "version r")
    install(port, toy_version("beacon"))
    assert not [path for path in files.rglob("*.json") if "s3cret" in path.read_text()]


def test_a_garbled_answer_is_explained(port):
    with open_port(port) as connection, pytest.raises(RayfixError, match=r"garbled an answer .*wifi up"):
        Repl(connection).value("print('wifi up')")


def test_a_damaged_upload_is_never_started(model, port, monkeypatch):
    install(port, toy_version("old"))
    write_file = Repl.write_file
    monkeypatch.setattr(Repl, "write_file", lambda repl, path, data: write_file(repl, path, data[:-1]))
    with pytest.raises(RayfixError, match="damaged on its way"):
        flash_model(model, port)
    assert running_version(port) == "old"


def test_rolling_back_twice_still_reaches_the_good_version(port):
    install(port, toy_version("good"))
    for _ in range(2):
        with pytest.raises(RayfixError, match="NameError"):
            install(port, toy_version("broken", body="undefined"))
    assert running_version(port) == "good"


def test_a_good_version_that_crashes_later_is_restarted(port, files):
    install(port, toy_version("good", body="feed(); import os; assert 'crash' not in os.listdir()"))
    with open_port(port, timeout_s=60) as connection:
        (files / "crash").touch()
        assert b"AssertionError" in connection.read_until(b"rayfix: restarting")
    (files / "crash").unlink()
    assert running_version(port) == "good"


def test_a_live_run_follows_its_gateway_to_another_port(model, files, monkeypatch):
    plugged = ListPortInfo("", skip_link_detection=True)
    plugged.serial_number = "e661"
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [plugged])
    need("micropython")
    with contextlib.ExitStack() as first, contextlib.ExitStack() as stack:
        plugged.device = flash_model(model, first.enter_context(virtual_board(files)))
        _, runs = stack.enter_context(following(plugged.device, Run))
        eventually(lambda: len(runs) == 1)
        with virtual_board(files) as plugged.device:
            first.close()
            eventually(lambda: len(runs) == 2)


def test_a_virtual_board_has_the_memory_that_train_counts_on(port):
    with open_port(port) as connection:
        assert identify(Repl(connection)).free_bytes > BOARDS["unix"].ram_bytes


def test_two_programs_on_one_port_are_told_so(model, port):
    with open_port(port):
        done = rayfix("flash", model, "--port", port, check=False)
    assert done.returncode
    assert f"port {port} is in use by another program" in done.stderr


def test_mistakes_are_named_before_any_board_is_touched(model, site):
    assert "add --role" in rayfix("flash", site, check=False).stderr
    assert "`rayfix compile`" in rayfix("flash", model, "--board", "generic", check=False).stderr
    assert "there is no" in rayfix("flash", site / "typo", "--role", "reader", check=False).stderr
    avr = ["--board", "atmega1281", "--role", "tag"]
    assert "takes only a model" in rayfix("flash", site, *avr, check=False).stderr
    assert "no radios" in rayfix("flash", model, *avr, check=False).stderr
    with pytest.raises(RayfixError, match="only on the host"):
        flash_model(train(site, "knn", folds=0), "unused")
