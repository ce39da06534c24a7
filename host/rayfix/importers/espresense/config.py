"""Read the companion's config.yaml."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from rayfix import limits
from rayfix.errors import RayfixError

_NO_VALUE = ("", "~", "null", "Null", "NULL")


def _listed(value: Any) -> Any:
    """Take `floors: ground` as a list of one, and leave out entries that are only a dash."""
    return [item for item in (value if isinstance(value, list) else [value]) if item not in _NO_VALUE]


def _settings(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that have a value, with those that YAML's << merges in."""
    merged = [_settings(other) for other in _listed(entry.get("<<", [])) if isinstance(other, dict)]
    pairs = [pair for source in (*reversed(merged), entry) for pair in source.items()]
    return {key: value for key, value in pairs if key != "<<" and value not in _NO_VALUE}


Position = Annotated[list[Annotated[float, Field(ge=-1e7, le=1e7)]], Field(min_length=2, max_length=3)]
_List = BeforeValidator(_listed)


class Entry(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: str = ""
    name: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        return _settings(data) if isinstance(data, dict) else data

    @property
    def slug(self) -> str:
        return self.id or slug(self.name)

    @property
    def label(self) -> str:
        return self.name or self.id


class Room(Entry):
    points: Annotated[list[Position], _List] = []


class Floor(Entry):
    bounds: Annotated[list[Position], _List] = []
    rooms: Annotated[list[Room], _List] = []

    @property
    def heights(self) -> list[float]:
        return sorted(corner[2] for corner in self.bounds if len(corner) == 3)

    @property
    def level(self) -> float:
        return self.heights[0] if self.heights else 0


class Node(Entry):
    point: Position | None = None
    floors: Annotated[list[str], _List] = []
    stationary: bool = True
    enabled: bool = True


class Config(Entry):
    model_config = ConfigDict(extra="allow")

    away_timeout: float | None = None
    floors: Annotated[list[Floor], _List] = []
    nodes: Annotated[list[Node], _List] = []
    devices: Annotated[list[Entry], _List] = []
    exclude_devices: Annotated[list[Entry], _List] = []

    @model_validator(mode="after")
    def _has_nodes(self) -> Self:
        if not self.nodes:
            raise ValueError("it lists no nodes")
        return self


def read_config(path: Path) -> Config:
    """Read and check the file. No message quotes it, since it may hold a password."""
    if path.stat().st_size > limits.SITE_FILE_BYTES:
        raise RayfixError(f"{path} is larger than the limit of {limits.SITE_FILE_BYTES >> 20} MB")
    try:
        # The base loader leaves every value as text, so a node called 007 or "no" keeps its name.
        return Config.model_validate(yaml.load(path.read_bytes(), yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise RayfixError(f"{where}: not valid YAML: check its indentation, and that it is saved as UTF-8") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        is_table = fault["type"] == "model_type"
        message = "it should hold keys and their values" if is_table else fault["msg"].removeprefix("Value error, ")
        raise RayfixError(f"{path} isn't the companion's configuration: {place and place + ': '}{message}") from None


def slug(name: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", name)).strip("_").lower()
