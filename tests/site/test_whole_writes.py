"""A command that fails leaves what was there before, and can be run again."""

import os
import shutil

import pytest

from rayfix import RayfixError, load_site
from rayfix.files import replacing
from rayfix.site.survey import find_trials
from support.sites import small_site
from support.tools import rayfix

resource = pytest.importorskip("resource")


def with_files_up_to(size):
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would keep a .pyc file that was cut short
        "check": False,
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_writes_all_of_a_site_or_none(tmp_path):
    (tmp_path / "few.csv").write_text("a,b,x,y\n-50,-60,1,1\n")
    (tmp_path / "many.csv").write_text("a,b,x,y\n" + "-50,-60,1,1\n" * 500)
    command = "init", "site", "--from-table", "few.csv", "--trial", "many.csv"
    assert "many.csv: can't be written" in rayfix(*command, cwd=tmp_path, **with_files_up_to(4096)).stderr
    assert not contents(tmp_path / "site")
    rayfix(*command, cwd=tmp_path)


def test_simulate_keeps_the_old_site_whole(tmp_path):
    before = contents(small_site(tmp_path))
    assert "can't be written" in rayfix("simulate", "-o", tmp_path, **with_files_up_to(100_000)).stderr
    assert contents(tmp_path) == before


def test_a_device_or_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RayfixError, match="name a file"), replacing(tmp_path / "pipe") as draft:
        draft.write_text("model")
    assert (tmp_path / "pipe").is_fifo()


def test_hidden_files_are_no_trials(tmp_path):
    shutil.copy(small_site(tmp_path) / "walks.truth.csv", tmp_path / "._walks.truth.csv")
    assert [trial.name for trial in find_trials(load_site(tmp_path))] == ["still", "walks"]
