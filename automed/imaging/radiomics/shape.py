"""The size and shape of a mask in 2D, and features of its outline as a curve."""

import numpy as np
from scipy import ndimage
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import find_contours, moments_central, moments_hu, moments_normalized

from automed.imaging.radiomics.intensity import Features, entropy, ratio
from automed.imaging.radiomics.matrices import Lattice

# The mesh is that of marching squares: it joins the midpoints between pixels inside and outside.
# Each square of four pixels has a code, 1 and 2 for the upper pair and 4 and 8 for the lower.
_ONE, _THREE, _DIAGONAL = [1, 2, 4, 8], [7, 11, 13, 14], [6, 9]
_ROW, _COLUMN, _FULL = [3, 12], [5, 10], [15]

_POINTS = 128
# Where a feature is 0 in theory, a model would learn from one processor's rounding errors.
_DIGITS = 12


def mesh_features(mask: np.ndarray, spacing: tuple[float, ...]) -> Features:
    """The 2D counterparts of IBSI's mesh features."""
    squares = _squares(mask)
    area = _mesh_area(squares) * np.prod(spacing)
    perimeter = _mesh_perimeter(squares, spacing)
    points = _outermost_points(mask) * spacing
    hull = ConvexHull(points)
    return {
        "area_mesh": area,
        "perimeter": perimeter,
        "perimeter_to_area": perimeter / area,
        "diam": pdist(points[hull.vertices]).max(),
        "sphericity": 2 * np.sqrt(np.pi * area) / perimeter,
        "area_dens_conv_hull": area / hull.volume,
    }


