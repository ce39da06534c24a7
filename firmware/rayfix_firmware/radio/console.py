"""What a reader or a tag does with its USB port."""

import json
import select
import sys

_MOST_DISCARDED = 1024


def print_summary(summary: dict[str, object]) -> None:
    """For `rayfix flash` and `rayfix doctor`."""
    print("rayfix: member", json.dumps(summary))
    # Nothing here takes input, and once its buffer was full, not even Ctrl-C would get through.
    poller = select.poll()
    poller.register(sys.stdin, select.POLLIN)
    for _ in range(_MOST_DISCARDED):
        if not poller.poll(0):
            break
        sys.stdin.buffer.read(1)
