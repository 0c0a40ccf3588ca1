"""The measures of a head's shape, with the skull paper's augmentation and a head's preview.

Of the paper's nine indices, CI and CVAI are the customary ones; the other seven are ours. All
values are ratios or angles, so the unit does not matter. An outline is a polygon around the origin,
with +y to the front and +x to the right.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from automed.imaging.cranial.head import ELEVATIONS, Head, Shell, Vault, aligned_head

if TYPE_CHECKING:
    from matplotlib.axes import Axes


TURNS = np.arange(360.0)  # Degrees from the front, towards the right.

NORMAL_CI = 80

_HARMONICS = range(1, 9)
_TIP_DEPTH = 0.15  # How far from the tip an angle's arms meet the outline, as a share of length.

_LAYERS = 150  # About a millimetre each, like the slices of a CT.
_LARGEST_TURN = 20

_COLOURS = {
    "#000000": ("length", "width"),
    "#d55e00": ("left diagonal", "right diagonal"),
    "#0072b2": ("anterior width", "posterior width"),
    "#009e73": ("left height", "right height"),
}


def towards(degrees: np.ndarray | float) -> np.ndarray:
    return np.stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))], axis=-1)


def chord(outline: np.ndarray, through: tuple[float, float], degrees: float) -> np.ndarray:
    """The two outermost points at which a line crosses the outline."""
    along, across = ((outline - through) @ towards(degrees + turn) for turn in (0, 90))
    next_along = np.roll(along, -1)
    next_across = np.roll(across, -1)
    crosses = (across > 0) != (next_across > 0)
    share = across[crosses] / (across - next_across)[crosses]
    crossings = along[crosses] + share * (next_along - along)[crosses]
    return np.outer([crossings.min(), crossings.max()], towards(degrees)) + through


def span(line: np.ndarray) -> float:
    """The length of a line through the given points."""
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())


def radii(outline: np.ndarray) -> np.ndarray:
    """The distance from the origin to the outline at each of ``TURNS``."""
    turns = np.degrees(np.arctan2(*outline.T))
    return np.interp(TURNS, turns, np.linalg.norm(outline, axis=1), period=360)


def ellipse_radii(width: float, length: float) -> np.ndarray:
    return 0.5 / np.linalg.norm(towards(TURNS) / (width, length), axis=1)


def area(profile: np.ndarray) -> float:
    """The area inside radii that are spread evenly around the origin."""
    return float(np.pi * np.mean(profile**2))


def measuring_lines(outline: np.ndarray) -> dict[str, np.ndarray]:
    """The two ends of each line that the indices compare."""
    width, length = np.ptp(outline, axis=0)
    return {
        "length": np.array([[0, -length / 2], [0, length / 2]]),
        "width": np.array([[-width / 2, 0], [width / 2, 0]]),
        "right diagonal": chord(outline, (0, 0), 30),
        "left diagonal": chord(outline, (0, 0), -30),
        "anterior width": chord(outline, (0, length / 4), 90),
        "middle width": chord(outline, (0, 0), 90),
        "posterior width": chord(outline, (0, -length / 4), 90),
        "left height": chord(outline, (-width / 4, 0), 0),
        "right height": chord(outline, (width / 4, 0), 0),
    }


def reference_shapes(outline: np.ndarray) -> dict[str, np.ndarray]:
    """The radii of the shape that each protrusion index compares the outline with."""
    width, length = np.ptp(outline, axis=0)
    across = 2 * np.sqrt(area(radii(outline)) / np.pi)
    stretch = np.sqrt(100 / NORMAL_CI)
    return {
        "CPS": ellipse_radii(across, across),
        "CES": ellipse_radii(width, length),
        "NCES": ellipse_radii(across / stretch, across * stretch),
    }


def nine_indices(outline: np.ndarray) -> dict[str, float]:
    """The indices of an outline that is centred between its extremes."""
    lines = {name: span(ends) for name, ends in measuring_lines(outline).items()}
    shorter, longer = sorted([lines["left diagonal"], lines["right diagonal"]])
    profile = radii(outline)
    return {
        "CI": 100 * lines["width"] / lines["length"],
        "CVAI": 100 * (longer - shorter) / longer,
        "AMWR": lines["anterior width"] / lines["middle width"],
        "APWR": lines["anterior width"] / lines["posterior width"],
        "LRHR": lines["left height"] / lines["right height"],
        "CR": 4 * np.pi * area(profile) / span(np.vstack([outline, outline[0]])) ** 2,
    } | {
        name: 100 * (1 - area(np.minimum(profile, shape)) / area(profile))
        for name, shape in reference_shapes(outline).items()
    }


def descriptors(vault: Vault) -> dict[str, float]:
    profile = radii(vault.outline)
    radius = np.sqrt(area(profile) / np.pi)
    return (
        {f"radius_{turn:03d}": float(profile[turn] / radius) for turn in range(0, 360, 10)}
        | _fourier(profile)
        | {f"{name}_angle": _angle(arms) for name, arms in tip_angles(vault.outline).items()}
        | {"vault_height": float(50 * vault.heights.max() / radius)}
        | _arches(vault.radii / radius)
    )


def tip_angles(outline: np.ndarray) -> dict[str, np.ndarray]:
    """Three points each: one arm's end, the tip on the midline, and the other arm's end."""
    length = np.ptp(outline[:, 1])
    back, front = chord(outline, (0, 0), 0)
    return {
        name: np.insert(chord(outline, tuple(tip + depth * towards(0)), 90), 1, tip, axis=0)
        for name, tip, depth in [
            ("frontal", front, -_TIP_DEPTH * length),
            ("occipital", back, _TIP_DEPTH * length),
        ]
    }


def _angle(points: np.ndarray) -> float:
    one, other = (complex(*(end - points[1])) for end in points[[0, 2]])
    return float(abs(np.angle(one / other, deg=True)))


def _fourier(profile: np.ndarray) -> dict[str, float]:
    """Fourier terms of the outline. Sines are absolute, so left and right deformities are equal."""
    waves = 2 * np.fft.rfft(profile) / profile.sum()
    cosines = {f"fourier_cos_{order}": float(waves[order].real) for order in _HARMONICS}
    return cosines | {f"fourier_sin_{order}": float(abs(waves[order].imag)) for order in _HARMONICS}


def _arches(distances: np.ndarray) -> dict[str, float]:
    """The vault's radius from front to back, and from right to left, over the crown."""
    rises = np.degrees(ELEVATIONS)
    return {
        f"{side}_arch_{rise}": float(np.interp(rise, rises, distances[turn]))
        for side, turn in {"front": 0, "right": 90, "back": 180, "left": 270}.items()
        for rise in (15, 30, 45, 60, 75)
    }


