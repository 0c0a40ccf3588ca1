"""From a manifest's cells to the inputs that feature sets load."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import IN_PIXELS, ImageInput
from automed.imaging.io.region_names import ALTERNATIVES, separate_regions
from automed.imaging.manifest import SERIES_MARK, Manifest
from automed.tables.names import counted, match_names

_REGION_COLUMNS = ("label", "region", "roi")
_MASKS_SAMPLED = 50


@dataclass(frozen=True)
class ManifestRow:
    """A manifest row, checked only when it is read, so that a bad row fails alone."""

    number: int
    file: str
    cells: dict[str, str]  # By column name, for the columns that the extractor reads.
    folders: dict[str, Path]
    extractor: Extractor
    ring: float = 0

    def parts(self) -> list["ManifestRow"]:
        """A row for each of its extractor's parts."""
        return [
            replace(
                self,
                file=self.cells[part.extractor.image],
                extractor=part.extractor,
                ring=part.ring,
            )
            for part in self.extractor.parts()
        ]

    def image_input(self) -> ImageInput:
        settings = self.extractor
        if not settings.is_single:
            raise InputError("This command takes one image a row, and one region of it.")
        image = self._path(settings.image)
        mask: Path | str | None = None
        if settings.mask:
            cell = self._cell(settings.mask)
            if cell.startswith("[") and cell.endswith("]"):
                mask = cell
            else:
                mask = self._path(settings.mask)
        spacing = None
        if settings.spacing:
            spacing = self._length(settings.spacing)
        if settings.in_pixels:
            spacing = IN_PIXELS
        region = settings.region
        if settings.region_column:
            region = self._cell(settings.region_column)
        region = region and region.removesuffix(".0")  # As a spreadsheet may write a label.
        return ImageInput(
            *(image, mask, spacing, settings.up, settings.front, region),
            default_region=settings.default_region,
            series=self.cells[settings.image].partition(SERIES_MARK)[2] or None,
            ring=self.ring,
            perturbation=settings.perturbation,
            window=settings.window,
        )

    def _cell(self, column: str) -> str:
        if not self.cells[column]:
            raise InputError(f"Its cell in column {column!r} is empty. Fill it, or remove the row.")
        return self.cells[column]

    def _path(self, column: str) -> Path:
        path = _joined(self.folders[column], self._cell(column))
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Paths start from the manifest's folder, or from --data."
            )
        return path

    def _length(self, column: str) -> float:
        cell = self._cell(column)
        length = float(pd.to_numeric(cell.replace(",", "."), errors="coerce"))
        if not 0 < length < math.inf:
            raise InputError(f"{cell!r} in column {column!r} is not a pixel size. Give a number.")
        return length


def settled(extractor: Extractor, manifest: Manifest) -> Extractor:
    """The extractor with its columns matched to the manifest, in the form that a model stores."""

    def column(name: str) -> str:
        return match_names([name], manifest.table.columns).get(name, "")

    is_listed = extractor.image == "image" and not column("image")
    if is_listed and (found := _file_columns(manifest, "image")):
        extractor = replace(extractor, image=",".join(found))
    if extractor.mask is None:
        found = _file_columns(manifest, "mask")
        extractor = replace(extractor, mask=column("mask") or ",".join(found))
    images, masks = (
        _columns(manifest, each, getattr(extractor, each)) for each in ("image", "mask")
    )
    extractor = replace(
        extractor,
        image=",".join(images),
        mask=",".join(masks),
        spacing=next(iter(_columns(manifest, "spacing", extractor.spacing)), None),
        sequences=_sequences(extractor, images, is_listed),
    )
    extractor = _with_regions(extractor, manifest, images, masks)
    picking = [c for c in map(column, _REGION_COLUMNS) if _picks_regions(c, manifest, extractor)]
    region, chosen = extractor.region, extractor.region_column
    if chosen is None:  # A column of labels comes before the one of a parameter file.
        chosen = next(iter(picking), "")
        if chosen:
            region = None
    elif region:
        chosen = column(region)
        if chosen:
            region = None
    elif chosen:
        (chosen,) = _columns(manifest, "region", chosen)
    if (region or chosen) and not masks:
        raise InputError(f"--region picks a part of a mask, and {manifest.name} has no masks.")
    if extractor.rings and not masks:
        raise InputError(f"--ring lies around a mask, and {manifest.name} has no masks.")
    return replace(extractor, region=region, region_column=chosen)


def _file_columns(manifest: Manifest, kind: str) -> list[str]:
    """Those named like image_T1 that hold files, as ``automed manifest`` writes them."""
    named = (name for name in manifest.table if name.lower().startswith(f"{kind}_"))
    return [name for name in named if _holds_any(manifest.root, manifest.table[name].dropna())]


def _with_regions(
    extractor: Extractor, manifest: Manifest, images: list[str], masks: list[str]
) -> Extractor:
    """Several masks that are not one for each image are regions. So are several of one mask's."""
    is_new = extractor.volumes is None and not extractor.regions
    labels = [extractor.region or ""]
    if "," in labels[0] and masks and not match_names(labels, manifest.table.columns):
        if extractor.regions:
            labels = labels[0].split(",")
        elif is_new:
            labels = separate_regions(labels[0], _held_names(manifest, masks[0]))
        else:
            labels = [labels[0].replace(",", ALTERNATIVES)]
    names = []
    if len(masks) > 1 and not _are_one_for_each(images, masks):
        names = [re.sub(r"(?i)^mask_", "", mask) for mask in masks]
        labels = [ALTERNATIVES.join(labels)]
    elif len(labels) > 1:
        names = [re.sub(r"^(?=\d)", "label", each.partition(ALTERNATIVES)[0]) for each in labels]
    # With no _ in a name, the pattern of one region's columns fits no other's.
    names = [re.sub(r"[\W_]", "", name) for name in names]
    if len({name.casefold() for name in names if name}) < len(names):
        raise InputError("Give --mask and --region each region once, under a name of its own.")
    if not is_new and len(names) != len(extractor.regions):
        raise InputError(
            f"The model measures {counted(len(extractor.regions) or 1, 'region')} a row. Give "
            "--mask or --region that many, in the order of its training."
        )
    return replace(
        extractor, region=",".join(labels) or None, regions=extractor.regions or tuple(names)
    )


