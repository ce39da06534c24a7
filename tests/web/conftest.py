import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from rayfix import train
from rayfix.log.database import snapshot
from support.radio_boards import Boards
from support.sites import small_site
from support.tools import eventually
from support.web import Visitor, chromium, served, station_in

_browsing = ExitStack()


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """A server in this process notices an edit and writes its log sooner, which tests often wait for."""
    monkeypatch.setattr("rayfix.service.station.TICK_S", 0.15)
    monkeypatch.setattr("rayfix.log.writer.COMMIT_EVERY_S", 0.1)


@pytest.fixture(scope="session")
def trained_template(tmp_path_factory):
    folder = small_site(tmp_path_factory.mktemp("trained"))
    train(folder).save(folder / "model.rayfix")
    return folder


@pytest.fixture
def trained(trained_template, tmp_path):
    """The small site, with model.rayfix."""
    return shutil.copytree(trained_template, tmp_path / "small")


@cache
def _shared_browser():
    return _browsing.enter_context(chromium())


@pytest.fixture
def browser():
    return _shared_browser()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """One browser serves a row of this folder's tests. Playwright's event loop mustn't stay for the others."""
    if not nextitem or nextitem.path.parent != Path(__file__).parent:
        _shared_browser.cache_clear()
        _browsing.close()


@pytest.fixture
def visit(browser):
    visitors = []

    def visit(url, **options):
        options = {"viewport": {"width": 1100, "height": 760}, "reduced_motion": "reduce"} | options
        visitors.append(Visitor(browser.new_context(**options), url))
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


def has_health(log):
    with snapshot(log) as database:
        return database.execute("SELECT 1 FROM health").fetchone()


@pytest.fixture
def quiet(trained):
    """A server whose records the test writes itself."""
    with served(station_in(trained)) as server:
        server.wait_for_gateway()
        # Or the gateway's first word of its anchors' health would overrule the test's.
        eventually(lambda: server.station.session.flush() or has_health(server.station.history.log))
        server.tell = lambda *records: server.station.session.publish(*records)
        yield server


@pytest.fixture
def boards(tmp_path, monkeypatch):
    with Boards(tmp_path / "boards", monkeypatch) as boards:
        yield boards
