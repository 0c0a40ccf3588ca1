"""Features of volumes alone, under their IBSI tags: shape in 3D, and how bright voxels lie.

The mesh is that of marching cubes. Each cube of eight voxels has one of 256 codes, so area and
volume follow from the count of each code, and the mesh itself is never built.
"""

import math
from functools import cache

import numpy as np
from numba import int32
from scipy import fft
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist
from scipy.special import elliprg
from skimage.measure import marching_cubes

from automed.compiled import compiled
from automed.imaging.radiomics.intensity import Features, ratio
from automed.imaging.radiomics.matrices import index

PEAK_RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)  # Of a ball of 1 ml.
_MOST_FOR_PAIRS = 2**17


def solid_features(padded: np.ndarray, spacing: tuple[float, ...], axes: np.ndarray) -> Features:
    """``padded`` is the mask with empty voxels all around it, and ``axes`` its main axes."""
    volume, area = _volume_and_area(padded, np.array(spacing))
    points = _outermost_points(padded) * spacing
    hull = ConvexHull(points, qhull_options="QJ")  # Twice as fast, and exact to ten digits.
    box = np.ptp(points, axis=0)
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    half = axes / 2
    # The sum of IBSI's Legendre series, which is a little less than the ellipsoid's true area.
    ellipsoid_area = 4 * np.pi * half[1] * elliprg(*half**2)
    return {
        "volume": volume,
        "area_mesh": area,
        "av": area / volume,
        "comp_1": volume / np.sqrt(np.pi * area**3),
        "comp_2": sphericity**3,
        "sph_dispr": 1 / sphericity,
        "sphericity": sphericity,
        "asphericity": 1 / sphericity - 1,
        "diam": _diameter(points[hull.vertices]),
        "vol_dens_aabb": volume / box.prod(),
        "area_dens_aabb": area / (2 * box @ np.roll(box, 1)),
        "vol_dens_aee": ratio(volume, 4 / 3 * np.pi * half.prod(), otherwise=np.nan),
        "area_dens_aee": ratio(area, ellipsoid_area, otherwise=np.nan),
        "vol_dens_conv_hull": volume / hull.volume,
        "area_dens_conv_hull": area / hull.area,
    }


def _diameter(points: np.ndarray) -> float:
    """In blocks, as the hull of a large round organ has many thousands of vertices."""
    blocks = (
        cdist(points[at:][:256], points[at:], "sqeuclidean") for at in range(0, len(points), 256)
    )
    return float(np.sqrt(max(block.max() for block in blocks)))


