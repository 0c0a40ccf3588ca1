"""From a manifest row to a checked head, aligned to its own midline, with a smooth vault.

The midline is the mirror plane of the face, the ears and the skull base. The vault cannot supply
it: a skewed vault is close to an ellipse, whose own axis hides the skew.

The vault is a smooth surface through the points above the head's vertical midpoint. Measuring it
makes sparse and dense scans agree, bridges open sutures, and leaves out the tips of the ears.

A doubtful scan is refused, since a wrong index would not be noticed later.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import ndimage
from scipy.spatial import KDTree

from automed.errors import InputError
from automed.imaging.cranial.points import (
    SURFACE_SUFFIXES,
    diameter,
    head_volume,
    largest_part,
    midpoint,
    outer_shell,
    read_surface,
    skull_surface,
    unit,
    upper_half,
    without_shoulders,
)
from automed.imaging.feature_set import ImageInput
from automed.imaging.io.volumes import is_volume

_TURNS = np.arange(-40, 41, 8)
_LEANS = np.arange(-16, 17, 8)
_STEPS = 9

VIEW_SIZE = 512
AZIMUTHS = np.radians(np.arange(360))  # From the front, towards the head's right.
ELEVATIONS = np.radians(np.arange(0, 91, 3))

# Each fit's degree, and the share of the radius beyond which the next fit ignores a point. Low
# degrees come first, and remove outliers before the high degrees can follow them.
_STAGES = [(2, 0.4), (4, 0.15), (6, 0.08), (8, 0.05), (12, 0.04), (12, 0.04)]
_DEGREE = _STAGES[-1][0]
_EAR_MISFIT = 0.035
_EAR_DEGREE = 8
_STIFFNESS = 1e-3
_POWERS = np.array([(i, total - i) for total in range(_DEGREE + 1) for i in range(total + 1)])

_WIDEST_HOLE_DEGREES = 22  # From its middle to its rim. An open fontanelle is smaller.
_FACE_RELIEF = 6e-4  # A third of the lowest relief that was measured on a real face.

_FEWEST_POINTS = 500
_SKULL_DIAMETERS_MM = (55, 280)


@dataclass(frozen=True)
class Plane:
    normal: np.ndarray
    mismatch: float  # From mirrored landmarks to their matches, in head radii.
    gap: float  # Its part across the surface, which does not depend on the spacing of the points.


class Shell:
    """An even sample of the head's outside, centred and scaled to a radius of 1."""

    def __init__(self, points: np.ndarray, degrees: float = 2.5) -> None:
        outer = outer_shell(points - midpoint(points), degrees)
        outer = outer - outer.mean(axis=0)
        self.points = outer / np.linalg.norm(outer, axis=1).mean()
        neighbours = KDTree(self.points).query(self.points, k=8)[1]
        patches = self.points[neighbours] - self.points[neighbours].mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][:, :, 0]
        self.normals = normals * np.copysign(1, np.vecdot(normals, self.points))[:, None]
        self.neighbours = neighbours
        agreement = np.abs(np.einsum("ijk,ik->ij", self.normals[neighbours], self.normals))
        self.roughness = np.sqrt(np.maximum(1 - agreement.mean(axis=1), 0)[neighbours].mean(axis=1))

        # With roughness as a fourth coordinate, a mirrored ear is matched to an ear.
        described = np.column_stack([self.points, 2 * self.roughness])
        self._tree = KDTree(described)
        lower = described[self.points[:, 2] <= midpoint(self.points[:, 2])]
        self._landmarks = lower[lower[:, 3] >= np.quantile(lower[:, 3], 0.5)]

    def mirror_plane(self, around: float = 0, probes: int = 80) -> Plane:
        """The best mirror plane among those turned by about ``around`` +- 40 degrees."""
        normal = self._rough_normal(around, probes)
        offset = 0.0
        for _ in range(_STEPS):
            step = self._step(normal, offset)
            normal = unit(normal + step[:3])
            offset = offset + step[3]
        mirrored, distances, matches = self._match(normal, offset)
        return Plane(normal, float(distances.mean()), self._gap(mirrored, matches))

    def _rough_normal(self, around: float, count: int) -> np.ndarray:
        turn, lean = np.radians(np.meshgrid(around + _TURNS, _LEANS)).reshape(2, -1)
        normals = np.column_stack([np.cos(turn), np.sin(turn), np.tan(lean), 0 * lean])
        normals = unit(normals)[:, None]
        probes = self._landmarks[:: len(self._landmarks) // count + 1]
        mirrored = probes - 2 * np.vecdot(probes, normals)[..., None] * normals
        return normals[np.square(self._tree.query(mirrored)[0]).mean(axis=1).argmin(), 0, :3]

    def _gap(self, mirrored: np.ndarray, matches: np.ndarray) -> float:
        across = np.vecdot(mirrored - self.points[matches], self.normals[matches])
        return float(np.abs(across).mean())

    def _match(
        self, normal: np.ndarray, offset: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mirrored landmarks, the distance to each one's match, and that match's index."""
        mirrored = self._landmarks.copy()
        mirrored[:, :3] -= 2 * np.outer(mirrored[:, :3] @ normal - offset, normal)
        distances, matches = self._tree.query(mirrored)
        return mirrored[:, :3], distances, matches

    def _step(self, normal: np.ndarray, offset: float) -> np.ndarray:
        """One Gauss-Newton step for the normal and offset, with Cauchy weights for outliers."""
        mirrored, distances, matches = self._match(normal, offset)
        landmarks = self._landmarks[:, :3]
        facing = self.normals[matches]
        side = (landmarks @ normal - offset)[:, None, None]
        by_normal = -2 * (normal[:, None] * landmarks[:, None, :] + side * np.eye(3))
        by_offset = np.broadcast_to(2 * normal, landmarks.shape)
        slopes = np.dstack([by_normal @ (np.eye(3) - np.outer(normal, normal)), by_offset])
        weights = 1 / (1 + (distances / (3 * np.median(distances) + 1e-6)) ** 2)
        # On a symmetric head, points may slide along the surface, which gives the exact plane. On a
        # skewed head that would misalign the ears, so points are tied to their matches.
        grip = 10 * self._gap(mirrored, matches)
        metric = facing[:, :, None] * facing[:, None, :] + grip * np.eye(3)
        weighted = (weights[:, None, None] * metric @ slopes).reshape(-1, 4).T
        # Damping keeps the plane stable on a round head, which does not constrain it.
        curvature = weighted @ slopes.reshape(-1, 4) + 1e-3 * len(landmarks) * np.eye(4)
        pull = weighted @ (self.points[matches] - mirrored).ravel()
        # A skewed face does not determine a small tilt, so the scan's vertical is a prior.
        upright = grip * len(landmarks) * np.exp(-((normal[2] / np.radians(6)) ** 2))
        curvature[2, 2] += upright
        pull[2] -= upright * normal[2]
        return np.linalg.solve(curvature, pull)


def squared_up(points: np.ndarray, plane: Plane) -> np.ndarray:
    """The points, turned and rolled until the plane is upright and runs from back to front."""
    front = unit(np.cross([0, 0, 1], plane.normal))
    return points @ np.column_stack([plane.normal, front, np.cross(plane.normal, front)])


@dataclass(frozen=True)
class Vault:
    """Lengths are in the scan's unit, from the middle of the vault's base."""

    radii: np.ndarray  # The distance to the surface, by azimuth and elevation.
    points: np.ndarray  # What the surface was fitted to.
    misfits: np.ndarray  # Each point's distance outside the surface, as a share of the radius.

    @cached_property
    def distances(self) -> np.ndarray:
        """The horizontal part of ``radii``."""
        return self.radii * np.cos(ELEVATIONS)

    @cached_property
    def heights(self) -> np.ndarray:
        return self.radii * np.sin(ELEVATIONS)

    @cached_property
    def outline(self) -> np.ndarray:
        """The silhouette from above as a polygon, centred between its extremes."""
        corners = self._silhouette()
        return corners - midpoint(corners)

    def from_above(self) -> tuple[np.ndarray, float]:
        """The 512 x 512 view from above, and half of its side in the scan's unit.

        The front is at the top and the head's right on the right. A pixel holds the vault's
        height, or NaN outside the outline.
        """
        half_side = 1.05 * float(np.abs(self.outline).max())
        steps = ((np.arange(VIEW_SIZE) + 0.5) / VIEW_SIZE * 2 - 1) * half_side
        centre = midpoint(self._silhouette())
        x, y = np.meshgrid(steps + centre[0], centre[1] - steps)
        turn = np.degrees(np.arctan2(x, y)) % 360
        share = np.hypot(x, y) / np.interp(
            turn, np.arange(360), self.distances.max(axis=1), period=360
        )
        roof = self._roof(shares=np.linspace(0, 1, 101))
        image = ndimage.map_coordinates(np.vstack([roof, roof[0]]), [turn, share * 100], order=1)
        return np.where(share <= 1, image, np.nan), half_side

    def _silhouette(self) -> np.ndarray:
        return self.distances.max(axis=1)[:, None] * np.column_stack(
            [np.sin(AZIMUTHS), np.cos(AZIMUTHS)]
        )

    def _roof(self, shares: np.ndarray) -> np.ndarray:
        """Heights by azimuth and by share of the way from the crown to the silhouette."""
        widest_so_far = np.maximum.accumulate(self.distances[:, ::-1], axis=1)
        pairs = zip(widest_so_far, self.heights[:, ::-1], strict=True)
        return np.array(
            [np.interp(shares * distances[-1], distances, height) for distances, height in pairs]
        )


def fit_vault(head: np.ndarray) -> Vault:
    """Fit the logarithm of the radius as a polynomial of the direction, ignoring outliers."""
    upper = upper_half(head)
    origin = np.append(midpoint(upper[:, :2]), midpoint(head[:, 2]))
    points = outer_shell(upper - origin, degrees=3)
    terms = _terms(unit(points)) @ _orthonormaliser()
    target = np.log(np.linalg.norm(points, axis=1))
    ears = _where_ears_can_be(points)
    weights = np.where(ears, 0.0, 1.0)
    for degree, limit in _STAGES:
        total_powers = _POWERS.sum(axis=1)[_POWERS.sum(axis=1) <= degree]
        used = terms[:, : len(total_powers)]
        weighted = used.T * weights
        # High powers are penalised, so that the surface is smooth where it has no points.
        stiffness = np.diag(_STIFFNESS * total_powers**6.0 + 1e-9)
        coefficients = np.linalg.solve(weighted @ used + stiffness, weighted @ target)
        misfits = target - used @ coefficients
        weights = np.maximum(1 - (misfits / limit) ** 2, 0) ** 2
        # Points near the ears count only in the last fits, and not beside an ear's tip.
        weights[
            ears if degree < _EAR_DEGREE else ears & _near(points, ears & (misfits > _EAR_MISFIT))
        ] = 0
    radii = np.exp(_grid_terms() @ coefficients).reshape(len(AZIMUTHS), len(ELEVATIONS))
    return Vault(radii, points, misfits)


def _where_ears_can_be(points: np.ndarray) -> np.ndarray:
    sideways, forward, upward = np.abs(points).T
    return (forward < 0.6 * sideways) & (upward < 0.25 * sideways)


def _near(points: np.ndarray, marked: np.ndarray) -> np.ndarray:
    directions = unit(points)
    return (directions @ directions[marked].T > np.cos(np.radians(7))).any(axis=1)


@cache
def grid_directions() -> np.ndarray:
    """The unit vector of each entry of ``Vault.radii``."""
    turn, rise = np.meshgrid(AZIMUTHS, ELEVATIONS, indexing="ij")
    return np.dstack([np.sin(turn) * np.cos(rise), np.cos(turn) * np.cos(rise), np.sin(rise)])


@cache
def _grid_terms() -> np.ndarray:
    return _terms(grid_directions().reshape(-1, 3)) @ _orthonormaliser()


@cache
def _orthonormaliser() -> np.ndarray:
    """Makes the terms orthonormal on the hemisphere, so that a penalty means the same for each."""
    directions = grid_directions()[::5].reshape(-1, 3)
    area = np.hypot(directions[:, 0], directions[:, 1])
    return np.linalg.inv(
        np.linalg.qr(_terms(directions) * np.sqrt(area / area.sum())[:, None], "r")
    )


def _terms(directions: np.ndarray) -> np.ndarray:
    """Polynomials on the unit disc, onto which the upper hemisphere is laid at equal distances."""
    from_crown = np.arccos(np.clip(directions[:, 2], -1, 1))
    x, y = directions[:, :2].T / np.sinc(from_crown / np.pi) / (np.pi / 2)
    return chebvander(x, _DEGREE)[:, _POWERS[:, 0]] * chebvander(y, _DEGREE)[:, _POWERS[:, 1]]


def is_turned_aside(points: np.ndarray, midline: Plane) -> bool:
    """Whether the head is clearly more symmetric about another axis, or is strongly tilted."""
    right, forward, upward = np.abs(midline.normal)
    upright, lying = (Shell(cloud, degrees=6) for cloud in (points, points[:, ::-1]))
    other = min(
        shell.mirror_plane(around, probes=25).mismatch
        for shell, around in [(upright, 90), (lying, 0)]
    )
    own = upright.mirror_plane(probes=50)
    plainly_better = own.gap > 0.01 and other + 0.01 < 0.85 * own.mismatch
    return bool(plainly_better or forward > right or upward > np.sin(np.radians(30)))


def find_face(aligned: np.ndarray) -> Literal["in front", "elsewhere", "nowhere"]:
    """Where the head's profile has the relief of eyes, nose and mouth."""
    shell = Shell(aligned, degrees=4.5)
    x, y, z = shell.points.T
    # Degrees from the front over the crown. Under the head, the neck's rim can be as creased.
    sectors = np.arange(-35, 220, 10)
    apart = (np.degrees(np.arctan2(z, y)) - sectors[:, None] + 180) % 360 - 180
    within = (np.abs(apart) < 15) & (np.abs(x) < 0.35)
    creases = _hollowness(shell) * shell.roughness**2 / _FACE_RELIEF
    relief = within @ creases / np.maximum(within.sum(axis=1), 10)
    front = relief[sectors < 0].max()
    crown = relief[(sectors > 20) & (sectors < 170)].max()
    nape = relief[sectors > 170].max()
    if crown > max(1, 0.6 * front) or nape > max(1, 1.1 * front):
        return "elsewhere"
    if front > 1:
        return "in front"
    return "nowhere"


def _hollowness(shell: Shell) -> np.ndarray:
    """How much the surface curves inwards at each point. It is 0 all over a convex shape."""
    others = shell.neighbours[:, 1:]
    away = shell.points[others] - shell.points[:, None]
    spread = np.vecdot(shell.normals[others] - shell.normals[:, None], away)
    return np.maximum(-spread, 0).sum(axis=1) / (np.linalg.norm(away, axis=2).sum(axis=1) + 1e-9)


def is_cut_off(vault: Vault) -> bool:
    """Whether the vault is incomplete: it has a large hole or a flat top, or is too shallow."""
    directions = grid_directions()[::6, ::2].reshape(-1, 3)
    widest_hole = KDTree(unit(vault.points)).query(directions)[0].max()
    across = diameter(vault.outline)
    top = vault.points[:, 2].max()
    lid = vault.points[vault.points[:, 2] > 0.997 * top]
    return bool(
        widest_hole > np.radians(_WIDEST_HOLE_DEGREES)
        or diameter(lid) > 0.3 * across
        or top < 0.28 * across
    )


def is_head_shaped(vault: Vault) -> bool:
    width, length = np.ptp(vault.outline, axis=0)
    return bool(np.quantile(np.abs(vault.misfits), 0.7) < 0.02 and 0.45 < width / length < 1.3)


@dataclass(frozen=True)
class Head:
    points: np.ndarray  # x to the head's right, y to its front, z up.
    vault: Vault


def load_head(given: ImageInput) -> Head:
    """Read a CT, a mesh or a point cloud, or raise ``InputError``."""
    path = given.image
    if isinstance(path, bytes):
        raise InputError("A head scan is read from its file or folder. Use automed predict.")
    if is_volume(path):
        return _scanned_head(skull_surface(head_volume(path)))
    if path.suffix.lower() in SURFACE_SUFFIXES:
        return _surface_head(path, given)
    raise InputError(
        "It is not a 3D scan. Give the folder of a DICOM series, a NIfTI, NRRD or MetaImage "
        f"volume, or a file ending in {', '.join(SURFACE_SUFFIXES)}."
    )


def aligned_head(points: np.ndarray, midline: Plane) -> Head:
    aligned = squared_up(points, midline)
    return Head(aligned, fit_vault(aligned))


def _scanned_head(points: np.ndarray) -> Head:
    points = _head_points(points)
    midline = Shell(points).mirror_plane()
    head = aligned_head(points, midline)
    smallest, largest = _SKULL_DIAMETERS_MM
    if not (is_head_shaped(head.vault) and smallest < diameter(points) < largest):
        raise _no_head()
    if is_cut_off(head.vault):
        raise InputError("It cuts off the vault. Use a scan that covers the whole skull.")
    if is_turned_aside(points, midline):
        raise InputError(
            "The head is turned or leans too far to find its midline. "
            "Reorient the scan in a viewer and save it as NIfTI."
        )
    return head


def _surface_head(path: Path, given: ImageInput) -> Head:
    up, front = given.up or "y", given.front or "z"
    points = _head_points(read_surface(path, up, front))
    midline = Shell(points).mirror_plane()
    head = aligned_head(points, midline)
    face = find_face(head.points)
    remedy = "State the axes that point to its crown and its face with --up and --front."
    if face == "elsewhere" or is_turned_aside(points, midline):
        raise InputError(f"It shows no upright head under --up {up} --front {front}. {remedy}")
    if is_cut_off(head.vault):
        raise InputError(
            f"It cuts off the vault, or is not upright under --up {up} --front {front}. "
            "Use a scan that covers the whole head, or state other axes."
        )
    if not is_head_shaped(head.vault):
        raise InputError(
            f"It holds no head under --up {up} --front {front}. Check the axes and that this is "
            "the right scan, and crop away whatever touches the head."
        )
    if face == "nowhere" and not (given.up and given.front):
        raise InputError(f"It shows no face to confirm which way the head lies. {remedy}")
    return head


def _head_points(points: np.ndarray) -> np.ndarray:
    if len(points) < _FEWEST_POINTS:
        raise InputError(
            f"It has {len(points)} surface points, too few for a head. "
            f"Give a scan with at least {_FEWEST_POINTS}."
        )
    if _is_solid(points):
        head = without_shoulders(largest_part(points))
    else:
        head = points[:0]
    if not _is_solid(head):
        raise _no_head()
    return head


def _is_solid(points: np.ndarray) -> bool:
    """Whether there are enough points, and not nearly all in a plane, on a line or at one spot."""
    if len(points) < _FEWEST_POINTS:
        return False
    spans = np.ptp(np.percentile(points, [2, 98], axis=0), axis=0)
    return bool(spans.min() > 0.1 * spans.max())


def _no_head() -> InputError:
    return InputError(
        "It holds no head: its largest part is not shaped like one. Check that this is the "
        "right scan, and crop away whatever touches the head."
    )
