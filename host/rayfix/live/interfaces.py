"""The interfaces of inputs and outputs. `rayfix.sources` lists those that a session gets."""

from abc import ABC, abstractmethod

from rayfix.records import Record


class Input(ABC):
    """Gives a session readings with `feed`, another host's records with `receive`, or anything else with `publish`.

    One whose connection can fail publishes a `Connection`, so that its silence isn't taken for the tags'.
    """

    @abstractmethod
    def poll(self, records: list[Record]) -> None:
        """Pass on what has come. The dispatcher calls this, so it must never wait. `records` has no readings."""

    def close(self) -> None:  # noqa: B027
        """Pass on what is left. The session still takes it in."""


class Output(ABC):
    """Takes a session's records on a thread of its own, where it may be slow or fail."""

    name: str
    takes_readings = False
    """Most records are raw readings, and most outputs have no use for them."""
    error: str | None = None
    """Why records aren't arriving, while they aren't."""

    @abstractmethod
    def write(self, records: list[Record]) -> None:
        """Take the latest records. It is called several times a second, even with none."""

    def forget(self, tag: str) -> None:  # noqa: B027
        """Drop what is held of a tag that has been erased. It is called from another thread."""

    def close(self) -> None:  # noqa: B027
        """Finish, after the last `write`."""
