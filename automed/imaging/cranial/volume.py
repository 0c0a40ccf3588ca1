"""A CT volume with the place of every voxel, and the NIfTI reader."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from automed.errors import InputError
from automed.imaging.cranial.libraries import reader, reading

NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOXEL_MM = 1.2  # Finer voxels cost time and add nothing to a smooth surface.


@dataclass(frozen=True)
class Volume:
    """Each slice has its own corner, which covers gantry tilt and uneven spacing alike."""

    hounsfield: np.ndarray  # By slice, row and column.
    corners: np.ndarray  # Millimetres: x to the patient's right, y to the front, z up.
    steps: np.ndarray  # From one row to the next, and from one column to the next.

    def place(self, indices: np.ndarray) -> np.ndarray:
        """The positions of voxel indices, which may be fractions."""
        slices = np.arange(len(self.corners))
        corners = np.column_stack([np.interp(indices[:, 0], slices, c) for c in self.corners.T])
        return corners + indices[:, 1:] @ self.steps


def stride(spacing: float) -> int:
    """How many voxels to advance for about ``VOXEL_MM``."""
    return max(1, round(VOXEL_MM / spacing))


def read_nifti(path: Path) -> Volume:
    nibabel = reader("nibabel")
    with reading("a NIfTI volume"):
        image = nibabel.load(path)
    if len(image.shape) < 3 or np.prod(image.shape[3:]) > 1:
        raise InputError("It is not a single 3D volume. Export one CT series of the head.")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(
            "It does not record which way the head lies. Convert it from DICOM again, "
            "or give the DICOM folder."
        )
    millimetres = {"meter": 1e3, "micron": 1e-3}.get(image.header.get_xyzt_units()[0], 1)
    affine = image.affine[:3] * millimetres
    with reading("a NIfTI volume"):
        strides = [stride(spacing) for spacing in np.linalg.norm(affine[:, :3], axis=0)]
        voxels = image.dataobj[tuple(slice(None, None, step) for step in strides)]
    hounsfield = np.nan_to_num(voxels.reshape(voxels.shape[:3]).T.astype("float32"), nan=-1000)
    column, row, across = (affine[:, :3] * strides).T
    corners = affine[:, 3] + np.outer(np.arange(len(hounsfield)), across)
    return Volume(hounsfield, corners, np.array([row, column]))
