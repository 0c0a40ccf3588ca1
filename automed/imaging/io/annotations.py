"""Masks from polygons, and from the files of annotation tools: LabelMe, COCO and ImageJ."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.pixels import read_image

_FORM = "Write at least three points as [[x, y], [x, y], ...], in pixels from the top left."
_TOUCHING = 1e-9  # A pixel's centre this near an edge lies on it.
_CROSSINGS_AT_ONCE = 2_000_000
_IMAGEJ_POLYGONS = ("POLYGON", "FREEHAND")
_POINTS_OF_STEP = (1, 1, 2, 3, 0)  # Move, line, quadratic curve, cubic curve, close.
_POINTS_A_CURVE = 33

Shape = tuple[int, ...]


def polygon_mask(outline: str, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie in or on one polygon, or a list of them, given as JSON."""
    try:
        parsed = json.loads(outline)
        is_one = np.ndim(parsed[0]) == 0 or np.shape(parsed[0]) == (2,)
    except (ValueError, TypeError, LookupError):
        raise InputError(f"Its outline is not a polygon. {_FORM}") from None
    return filled([parsed] if is_one else parsed, shape)


def filled(polygons: Iterable, shape: tuple[int, ...], centre: float = 0) -> np.ndarray:
    """Each polygon is a list of [x, y] points, or COCO's flat list x, y, x, y, ..."""
    mask = np.zeros(shape, dtype=bool)
    for polygon in map(_points, polygons):
        if ((polygon < -1) | (polygon > shape[::-1])).any(axis=1).mean() > 0.5:
            raise InputError(f"Its outline lies mostly outside the image. {_FORM}")
        if (polygon <= 1).all() and (polygon % 1).any():
            raise InputError(f"Its outline is in fractions of the image, not in pixels. {_FORM}")
        fill(mask, polygon - centre)
    return mask


def _points(polygon: object) -> np.ndarray:
    try:
        points = np.array(polygon, dtype=float)
        if points.ndim == 1:
            points = points.reshape(-1, 2)
        if points.shape[1:] == (2,) and len(points) >= 3 and np.isfinite(points).all():
            return points
    except (ValueError, TypeError):
        pass
    raise InputError(f"Its outline is not a polygon. {_FORM}")


