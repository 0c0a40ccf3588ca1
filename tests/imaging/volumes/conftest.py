"""Small scans and masks, written as other programs write them."""

from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.ndimage import gaussian_filter

SHAPE, SPACING, ORIGIN = (12, 30, 34), (2.5, 0.9, 0.8), (-20.0, 11.0, 100.0)
FRAME = "1.2.3.4"


def places(shape=SHAPE, spacing=SPACING, origin=ORIGIN):
    """The x, y and z of each voxel."""
    z, y, x = np.indices(shape) * np.reshape(spacing, (3, 1, 1, 1))
    return x + origin[0], y + origin[1], z + origin[2]


def ball(x, y, z, radius=8.0):
    return (x + 8) ** 2 + (y - 25) ** 2 + (z - 114) ** 2 < radius**2


def scan(seed=0, radius=8.0):
    """Hounsfield units of a textured ball that is off the centre."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 0.8)
    return (300 * noise + 400 * ball(*places(), radius) - 500).astype(np.int16)


def write(path, values, spacing=SPACING, origin=ORIGIN, axes="LPS", compressed=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = sitk.GetImageFromArray(values.astype(np.uint8) if values.dtype == bool else values)
    image.SetSpacing(spacing[::-1])
    image.SetOrigin(origin)
    written = path if path.name.isascii() else path.with_stem("ascii")  # For ITK on Windows.
    sitk.WriteImage(sitk.DICOMOrient(image, axes), str(written), compressed)
    written.replace(path)
    return path


def dataset(**tags):
    made = pydicom.Dataset()
    made.update(tags)
    return made


def write_series(folder, values, levels=None, slide=0.0, **tags):
    """With names that say nothing of the order. ``slide`` moves each slice towards the back."""
    folder.mkdir(parents=True, exist_ok=True)
    header = dataset(
        SOPClassUID=CTImageStorage,
        Modality="CT",
        PatientName="Secret^Name",
        SeriesInstanceUID=generate_uid(),
        FrameOfReferenceUID=FRAME,
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=list(SPACING[1:]),
        SliceThickness=1,
        RescaleSlope=1,
        RescaleIntercept=-1024,
    )
    header.update(tags)
    levels = np.arange(len(values)) if levels is None else levels
    for level, plane in zip(levels, values, strict=False):
        header.set_pixel_data((plane + 1024).astype(np.uint16), "MONOCHROME2", 16)
        header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        corner = np.add(ORIGIN, [0, slide * level, SPACING[0] * level])
        header.ImagePositionPatient = corner.round(4).tolist()
        header.save_as(folder / header.SOPInstanceUID[-12:], enforce_file_format=True)
    return folder


def write_structures(path, structures, frame=FRAME, series=None, slice_id=None):
    """``structures`` has, by name, outlines as rows of x, y and z."""

    def contour(points):
        kind = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
        made = dataset(ContourGeometricType=kind, ContourData=np.ravel(points).round(4).tolist())
        if slice_id:
            made.ContourImageSequence = [dataset(ReferencedSOPInstanceUID=slice_id)]
        return made

    numbered = list(enumerate(structures.items(), 1))
    file = dataset(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID=generate_uid(),
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, (name, _) in numbered
        ],
        ROIContourSequence=[
            dataset(ReferencedROINumber=number, ContourSequence=list(map(contour, outlines)))
            for number, (_, outlines) in numbered[::-1]
        ],
    )
    if series:
        study = dataset(RTReferencedSeriesSequence=[dataset(SeriesInstanceUID=series)])
        file.ReferencedFrameOfReferenceSequence = [dataset(RTReferencedStudySequence=[study])]
    file.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def square(level, left=5, top=5, side=10):
    """An outline around side x side voxels of one slice."""
    corners = np.add([[0, 0], [side, 0], [side, side], [0, side]], [left - 0.5, top - 0.5])
    return ORIGIN + np.column_stack([corners, [level] * 4]) * SPACING[::-1]


@pytest.fixture(scope="session")
def made():
    names = "SHAPE SPACING ORIGIN places ball scan write dataset write_series write_structures"
    return SimpleNamespace(square=square, **{name: globals()[name] for name in names.split()})
