"""Keep uploaded pictures of floors in the site's folder."""

import hashlib
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rayfix.errors import RayfixError
from rayfix.files import replacing

LONGEST_SIDE = 4096
"""What phones can draw, and about a centimetre a pixel for a building of 40 m."""
MEDIA_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
    ".gif": "image/gif",
    ".svg": "image/svg+xml",
}


def store_picture(folder: Path, upload: bytes) -> tuple[str, int, int]:
    """Return the file's name, width and height. It is saved afresh: upright, and without a photo's GPS position."""
    try:
        image = Image.open(io.BytesIO(upload), formats=["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"])
        mode, suffix = ("RGB", ".jpg") if image.format in ("JPEG", "MPO") else ("RGBA", ".png")
        smooth = _eight_bit(image)
        smooth.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        picture = ImageOps.exif_transpose(smooth).convert(mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise RayfixError(
            "that file isn't a picture that rayfix can read: use PNG, JPEG or WebP. Of a PDF or SVG, take a screenshot"
        ) from error
    picture.info.clear()
    name = f"plan-{hashlib.sha256(upload).hexdigest()[:8]}{suffix}"
    with replacing(folder / name) as draft:
        picture.save(draft, quality=90)
    return name, picture.width, picture.height


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these deep greys at 255, which leaves them white
        grey = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.format == "PNG" or ";16" in image.mode else float(grey.max()) or 1
        scaled = Image.fromarray((grey.clip(0) * (255 / white)).round().astype(np.uint8))
        scaled.info["exif"] = image.getexif().tobytes()
        return scaled
    # Pillow shrinks these two modes by leaving pixels out, and a drawing's thin lines with them.
    return image.convert({"1": "L", "P": "RGBA"}[image.mode]) if image.mode in ("1", "P") else image
