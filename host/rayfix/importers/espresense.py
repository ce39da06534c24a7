"""A site from the config.yaml of ESPresense's companion: floors, rooms, nodes, and devices named in full."""

import logging
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, Field, ValidationError, model_validator

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.importers.template import name_of, refuse_to_overwrite
from rayfix.site.editing import check_site, save_site
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets

logger = logging.getLogger(__name__)

IRK_PREFIX = "irk:"
Position = Annotated[list[float], Field(min_length=2, max_length=3)]


class _Entry(BaseModel):
    id: str = ""
    name: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value != ""} if isinstance(data, dict) else data

    @property
    def slug(self) -> str:
        return self.id or _slug(self.name)


class _Room(_Entry):
    points: list[Position] = []


class _Floor(_Entry):
    bounds: tuple[Position, Position] | None = None
    rooms: list[_Room] = []

    @property
    def heights(self) -> list[float]:
        return sorted(corner[2] for corner in self.bounds or () if len(corner) == 3)


class _Node(_Entry):
    point: Position | None = None
    floors: list[str] = []
    stationary: bool = True
    enabled: bool = True


class _Config(_Entry):
    away_timeout: float | None = None
    floors: list[_Floor] = []
    nodes: list[_Node] = []
    devices: list[_Entry] = []

    @model_validator(mode="after")
    def _has_nodes(self) -> Self:
        if not self.nodes:
            raise ValueError("it lists no nodes")
        return self


def site_from_espresense(folder: Path, path: Path) -> Site:
    config = _read(path)
    tags, irks = _tags(config.devices)
    data = {
        "name": name_of(folder),
        "away_after": config.away_timeout,
        "floors": [
            {"id": floor.slug, "name": floor.name or None, "outline": _outline(floor)} for floor in config.floors
        ],
        "anchors": [_anchor(node, config.floors, path) for node in config.nodes if node.enabled],
        "tags": tags,
        "zones": _zones(config.floors),
    }
    check_site(folder, data)
    refuse_to_overwrite(folder)
    for tag, irk in irks.items():
        Secrets(folder).set("irks", tag, irk)
    return save_site(folder, data)


def _read(path: Path) -> _Config:
    """No message quotes the file, which may hold a password."""
    if path.stat().st_size > limits.SITE_FILE_BYTES:
        raise RayfixError(f"{path} is larger than the limit of {limits.SITE_FILE_BYTES >> 20} MB")
    try:
        # The base loader leaves every value as text, so a node called 007 or "no" keeps its name.
        return _Config.model_validate(yaml.load(path.read_bytes(), yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise RayfixError(f"{where}: not valid YAML: check its indentation, and that it is saved as UTF-8") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        message = fault["msg"].removeprefix("Value error, ")
        raise RayfixError(f"{path} isn't the companion's configuration: {place and place + ': '}{message}") from None


def _slug(name: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", name)).strip("_").lower()


def _outline(floor: _Floor) -> list[list[float]] | None:
    if floor.bounds is None:
        return None
    (left, bottom, *_), (right, top, *_) = floor.bounds
    return [[left, bottom], [right, bottom], [right, top], [left, top]]


def _anchor(node: _Node, floors: list[_Floor], path: Path) -> dict[str, Any]:
    anchor: dict[str, Any] = {"id": node.slug, "name": node.name if node.name not in ("", node.slug) else None}
    if node.point is None or not node.stationary:
        return anchor
    x, y, *height = node.point
    own = [floor for floor in floors if not node.floors or floor.slug in node.floors or floor.name in node.floors]
    if floors and not own:
        raise RayfixError(f"{path}: node {node.slug!r} is on floor {node.floors[0]!r}, which isn't listed: correct it")
    # A node's height counts from the ground, and one in a stairwell lists several floors.
    below = [floor for floor in own if height and floor.heights and floor.heights[0] <= height[0]]
    floor = max(below, key=lambda floor: floor.heights[0], default=own[0] if own else None)
    level = floor.heights[0] if floor and floor.heights else 0
    return anchor | {
        "x": x,
        "y": y,
        "z": round(height[0] - level, 3) if height else None,
        "floor": floor and floor.slug,
    }


def _zones(floors: list[_Floor]) -> list[dict[str, Any]]:
    rooms = [(room.name or room.id, room, floor) for floor in floors for room in floor.rooms if len(room.points) >= 3]
    names = [name for name, _, _ in rooms]
    return [
        {
            "name": name if names.count(name) == 1 else f"{name} ({floor.name or floor.slug})",
            "floor": floor.slug,
            "polygon": [point[:2] for point in room.points[: -1 if room.points[0] == room.points[-1] else None]],
        }
        for name, room, floor in rooms
    ]


def _tags(devices: list[_Entry]) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Return the tags, and the keys of those whose id is their IRK."""
    tags, irks = [], {}
    for number, device in enumerate(devices, 1):
        if not device.id or "*" in device.id:
            logger.warning("device %d is a pattern, which would follow passers-by: list its tags one by one", number)
        elif device.id.startswith(IRK_PREFIX):
            tags.append({"id": _slug(device.name) or f"phone-{number}", "name": device.name or None})
            irks[str(tags[-1]["id"])] = device.id.removeprefix(IRK_PREFIX)
        else:
            tags.append({"id": device.id, "name": device.name or None})
    return tags, irks