def fill(mask: np.ndarray, polygon: np.ndarray, even_odd: bool = False) -> None:
    """By the non-zero winding rule, so an outline that runs past its start keeps the overlap, or
    else by the even-odd rule."""
    x0, y0 = polygon.T
    x1, y1 = np.roll(polygon, -1, axis=0).T
    left, top = np.floor(polygon.min(axis=0)).clip(0, mask.shape[::-1]).astype(int)
    right, bottom = (np.ceil(polygon.max(axis=0)) + 1).clip(0, mask.shape[::-1]).astype(int)
    band = max(1, _CROSSINGS_AT_ONCE // max(len(polygon), right - left))
    for first in range(top, bottom, band):
        y = np.arange(first, min(first + band, bottom))[:, None]
        # A centre on an edge is inside, so each row is tried just above and just below itself,
        for starts_above, ends_above in ((y0 < y, y1 < y), (y0 <= y, y1 <= y)):
            row, edge = np.nonzero(starts_above != ends_above)
            x = x0[edge] + (y[row, 0] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
            for nudge in (-_TOUCHING, _TOUCHING):  # and each centre just left and just right.
                turns = np.zeros((len(y), right - left + 1), dtype=np.int32)
                column = np.ceil(x + nudge).clip(left, right).astype(int) - left
                np.add.at(turns, (row, column), np.where(ends_above[row, edge], 1, -1))
                winding = turns.cumsum(axis=1, dtype=np.int32)[:, :-1]
                mask[first : first + len(y), left:right] |= (
                    winding % 2 if even_odd else winding
                ) != 0
    x, y = polygon[(polygon % 1 == 0).all(axis=1)].T  # So is a centre at a pointed corner.
    seen = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
    mask[y[seen].astype(int), x[seen].astype(int)] = True


class Annotation(NamedTuple):
    names: tuple[str, ...]  # Its label, then anything else that may pick it.
    draw: Callable[[Shape], np.ndarray]
    notes: tuple[Note, ...] = ()


def is_annotation_file(start: bytes) -> bool:
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    return start[128:132] != b"DICM" and text.startswith((b"Iout", b"PK\3\4", b"{", b"["))


def read_annotations(path: Path, image: Path | None, shape: Shape) -> list[Annotation]:
    """The areas drawn on one image. Points and open lines, such as rulers, are skipped."""
    status = path.stat()
    document = _parsed(path, status.st_mtime_ns, status.st_size)
    if "rois" in document:
        return _imagej(document["rois"])
    if "shapes" in document:
        _check_size(document.get("imageHeight"), document.get("imageWidth"), shape)
        return [each for drawn in document["shapes"] if (each := _labelme(drawn))]
    entry = _coco_image(document, image)
    _check_size(entry.get("height"), entry.get("width"), shape)
    names = {kind["id"]: kind["name"] for kind in document.get("categories", [])}
    return [
        Annotation(
            (names.get(each.get("category_id"), ""), str(each.get("category_id"))),
            partial(_coco_mask, each),
            (Note.CORNERS,) * bool(_coco_polygons(each)),
        )
        for each in document["by_image"][entry["id"]]
    ]


def annotation_names(path: Path) -> list[str]:
    """The labels in a LabelMe, COCO or ImageJ file. Any other has none."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        if not is_annotation_file(file.read(256)):
            return []
    document = _parsed(path, path.stat().st_mtime_ns, path.stat().st_size)
    return [
        *(roi.name for roi in document.get("rois", [])),
        *(str(drawn.get("label")) for drawn in document.get("shapes", [])),
        *(kind["name"] for kind in document.get("categories", [])),
    ]


@lru_cache(maxsize=2)  # One COCO file serves every row.
def _parsed(path: Path, *version: int) -> dict[str, Any]:
    content = path.read_bytes()
    if content.startswith((b"Iout", b"PK")):
        from roifile import ImagejRoi

        if content.startswith(b"Iout"):
            return {"rois": [ImagejRoi.frombytes(content)]}
        from zipfile import ZipFile

        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(".roi")]
            return {"rois": [ImagejRoi.frombytes(archive.read(name)) for name in names]}
    document = json.loads(content)
    if "shapes" not in document:
        document["by_image"] = defaultdict(list)
        document["by_name"] = defaultdict(list)
        for each in document["annotations"]:
            document["by_image"][each["image_id"]].append(each)
        for entry in document["images"]:
            document["by_name"][PureWindowsPath(entry["file_name"]).stem.lower()].append(entry)
    return document


def _check_size(height: int | None, width: int | None, shape: Shape) -> None:
    if height and width and (height, width) != shape:
        raise InputError(
            f"The image is {shape[1]} x {shape[0]} pixels but its outline was drawn on one of "
            f"{width} x {height}. Give the image that was annotated."
        )


def _labelme(drawn: dict[str, Any]) -> Annotation | None:
    kind = drawn.get("shape_type") or "polygon"
    points = np.array(drawn["points"], dtype=float)
    names = str(drawn.get("label", "")), str(drawn.get("group_id"))
    if kind == "mask":
        return Annotation(names, partial(_patch, drawn["mask"], *points[0].astype(int)))
    if kind == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        points = _ellipse(points[0] - radius, points[0] + radius)
    elif kind == "rectangle":
        points = _box(points.min(axis=0), points.max(axis=0))
    elif kind not in ("polygon", "oriented_rectangle"):
        return None
    return Annotation(names, partial(filled, [points]))


def _patch(encoded: str, left: int, top: int, shape: Shape) -> np.ndarray:
    patch = read_image(base64.b64decode(encoded)).grey()[max(-top, 0) :, max(-left, 0) :] > 0
    mask = np.zeros(shape, dtype=bool)
    place = mask[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    place[:] = patch[: place.shape[0], : place.shape[1]]
    return mask


def _coco_image(document: dict[str, Any], image: Path | None) -> dict[str, Any]:
    if image:
        entries = document["by_name"].get(image.stem.lower(), [])
    else:
        entries = document["images"]
    if image and len(entries) > 1:  # The folders and the suffix tell equal names apart.
        entries = [
            entry
            for entry in entries
            if f"/{image.as_posix()}".endswith("/" + PureWindowsPath(entry["file_name"]).as_posix())
        ]
    if len(entries) != 1:
        raise InputError(
            "Its COCO file does not list exactly one image of this name. Check file_name there."
        )
    return entries[0]


def _coco_mask(annotation: dict[str, Any], shape: Shape) -> np.ndarray:
    drawn = annotation.get("segmentation")
    if isinstance(drawn, dict):
        runs = drawn["counts"]
        if isinstance(runs, str):
            runs = _unpacked_runs(runs)
        if sum(runs) != shape[0] * shape[1]:
            raise ValueError("The runs do not cover the image.")
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F")
    corner, size = np.reshape(annotation.get("bbox") or [0] * 4, (2, 2))
    polygons = _coco_polygons(annotation) or [_box(corner, corner + size)]
    return _filled_from_corners(polygons, shape)


def _coco_polygons(annotation: dict[str, Any]) -> list:
    if isinstance(drawn := annotation.get("segmentation"), list):
        return drawn
    return []


def _filled_from_corners(polygons: Iterable, shape: Shape) -> np.ndarray:
    """For tools in which [0, 0] is the top left corner of the first pixel, not its centre."""
    return filled(polygons, shape, centre=0.5)


def _unpacked_runs(text: str) -> list[int]:
    """COCO writes each run in groups of five bits, as a difference from the run two before."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value = value | (code & 31) << shift
        shift = shift + 5
        if not code & 32:
            if code & 16:  # The sign bit.
                value -= 1 << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _imagej(rois: list[Any]) -> list[Annotation]:
    if len({(roi.position, roi.z_position, roi.t_position) for roi in rois}) > 1:
        raise InputError("Its ImageJ ROIs lie on several slices. Save those of this image alone.")
    areas = [
        (place, roi)
        for place, roi in enumerate(rois, 1)
        if roi.roitype.name in (*_IMAGEJ_POLYGONS, "TRACED", "RECT", "OVAL")
    ]
    drawn = [(place, roi) for place, roi in areas if roi.subtype.name not in ("TEXT", "IMAGE")]
    skipped = (Note.NO_AREA,) * (len(drawn) < len(areas))
    return [
        Annotation(
            (roi.name, str(place)),
            partial(_imagej_mask, roi),
            skipped + (Note.CORNERS,) * (roi.roitype.name in _IMAGEJ_POLYGONS),
        )
        for place, roi in drawn
    ]


def _imagej_mask(roi: Any, shape: Shape) -> np.ndarray:
    if roi.multi_coordinates is not None:
        parts = _path_polygons(roi.multi_coordinates.tolist())
    elif roi.roitype.name == "OVAL":
        parts = [_ellipse(np.array([roi.left, roi.top]), np.array([roi.right, roi.bottom]))]
    else:
        parts = [roi.coordinates()]
    # A part inside another is a hole.
    return np.logical_xor.reduce([_filled_from_corners([part], shape) for part in parts])


def _path_polygons(path: list[float]) -> list[np.ndarray]:
    """The closed parts of a Java path, whose steps each have a code and then their points."""
    from scipy.interpolate import BPoly  # Slow to import.

    parts: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        count = _POINTS_OF_STEP[int(path[at])]
        points = np.reshape(path[at + 1 : at + 1 + 2 * count], (count, 2))
        if path[at] == 0:
            parts.append([])
        if count > 1:
            controls = np.vstack([parts[-1][-1], points])[:, None]
            points = BPoly(controls, [0, 1])(np.linspace(0, 1, _POINTS_A_CURVE)[1:])
        parts[-1] += list(points)
        at += 1 + 2 * count
    return [np.array(part) for part in parts if len(part) > 2]


def _box(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array([low, [high[0], low[1]], high, [low[0], high[1]]])


def _ellipse(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return (low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
