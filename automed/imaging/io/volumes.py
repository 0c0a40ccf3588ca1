"""Reading a 3D scan of any supported format, and checking that none of its voxels is missing."""

from __future__ import annotations

import gzip
import math
import os
import re
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.io.slices import folder_for_itk, itk_can_open, volume_suffix
from automed.imaging.region import PATIENT_AXES, Image, check_voxels

if TYPE_CHECKING:
    import SimpleITK


_PIECE = 2**20
_NIFTI_HEADER, _VOXEL_OFFSET = 348, 108
_ORDERS: tuple[Literal["little", "big"], ...] = ("little", "big")
_COMPRESSED = re.compile(rb"(?im)^(encoding: *gz|CompressedData *= *True)")
_DATA_FILE = re.compile(rb"(?im)^(ElementDataFile *=|data ?file:) *(\S.*?)[ \t\r]*$")
_END_OF_HEADER = re.compile(rb"\n\r?\n|ElementDataFile *= *LOCAL\r?\n")

_HEADER = 65536
_NIFTI = "NiftiImageIO"
_READERS = {".nii": _NIFTI, ".nii.gz": _NIFTI, ".nrrd": "NrrdImageIO", ".mha": "MetaImageIO"}
_AT_ONCE = 350_000_000  # Bytes. ITK holds a NIfTI file twice while it reads it.
_SLAB = 160_000_000

_SQUARE = 1e-3  # Axes whose cosine is smaller are at right angles.


def check_nifti(path: Path, is_zipped: bool, header: dict[str, str]) -> None:
    voxels = math.prod(int(header[f"dim[{axis}]"]) for axis in range(1, int(header["dim[0]"]) + 1))
    needed = int(float(header["vox_offset"])) + voxels * int(header["bitpix"]) // 8
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        stated = int.from_bytes(file.read(), "little")
        length = file.tell()
    if is_zipped:  # A whole gzip file ends with its length, and ITK then tests its checksum.
        if stated == needed % 2**32:
            length = needed
        else:
            length = _unpacked_length(path, 0)
    if length < needed:
        raise damaged()


