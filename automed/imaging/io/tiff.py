"""TIFF files of any depth and sign."""

import io
import logging

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io import bitmaps
from automed.imaging.io.picture import Picture, turned

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # A damaged file gets one message.


def stated_pixels(content: bytes) -> int:
    with TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        _check_one_image(sum(not getattr(each, "is_reduced", 0) for each in file.pages), "pages")
        _check_one_image(page.imagedepth, "slices")
        is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        channels = page.samplesperpixel
        if any(page.extrasamples):  # One of them is transparency.
            channels -= 1
        if is_grey:
            _check_one_image(channels, "channels")
        return page.imagelength * page.imagewidth


def decode(content: bytes) -> Picture:
    with TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        if page.dtype in (np.uint8, np.bool_):
            return bitmaps.decode(content)  # Pillow also converts palettes, CMYK and YCbCr.
        pixels = page.asarray()
        orientation = int(page.tags.valueof("Orientation", 1))
        notes = []
        if pixels.dtype == np.int8 and pixels.min() < 0:
            notes = [Note.SIGNED]
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        if page.photometric == PHOTOMETRIC.RGB:
            notes.append(Note.DEEP_COLOUR)
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels]
        elif page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
            raise InputError("Its colours are neither grey nor RGB. Save it as one of those.")
        elif pixels.ndim == 3:
            pixels = pixels[..., 0]
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            brightest = {"u": 2**page.bitspersample - 1, "i": -1}.get(pixels.dtype.kind, 0)
            pixels = brightest - pixels
            notes.append(Note.INVERTED)
        return Picture(turned(pixels, orientation), orientation=orientation, notes=tuple(notes))


def _check_one_image(count: int, parts: str) -> None:
    if count > 1:
        raise InputError(f"It holds {count} {parts}. Export the one that shows the lesion.")
