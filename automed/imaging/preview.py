"""A contact sheet, to see before a search that outlines and images belong together."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from skimage.measure import block_reduce

from automed.errors import InputError
from automed.files import replacing
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import FeatureSet
from automed.imaging.manifest import Manifest
from automed.imaging.region import Region
from automed.imaging.rows import ManifestRow, manifest_rows, row_faults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LONGEST = 400  # Pixels. A sheet keeps every tile in memory.
_PLANES = {"axial": (0, 0.5), "coronal": (0.5, 0.5), "sagittal": (0, 0)}

_MOST_TILES = 48
_COLUMNS = 6
_TILE_INCHES = 2.6
_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def draw_region(region: Region, axes: Axes) -> None:
    if not region.is_volume:
        _draw_plane(region.values, region.mask, axes)
        return
    sides = np.array(region.sides)
    extents = sides * [span.stop - span.start for span in region.box]
    part = region.window(np.ceil((1.6 * extents.max() - extents) / 2 / sides).astype(int).tolist())
    for axis, (name, (left, bottom)) in enumerate(_PLANES.items()):
        others = tuple({0, 1, 2} - {axis})
        largest = int(np.count_nonzero(part.inside, axis=others).argmax())
        # As a viewer shows them: the head at the top, and the patient's left on the right.
        values, mask = (
            each.take(largest, axis)[:: -1 if axis else 1] for each in (part.values, part.inside)
        )
        inset = axes.inset_axes((left + 0.005, bottom + 0.005, 0.49, 0.49))
        _draw_plane(values, mask, inset, sides[others[0]] / sides[others[1]])
        inset.text(0.03, 0.97, name, color="cyan", size=6, va="top", transform=inset.transAxes)
        inset.set_axis_off()
    own = part.values[part.inside]
    facts = [
        f"{region.size / 1000:.3g} ml",
        " x ".join(f"{side:.2g}" for side in sides[::-1]) + " mm",
        f"{own.min():.4g} to {own.max():.4g}",
    ]
    axes.text(0.54, 0.25, "\n".join(facts), size=7, va="center", transform=axes.transAxes)


def _draw_plane(values: np.ndarray, mask: np.ndarray | None, axes: Axes, aspect: float = 1) -> None:
    step = -(-max(values.shape) // _LONGEST)
    axes.imshow(values[::step, ::step], cmap="gray", aspect=aspect)
    if mask is not None:
        closed = np.pad(block_reduce(mask, step, np.max), 1)  # Also where it meets the edge.
        places = (np.arange(-1, side - 1) for side in closed.shape[::-1])
        axes.contour(*places, closed, [0.5], colors="gold", linewidths=0.8)


def write_preview(manifest: Manifest, extractor: Extractor, path: Path) -> None:
    """Draw a sample of the rows, spread evenly over the manifest."""
    from matplotlib.figure import Figure

    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"The preview {path} needs a name that ends in {', '.join(_FORMATS)}.")
    features = extractor.feature_sets()[0]
    rows = [image for row in manifest_rows(manifest, extractor) for image in row.by_sequence()]
    shown = np.linspace(0, len(rows) - 1, min(_MOST_TILES, len(rows))).round().astype(int)
    across = min(_COLUMNS, len(shown))
    down = -(-len(shown) // across)
    height = down * _TILE_INCHES + 0.6
    figure = Figure(figsize=(across * _TILE_INCHES, height))
    figure.subplots_adjust(0.01, 0.1 / height, 0.99, 1 - 0.6 / height, wspace=0.05, hspace=0.15)
    figure.suptitle(
        f"{len(shown)} of {len(rows)} {'images' if extractor.sequences else 'rows'}",
        y=1 - 0.1 / height,
    )
    for place, index in enumerate(shown, 1):
        _draw_tile(rows[index], features, figure.add_subplot(down, across, place))
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)


def _draw_tile(row: ManifestRow, features: FeatureSet, axes: Axes) -> None:
    try:
        with row_faults():
            features.draw(features.load(row.image_input()), axes)
    except InputError as error:
        cause = textwrap.fill(_printable(str(error)), 36, max_lines=10)
        axes.text(0, 0.9, cause, color="firebrick", size=8, va="top", parse_math=False)
    title = _printable(f"Row {row.number}: {row.file[-28:]}")
    axes.set_title(title, size=8, parse_math=False)
    axes.set_axis_off()


def _printable(text: str) -> str:
    """Matplotlib's font lacks many scripts, and warns for each character."""
    return text.encode("latin-1", "replace").decode("latin-1")
