"""What a gateway tells a host about its site, so that the host needs no model file."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from rayfix import limits
from rayfix.legend import Legend


class Description(NamedTuple):
    legend: Legend
    listed_tags: Sequence[str] = ()

    def encode(self) -> str:
        data = json.dumps({"legend": self.legend.to_json(), "listed_tags": list(self.listed_tags)})
        return base64.b64encode(zlib.compress(data.encode(), 9)).decode()

    @classmethod
    def decode(cls, text: bytes) -> "Description":
        """Raises ValueError if the text is no description."""
        try:
            data = json.loads(zlib.decompressobj().decompress(base64.b64decode(text), limits.SITE_FILE_BYTES))
            return cls(Legend.from_json(data["legend"]), tuple(data["listed_tags"]))
        except (zlib.error, KeyError, TypeError, AttributeError) as error:
            raise ValueError(error) from error
