"""Lines that the host has not yet acknowledged."""

from rayfix_firmware.protocol import MASK, ahead

HEADER = 3  # the line's length, and then how many sequence numbers it takes
LENGTH_BITS = 11
LENGTH_MASK = (1 << LENGTH_BITS) - 1


class Backlog:
    """A ring of lines. Those numbered from `oldest` to `sent` have been written; those up to `next` are waiting."""

    def __init__(self, size: int) -> None:
        self._ring = memoryview(bytearray(size))
        self._size = size
        self._start = 0
        self._sent_bytes = 0
        self.used_bytes = 0
        self.oldest = self.sent = self.next = 0

    def fits(self, length: int) -> bool:
        return self.used_bytes + HEADER + length <= self._size

    def is_half_empty(self) -> bool:
        return self.used_bytes <= self._size // 2

    def is_half_unsent(self) -> bool:
        return self.used_bytes - self._sent_bytes > self._size // 2

    def append(self, pieces: "tuple[bytes, ...]", length: int, count: int) -> None:
        """The pieces make a line of that length."""
        ring, size = self._ring, self._size
        at = self._start + self.used_bytes
        header = count << LENGTH_BITS | length
        ring[at % size], ring[(at + 1) % size], ring[(at + 2) % size] = header & 255, header >> 8 & 255, header >> 16
        at += HEADER
        for piece in pieces:
            at %= size
            end = at + len(piece)
            if end > size:
                ring[at:] = piece[: size - at]
                ring[: end - size] = piece[size - at :]
            elif piece:
                ring[at:end] = piece
            at = end
        self.used_bytes += HEADER + length
        self.next = (self.next + count) & MASK

    def take_unsent(self) -> "bytes | memoryview":
        header = self._header(self._sent_bytes)
        length, count = header & LENGTH_MASK, header >> LENGTH_BITS
        at = (self._start + self._sent_bytes + HEADER) % self._size
        self._sent_bytes += HEADER + length
        self.sent = (self.sent + count) & MASK
        line = self._ring[at : at + length]
        return line if len(line) == length else bytes(line) + bytes(self._ring[: length - len(line)])

    def discard_oldest(self) -> int:
        """Return how many sequence numbers went with the line."""
        header = self._header(0)
        length, count = header & LENGTH_MASK, header >> LENGTH_BITS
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

    def _header(self, offset: int) -> int:
        ring, size, at = self._ring, self._size, self._start + offset
        return ring[at % size] | ring[(at + 1) % size] << 8 | ring[(at + 2) % size] << 16
