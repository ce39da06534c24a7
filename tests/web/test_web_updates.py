"""Updating readers, and striking one off, from the page."""

from playwright.sync_api import expect

from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.site.editing import save_site
from rayfix.sources import SourceOptions
from support.radios import make_site
from support.tools import eventually
from support.web import Visitor, served, station_in


def test_a_reader_is_updated_and_then_struck_off(browser, boards, tmp_path, caplog):
    site = save_site(tmp_path / "lab", make_site([{"id": "hall", "x": 1, "y": 1}], network={"discovery": "127.0.0.1"}))
    gateway = flash_role(site, "gateway", boards.plug("gateway"))
    flash_role(site, "reader", boards.plug("hall"), FlashOptions(radio=RadioOptions(anchor="hall")))
    with served(station_in(site.folder, SourceOptions([gateway]))) as server, browser.new_context() as context:
        server.wait_for_gateway()
        server.edit(network={"discovery": "127.0.0.1", "scan_percent": 70})
        user = Visitor(context, f"http://127.0.0.1:{server.port}/")
        user.open("Site")
        user.press("Boards")
        user.press("Update the readers")
        expect(user.panel).to_contain_text("1 reader updated, 0 up to date already.")

        user.page.get_by_label("A reader that was stolen").select_option("hall")
        user.press("Strike it off")
        user.press("Strike off", exact=True)
        expect(user.panel).to_contain_text("hall is struck off.")
        eventually(lambda: server.get("anchors")[0]["state"] == "down")
        assert server.request("POST", "/api/strike-off", {"name": "nobody"}).status == 400
    assert not user.faults and "didn't take the tags" not in caplog.text
