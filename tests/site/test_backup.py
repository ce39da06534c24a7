"""A backup is whole, private and consistent, and restoring one harms nothing."""

import io
import json
import os
import shutil
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from rayfix import load_site
from rayfix.backup import MANIFEST, back_up, restore
from rayfix.errors import RayfixError
from rayfix.log import writer
from rayfix.log.database import open_log
from rayfix.log.exporting import export_fixes
from rayfix.log.writer import LogWriter
from rayfix.records import Fix
from rayfix.site.secrets import Secrets
from rayfix.site.transaction import transaction
from support.tools import rayfix

RELEASED = Path(__file__).parents[1] / "released/0.2.0"


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "site.toml").write_text('name = "lab"\n')
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exported(log):
    export_fixes(log, text := io.StringIO())
    return text.getvalue()


def test_a_released_site_comes_back_whole_and_private_with_a_log_from_elsewhere(site, tmp_path):
    for name in "site.toml", "survey.csv", "auto.rayfix":
        shutil.copy(RELEASED / name, site)
    (site / "plans").mkdir()
    (site / "plans/étage 1.png").write_bytes(b"picture")
    (site / "plans/loop").symlink_to(site)
    Secrets(site).set("web", "token", "hush")
    expected = {name: data for name, data in contents(site).items() if not name.startswith((".edits", "plans/loop"))}
    log, archive = shutil.copy(RELEASED / "log.db", tmp_path / "home.db"), site / "nightly.zip"
    back_up(site, site / "older.zip")
    back_up(site, archive)
    archive.chmod(0o644)
    copy = tmp_path / "new/copy"
    assert "holds secrets" in rayfix("backup", site, "-o", archive, "--log", log).stderr
    assert "next: rayfix serve" in rayfix("restore", archive, copy).stderr
    restored = contents(copy)
    assert restored.pop("log.db") and restored == expected
    assert exported(copy / "log.db") == exported(log) and load_site(copy).name == load_site(site).name
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in (archive, copy, *copy.rglob("*")))
    with closing(open_log(copy / "log.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_backup_beside_edits_and_logging_is_of_one_moment(site, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_EVERY_S", -1e9)
    log, stop, written = LogWriter(site / "home.db"), threading.Event(), [0]

    def step():
        log.add("usb", [Fix(written[0], tag, 1, 1, "1", None, 1, 0) for tag in "ab"])
        log.commit_if_due()
        with transaction(site) as files:
            for name in "a.csv", "z.csv":
                files.draft(name).write_text(str(written[0]))
        written[0] += 1

    def serve():
        while not stop.wait(0.005):
            step()

    step()
    (server := threading.Thread(target=serve)).start()
    try:
        for number in range(5):
            before, copy = written[0], tmp_path / str(number)
            assert not back_up(site, tmp_path / "backup.zip", site / "home.db").has_secrets
            assert restore(tmp_path / "backup.zip", copy).logs == ["home.db"]
            assert contents(copy).keys() == {"site.toml", "a.csv", "z.csv", "home.db"}
            assert (copy / "a.csv").read_text() == (copy / "z.csv").read_text()
            fixes = exported(copy / "home.db")
            assert fixes.count(",a,") == fixes.count(",b,") >= before
    finally:
        stop.set()
        server.join()
        log.close()


def test_nothing_is_overwritten_and_a_failed_backup_leaves_the_last_one(site, tmp_path):
    back_up(site, archive := tmp_path / "backup.zip")
    before = contents(tmp_path)
    for attempt, message in [
        (lambda: restore(archive, site), "overwrites nothing"),
        (lambda: restore(archive, archive), "overwrites nothing"),
        (lambda: back_up(site, site / "site.toml"), "isn't a rayfix backup"),
        (lambda: back_up(tmp_path, archive), "name a site's folder"),
        (lambda: back_up(site, archive, tmp_path / "missing.db"), "there is no log"),
        (lambda: back_up(site, archive, site / "site.toml"), "isn't a rayfix log"),
    ]:
        with pytest.raises(RayfixError, match=message):
            attempt()
    assert contents(tmp_path) == before


def test_any_changed_byte_or_a_cut_is_refused_or_harmless(site, tmp_path):
    back_up(site, archive := tmp_path / "backup.zip")
    good, copy, refused = archive.read_bytes(), tmp_path / "copy", 0
    changed = [good[:at] + bytes([good[at] ^ bit]) + good[at + 1 :] for at in range(len(good)) for bit in (4, 129)]
    for data in *changed, *(good[:size] for size in range(0, len(good), 20)):
        archive.write_bytes(data)
        try:
            restore(archive, copy)
        except RayfixError:
            refused += 1
            assert not copy.exists()
        else:
            assert contents(copy) == {"site.toml": b'name = "lab"\n'}
            shutil.rmtree(copy)
    assert refused > len(good)


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "C:out", "{}/out", ".edits/journal.json"])
def test_a_path_that_leaves_the_folder_is_refused(tmp_path, name):
    name = name.format(tmp_path)
    with zipfile.ZipFile(archive := tmp_path / "backup.zip", "w") as made:
        made.writestr(MANIFEST, json.dumps({"files": [name]}))
        made.writestr(name, "x")
    with pytest.raises(RayfixError, match="nothing was restored"):
        restore(archive, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [archive]