def main_axes(lattice: Lattice, spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the axes of inertia, longest first, and the centroid, in 2D or 3D."""
    middles, lengths = lattice.middles, lattice.lengths
    count = lengths.sum()
    sides = np.array(spacing)
    centre = middles @ lengths / count
    offsets = middles - centre[:, None]
    scatter = offsets * lengths @ offsets.T
    scatter[-1, -1] += (lengths**3 - lengths).sum() / 12  # Within each span.
    variances = np.linalg.eigvalsh(scatter * np.outer(sides, sides) / (count - 1))[::-1]
    return 4 * np.sqrt(np.where(variances > 1e-12 * variances[0], variances, 0)), centre * sides


def centre_shift(
    values: np.ndarray, lattice: Lattice, spacing: tuple[float, ...], centre: np.ndarray
) -> float:
    """The distance from a centroid to the one that is weighted by the values of the voxels."""
    middles, lengths = lattice.middles, lattice.lengths
    firsts = lengths.cumsum() - lengths
    sums = np.add.reduceat(values, firsts)
    moments = middles @ sums
    moments[-1] += values @ np.arange(float(len(values))) - sums @ (firsts + (lengths - 1) / 2)
    if not sums.sum():
        return 0.0
    return float(np.linalg.norm(moments * spacing / sums.sum() - centre))


def region_features(mask: np.ndarray) -> Features:
    """The mammography paper's 20 shape features, in pixels, of all parts taken as one object."""
    squares = _squares(mask)
    rows, columns = mask.sum(axis=1), mask.sum(axis=0)
    area = rows.sum()
    centre = rows @ np.arange(len(rows)) / area, columns @ np.arange(len(columns)) / area
    central = moments_central(mask.astype(np.float64), centre, order=3)
    down = central[2, 0] / area
    mixed = central[1, 1] / area
    across = central[0, 2] / area
    minor, major = 4 * np.sqrt(np.maximum(np.linalg.eigvalsh([[down, mixed], [mixed, across]]), 0))
    points = _outermost_points(mask)
    convex_area = ConvexHull(points).volume
    elongation = ratio(minor, major, otherwise=1)
    turns = squares[_ONE].sum() - squares[_THREE].sum() - 2 * squares[_DIAGONAL].sum()
    hu = moments_hu(moments_normalized(central, order=3))
    return {
        "perimeter": _mesh_perimeter(squares, (1, 1)),
        "area": area,
        "euler_number": turns / 4,
        "orientation": np.arctan2(2 * mixed, down - across) / 2,
        "extent": area / np.ptp(points, axis=0).prod(),
        "convex_area": convex_area,
        "filled_area": _filled_area(mask),
        "solidity": _mesh_area(squares) / convex_area,
        "equivalent_diameter": np.sqrt(4 * area / np.pi),
        "eccentricity": np.sqrt(1 - elongation**2),
        "major_axis": major,
        "minor_axis": minor,
        "elongation": elongation,
        **{f"hu{number}": value for number, value in enumerate(hu, 1)},
    }


def _squares(mask: np.ndarray) -> np.ndarray:
    padded = np.pad(mask, 1).astype(np.uint8)
    pairs = padded[:, :-1] + 2 * padded[:, 1:]
    return np.bincount((pairs[:-1] + 4 * pairs[1:]).ravel(), minlength=16)


def _mesh_area(squares: np.ndarray) -> float:
    eighths = [(_ONE, 1), (_DIAGONAL, 2), (_ROW, 4), (_COLUMN, 4), (_THREE, 7), (_FULL, 8)]
    return sum(squares[codes].sum() * share for codes, share in eighths) / 8


def _mesh_perimeter(squares: np.ndarray, spacing: tuple[float, ...]) -> float:
    corners = squares[_ONE + _THREE].sum() + 2 * squares[_DIAGONAL].sum()
    straight = squares[_ROW].sum() * spacing[1] + squares[_COLUMN].sum() * spacing[0]
    return straight + corners * np.hypot(spacing[0], spacing[1]) / 2


def _outermost_points(mask: np.ndarray) -> np.ndarray:
    """The mesh's first and last vertex on each row and column, among which its hull lies."""
    ends = []
    for lines, order in ((mask, [0, 1]), (mask.T, [1, 0])):
        used = np.flatnonzero(lines.any(axis=1))
        first = lines.argmax(axis=1)[used] - 0.5
        last = lines.shape[1] - lines[:, ::-1].argmax(axis=1)[used] - 0.5
        ends += [np.column_stack([used, end])[:, order] for end in (first, last)]
    return np.concatenate(ends)


def _filled_area(mask: np.ndarray) -> int:
    # Several times faster than binary_fill_holes, which grows the outside a pixel at a time.
    background, _ = ndimage.label(~np.pad(mask, 1))
    return int(np.count_nonzero(background != background[0, 0]))


def trace(mask: np.ndarray, spacing: tuple[float, ...] | None) -> np.ndarray:
    """The largest part's outline as equally spaced complex points around its centroid."""
    down, across = spacing or (1, 1)
    contours = find_contours(np.pad(mask, 1), 0.5, fully_connected="high")
    curve = max((c[:, 1] + 1j * c[:, 0] * down / across for c in contours), key=_area)
    length = _sides(curve).sum()
    # Smoothing over two pixels, or more on a large lesion, removes the pixels' staircase.
    pixels = min(max(2, length / 200), length / 16)
    fine = _resampled(curve, 8 * _POINTS)
    points = _resampled(gaussian_filter1d(fine, pixels * len(fine) / length, mode="wrap"), _POINTS)
    cross = _cross(points)
    return points - (points + np.roll(points, -1)) @ cross / (3 * cross.sum())


def outline_features(points: np.ndarray) -> Features:
    """The thyroid paper's ten shape features."""
    area = _area(points)
    perimeter = _sides(points).sum()
    radius = np.abs(points) / np.abs(points).max()
    neighbours = (np.roll(radius, 2) + np.roll(radius, -2)) / 2
    hull = ConvexHull(np.column_stack([points.real, points.imag]))
    excess = max(1 - hull.area / perimeter, 1e-6)  # Qhull calls a polygon's perimeter its area.
    turns = _turns(points)
    bends = np.clip(turns * _POINTS / (2 * np.pi), -10.5, 10.5)  # 1 all around a circle.
    elliptic = _elliptic_radius(points)
    return {
        "radial_entropy": entropy(np.histogram(radius, 20, (0, 1))[0] / _POINTS),
        "radial_sd": radius.std(),
        "compactness": perimeter**2 / (4 * np.pi * area),
        "circularity": area / (np.pi * np.abs(points).max() ** 2),
        "smoothness": np.abs(radius - neighbours).mean() / radius.mean(),
        "concavity": round(1 - area / hull.volume, _DIGITS),
        "irregularity": elliptic.std() / elliptic.mean(),
        "temperature": 1 / np.log2(2 / excess),
        "curvature_entropy": entropy(np.histogram(bends, 21, (-10.5, 10.5))[0] / _POINTS),
        "bending_energy": turns @ turns * _POINTS / (2 * np.pi) ** 2,
    }


def pose_features(points: np.ndarray) -> Features:
    """How the lesion lies in the image, and how much of its edge is lobed or spiculated."""
    elliptic = _elliptic_radius(points)
    waves = np.abs(np.fft.rfft(elliptic)) / elliptic.sum()
    axis = np.round(points @ points / np.vdot(points, points), _DIGITS) + 0  # 0 if it is round.
    return {
        "height_to_width": np.ptp(points.imag) / np.ptp(points.real),
        "tilt": np.degrees(np.abs(np.angle(axis)) / 2),
        "concave_share": np.mean(_turns(points) < -np.pi / _POINTS),
        "lobulation": np.linalg.norm(waves[3:8]),
        "spiculation": np.linalg.norm(waves[8:33]),
    }


def _sides(curve: np.ndarray) -> np.ndarray:
    return np.abs(np.roll(curve, -1) - curve)


def _cross(curve: np.ndarray) -> np.ndarray:
    return (curve.conj() * np.roll(curve, -1)).imag


def _area(curve: np.ndarray) -> float:
    return abs(_cross(curve).sum()) / 2


def _resampled(curve: np.ndarray, count: int) -> np.ndarray:
    along = np.concatenate([[0], np.cumsum(_sides(curve))])
    places = np.linspace(0, along[-1], count, endpoint=False)
    return np.interp(places, along, np.append(curve, curve[0]))


def _turns(points: np.ndarray) -> np.ndarray:
    """The angle at each point, positive where the outline is convex."""
    sides = np.roll(points, -1) - points
    turns = np.angle(sides * np.roll(sides, 1).conj()) * np.sign(_cross(points).sum())
    # Otherwise the pixel grid would set the curvature.
    return gaussian_filter1d(turns, 1.5, mode="wrap")


def _elliptic_radius(points: np.ndarray) -> np.ndarray:
    """Distances from the centroid once the ellipse of inertia is stretched into a circle."""
    start = np.array([points.real, points.imag])
    end = np.roll(start, -1, axis=1)
    cross = _cross(points)
    # The second moments of the triangles that each side makes with the centroid.
    inertia = sum((corner * cross) @ corner.T for corner in (start, end, start + end)) / cross.sum()
    return np.sqrt((start * np.linalg.solve(inertia, start)).sum(axis=0))
