"""What an edit does to a site: what it renames, removes and moves, and what has to change with that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import Field

from rayfix.errors import RayfixError
from rayfix.site.alerts import WHERE, WHO
from rayfix.site.fields import Name, Table
from rayfix.site.loading import validate_site
from rayfix.site.schema import Site
from rayfix.text import counted

KEYS = {"floor": "id", "anchor": "id", "zone": "name", "tag": "id"}
"""What a site lists, and the key by which the rest refers to each. A table's columns have the same names."""
Renames = Mapping[str, Mapping[str, str]]
"""For each kind, the new name of each old one."""
_PARTS = {
    "x": "place",
    "y": "place",
    "polygon": "shape",
    "plan": "picture",
    "obstacles": "furniture",
    "home": "home zone",
    "moved": "time of the last move",
}
_Data = dict[str, Any]


class Move(Table):
    """Multiply every coordinate on a floor by `scale`, and then add `x` and `y`."""

    floor: Name
    scale: float = Field(default=1, gt=0)
    x: float = 0
    y: float = 0

    def apply(self, x: Any, y: Any) -> list[Any]:
        """Take numbers, or columns of them."""
        return [round(x * self.scale + self.x, 3), round(y * self.scale + self.y, 3)]

    def inverse(self) -> "Move":
        return Move(floor=self.floor, scale=1 / self.scale, x=-self.x / self.scale, y=-self.y / self.scale)


@dataclass(frozen=True)
class Change:
    before: Site
    after: Site
    renames: Renames = field(default_factory=dict)
    move: Move | None = None
    dependents: Sequence[str] = ()
    """What went from the site because something that it needs was removed."""

    @classmethod
    def completing(cls, before: Site, draft: Site, move: Move | None = None) -> Self:
        """Carry an edit through the rest of the site. `draft` may still refer to what it renames or removes."""
        data = draft.model_dump(mode="json")
        renames = {kind: found for kind in KEYS if (found := _renamed(kind, before, draft))}
        if len(before.floors) == 1 < len(draft.floors):
            for entry in [*data["anchors"], *data["zones"], *_fixed_tags(data)]:
                entry["floor"] = entry["floor"] or before.floor_ids[0]
        _rename_references(data, renames)
        dependents = _remove_dependents(data, before)
        if move:
            _move_floor(data, move)
        return cls(before, validate_site(data), renames, move, dependents)

    def removed(self, kind: str) -> list[str]:
        kept = {*names_of(kind, self.after), *self.renames.get(kind, ())}
        return [name for name in names_of(kind, self.before) if name not in kept]

    @property
    def affects_rows(self) -> bool:
        """Whether a table's names or coordinates may have to change."""
        removes = any(map(self.removed, ["floor", "anchor", "zone"]))
        return bool(self.renames or self.move or removes or len(self.before.floors) == 1 < len(self.after.floors))

    @property
    def narrows_outlines(self) -> bool:
        """Whether a point that was inside its floor may now be outside."""
        import shapely  # `monitor` starts sooner without it

        before = {floor.id: floor.outline for floor in self.before.floors}
        pairs = [(before.get(floor.id), floor.outline) for floor in self.after.floors if floor.outline]
        return not all(
            old == new or (old and shapely.covers(*shapely.make_valid([shapely.Polygon(new), shapely.Polygon(old)])))
            for old, new in pairs
        )

    def describe(self) -> str:
        """Say what the edit does, as "removing the zone hall" does."""
        if self.move:
            return f"{'moving' if self.move.scale == 1 else 'rescaling'} floor {self.move.floor}"
        for kind, renamed in self.renames.items():
            old, new = next(iter(renamed.items()))
            return f"renaming {_listed(kind, [old])} to {new}"
        for kind in KEYS:
            added = sorted(set(names_of(kind, self.after)) - set(names_of(kind, self.before)))
            for verb, names in ("removing", self.removed(kind)), ("adding", added):
                if names:
                    return f"{verb} {_listed(kind, names)}"
        for kind in KEYS:
            for was, entry in zip(_entries(kind, self.before), _entries(kind, self.after), strict=True):
                if keys := [key for key in type(was).model_fields if getattr(was, key) != getattr(entry, key)]:
                    return f"changing the {_PARTS.get(keys[0], keys[0])} of {kind} {getattr(was, KEYS[kind])}"
        return "changing the " + ("alert rules" if self.before.alerts != self.after.alerts else "site's settings")


def names_of(kind: str, site: Site) -> tuple[str, ...]:
    return tuple(getattr(entry, KEYS[kind]) for entry in _entries(kind, site))


def _entries(kind: str, site: Site) -> Sequence[Table]:
    entries: Sequence[Table] = getattr(site, f"{kind}s")
    return entries


def _listed(kind: str, names: Sequence[str]) -> str:
    if len(names) > 1:
        return counted(len(names), kind)
    return f"floor {names[0]}" if kind == "floor" else f"the {kind} {names[0]}"


def _renamed(kind: str, before: Site, draft: Site) -> dict[str, str]:
    """Find a rename: one name in a list is new, and its entry is otherwise as it was."""
    olds, news = names_of(kind, before), names_of(kind, draft)
    places = [place for place, (old, new) in enumerate(zip(olds, news, strict=False)) if old != new]
    if len(olds) != len(news) or len(places) != 1:
        return {}
    old, new = (_entries(kind, site)[places[0]].model_dump(exclude={KEYS[kind]}) for site in (before, draft))
    return {olds[places[0]]: news[places[0]]} if old == new else {}


