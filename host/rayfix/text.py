"""Keep users' names as text, wherever they are written."""

import re
from collections.abc import Iterable

from rayfix import limits
from rayfix.errors import RayfixError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"'*[=+\-@]")
_WHOLE_NUMBER = re.compile(r"-\d+")


def name_fault(name: str) -> str | None:
    """Say why `name` can't name a tag, anchor, floor or zone."""
    if not name:
        return "is empty"
    if _CONTROL.search(name) or "\n" in name or "\t" in name:
        return "holds a control character"
    if len(name.encode(errors="replace")) > limits.NAME_BYTES:
        return f"is longer than {limits.NAME_BYTES} bytes"
    return None


def refuse_secret_ids(ids: Iterable[str]) -> None:
    """ESPresense names a phone by its key. The site still opens, so that the id can be changed."""
    if any(re.fullmatch("irk:[0-9a-f]{32}", tag, re.IGNORECASE) for tag in ids):
        raise RayfixError(
            "a tag's id is its IRK, a secret, and ids go into models, logs and topics: in site.toml give the tag a "
            "name as its id, then give the key to `rayfix enrol SITE NAME --irk` and train again"
        )


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def to_cell(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula. Floor -1 is no formula."""
    return "'" + name if _FORMULA.match(name) and not _WHOLE_NUMBER.fullmatch(name) else name


def from_cell(cell: str) -> str:
    """Undo `to_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, leave the other letters as they are."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
