"""Reading a 2D image of any supported format. The content decides, never the file's name."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from automed.errors import InputError
from automed.imaging.io.picture import Picture
from automed.imaging.io.slices import volume_suffix
from automed.quiet import decoding

__all__ = ["MOST_PIXELS", "Picture", "check_pixels", "read_image"]

MOST_PIXELS = 80_000_000  # The largest mammograms have about 30 million.
_UNDECODED = "It cannot be decoded ({cause}). Export it again."
_BITMAPS = (b"\x89PNG", b"\xff\xd8\xff", b"BM")
_TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DEFLATED = b"1.2.840.10008.1.2.1.99"


def read_image(source: Path | bytes) -> Picture:
    """Decode one 2D image.

    Parameters
    ----------
    source : Path or bytes
        A DICOM, PNG, JPEG, TIFF, BMP, NIfTI or NRRD file, or its content.

    Returns
    -------
    Picture
    """
    if isinstance(source, bytes):
        content = source
    else:
        content = file_content(source)
    _check_size(content, MOST_PIXELS)
    with decoding(_UNDECODED):
        picture: Picture = _reader(content).decode(content)
    if picture.pixels.dtype.kind == "f" and not np.isfinite(picture.pixels).all():
        raise InputError("Some of its pixels are not numbers. Export it again.")
    return picture


def check_pixels(content: bytes, most: int) -> None:
    """Refuse too large an upload by its header, before any memory is spent on its pixels."""
    # pydicom unpacks such a file whole, to any size, before it reads a single field.
    if _DEFLATED in content:
        raise InputError("It is a deflated DICOM file. Export it uncompressed.")
    _check_size(content, most)


def file_content(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("It is a folder. This feature set needs one 2D image file.")
    return path.read_bytes()


def _check_size(content: bytes, most: int) -> None:
    with decoding(_UNDECODED):
        count = _reader(content).stated_pixels(content)
    if count > most:
        raise InputError(f"It is over the limit of {most / 1e6:g} million pixels. Crop it.")


def _reader(content: bytes) -> ModuleType:
    """Each of these modules has ``stated_pixels`` and ``decode``, and imports its own library."""
    name = "dicom"  # Old DICOM files have no signature.
    if content[128:132] != b"DICM":
        if content.startswith(_BITMAPS):
            name = "bitmaps"
        elif content.startswith(_TIFFS):
            name = "tiff"
        elif volume_suffix(content):
            name = "slices"
    return import_module(f"automed.imaging.io.{name}")
