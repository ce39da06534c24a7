"""Read site.toml, and explain what is wrong with it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.hints import explain_unknown_key
from rayfix.site.schema import Polygon, Site, looks_like_degrees
from rayfix.site.transaction import recover

SITE_FILE = "site.toml"
SURVEY_FILE = "survey.csv"
LINKS_FILE = "links.csv"
TRAFFIC_FILE = "traffic.npz"


class InvalidSite(RayfixError):
    def __init__(self, message: str, place: tuple[int | str, ...] = ()) -> None:
        """`place` leads to the key at fault, as ("anchors", 3, "x") does."""
        super().__init__(message)
        self.place = place


def load_site(folder: str | Path) -> Site:
    """Load a site from its folder, or from its site.toml."""
    path = Path(folder)
    is_toml = path.suffix.lower() == ".toml"
    if path.is_file() and not is_toml:
        raise RayfixError(f"{path} is a file: name a site's folder, or make one with `rayfix init DIR`")
    path = path if is_toml and not path.is_dir() else path / SITE_FILE
    recover(path.parent)
    if not path.is_file():
        raise RayfixError(f"{path} doesn't exist: name a site's folder, or make one with `rayfix init {path.parent}`")
    if path.stat().st_size > limits.SITE_FILE_BYTES:
        raise RayfixError(f"{path} is larger than the limit of {limits.SITE_FILE_BYTES >> 20} MB: simplify its shapes")
    try:
        return parse_site(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError as error:
        raise RayfixError(f"{path} isn't UTF-8 text: save it again as UTF-8") from error


def parse_site(text: str, path: Path) -> Site:
    try:
        return validate_site(tomllib.loads(text)).kept_in(path.parent)
    except tomllib.TOMLDecodeError as error:
        raise RayfixError(f"{path} isn't valid TOML: {error}{_quote_line(text, error)}") from error
    except InvalidSite as error:
        line = _line_of(text, error.place)
        raise RayfixError(f"{path}{f', line {line}' if line else ''}: {error}") from error


def validate_site(data: object) -> Site:
    site = _validated(data, is_draft=False)
    if looks_like_degrees(site.points()):
        raise InvalidSite("x and y barely vary, as degrees would: convert them to metres")
    for place, corners in _areas(site).items():
        if not _goes_round(corners):
            advice = "its corners must be in the order of a walk round it"
            raise InvalidSite(f"the {place[-1]} crosses itself or encloses nothing: {advice}", place)
    return site


def draft_site(data: object) -> Site:
    """Validate each table, but not yet how they fit together."""
    return _validated(data, is_draft=True)


def _validated(data: object, is_draft: bool) -> Site:
    try:
        return Site.model_validate(data, context={"is_draft": is_draft})
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InvalidSite(
            _explain(fault, data), fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]
        ) from error


def _quote_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """An editor may have put in curly quotes or a no-break space, which the parser's message doesn't show."""
    found = re.search(r"at line (\d+)", str(error))
    if not found:
        return ""
    line = text.split("\n")[int(found[1]) - 1].strip()
    return f": {line[:80]!r}. Use straight quotes, plain spaces and decimal points"


def _areas(site: Site) -> dict[tuple[str, int, str], Polygon]:
    outlines = {("floors", index, "outline"): one.outline for index, one in enumerate(site.floors) if one.outline}
    return outlines | {("zones", index, "polygon"): one.polygon for index, one in enumerate(site.zones) if one.polygon}


def _goes_round(corners: Polygon) -> bool:
    """Where edges cross, parts of the area cancel. Edges may touch, as they do on the way to a courtyard."""
    import shapely  # `monitor` starts sooner without it

    shape = shapely.Polygon(corners)
    return bool(shape.area > 0.99 * shapely.make_valid(shape).area)


def _explain(fault: Any, data: object) -> str:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    if fault["type"] == "extra_forbidden":
        return explain_unknown_key(data, fault["loc"])
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], str):
        return f"{'.'.join(keys)} is missing: add it"
    if fault["type"] == "too_long" and len(fault["loc"]) == 1:
        count, most = fault["ctx"]["actual_length"], fault["ctx"]["max_length"]
        return f"there are {count:,} {keys[0]}, and the limit is {most:,}: split the site between gateways"
    message = str(fault["msg"]).removeprefix("Value error, ").replace("Tuple", "The list").replace("tuple", "list")
    return f"{'.'.join(keys)}: {message}" if keys else message


def _line_of(text: str, place: tuple[int | str, ...]) -> int | None:
    """Find the line of a key such as ("anchors", 3, "x"), or else of its table."""
    lines = text.splitlines()
    found = None
    for depth, key in enumerate(place):
        if not isinstance(key, str):
            continue
        start = re.compile(rf"""\s*(\[+\s*)?["']?{re.escape(key)}["']?\s*[\]=.]""")
        matches = [number for number in range(found or 0, len(lines)) if start.match(lines[number])]
        following = place[depth + 1 : depth + 2]
        index = following[0] if depth == 0 and following and isinstance(following[0], int) else 0
        if not matches:
            break
        found = matches[min(index, len(matches) - 1)]
    return None if found is None else found + 1