def paper_copy_features(
    head: Head, rng: np.random.Generator, thinned: bool = True
) -> dict[str, float]:
    """The nine indices of a thinned, flipped and rotated copy of the head.

    The paper names these three steps without their settings, so the settings are ours. The head is
    cut into 150 horizontal layers, and every second or every third is kept, from a random start.
    Half of the copies are mirrored left to right. Each is turned about the vertical by up to 20
    degrees either way, then aligned and measured like any other head.

    A copy is nearly its original, so an honest estimate keeps all copies of a head in one fold.
    """
    points = head.points
    if thinned:
        height = points[:, 2]
        layer = ((height - height.min()) / np.ptp(height) * _LAYERS).astype(int)
        every = rng.integers(2, 4)
        points = points[layer % every == rng.integers(every)]
    points = points * [rng.choice([-1, 1]), 1, 1]
    turn = Rotation.from_euler("z", rng.uniform(-_LARGEST_TURN, _LARGEST_TURN), degrees=True)
    points = turn.apply(points)
    return nine_indices(aligned_head(points, Shell(points).mirror_plane()).vault.outline)


def draw_head(head: Head, axes: Axes) -> None:
    outline = head.vault.outline
    image, half = head.vault.from_above()
    top = head.vault.heights.max()
    axes.imshow(image, cmap="gray", vmin=-top, vmax=1.1 * top, extent=(-half, half, -half, half))
    axes.fill(*outline.T, fill=False, linewidth=1)
    lines = measuring_lines(outline)
    for colour, names in _COLOURS.items():
        for name in names:
            axes.plot(*lines[name].T, color=colour, linewidth=0.9)
    axes.plot(*tip_angles(outline)["frontal"].T, color="#cc79a7", linewidth=0.9)
    caption = "CI {CI:.1f}   CVAI {CVAI:.1f}".format(**nine_indices(outline))
    axes.text(0, -half, caption, ha="center", va="top", fontsize=8)
    axes.set_ylim(-1.2 * half, half)
    axes.set_axis_off()