def _are_one_for_each(images: list[str], masks: list[str]) -> bool:
    if all(name.startswith(("image_", "mask_")) for name in (*images, *masks)):
        return [name.removeprefix("image") for name in images] == [
            name.removeprefix("mask") for name in masks
        ]
    return len(images) == len(masks)


def _held_names(manifest: Manifest, column: str) -> Iterator[list[str]]:
    """The names of the regions in some of the masks. A file that cannot be read fails later."""
    from automed.imaging.io.annotations import annotation_names
    from automed.imaging.io.segmentations import region_names

    cells = manifest.table[column].dropna().str.strip()
    folder = _folder_of(cells, manifest.root)
    for cell in cells[:: len(cells) // _MASKS_SAMPLED + 1]:
        with suppress(InputError), row_faults():
            yield annotation_names(_joined(folder, cell)) or region_names(_joined(folder, cell))


def _columns(manifest: Manifest, option: str, given: str | None) -> list[str]:
    """The columns that an option names, as the manifest spells them."""
    if not given:
        return []
    known = manifest.table.columns
    is_list = option in ("image", "mask") and not match_names([given], known)
    if is_list:
        names = [name.strip() for name in given.split(",")]
    else:
        names = [given]
    found = match_names(names, known)
    for name in (name for name in names if name not in found):
        if option == "mask" and manifest.id == "image":
            raise InputError(f"{manifest.name} has no masks. Save NAME_mask.png beside NAME.png.")
        raise InputError(
            f"{manifest.name} has no {option} column {name!r}. Add it, or name another with "
            f"--{option}. Its columns are {', '.join(known[:25])}."
        )
    return [found[name] for name in names]


def _sequences(extractor: Extractor, images: list[str], is_listed: bool) -> tuple[str, ...]:
    """Features keep the names of the columns that a model was trained with."""
    known = extractor.sequences or extractor.volumes is not None
    if known and len(images) != (wanted := len(extractor.sequences) or 1):
        raise InputError(
            f"The model takes {counted(wanted, 'image')} a row. Give --image that many "
            "columns, in the order of its training."
        )
    if len(set(images)) < len(images):
        raise InputError("Give --image each column once. For several regions, list them in --mask.")
    if known or len(images) == 1:
        return extractor.sequences
    return tuple(name[len("image_") * is_listed :] for name in images)


def _picks_regions(column: str, manifest: Manifest, extractor: Extractor) -> bool:
    """A column called "label" may be the diagnosis, which must never choose what is measured.

    It picks regions if it tells apart rows with the same files, or holds one label throughout.
    """
    if not column or not extractor.mask or column in (*extractor.images, *extractor.masks):
        return False
    table = manifest.table
    values = table[column].dropna().astype("str").str.strip()
    if values.nunique() == 1:
        return values.iloc[0].isdecimal() and int(values.iloc[0]) > 0
    files = [table[extractor.images[0]], table[extractor.masks[0]]]
    return bool((values.groupby(files).nunique() > 1).any())


def manifest_rows(manifest: Manifest, extractor: Extractor) -> list[ManifestRow]:
    extractor = settled(extractor, manifest)
    if manifest.table.empty:
        raise InputError(f"{manifest.name} has no rows. List one image on each row.")
    paths = [*extractor.images, *extractor.masks]
    columns = {column for column in (*paths, extractor.spacing, extractor.region_column) if column}
    table = manifest.table[list(columns)].astype("str").fillna("").map(str.strip)
    folders = {column: _folder_of(table[column], manifest.root.resolve()) for column in paths}
    return [
        ManifestRow(number, cells[extractor.images[0]], cells, folders, extractor)
        for number, cells in zip(table.index, table.to_dict("records"), strict=True)
    ]


@contextmanager
def row_faults() -> Iterator[None]:
    """Turn any failure in one row into an ``InputError``, so that it cannot stop the others."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"It cannot be read ({error.strerror}). Check the file.") from None
    except MemoryError:
        raise InputError("There is too little memory for it. Use fewer --jobs.") from None
    except Exception as error:  # Only its type: a library's message may quote a DICOM header.
        raise InputError(f"It could not be measured ({type(error).__name__}). Check it.") from None


def _joined(folder: Path, cell: str) -> Path:
    """A manifest written on Windows works everywhere."""
    return folder / cell.partition(SERIES_MARK)[0].replace("\\", "/")


def finds_images(manifest: Manifest, extractor: Extractor) -> bool:
    cells = manifest.table[settled(extractor, manifest).images[0]].dropna().str.strip()
    return _holds_any(_folder_of(cells, manifest.root), cells)


def _folder_of(cells: pd.Series, root: Path) -> Path:
    """Downloads often list bare names, and keep the files in one sub-folder beside the list."""
    if _holds_any(root, cells):
        return root
    candidates = [folder for folder in root.iterdir() if _holds_any(folder, cells)]
    if len(candidates) == 1:
        return candidates[0]
    return root


def _holds_any(folder: Path, cells: pd.Series) -> bool:
    # Unlike Path.exists, this accepts any cell, such as a long polygon.
    names = islice(filter(None, cells), 50)
    return any(os.path.exists(_joined(folder, name)) for name in names)  # noqa: PTH110