def _fixed_tags(data: _Data) -> list[_Data]:
    return [tag for tag in data["tags"] if tag["x"] is not None]


def _rename_references(data: _Data, renames: Renames) -> None:
    def renamed(kind: str, name: str) -> str:
        return renames.get(kind, {}).get(name, name)

    for entry in [*data["anchors"], *data["zones"], *data["tags"]]:
        entry["floor"] = renamed("floor", entry["floor"])
    for anchor in data["anchors"]:
        anchor["zone"] = renamed("zone", anchor["zone"])
    for tag in data["tags"]:
        tag["home"] = renamed("zone", tag["home"])
    for rule in data["alerts"]:
        for kind in "zone", "floor":
            rule[kind] = renamed(kind, rule[kind])
        for kind in "zone", "tag":
            rule[f"{kind}s"] = [renamed(kind, name) for name in rule[f"{kind}s"]]
    data["network"]["gateway_anchor"] = renamed("anchor", data["network"]["gateway_anchor"])


def _remove_dependents(data: _Data, before: Site) -> list[str]:
    """Remove what refers to something that has gone, and describe it. A name that never existed is left to fail."""

    def gone(kind: str) -> set[str]:
        return set(names_of(kind, before)) - {entry[KEYS[kind]] for entry in data[f"{kind}s"]}

    dependents, floors = [], gone("floor")
    for kind in "anchor", "zone":
        if names := [entry[KEYS[kind]] for entry in data[f"{kind}s"] if entry["floor"] in floors]:
            data[f"{kind}s"] = [entry for entry in data[f"{kind}s"] if entry["floor"] not in floors]
            dependents.append(_listed(kind, names))
    for tag in (tag for tag in data["tags"] if tag["floor"] in floors):
        dependents.append(f"the place of {tag['name'] or tag['id']}")
        tag.update(dict.fromkeys(["x", "y", "z", "floor"]))
    if data["network"]["gateway_anchor"] in gone("anchor"):
        data["network"]["gateway_anchor"] = None
    zones = gone("zone")
    for anchor in (anchor for anchor in data["anchors"] if anchor["zone"] in zones):
        dependents.append(f"the zone of anchor {anchor['name'] or anchor['id']}")
        anchor["zone"] = None
    for tag in (tag for tag in data["tags"] if tag["home"] in zones):
        dependents.append(f"the home zone of {tag['name'] or tag['id']}")
        tag["home"] = None
    groups = {group for tag in before.tags for group in tag.groups}.difference(*(tag["groups"] for tag in data["tags"]))
    lost = {"zone": zones, "zones": zones, "floor": floors, "tags": gone("tag"), "groups": groups}
    rules = []
    for rule in data["alerts"]:
        rest, names = _without(rule, lost)
        # A rule with no tags or groups would watch every tag.
        if any(any(map(rule.get, keys)) and not any(map(rest.get, keys)) for keys in (WHO, WHERE)):
            dependents.append(_describe_rule(rule))
        else:
            dependents += [f"{name} from {_describe_rule(rule)}" for name in names]
            rules.append(rest)
    data["alerts"] = rules
    return dependents


def _without(rule: _Data, lost: Mapping[str, set[str]]) -> tuple[_Data, list[str]]:
    """Return the rule without the names that each key has lost, and those names."""
    rest, names = dict(rule), []
    for key, gone in lost.items():
        if isinstance(rule[key], list):
            names += [name for name in rule[key] if name in gone]
            rest[key] = [name for name in rule[key] if name not in gone]
        elif rule[key] in gone:
            names.append(rest.pop(key))
    return rest, names


def _describe_rule(rule: _Data) -> str:
    verbs = {"enter": "enters", "leave": "leaves", "stay": "stays in", "silent": "is silent", "battery": "runs low"}
    floor, home, outside = (
        rule["floor"] and f"floor {rule['floor']}",
        rule["home"] and "home",
        rule["outside"] and "the outside",
    )
    where = " or ".join(filter(None, [rule["zone"], *rule["zones"], floor, home, outside]))
    words = [" or ".join(rule["tags"] + rule["groups"]) or "any tag", verbs.get(rule["when"]), where]
    return f'the alert rule "{" ".join(filter(None, words))}"'


def _move_floor(data: _Data, move: Move) -> None:
    floors = {floor["id"]: floor for floor in data["floors"]}
    if not (floor := floors.get(move.floor)):
        raise RayfixError(f"there is no floor {move.floor!r}: choose one of {', '.join(floors)}")
    kinds = "anchors", "zones", "tags"
    anchors, zones, tags = ([one for one in data[key] if one["floor"] in (move.floor, None)] for key in kinds)
    for shape in [floor["outline"], *floor["walls"], *floor["obstacles"], *(zone["polygon"] for zone in zones)]:
        for corner in shape or ():
            corner[:] = move.apply(*corner)
    for thing in [*anchors, *tags, floor["plan"]]:
        if thing and thing["x"] is not None:
            thing["x"], thing["y"] = move.apply(thing["x"], thing["y"])
    if floor["plan"]:
        floor["plan"]["metres_per_pixel"] *= move.scale
