"""From a head CT or a surface scan to a clean cloud of points on the skull or the skin.

Axes throughout the package: x right, y front, z up.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from automed.errors import InputError
from automed.imaging.io.series import all_series
from automed.imaging.io.volumes import format_of, read_volume_file
from automed.quiet import decoding

# Infant heads with their necks are up to 1.4 vault diameters tall; below that lie the shoulders.
TALLEST_HEAD = 1.4

_VOXEL_MM = 1.2  # Finer voxels cost time and add nothing to a smooth surface.
_FEWEST_SLICES = 10
_WIDEST_GAP_MM = 10.5
_DICOM_TO_OUR_AXES = np.array([-1, -1, 1])  # DICOM's x runs to the left and its y to the back.

BONE_HU = 200  # Low enough for an infant's thin vault.
AIR_HU = -200
_WIDEST_CUT_MM = 40  # A cut this wide takes under 3 mm off a head.
_FEWEST_VOXELS = 1000

SURFACE_SUFFIXES = (".ply", ".stl", ".obj", ".pcd")
_AXES = dict(zip(["x", "y", "z", "-x", "-y", "-z"], [*np.eye(3), *-np.eye(3)], strict=True))


def largest_part(points: np.ndarray) -> np.ndarray:
    """The largest connected part. In a sparse cloud, wider gaps count as connected."""
    low, middle, high = np.percentile(points, [2, 50, 98], axis=0)
    size = np.median(high - low)
    near = points[(np.abs(points - middle) < 3 * size).all(axis=1)]
    cell = size * max(0.05, 8 / np.sqrt(len(near)))
    cells = tuple(((near - near.min(axis=0)) / cell).astype(int).T)
    occupied = np.zeros([index.max() + 1 for index in cells], dtype=bool)
    occupied[cells] = True
    parts, _ = ndimage.label(occupied, structure=np.ones((3, 3, 3)))
    return near[parts[cells] == np.bincount(parts[occupied]).argmax()]


def without_shoulders(points: np.ndarray) -> np.ndarray:
    """Drop points that are too far below the crown, since they would lower the midpoint."""
    top = points[:, 2].max()
    while True:
        kept = points[:, 2] >= top - TALLEST_HEAD * diameter(upper_half(points))
        if kept.all():
            return points
        points = points[kept]


def midpoint(points: np.ndarray) -> np.ndarray:
    return (points.min(axis=0) + points.max(axis=0)) / 2


def upper_half(points: np.ndarray) -> np.ndarray:
    return points[points[:, 2] >= midpoint(points[:, 2])]


def diameter(points: np.ndarray) -> float:
    """The diameter of a circle with the area that the points cover, seen from above."""
    if len(points) < 4:
        return 0.0
    area = ConvexHull(points[:, :2], qhull_options="QJ").volume  # QJ accepts points in a line.
    return 2 * float(np.sqrt(area / np.pi))


def outer_shell(points: np.ndarray, degrees: float) -> np.ndarray:
    """The farthest point from the origin in each patch of directions, ``degrees`` wide.

    This hides a skull's inner table and evens out scans that are densest on the face.
    """
    radius = np.linalg.norm(points, axis=1)
    step = np.radians(degrees)
    ring = np.floor(np.arctan2(np.hypot(points[:, 0], points[:, 1]), points[:, 2]) / step)
    turn = np.arctan2(points[:, 0], points[:, 1]) + np.pi
    patches_in_ring = int(2 * np.pi / step) + 1
    patch = (ring * patches_in_ring + turn * np.abs(np.sin((ring + 0.5) * step)) / step).astype(int)
    farthest = np.zeros(patch.max() + 1)
    np.maximum.at(farthest, patch, radius)
    return points[(radius == farthest[patch]) & (radius > 0)]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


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


def head_volume(path: Path) -> Volume:
    if format_of(path):
        hounsfield, corners, steps = _from_file(path)
    else:
        hounsfield, corners, steps = _from_dicom(path)
    return Volume(hounsfield, corners * _DICOM_TO_OUR_AXES, steps * _DICOM_TO_OUR_AXES)


def _strides(steps: np.ndarray) -> np.ndarray:
    return np.maximum(np.round(_VOXEL_MM / np.linalg.norm(steps, axis=1)), 1).astype(int)


def _from_file(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    file = read_volume_file(path)
    if file.image.values.ndim > 3:
        raise InputError("It is not a single 3D volume. Export one CT series of the head.")
    if not file.is_oriented:
        raise InputError(
            "It does not record which way the head lies. Convert it from DICOM again, "
            "or give the DICOM folder."
        )
    strides = _strides(file.image.steps)
    voxels = file.image.values[tuple(slice(None, None, step) for step in strides)]
    steps = file.image.steps * strides[:, None]
    corners = file.image.positions(np.outer(np.arange(len(voxels)), [strides[0], 0, 0]))
    return np.nan_to_num(voxels.astype("float32"), nan=-1000), corners, steps[1:]


def _from_dicom(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shape does not depend on the reconstruction, so the CT with the most slices is taken."""
    found = [series for series in all_series(path) if series.header.get("Modality") == "CT"]
    if len({series.header.get("StudyInstanceUID") for series in found}) > 1:
        raise InputError("It holds more than one CT study. Give each its own folder.")
    series = max(found, key=lambda each: len(each.slices), default=None)
    if series is None or len(series.slices) < _FEWEST_SLICES:
        raise InputError(
            f"It holds no CT series of {_FEWEST_SLICES} slices or more. Give the folder of one."
        )
    series = series.taken(np.unique(series.levels, return_index=True)[1])  # Each level once.
    series.check_complete(_WIDEST_GAP_MM)
    series = series.taken(np.unique(series.levels // _VOXEL_MM, return_index=True)[1])
    steps = series.slices[0].steps
    strides = _strides(steps)
    corners = np.array([one.corner for one in series.slices])
    return series.values(strides.tolist()), corners, steps * strides[:, None]


def skull_surface(volume: Volume) -> np.ndarray:
    """The outer surface of the skull, as seen from each of the volume's six sides."""
    hounsfield = volume.hounsfield
    bone = hounsfield > BONE_HU
    if np.count_nonzero(bone) < _FEWEST_VOXELS or hounsfield.min() > AIR_HU:
        raise InputError(
            "It holds no head: it shows no bone with air around it. "
            "Give a CT of the head in Hounsfield units."
        )
    skull = _skull(bone, hounsfield)
    sides = [_first_met(skull, hounsfield, axis, step) for axis in range(3) for step in (1, -1)]
    points = volume.place(np.vstack([indices for indices, _ in sides]))
    base = midpoint(points[:, 2])
    for indices, at_edge in sides:
        cut = volume.place(indices[at_edge])
        cut = cut[cut[:, 2] > base]
        if len(cut) and np.ptp(cut, axis=0).max() > _WIDEST_CUT_MM:
            raise InputError(
                "It cuts off the vault: bone reaches the edge of the scan. "
                "Use a scan that covers the whole skull."
            )
    return points


def _skull(bone: np.ndarray, hounsfield: np.ndarray) -> np.ndarray:
    """The connected parts that are the skull, without the table and the head holder.

    Open sutures split an infant's skull into plates, each of which may be smaller than the holder.
    So all parts within soft tissue are kept; a dry skull or a phantom is the largest part.
    """
    parts, _ = ndimage.label(bone, structure=np.ones((3, 3, 3)))
    voxels = np.flatnonzero(bone)
    part = parts.ravel()[voxels]
    sizes = np.bincount(part)
    row = bone.shape[2]
    nearby = hounsfield.take(voxels + 2 * np.array([[1], [-1], [row], [-row]]), mode="clip")
    in_air = np.bincount(part, (nearby < AIR_HU).sum(axis=0))
    embedded = in_air < 0.5 * np.bincount(part, (nearby <= BONE_HU).sum(axis=0))
    embedded &= sizes >= 0.01 * sizes[embedded].max(initial=0)  # Not the specks of noise.
    if sizes[embedded].sum() > 0.1 * sizes.max():
        kept = embedded
    else:
        kept = sizes == sizes.max()
    skull = np.zeros(bone.shape, dtype=bool)
    skull.flat[voxels[kept[part]]] = True
    return skull


def _first_met(
    skull: np.ndarray, hounsfield: np.ndarray, axis: int, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fractional indices where lines along an axis enter the skull, and which lie at the edge."""
    # Every second line is plenty for a smooth surface.
    mask, values = (np.moveaxis(a, axis, 0)[::step, ::2, ::2] for a in (skull, hounsfield))
    u, v = np.nonzero(mask.any(axis=0))
    first = mask.argmax(axis=0)[u, v]
    inside = values[first, u, v]
    outside = values[np.maximum(first - 1, 0), u, v]
    depth = first - np.clip((inside - BONE_HU) / np.maximum(inside - outside, 1), 0, 1) * (
        first > 0
    )
    if step > 0:
        along = depth
    else:
        along = len(mask) - 1 - depth
    return np.insert(2.0 * np.column_stack([u, v]), axis, along, axis=1), first == 0


def read_surface(path: Path, up: str, front: str) -> np.ndarray:
    """The file's vertices, with x to the head's right, y to its front and z up."""
    upward = _axis(up, "--up")
    forward = _axis(front, "--front")
    if upward @ forward != 0:
        raise InputError(f"--up {up} and --front {front} are one axis. Name two different axes.")
    if path.suffix.lower() == ".pcd":
        points = _pcd_points(path)
    else:
        points = _vertices(path)
    seen = points[np.isfinite(points).all(axis=1)]  # Depth cameras write NaN for empty pixels.
    return seen @ np.column_stack([np.cross(forward, upward), forward, upward])


def _axis(name: str, option: str) -> np.ndarray:
    key = name.strip().lower().removeprefix("+")
    if key not in _AXES:
        raise InputError(f"{option} {name} names no axis. Choose from {', '.join(_AXES)}.")
    return _AXES[key]


def _reader(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f'Reading it needs {name}. Run pip install ".[head]" in the automed checkout.'
        ) from None


def _pcd_points(path: Path) -> np.ndarray:
    pypcd4 = _reader("pypcd4")
    with decoding("It cannot be read as a point cloud. Export it again."):
        return pypcd4.PointCloud.from_path(path).numpy(("x", "y", "z")).astype(float)


def _vertices(path: Path) -> np.ndarray:
    trimesh = _reader("trimesh")
    with decoding("It cannot be read as a mesh or point cloud. Export it again."):
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        parts = list(scene.geometry.values())
        points = np.vstack([part.vertices for part in parts])
    if not any(isinstance(part, trimesh.Trimesh) for part in parts):
        return points
    # STL repeats a vertex for each of its triangles, which would look like a denser scan.
    return points[trimesh.grouping.unique_rows(points)[0]]
