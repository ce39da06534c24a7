"""Match the names in a file with those in the site, however they are spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_MAC = re.compile(r"(?:[0-9a-f]{2}[:\-. _]?){5}[0-9a-f]{2}")
_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


def is_mac(name: str) -> bool:
    return bool(_MAC.fullmatch(name.lower()))


def mac_key(name: str) -> str:
    """Return a MAC address as twelve lower-case digits, and any other name as it is."""
    return re.sub(r"[^0-9a-f]", "", name.lower()) if is_mac(name) else name


def exact_key(name: str) -> str:
    """Return `mac_key`, with each accent joined to its letter."""
    return unicodedata.normalize("NFC", mac_key(name))


def loose_key(name: str) -> str:
    """Return a key that also ignores case, spacing, and the zeros that a spreadsheet adds to a number or drops."""
    key = " ".join(exact_key(name).split()).casefold()
    return number[1] if (number := _NUMBER.fullmatch(key)) else key


class Names:
    """Finds a name in a list: by its exact spelling, or by another if only one name fits that."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        uses = Counter(map(loose_key, self._exact))
        self._loose = {loose_key(name): index for name, index in self._exact.items() if uses[loose_key(name)] == 1}

    def index(self, name: str) -> int:
        """Return the name's place in the list, or -1."""
        return self._exact[name] if name in self._exact else self._loose.get(loose_key(name), -1)
