"""From an empty folder to a moving dot: the real command, page and firmware, and simulated radio signals."""

import math
import re

from PIL import Image, ImageDraw
from playwright.sync_api import expect

from rayfix import load_site
from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.radio.simulator import Simulator
from support.radio_boards import Boards
from support.radios import FLAGS, address
from support.sites import small_plan
from support.tools import eventually
from support.web import command_serving

READERS = {"a1": (0.5, 0.5), "a2": (0.5, 5.5), "a5": (9.5, 0.5), "a6": (9.5, 5.5)}
OUTLINE = [(0, 0), (10, 0), (10, 6), (0, 6)]


def draw_plan(path):
    picture = Image.new("RGB", (1000, 600), "white")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 0, 999, 599), outline="black", width=10)
    for wall in [(500, 0, 500, 180), (500, 300, 500, 600)]:
        pen.line(wall, "black", 10)
    picture.save(path)
    return path


def draw_site(user, picture):
    user.page.get_by_label("Choose a picture").set_input_files(picture)
    expect(user.page.get_by_text("Tap both ends")).to_have_count(2)
    user.tap((0, 3), (20, 3))  # until it has a scale, the picture is 20 m wide
    user.type("How many metres is that?", "10")
    expect(user.panel).to_contain_text("10.0 m wide")

    user.press("Next: anchors")
    for number, (name, place) in enumerate(READERS.items(), 1):
        user.page.get_by_label("Name of the next anchor").fill(name)
        user.tap(place)
        expect(user.panel).to_contain_text(f"{number} anchor")

    user.press("Next: walls")
    user.tap(*OUTLINE, OUTLINE[0])
    for wall in [(5, 0), (5, 3)], [(5, 4.2), (5, 6)]:
        user.tap(*wall)
        user.press("Finish")
    expect(user.panel).to_contain_text("2 walls")

    user.press("Next: zones")
    for name, left in ("kitchen", 0), ("study", 5):
        user.tap((left, 0), (left + 5, 0), (left + 5, 6), (left, 6), (left, 0))
        user.type("Name of the zone", name)
        expect(user.page.get_by_label(f"Name of {name}")).to_be_visible()


def flash_gateway(user):
    user.press("Flash the gateway")
    expect(user.panel.get_by_text("listening for readers")).to_be_visible()
    expect(user.page.locator("#header")).to_contain_text("Live")


def test_a_newcomer_gets_from_an_empty_folder_to_a_moving_dot(tmp_path, monkeypatch, visit):
    (home := tmp_path / "home").mkdir()
    air, standing = Simulator(small_plan()), [1.0, 1.0]
    with Boards(tmp_path / "boards", monkeypatch) as boards:
        boards.senders["keys"] = lambda: (address(1), FLAGS, air.readings_at(*standing))
        boards.senders["neighbour"] = lambda: (address(2), FLAGS, {"a1": -85})
        arguments = "serve", home, "--log", home / "log.db", "--port", boards.plug("gateway")
        with command_serving(tmp_path / "messages", *arguments) as server:
            server.edit(learning=False)  # or a slow newcomer would find the model trained already
            user = visit(server.url)
            draw_site(user, draw_plan(tmp_path / "floor.png"))
            for anchor in load_site(home).anchors:
                assert math.dist((anchor.x, anchor.y), READERS[anchor.id]) < 0.05

            user.press("Next: boards")
            flash_gateway(user)
            for name in READERS:
                flash_role(home, "reader", boards.plug(name), FlashOptions(radio=RadioOptions(anchor=name)))

            expect(user.panel).to_contain_text("4 of 4 up")
            user.press("Next: tags")
            nearest = user.page.get_by_role("listitem").filter(has_text="Strongest").get_by_role("button")
            expect(nearest).to_have_accessible_name(re.compile(address(1).hex(":")))
            nearest.click()
            user.type("Name of the tag", "keys")
            expect(user.page.get_by_label("Name of keys")).to_be_visible()
            # The lists above the link are still changing, so it could move from under a click.
            user.page.get_by_role("link", name="Or survey").press("Enter")

            user.page.get_by_label("Record for").select_option("5")
            eventually(lambda: server.get("status")["survey"]["heard"] == ["keys"])
            for count in range(1, 5):
                proposed = server.get("survey")["next"]
                standing[:] = proposed["x"], proposed["y"]
                user.tap(standing)
                expect(user.page.get_by_text("Turn slowly on the spot", exact=True)).to_be_visible()
                expect(user.panel).to_contain_text(f"{count}place")

            user.page.get_by_role("link", name="Next: train").click()
            user.press("Train", exact=True)
            expect(user.page.get_by_text("Expected error", exact=True)).to_be_visible()
            flash_gateway(user)
            user.page.get_by_role("link", name="See the live map").click()
            for place, zone in ((1.5, 4.5), "kitchen"), ((8.5, 1.5), "study"):
                standing[:] = place
                expect(user.panel.get_by_role("button", name="keys")).to_contain_text(zone)
                eventually(lambda: any(math.dist((fix["x"], fix["y"]), standing) < 2.5 for fix in server.get("tags")))
            expect(user.page.locator("#banners")).to_be_empty()
    assert load_site(home).tag_ids == ("keys",)
    assert address(2).hex(":").encode() not in b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