def restore_missing(
    values: np.ndarray, path: Path, is_zipped: bool, header: dict[str, str]
) -> None:
    """Put back the NaNs of a NIfTI file, which ITK reads as 0.

    This reads the file again, so it is skipped for whole numbers among which 0 is not unusual.
    """
    width = {"16": 4, "64": 8}.get(header["datatype"])
    zero = 0.0
    if float(header["scl_slope"]):
        zero = float(header["scl_inter"])
    if not width or values.ndim > 3:
        return
    some = values.ravel()[:: values.size // 50_000 * 2 + 1]
    if not (some % 1).any() and np.sum(some == zero) <= 3 * np.sum(abs(some - zero) == 1):
        return
    if not any((plane == zero).any() for plane in values):
        return
    with gzip.open(path) if is_zipped else path.open("rb") as file:
        order = ">"
        if int.from_bytes(file.read(4), "little") == _NIFTI_HEADER:
            order = "<"
        file.seek(int(float(header["vox_offset"])))
        for plane in values:
            stored = np.frombuffer(file.read(plane.size * width), f"{order}f{width}")
            plane[~np.isfinite(stored).reshape(plane.shape)] = np.nan


def check_compressed(path: Path, start: bytes, data: Path | None) -> None:
    """Test the checksum of a NRRD or MetaImage file that begins with ``start``."""
    end = _END_OF_HEADER.search(start)
    if end:
        length = end.end()
    else:
        length = len(start)
    if _COMPRESSED.search(start[:length]) and not _unpacked_length(
        data or path, 0 if data else length
    ):
        raise damaged()


def is_nifti_2(start: bytes) -> bool:
    is_zipped = start.startswith(b"\x1f\x8b")
    return (zlib.decompressobj(47).decompress(start, 8) if is_zipped else start)[4:7] == b"n+2"


def damaged() -> InputError:
    return InputError("It is a damaged NIfTI, NRRD or MetaImage file. Copy or export it again.")


def _unpacked_length(path: Path, offset: int) -> int:
    """0 unless the zlib or gzip streams from there on are whole."""
    length = 0
    stream = zlib.decompressobj(47)
    with path.open("rb") as file:
        file.seek(offset)
        while packed := stream.unused_data or stream.unconsumed_tail or file.read(_PIECE):
            if stream.eof:
                if not packed.startswith(b"\x1f\x8b"):
                    break
                stream = zlib.decompressobj(47)
            try:
                length += len(stream.decompress(packed, 16 * _PIECE))
            except zlib.error:
                return 0
    if not stream.eof:
        return 0
    return length


class VolumeFile(NamedTuple):
    image: Image  # With the axes as stored. A fourth axis holds layers or colours.
    header: dict[str, str]

    @property
    def is_oriented(self) -> bool:
        return (self.header.get("qform_code"), self.header.get("sform_code")) != ("0", "0")


def format_of(path: Path) -> str | None:
    """The usual suffix for a file with this content; None for DICOM and all else."""
    start = _start(path)
    if _pair(path):
        return ".nii"
    if re.match(rb"(.*\n){0,9}NDims *=", start[:1024]):
        return ".mha"
    return volume_suffix(start)


def data_file(path: Path) -> Path | None:
    """The file that holds the voxels of a ``.mhd``, ``.nhdr`` or ``.hdr`` header."""
    if pair := _pair(path):  # Either names the other.
        return pair[path == pair[0]]
    if format_of(path) not in (".mha", ".nrrd"):
        return None
    header = re.split(rb"\n\r?\n|= LOCAL", _start(path), maxsplit=1)[0]
    found = _DATA_FILE.search(header)
    if not found:
        return None
    if not (data := path.parent / os.fsdecode(found[2])).is_file():
        raise InputError("It is a header whose file of voxels is missing. Keep the two together.")
    return data


def _pair(path: Path) -> tuple[Path, Path] | None:
    """The header and the voxels of a NIfTI file in two parts, given either."""
    if path.suffix.lower() not in (".hdr", ".img"):
        return None
    header, voxels = (
        path.with_suffix(end if path.suffix.islower() else end.upper()) for end in (".hdr", ".img")
    )
    if not (
        header.is_file()
        and _NIFTI_HEADER in (int.from_bytes(_start(header)[:4], order) for order in _ORDERS)
    ):
        return None
    if not voxels.is_file():
        raise InputError(f"It is a header, and {voxels.name} is missing. Keep the two together.")
    if _start(header)[344:348] != b"ni1\0":
        raise InputError(
            "It is an Analyze .hdr and .img pair, which does not say which side is left. Save it "
            "as NIfTI."
        )
    return header, voxels


@contextmanager
def _as_one_file(path: Path) -> Iterator[Path]:
    """A pair is read from a joined copy, so that it gets the checks of any NIfTI file."""
    if not (pair := _pair(path)):
        yield path
        return
    header = bytearray(_start(pair[0])[:_NIFTI_HEADER])
    order = "<" if int.from_bytes(header[:4], "little") == _NIFTI_HEADER else ">"
    (skipped,) = struct.unpack_from(f"{order}f", header, _VOXEL_OFFSET)
    struct.pack_into(f"{order}f", header, _VOXEL_OFFSET, _NIFTI_HEADER + 4)
    header[344:] = b"n+1\0\0\0\0\0"
    with folder_for_itk() as folder:
        joined = Path(folder, "scan.nii")
        with joined.open("wb") as whole, pair[1].open("rb") as voxels:
            whole.write(header)
            voxels.seek(int(skipped))
            shutil.copyfileobj(voxels, whole)
        yield joined


def holds_slices(path: Path) -> bool:
    with _opened(path) as reader:
        return sum(side > 1 for side in reader.GetSize()) > 2 or format_of(path) == ".mha"


def file_header(path: Path) -> dict[str, str]:
    with _opened(path) as reader:
        return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


def read_volume_file(path: Path, is_scan: bool = True) -> VolumeFile:
    """Its voxels and its header. In a mask, a voxel that is no number may be read as 0."""
    with _as_one_file(path) as path, _opened(path) as reader:
        size, rank = reader.GetSize(), reader.GetDimension()
        if rank < 3 or math.prod(size[3:]) > 1:
            shown = " x ".join(map(str, size))
            raise InputError(f"It is not a single 3D volume: it is {shown}. Export one volume.")
        check_voxels(size, reader.GetNumberOfComponents())
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        steps = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:3, :3]
        origin = np.array(reader.GetOrigin()[:3])
        if reader.GetImageIO() == _NIFTI:
            is_zipped = format_of(path) == ".nii.gz"
            check_nifti(path, is_zipped, header)
            values = _voxels(reader)
            if is_scan:
                restore_missing(values, path, is_zipped, header)
        else:
            check_compressed(path, _start(path), data_file(path))
            values = _voxels(reader)
    if int(header.get("sform_code", 0)):
        rows = np.array([header[f"srow_{axis}"].split() for axis in "xyz"], dtype=float)
        rows *= [[-1], [-1], [1]]  # NIfTI's x and y run the other way.
        units = rows[:, :3] / np.linalg.norm(rows[:, :3], axis=0)
        if not np.allclose(units.T @ units, np.eye(3), atol=1e-3):  # ITK cannot hold a tilt.
            steps = rows[:, :3]
            origin = rows[:, 3]
    values = values.reshape(*size[2::-1], *values.shape[rank:])
    return VolumeFile(Image.placed(values, origin, steps.T[::-1]), header)


