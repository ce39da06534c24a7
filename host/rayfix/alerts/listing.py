"""Since when each tag has been on the site's list."""

from collections.abc import Iterable


class Listing:
    """A listed tag that is never heard is silent, and away, from then on."""

    def __init__(self) -> None:
        self.since: dict[str, float] = {}

    def follow(self, tags: Iterable[str], now: float) -> None:
        self.since = {tag: self.since.get(tag, now) for tag in tags}

    def forget(self, tag: str, now: float) -> None:
        if tag in self.since:
            self.since[tag] = now

    def shift(self, by_s: float) -> None:
        self.since = {tag: time + by_s for tag, time in self.since.items()}

    def rewind(self, time: float) -> None:
        self.since = dict.fromkeys(self.since, time)
