"""Lines that the host has not yet acknowledged."""

from rayfix_firmware.protocol import MASK, ahead

HEADER = 3  # 11 bits of length, and 13 for how many sequence numbers the line takes


class Backlog:
    """A ring of lines. Those numbered from `oldest` to `sent` have been written; those up to `next` are waiting."""

    def __init__(self, size: int) -> None:
        self._ring = memoryview(bytearray(size))
        self._size = size
        self._start = 0
        self._sent_bytes = 0
        self.used_bytes = 0
        self.oldest = self.sent = self.next = 0

    def fits(self, line: bytes) -> bool:
        return self.used_bytes + HEADER + len(line) <= self._size

    def is_half_empty(self) -> bool:
        return self.used_bytes <= self._size // 2

    def is_half_unsent(self) -> bool:
        return self.used_bytes - self._sent_bytes > self._size // 2

    def append(self, line: bytes, count: int) -> None:
        ring, size, length = self._ring, self._size, len(line)
        at = self._start + self.used_bytes
        ring[at % size] = length & 255
        ring[(at + 1) % size] = length >> 8 | (count & 31) << 3
        ring[(at + 2) % size] = count >> 5
        at = (at + HEADER) % size
        room = size - at
        if length <= room:
            ring[at : at + length] = line
        else:
            ring[at:] = line[:room]
            ring[: length - room] = line[room:]
        self.used_bytes += HEADER + length
        self.next = (self.next + count) & MASK

    def take_unsent(self) -> "bytes | memoryview":
        length, count = self._header(self._sent_bytes)
        at = (self._start + self._sent_bytes + HEADER) % self._size
        self._sent_bytes += HEADER + length
        self.sent = (self.sent + count) & MASK
        line = self._ring[at : at + length]
        return line if len(line) == length else bytes(line) + bytes(self._ring[: length - len(line)])

    def discard_oldest(self) -> int:
        """Return how many sequence numbers went with the line."""
        length, count = self._header(0)
        self._start = (self._start + HEADER + length) % self._size
        self.used_bytes -= HEADER + length
        self.oldest = (self.oldest + count) & MASK
        if self._sent_bytes:
            self._sent_bytes -= HEADER + length
        else:
            self.sent = self.oldest
        return count

    def acknowledge(self, number: int) -> None:
        """Discard the lines before `number`."""
        if ahead(self.next, number) >= 0:
            while self.used_bytes and ahead(number, self.oldest) > 0:
                self.discard_oldest()

    def rewind(self) -> None:
        self._sent_bytes = 0
        self.sent = self.oldest

    def clear(self) -> None:
        self.used_bytes = self._sent_bytes = 0
        self.oldest = self.sent = self.next

    def _header(self, offset: int) -> "tuple[int, int]":
        ring, size, at = self._ring, self._size, self._start + offset
        header = ring[at % size] | ring[(at + 1) % size] << 8 | ring[(at + 2) % size] << 16
        return header & 2047, header >> 11