def first_slice(path: Path) -> Image | None:
    """A volume file's first slice, repeated as a view over its grid. None if it is not 3D."""
    with _opened(path) as reader:
        size, rank = reader.GetSize(), reader.GetDimension()
        if rank < 3 or min(size[:3]) < 2 or math.prod(size[3:]) > 1:
            return None
        check_voxels(size, reader.GetNumberOfComponents())
        steps = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:3, :3]
        origin = np.array(reader.GetOrigin()[:3])
        reader.SetExtractSize([*size[:2], *[1] * (rank - 2)])
        plane = np.array(_Owned(reader.Execute())).reshape(size[1], size[0], -1)[..., 0]
    return Image.placed(np.broadcast_to(plane, size[2::-1]), origin, steps.T[::-1])


class _Owned:
    """An ITK image's memory, which NumPy keeps alive and need not copy."""

    def __init__(self, image: SimpleITK.Image) -> None:
        from SimpleITK import GetArrayViewFromImage

        self._image = image
        interface = GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}  # Writable.


def _voxels(reader: SimpleITK.ImageFileReader) -> np.ndarray:
    size = reader.GetSize()
    is_plain = reader.GetImageIO() == _NIFTI and reader.GetNumberOfComponents() == 1
    width = 1
    if "float" in _type_name(reader):
        width = 4
    if is_plain:
        width = max(width, int(reader.GetMetaData("bitpix")) // 8)
    else:
        width = 0
    if width * math.prod(size) <= _AT_ONCE:
        return np.asarray(_Owned(reader.Execute()))
    thickness = max(_SLAB // (width * size[0] * size[1]), 1)
    for first in range(0, size[2], thickness):
        reader.SetExtractIndex([0, 0, first])
        reader.SetExtractSize([*size[:2], min(thickness, size[2] - first)])
        slab = np.asarray(_Owned(reader.Execute()))
        if first == 0:
            values = np.empty(size[::-1], np.float32 if slab.dtype.itemsize > 4 else slab.dtype)
        values[first : first + thickness] = slab
        del slab
    return values


def _type_name(reader: SimpleITK.ImageFileReader) -> str:
    from SimpleITK import GetPixelIDValueAsString

    return GetPixelIDValueAsString(reader.GetPixelID())


def _start(path: Path) -> bytes:
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        return file.read(_HEADER)


@contextmanager
def _opened(path: Path) -> Iterator[SimpleITK.ImageFileReader]:
    # Otherwise ITK refuses a tilted gantry.
    os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    suffix = format_of(path)
    assert suffix is not None
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(_READERS[suffix])
    with _as_one_file(path) as path, _safely_named(path, suffix) as name:
        reader.SetFileName(str(name))
        try:
            reader.ReadImageInformation()
            yield reader
        except RuntimeError:  # Its text quotes the header.
            if suffix.startswith(".nii") and is_nifti_2(_start(path)):
                raise InputError("It is a NIfTI-2 file. Save it as NIfTI-1 or NRRD.") from None
            raise damaged() from None


@contextmanager
def _safely_named(path: Path, suffix: str) -> Iterator[Path]:
    """ITK goes by the suffix, takes the voxels of a.nii.gz from an a.nii beside it, and on Windows
    cannot open every name. Such a file is read from a copy."""
    has_twin = suffix == ".nii.gz" and path.with_suffix("").exists()
    voxels = data_file(path)
    is_well_named = voxels or (path.name.endswith(suffix) and not has_twin)
    if is_well_named and itk_can_open(path) and itk_can_open(voxels or path):
        yield path
        return
    with folder_for_itk() as folder:
        copy = Path(folder, f"scan{suffix}")
        if voxels:
            shutil.copyfile(voxels, copy.with_name("voxels.raw"))
            copy.write_bytes(_DATA_FILE.sub(rb"\1 voxels.raw", path.read_bytes()))
        else:
            shutil.copyfile(path, copy)
        yield copy


def is_volume(path: Path) -> bool:
    """Whether a file or folder holds more than one slice. Only its header is read."""
    if path.is_dir():
        return True
    if format_of(path):
        return holds_slices(path)
    if not _is_dicom(path):
        return False
    from automed.imaging.io.series import is_multiframe_scan

    return is_multiframe_scan(path)


def is_dicom_segmentation(path: Path) -> bool:
    from automed.imaging.io.series import SEGMENTATIONS, dicom_files

    return any(file.get("Modality") in SEGMENTATIONS for file in dicom_files(path))


def _is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_volume(path: Path, series: str | None = None) -> Image:
    """Read a scan, with its axes in one order however the file stores them.

    Parameters
    ----------
    path : Path
        A NIfTI, NRRD, MetaImage or enhanced DICOM file, or a folder of DICOM slices.
    series : str, optional
        The UID of the series, if the folder holds several.

    Returns
    -------
    Image
        CT in Hounsfield units, and DICOM PET in SUV by body weight.
    """
    if format_of(path):
        image = read_volume_file(path).image
        if image.values.ndim > 3:
            raise InputError("It has colours or several values a voxel. Export one grey volume.")
    else:
        from automed.imaging.io.headers import series_files
        from automed.imaging.io.series import only_series

        image = only_series(*series_files(path, series)).image()
    return _untilted(image).turned_to(PATIENT_AXES)


def _untilted(image: Image) -> Image:
    """Slices of a tilted gantry are shifted within their planes, so that voxels are boxes."""
    assert image.directions is not None
    if np.abs(image.directions[1:] @ image.directions[0]).max() < _SQUARE:
        return image
    steps = image.steps
    slide = np.linalg.lstsq(steps[1:].T, steps[0])[0]  # Rows and columns for each slice.
    middle = len(image.values) // 2
    values = np.empty(image.values.shape, dtype=np.float32)
    for number, plane in enumerate(image.values):
        ndimage.shift(plane, (number - middle) * slide, values[number], order=1, mode="nearest")
    steps[0] -= slide @ steps[1:]
    origin = image.origin + middle * slide @ steps[1:]
    return image.moved(values, origin, steps)
