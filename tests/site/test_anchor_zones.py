"""An anchor may name its room, with or without coordinates."""

import pytest

from rayfix import RayfixError, load_site
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import draft_site, validate_site
from rayfix.site.steps import edit_site, undo_step

TWO_FLOORS = [{"id": "down"}, {"id": "up"}]


def house(*anchors, **more):
    return {"name": "house", "anchors": [{"id": f"a{n}", **anchor} for n, anchor in enumerate(anchors)], **more}


def test_the_site_lists_the_zones_that_anchors_name_in_one_spelling():
    anchors = {"zone": "Kitchen"}, {"zone": "Hall"}, {}, {"zone": "kitchen"}
    site = validate_site(house(*anchors, zones=[{"name": "hall"}]))
    assert site.zone_names == ("hall", "Kitchen")
    assert site.anchor_zones().tolist() == [1, 0, -1, 1]
    assert validate_site(site_data(site)) == site


def test_a_zone_and_its_anchors_share_a_floor():
    anchors = {"zone": "loft", "floor": "up"}, {"zone": "loft"}, {"zone": "bath"}
    site = validate_site(house(*anchors, floors=TWO_FLOORS, zones=[{"name": "bath", "floor": "up"}]))
    assert {one.floor for one in (*site.anchors, *site.zones)} == {"up"}


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([{"zone": "hall"}], "anchor 'a0' has no floor"),
        ([{"zone": "hall", "floor": "up"}, {"zone": "hall", "floor": "down"}], "on floors down and up"),
        ([{"room": "hall"}], "did you mean 'zone'"),
    ],
)
def test_a_room_whose_floor_is_unclear_is_refused(anchors, message):
    with pytest.raises(RayfixError, match=message):
        validate_site(house(*anchors, floors=TWO_FLOORS))


def test_anchors_follow_their_zone_when_it_is_renamed_or_removed(tmp_path):
    save_site(tmp_path, house({"zone": "kitchen"}, {"zone": "hall"}))

    def with_zones(*names):
        return lambda site: draft_site(site_data(site) | {"zones": [{"name": name} for name in names]})

    def zones():
        return [anchor.zone for anchor in load_site(tmp_path).anchors]

    edit_site(tmp_path, with_zones("galley", "hall"))
    assert zones() == ["galley", "hall"]
    edit_site(tmp_path, with_zones("galley"), dependents="remove")
    assert zones() == ["galley", None] and load_site(tmp_path).zone_names == ("galley",)
    undo_step(tmp_path)
    assert zones() == ["galley", "hall"]
