"""PNG, JPEG and BMP files, and the TIFF files that have 8 bits a channel."""

import io
import math

import numpy as np
from PIL import ExifTags, Image, ImageOps

from automed.imaging.feature_set import Note
from automed.imaging.io.picture import Picture, turned


def stated_pixels(content: bytes) -> float:
    try:
        return math.prod(_opened(content).size)
    except Image.DecompressionBombError:
        return math.inf


def decode(content: bytes) -> Picture:
    stored = _opened(content)
    orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
    image = ImageOps.exif_transpose(stored)  # Outlines are drawn on the image as viewers show it.
    is_grey = image.mode in ("L", "F") or image.mode.startswith("I")
    if stored.format == "PNG" and content[24] == 16 and not is_grey:
        from imagecodecs import png_decode  # Pillow keeps only the high byte of such colours.

        pixels = turned(png_decode(content), orientation)
        if pixels.shape[2] == 2:
            pixels = pixels[..., [0, 0, 0, 1]]
        return Picture(pixels, orientation=orientation, notes=(Note.DEEP_COLOUR,))
    return Picture(
        np.asarray(image if is_grey else image.convert("RGBA")),
        labels=np.asarray(image) if image.mode == "P" else None,
        orientation=orientation,
        lossy=stored.format in ("JPEG", "MPO") or stored.info.get("compression") == "jpeg",
    )


def _opened(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF", "BMP"])
