"""A contact sheet, to see before a search that outlines and images belong together."""

from __future__ import annotations

import glob
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from skimage.measure import block_reduce

from automed.errors import InputError
from automed.files import replacing
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import FeatureSet
from automed.imaging.manifest import SERIES_MARK, Manifest
from automed.imaging.region import Region
from automed.imaging.rows import ManifestRow, manifest_rows, row_faults
from automed.processes import results_in_order, worker_processes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LONGEST = 400  # Pixels. A sheet keeps every tile in memory.
_PLANES = {"axial": (0, 0.5), "coronal": (0.5, 0.5), "sagittal": (0, 0)}

_MOST_TILES = 48
_COLUMNS = 6
_TILE_INCHES = 2.6
_MARGIN = 0.3
_WINDOW = (0.5, 99.5)  # Percentiles.


def draw_region(region: Region, axes: Axes) -> None:
    if not region.is_volume:
        _draw_plane(region.values, region.mask, axes)
        return
    planes = region.largest_slices(_MARGIN)
    window = _window(planes)
    for plane, (name, (left, bottom)) in zip(planes, _PLANES.items(), strict=True):
        inset = axes.inset_axes((left + 0.005, bottom + 0.005, 0.49, 0.49))
        _draw_plane(plane.values, plane.mask, inset, plane.sides[0] / plane.sides[1], window)
        inset.text(0.03, 0.97, name, color="cyan", size=6, va="top", transform=inset.transAxes)
        inset.set_axis_off()
    own = region.values[region.box][region.inside[region.box]]
    facts = [
        f"{region.size / 1000:.3g} ml",
        " x ".join(f"{side:.2g}" for side in region.sides[::-1]) + " mm",
        f"{own.min():.4g} to {own.max():.4g}",
    ]
    facts.append("window {:.4g} to {:.4g}".format(*window))
    axes.text(0.52, 0.48, "\n".join(facts), size=7, va="top", transform=axes.transAxes)


def _window(planes: list[Region]) -> tuple[float, float]:
    """Around the region's own values, so that some air nearby does not turn it white."""
    shown = np.concatenate([plane.values.ravel() for plane in planes])
    own = np.concatenate([plane.values[plane.inside] for plane in planes])
    (darkest, brightest), (low, high) = (np.percentile(each, _WINDOW) for each in (shown, own))
    reach = max(1.5 * (high - low), (brightest - darkest) / 10)
    return max(darkest, low - reach), min(brightest, high + reach)


def _draw_plane(
    values: np.ndarray,
    mask: np.ndarray | None,
    axes: Axes,
    aspect: float = 1,
    window: Any = (None, None),
) -> None:
    step = -(-max(values.shape) // _LONGEST)
    axes.imshow(values[::step, ::step], cmap="gray", aspect=aspect, vmin=window[0], vmax=window[1])
    if mask is not None:
        closed = np.pad(block_reduce(mask, step, np.max), 1)  # Also where it meets the edge.
        places = (np.arange(-1, side - 1) for side in closed.shape[::-1])
        axes.contour(*places, closed, [0.5], colors="gold", linewidths=0.8)


class _Tile(NamedTuple):
    row: ManifestRow
    doubts: Sequence[str]


def write_preview(
    manifest: Manifest,
    extractor: Extractor,
    path: Path,
    doubts: Mapping[int, Sequence[str]] | None = None,
    jobs: int = 1,
) -> Iterator[tuple[Path, int]]:
    """Draw every row, with those in ``doubts`` first. Yields each sheet, with the number of all.

    Later sheets get -2, -3 and so on after the name.
    """
    doubts = doubts or {}
    rank = {number: at for at, number in enumerate(doubts)}
    rows = sorted(
        manifest_rows(manifest, extractor), key=lambda row: rank.get(row.number, len(rank))
    )
    tiles = [
        _Tile(part, doubts.get(row.number, ()))
        for row in rows
        for part in row.parts()
        if not part.ring
    ]
    for stale in path.parent.glob(f"{glob.escape(path.stem)}-*{path.suffix}"):
        if stale.stem.removeprefix(f"{path.stem}-").isdecimal():
            stale.unlink()
    tasks = []
    for number, start in enumerate(range(0, len(tiles), _MOST_TILES), 1):
        shown = tiles[start : start + _MOST_TILES]
        sheet = path.with_stem(f"{path.stem}-{number}") if start else path
        title = f"Images {start + 1:,} to {start + len(shown):,} of {len(tiles):,}"
        tasks.append(partial(_write_sheet, shown, title, sheet))
    with ExitStack() as running:
        sheets: Iterator[Path] = (task() for task in tasks)
        if (jobs := min(jobs, len(tasks))) > 1:
            sheets = results_in_order(running.enter_context(worker_processes(jobs)), tasks)
        yield from ((sheet, len(tasks)) for sheet in sheets)


def _write_sheet(tiles: list[_Tile], title: str, path: Path) -> Path:
    from matplotlib.figure import Figure

    features = tiles[0].row.extractor.feature_sets()[0]
    across = min(_COLUMNS, len(tiles))
    down = -(-len(tiles) // across)
    height = down * _TILE_INCHES + 0.6
    figure = Figure(figsize=(across * _TILE_INCHES, height))
    figure.subplots_adjust(0.01, 0.1 / height, 0.99, 1 - 0.6 / height, wspace=0.05, hspace=0.15)
    figure.suptitle(title, y=1 - 0.1 / height)
    for place, tile in enumerate(tiles, 1):
        _draw_tile(tile, features, figure.add_subplot(down, across, place))
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)
    return path


def _draw_tile(tile: _Tile, features: FeatureSet, axes: Axes) -> None:
    row = tile.row
    try:
        with row_faults():
            features.draw(features.load(row.image_input()), axes)
    except InputError as error:
        cause = textwrap.fill(_printable(str(error)), 36, max_lines=10)
        axes.text(0, 0.9, cause, color="firebrick", size=8, va="top", parse_math=False)
    else:
        doubts = textwrap.fill(". ".join(tile.doubts), 26, max_lines=5)
        axes.text(0.52, 0.24, doubts, color="firebrick", size=6, va="top", transform=axes.transAxes)
    title = _printable(f"Row {row.number}: {row.file.partition(SERIES_MARK)[0][-28:]}")
    axes.set_title(title, size=8, parse_math=False)
    axes.set_axis_off()


def _printable(text: str) -> str:
    """Matplotlib's font lacks many scripts, and warns for each character."""
    return text.encode("latin-1", "replace").decode("latin-1")
