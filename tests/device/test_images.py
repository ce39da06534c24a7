"""Blank boards. A folder stands in for a Pico's boot drive, and a script for esptool."""

import struct

import pytest

from rayfix import RayfixError
from rayfix.deploy.flashing import FlashOptions, flash_model
from rayfix.device import images, repl
from rayfix.device.pseudo_terminal import VirtualPort

RP2040, RP2350 = 0xE48BFF56, 0xE48BFF59


def uf2(family):
    return struct.pack("<8I", 0x0A324655, 0x9E5D5157, 0x2000, 0x10000000, 256, 0, 1, family).ljust(512, b"\0")


def esp_image(chip_id, address):
    header = b"\xe9".ljust(12, b"\0") + struct.pack("<H", chip_id)
    return header.ljust(0x8000 - address, b"\xff") + b"\xaa\x50"


@pytest.fixture
def drive(tmp_path, monkeypatch):
    folder = tmp_path / "RPI-RP2"
    folder.mkdir()
    (folder / "INFO_UF2.TXT").write_text("UF2 Bootloader v3.0\nModel: Raspberry Pi RP2\nBoard-ID: RPI-RP2\n")
    monkeypatch.setattr(images, "mount_points", lambda: [tmp_path, folder])
    monkeypatch.setattr("rayfix.device.ports.board_ports", list)
    return folder


@pytest.fixture
def silent(monkeypatch):
    monkeypatch.setattr(repl, "INTERRUPT_TIMEOUT_S", 0.1)
    monkeypatch.setattr(repl, "RETRY_S", 0.1)
    port = VirtualPort()
    yield port.name
    port.close()


def test_a_pico_in_its_boot_loader_is_told_what_to_download(model, drive):
    with pytest.raises(RayfixError, match=r"(?s)waiting for MicroPython at .*RPI-RP2.*download.*--image FILE\.uf2"):
        flash_model(model)


def test_so_is_a_port_that_says_nothing(model, drive, silent):
    with pytest.raises(RayfixError, match=r"(?s)it sent nothing.*--image FILE\.bin"):
        flash_model(model, silent)


def test_a_uf2_is_copied_and_the_board_that_appears_is_flashed(model, drive, port, tmp_path, monkeypatch):
    (tmp_path / "pico.uf2").write_bytes(uf2(RP2040))
    monkeypatch.setattr(images, "board_ports", lambda: ["other", *([port] * (drive / "firmware.uf2").exists())])
    assert flash_model(model, options=FlashOptions(image=tmp_path / "pico.uf2")) == port
    assert (drive / "firmware.uf2").read_bytes() == uf2(RP2040)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (uf2(RP2350), "is for the RP2350"),
        (uf2(RP2040)[:300], "cut short"),
        (b"<html>", "neither"),
        (esp_image(0, 0x1000)[:9000], "not the .app-bin"),
    ],
    ids=["other chip", "truncated", "web page", "application only"],
)
def test_the_wrong_image_is_refused(drive, tmp_path, data, complaint):
    (tmp_path / "image").write_bytes(data)
    with pytest.raises(RayfixError, match=complaint):
        images.install_image(tmp_path / "image", "unused", print)
    assert not (drive / "firmware.uf2").exists()


@pytest.fixture
def esptool(tmp_path, monkeypatch):
    """Return a function that installs an image, and gives esptool's arguments and the port to use next."""
    (tmp_path / "esptool.py").write_text("import sys; open('called', 'w').write(' '.join(sys.argv[1:]))")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(images, "BOOT_S", 0)
    monkeypatch.setattr(images, "SETTLE_S", 0)

    def install(image, port):
        (tmp_path / "image.bin").write_bytes(image)
        port = images.install_image(tmp_path / "image.bin", port, print)
        return (tmp_path / "called").read_text().removesuffix(f" {tmp_path / 'image.bin'}"), port

    return install


@pytest.mark.parametrize(("chip", "chip_id", "address"), [("esp32", 0, 0x1000), ("esp32c3", 5, 0), ("esp32s3", 9, 0)])
def test_a_blank_esp32_is_erased_and_written_at_its_chips_address(esptool, silent, chip, chip_id, address):
    after = "" if chip == "esp32" else " --after watchdog-reset"
    arguments = f"--chip {chip} --port {silent}{after} write-flash --erase-all {address:#x}"
    assert esptool(esp_image(chip_id, address), silent) == (arguments, silent)


def test_an_esptool_that_spells_its_options_the_old_way_is_refused(esptool, silent, tmp_path):
    (tmp_path / "esptool-4.8.1.dist-info").mkdir()
    (tmp_path / "esptool-4.8.1.dist-info" / "METADATA").write_text("Name: esptool\nVersion: 4.8.1\n")
    with pytest.raises(RayfixError, match="esptool 5 or later"):
        esptool(esp_image(5, 0), silent)


def test_an_esp32_that_has_micropython_keeps_its_files(esptool, port):
    assert "erase" not in esptool(esp_image(0, 0x1000), port)[0]


def test_an_esp32_that_comes_back_on_another_port_is_followed(esptool, silent, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "board_ports", lambda: ["COM1", "COM9" if (tmp_path / "called").exists() else silent])
    assert esptool(esp_image(9, 0), f"{silent}?dtr=0")[1] == "COM9?dtr=0"
