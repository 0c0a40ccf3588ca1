"""The manual's figure of head shape, drawn from a generated head by the code that measures it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automed.imaging.cranial.head import Vault, fit_vault
from automed.imaging.cranial.indices import (
    TURNS,
    measuring_lines,
    nine_indices,
    radii,
    reference_shapes,
    tip_angles,
    towards,
)
from tests.imaging.cranial.conftest import sphere

ORANGE, BLUE = "#d55e00", "#0072b2"
RATIOS = {
    "CI": ("width", "length"),
    "CVAI": ("right diagonal", "left diagonal"),
    "AMWR": ("anterior width", "middle width"),
    "APWR": ("anterior width", "posterior width"),
    "LRHR": ("left height", "right height"),
}


def draw_definitions(path: str) -> str:
    x, y, z = sphere(20000).T
    vault = fit_vault(
        np.column_stack([72 * x * (1 - 0.2 * y) + 7 * y, 80 * y * (1 - 0.06 * x), 80 * z])
    )
    figure = Figure(figsize=(9, 7.6), layout="constrained")
    *above, side = figure.subplots(3, 4).flat
    values = nine_indices(vault.outline)
    titles = [f"{name} = {value:.2f}" for name, value in values.items()]
    titles += ["Frontal and occipital angle", "Radial profile"]
    for axes, title in zip(above, titles, strict=True):
        axes.fill(*vault.outline.T, facecolor="0.93", edgecolor="0.3")
        axes.set(title=title, xlim=(-95, 95), ylim=(-95, 95))
    _draw_indices(vault.outline, dict(zip(values, above, strict=False)))
    _draw_descriptors(vault, above[9], above[10], side)
    for axes in figure.axes:
        axes.set_aspect("equal")
        axes.set_axis_off()
    figure.savefig(path, dpi=80)
    return path


def _draw_indices(outline: np.ndarray, panels: dict[str, Axes]) -> None:
    lines, profile = measuring_lines(outline), radii(outline)
    for index, names in RATIOS.items():
        for name, colour in zip(names, (ORANGE, BLUE), strict=True):
            panels[index].plot(*lines[name].T, color=colour)
    panels["CR"].fill(*outline.T, facecolor="#f6d8bf", edgecolor=BLUE, linewidth=2)
    for index, shape in reference_shapes(outline).items():
        panels[index].fill(*outline.T, color=ORANGE, linewidth=0)
        panels[index].fill(*(towards(TURNS).T * np.minimum(shape, profile)), color="0.93")
        panels[index].plot(*(towards(TURNS).T * shape), color=BLUE, linewidth=1)


def _draw_descriptors(vault: Vault, angles: Axes, spokes: Axes, side: Axes) -> None:
    for arms in tip_angles(vault.outline).values():
        angles.plot(*arms.T, color=ORANGE)
    for x, y in (towards(TURNS) * radii(vault.outline)[:, None])[::10]:
        spokes.plot([0, x], [0, y], color=BLUE, linewidth=0.7)
    arch = (
        np.r_[vault.reach[0], -vault.reach[180, ::-1]],
        np.r_[vault.heights[0], vault.heights[180, ::-1]],
    )
    side.fill(*arch, facecolor="0.93", edgecolor="0.3")
    for x, z in np.column_stack(arch)[np.r_[5:30:5, 36:61:5]]:
        side.plot([0, x], [0, z], color=BLUE, linewidth=0.7)
    side.plot([0, 0], [0, vault.heights.max()], color=ORANGE)
    side.set(title="Height and arches (side)", xlim=(-95, 95), ylim=(-55, 135))
