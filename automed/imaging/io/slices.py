"""NIfTI and NRRD files that hold one slice."""

from __future__ import annotations

import math
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from automed.errors import InputError
from automed.imaging.io.picture import Picture, corner_positions
from automed.imaging.io.region_names import Segment, segments_of

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader

_NIFTI_HEADER = 352


def itk_can_open(path: Path) -> bool:
    """On Windows, ITK opens only paths that are ASCII."""
    return os.name != "nt" or str(path.absolute()).isascii()


def folder_for_itk() -> tempfile.TemporaryDirectory[str]:
    """The usual temporary folder has the user's name in it, which may be Chinese."""
    if itk_can_open(Path(tempfile.gettempdir())):
        return tempfile.TemporaryDirectory()
    return tempfile.TemporaryDirectory(dir=Path(os.environ["SYSTEMROOT"], "Temp"))


def volume_suffix(content: bytes) -> str | None:
    """The usual suffix of a NIfTI or NRRD file that starts like this; None for any other file."""
    if content.startswith(b"NRRD000"):
        return ".nrrd"
    header = content
    suffix = ".nii"
    if content.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            header = zlib.decompressobj(wbits=31).decompress(content[:65536], _NIFTI_HEADER)
            suffix = ".nii.gz"
    if b"n+1\0" in header[344:348] or b"n+2\0" in header[4:8]:
        return suffix
    return None


def stated_pixels(content: bytes) -> int:
    with _opened(content) as reader:
        sides = sorted(reader.GetSize())
        if (slices := math.prod(sides[:-2])) > 1:
            raise InputError(f"It holds {slices} slices. Export the one that shows the lesion.")
        layers = reader.GetNumberOfComponents()
        if layers not in (1, 3, 4) and not slicer_segments(content):
            raise InputError(f"It holds {layers} layers. Export the one that shows the lesion.")
        return math.prod(sides)


def decode(content: bytes) -> Picture:
    import SimpleITK

    with _opened(content) as reader:
        image = reader.Execute()
    size, rank = image.GetSize(), image.GetDimension()
    across, down = sorted(np.argsort(np.negative(size), kind="stable")[:2])
    pixels = SimpleITK.GetArrayFromImage(image).reshape(size[down], size[across], -1)
    layers = None
    if pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    elif slicer_segments(content):
        layers, pixels = pixels, pixels.max(axis=2)
    steps = np.zeros((rank + 1, rank))
    origin = np.append(image.GetOrigin(), 0)[:3]
    steps[:rank] = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    sides = image.GetSpacing()[down], image.GetSpacing()[across]
    corners = corner_positions(origin, steps[:3, down], steps[:3, across], pixels.shape)
    # These formats must state a spacing. One converted from a bitmap has 1, at the origin.
    if sides == (1, 1) and not origin.any():
        spacing = None
    else:
        spacing = sides
    return Picture(pixels, spacing, sides[0] / sides[1], corners=corners, layers=layers)


def slicer_segments(content: bytes) -> list[Segment]:
    """The segments of a 3D Slicer ``.seg.nrrd`` file. Any other file has none."""
    header = _nrrd_header(content).decode("utf-8", "replace")
    return segments_of(dict(re.findall(r"(?m)^(Segment\w+):=(.*?)\r?$", header)))


def _nrrd_header(content: bytes) -> bytes:
    if not content.startswith(b"NRRD"):
        return b""
    return re.split(rb"\n\r?\n", content, maxsplit=1)[0]


@contextmanager
def _opened(content: bytes) -> Iterator[ImageFileReader]:
    import SimpleITK

    if re.search(rb"(?im)^data ?file:", _nrrd_header(content)):
        raise InputError("It is a NRRD header without its pixels. Save it as one .nrrd file.")
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    # SimpleITK reads only from a path, and chooses its reader by the suffix.
    with folder_for_itk() as folder:
        path = Path(folder, f"slice{volume_suffix(content)}")
        path.write_bytes(content)
        reader = SimpleITK.ImageFileReader()
        reader.SetFileName(str(path))
        try:
            reader.ReadImageInformation()
            yield reader
        except RuntimeError:
            raise InputError("It is a damaged NIfTI or NRRD file. Export it again.") from None
