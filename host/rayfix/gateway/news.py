"""What a gateway's radios tell the host unasked. Anything that `monitor` imports must stay light."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

STAMP_DIGITS = 12
LATEST_S = 2**34  # a stamp can name a year that no calendar takes


def describe_board(board: str) -> str:
    """A board is known by when it was flashed, and its serial number."""
    flashed = datetime.fromtimestamp(min(int(board[:STAMP_DIGITS], 16) / 1000, LATEST_S))
    serial_number = board[STAMP_DIGITS:].removesuffix("0" * 16).removesuffix("0000")  # padded to 8 bytes
    return f"{f'board {serial_number}, ' if serial_number else ''}flashed {flashed:%Y-%m-%d %H:%M:%S}"


def duplicate_warning(name: str, used: str, ignored: str) -> str:
    return (
        f"Two boards are called {name}. The newer ({describe_board(used)}) is used; "
        f"unplug the older ({describe_board(ignored)}), or flash it with another name."
    )


def unlisted_warning(name: str) -> str:
    return (
        f"{name} is calling, but the gateway doesn't list it. For a new anchor, flash the gateway again; "
        "for a new tag, run `rayfix enrol SITE`."
    )


def warning(news: Mapping[str, Any]) -> str | None:
    """Return the message, if this news is something that a person should put right."""
    if "duplicate" in news:
        return duplicate_warning(news["duplicate"], *news["boards"])
    return unlisted_warning(news["unlisted"]) if "unlisted" in news else None