def _volume_and_area(padded: np.ndarray, spacing: np.ndarray) -> tuple[float, float]:
    flat = padded.ravel().view(np.uint8)
    through, down, _ = padded.strides
    pairs = flat[:-1] + 2 * flat[1:]
    squares = pairs[:-down] + 4 * pairs[down:]
    cubes = squares[:-through] + 16 * squares[through:]
    cut = np.flatnonzero(cubes + 1 > 1)  # Neither empty nor full: 255 + 1 wraps to 0.
    counts, heights = (np.bincount(cubes[cut], weights, 256) for weights in (None, cut // through))
    codes, normals, centres = _triangles()
    # By the divergence theorem, the volume is the flux of the height through the surface.
    volume = abs(normals[:, 0] @ (counts[codes] * centres + heights[codes]))
    areas = np.linalg.norm(normals / spacing, axis=1)
    return volume * spacing.prod(), counts[codes] @ areas * spacing.prod()


@cache
def _triangles() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each triangle of each cube: the code, the normal as long as the area, the mean height."""
    cubes = np.arange(256)[:, None] >> np.arange(8) & 1
    row = np.hstack(list(cubes.reshape(256, 2, 2, 2)))  # All cubes side by side.
    vertices, faces, _, _ = marching_cubes(row, 0.5, method="lorensen")
    corners = vertices[faces].astype(float)
    middle = corners.mean(axis=1)
    own = middle[:, 1] % 2 < 1  # Not those between two cubes.
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    return (middle[own, 1] // 2).astype(int), normals[own], middle[own, 0]


def _outermost_points(padded: np.ndarray) -> np.ndarray:
    """Vertices of the mesh among which those of its hull lie.

    A vertex of the hull is the first or last on its line, and a corner of the convex outline of
    such ends in both planes through that line.
    """
    ends = [np.zeros((2, *np.delete(padded.shape, axis)), dtype=np.int32) for axis in range(3)]
    _line_ends(padded.view(np.uint8), *ends)
    points = []
    for axis, (forwards, backwards) in enumerate(ends):
        for reach in (forwards, backwards):
            corners = _convex_corners(reach) & _convex_corners(reach.T.copy()).T
            where = list(np.divmod(np.flatnonzero(corners), corners.shape[1]))
            beyond = reach[corners] + 0.5
            where.insert(axis, beyond if reach is forwards else padded.shape[axis] - beyond)
            points.append(where)
    return np.hstack(points).T


@compiled()
def _line_ends(padded: np.ndarray, by_z: np.ndarray, by_y: np.ndarray, by_x: np.ndarray) -> None:
    """On each line along each axis, the last voxel's index and the length less the first's."""
    slices, rows, columns = padded.shape
    for z in range(slices):
        for y in range(rows):
            row = padded[z, y]
            last = int32(0)
            first = int32(0)
            for x in range(columns):
                last = max(last, int32(x * row[x]))
                first = max(first, int32((columns - x) * row[x]))
            by_x[0, z, y] = last
            by_x[1, z, y] = first
            for x in range(columns if last else 0):
                by_z[0, y, x] = max(by_z[0, y, x], int32(z * row[x]))
                by_z[1, y, x] = max(by_z[1, y, x], int32((slices - z) * row[x]))
            for x in range(columns if last else 0):
                by_y[0, z, x] = max(by_y[0, z, x], int32(y * row[x]))
                by_y[1, z, x] = max(by_y[1, z, x], int32((rows - y) * row[x]))


@compiled()
def _convex_corners(heights: np.ndarray) -> np.ndarray:
    """In each row, the corners of the upper hull of the heights above 0.

    Not those where it is steeper than 45 degrees: there a vertex on another axis lies further out.
    """
    corners = np.zeros(heights.shape, dtype=np.bool_)
    chain = np.zeros(heights.shape[1], dtype=np.int64)
    for row in range(heights.shape[0]):
        line = heights[row]
        size = 0
        for new in range(len(line)):
            if line[new]:
                while size > 1:
                    first, last = chain[size - 2], chain[size - 1]
                    rise = line[last] - line[first]
                    new_rise = line[new] - line[first]
                    if rise * (new - first) > new_rise * (last - first):
                        break
                    size -= 1
                chain[size] = new
                size += 1
        for link in range(size):
            at = chain[link]
            before = chain[max(link - 1, 0)]
            after = chain[min(link + 1, size - 1)]
            fell = before < at and line[before] - line[at] > at - before
            rises = after > at and line[after] - line[at] > after - at
            corners[row, at] = not (fell or rises)
    return corners


def peak_features(values: np.ndarray, mask: np.ndarray, spacing: tuple[float, ...]) -> Features:
    """The mean in a ball of 1 ml around the brightest voxel, and its highest in the region.

    ``values`` reaches a ball's radius beyond the mask, where the scan does.
    """
    reach = [
        min(int(PEAK_RADIUS_MM / side), length)
        for side, length in zip(spacing, values.shape, strict=True)
    ]
    through, down = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
    left = PEAK_RADIUS_MM**2 - (through * spacing[0]) ** 2 - (down * spacing[1]) ** 2
    half = np.minimum(np.sqrt(left[left >= 0]) // spacing[2], reach[2])
    chords = np.column_stack([through[left >= 0], down[left >= 0], half]).astype(int)
    running = np.zeros((*values.shape[:2], values.shape[2] + 2 * reach[2] + 1))
    running[..., reach[2] + 1 : reach[2] + 1 + values.shape[2]] = values
    np.cumsum(running, axis=2, out=running)
    scratch = np.empty((2, values.shape[2]))
    seen = np.clip(np.arange(running.shape[2]) - reach[2], 0, values.shape[2]).astype(float)
    marks = mask.view(np.uint8) * (1 + (values == values[mask].max()).view(np.uint8))
    highest = np.full(3, -np.inf)
    _ball_means(running, seen, np.ascontiguousarray(marks), chords, scratch, highest)
    return {"peak_loc": highest[2], "peak_glob": highest.max()}


@compiled()
def _ball_means(
    running: np.ndarray,
    seen: np.ndarray,
    marks: np.ndarray,
    chords: np.ndarray,
    scratch: np.ndarray,
    highest: np.ndarray,
) -> None:
    """The highest mean around the voxels of each mark: 1 in the region, 2 for its brightest.

    A ball is a set of chords along rows, and each chord a difference of two running sums.
    ``seen`` counts the voxels in such a sum, so that a ball may leave the scan.
    """
    slices, rows, columns = marks.shape
    pad = (len(seen) - columns - 1) // 2
    sums, counts = scratch[0], scratch[1]
    for z in range(slices):
        for y in range(rows):
            first = columns
            last = 0
            for x in range(columns):
                sums[x] = counts[x] = 0
                if marks[z, y, x]:
                    first = min(first, x)
                    last = x + 1
            for chord in range(len(chords) if last else 0):
                other_z = z + chords[chord, 0]
                other_y = y + chords[chord, 1]
                if 0 <= other_z < slices and 0 <= other_y < rows:
                    line = running[other_z, other_y]
                    start = index(pad - chords[chord, 2])
                    stop = index(pad + chords[chord, 2] + 1)
                    for at in range(index(first), index(last)):
                        sums[at] += line[at + stop] - line[at + start]
                        counts[at] += seen[at + stop] - seen[at + start]
            for x in range(first, last):
                mark = marks[z, y, x]
                if mark:
                    highest[mark] = max(highest[mark], sums[x] / counts[x])


def autocorrelation_features(
    values: np.ndarray, mask: np.ndarray, spacing: tuple[float, ...]
) -> Features:
    """Moran's I and Geary's C, with inverse distances as weights.

    The sums over all pairs are convolutions. In a box of over 131,072 voxels they run over a
    regular sample of the voxels, as IBSI allows.
    """
    strides = np.ones(3, dtype=int)
    while mask.size / strides.prod() > _MOST_FOR_PAIRS:
        strides[np.argmin(strides * spacing)] += 1
    sample = tuple(slice(None, None, stride) for stride in strides)
    values, mask = values[sample], mask[sample]
    own = values[mask].astype(float)
    if len(own) < 2 or own.min() == own.max():
        return {"moran_i": 0.0, "geary_c": 1.0}  # As without any autocorrelation.
    scores = (own - own.mean()) / own.std()
    fields = np.zeros((2, *mask.shape), dtype=np.float32)
    fields[0][mask] = 1
    fields[1][mask] = scores
    weights, weighted = _inverse_distance_sums(fields, strides * spacing)[:, mask].astype(float)
    together = scores @ weighted
    apart = scores**2 @ weights - together
    return {
        "moran_i": ratio(together, weights.sum()),
        "geary_c": ratio(apart * (1 - 1 / len(own)), weights.sum()),
    }


def _inverse_distance_sums(fields: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """At each voxel of each field, the sum of all other voxels over their distance."""
    shape = fields.shape[1:]
    halves = [fft.next_fast_len(side, real=True) for side in shape]
    offsets = np.ix_(
        *(np.arange(half + 1) * side for half, side in zip(halves, spacing, strict=True))
    )
    distances = np.sqrt(sum(offset.astype(np.float32) ** 2 for offset in offsets))
    distances.flat[0] = math.inf
    # The kernel is even, so the cosine transform of one octant is its whole spectrum.
    kernel = fft.dctn(1 / distances, type=1)
    kernel = np.pad(kernel, [(0, halves[0] - 1), (0, halves[1] - 1), (0, 0)], mode="reflect")
    spectrum = fft.rfft(fields, 2 * halves[2])
    spectrum = fft.fft(fft.fft(spectrum, 2 * halves[1], axis=2), 2 * halves[0], axis=1) * kernel
    spectrum = fft.ifft(fft.ifft(spectrum, axis=1)[:, : shape[0]], axis=2)[:, :, : shape[1]]
    return fft.irfft(spectrum)[..., : shape[2]]
