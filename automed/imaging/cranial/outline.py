"""Geometry of an outline: a polygon around the origin, with +y to the front and +x to the right."""

import numpy as np

TURNS = np.arange(360.0)  # Degrees from the front, towards the right.


def towards(degrees: np.ndarray | float) -> np.ndarray:
    return np.stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))], axis=-1)


def chord(outline: np.ndarray, through: tuple[float, float], degrees: float) -> np.ndarray:
    """The two outermost points at which a line crosses the outline."""
    along, across = ((outline - through) @ towards(degrees + turn) for turn in (0, 90))
    next_along, next_across = np.roll(along, -1), np.roll(across, -1)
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
