"""CBIS-DDSM (Lee et al., Scientific Data 4:170177, 2017): a row for each lesion's crop."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from automed.errors import InputError
from automed.imaging.io.mask_images import is_two_toned
from automed.imaging.io.pixels import read_image
from automed.imaging.manifest import Manifest, left_out
from automed.tables.reading import read_table

_CROP_PATH = "cropped image file path"
_CLASSES = {"MALIGNANT": "malignant", "BENIGN": "benign", "BENIGN_WITHOUT_CALLBACK": "benign"}


def calcifications(root: Path) -> Manifest:
    return _lesions("cbis-ddsm", "calc", root)


def masses(root: Path) -> Manifest:
    return _lesions("cbis-ddsm-mass", "mass", root)


def _lesions(name: str, kind: str, root: Path) -> Manifest:
    files = sorted(path for path in root.rglob("*.*") if not path.name.startswith("."))
    table = pd.concat([_descriptions(root, files, kind, split) for split in ("train", "test")])
    table.index = pd.RangeIndex(1, len(table) + 1)

    # The tables' paths do not exist in a download, but their first and third parts name folders:
    # the lesion's in NBIA's layout, and the series' in Kaggle's.
    folders = _images_by_folder(root, files)
    parts = table[_CROP_PATH].str.strip().str.split("/")
    crops = [_crop(folders[path[0]] | folders[path[2]]) for path in parts]
    table = table.drop(columns=[column for column in table if column.endswith("file path")])
    table.insert(0, "lesion", [path[0] for path in parts])
    table.insert(1, "image", [crop and crop.relative_to(root).as_posix() for crop in crops])
    table["class"] = table["pathology"].map(_CLASSES)

    absent = table["image"].isna()
    if absent.all():
        raise InputError(
            f"{root} holds the CBIS-DDSM tables but none of the {len(table)} crops. Download the "
            "'ROI and Cropped Images' collections into the same folder."
        )
    notes = left_out("lesions whose crop is not in the download", list(table["lesion"][absent]))
    table = table[~absent]
    test = table["split"] == "test"
    return Manifest(name, table, root, "class", "malignant", "patient_id", "lesion", test, notes)


def _descriptions(root: Path, files: list[Path], kind: str, split: str) -> pd.DataFrame:
    name = f"{kind}_case_description_{split}_set.csv"
    path = next((file for file in files if file.name == name), None)
    if path is None:
        raise InputError(
            f"{name} is not under {root}. It is a separate download on the CBIS-DDSM page: "
            "put it in that folder."
        )
    table = read_table(path, None)
    if not {_CROP_PATH, "pathology", "patient_id"} <= set(table.dropna(axis="columns").columns):
        raise InputError(f"{path} is not the published table. Download it again.")
    return table.assign(split=split)


def _images_by_folder(root: Path, files: list[Path]) -> dict[str, set[Path]]:
    folders = defaultdict(set)
    for file in files:
        if file.suffix in (".dcm", ".jpg"):
            for folder in file.relative_to(root).parent.parts:
                folders[folder].add(file)
    return folders


def _crop(files: set[Path]) -> Path | None:
    """Names do not say which is the mask, so the pixels decide. It reads small files first."""
    unreadable = None
    for file in sorted(files, key=lambda path: (path.stat().st_size, path)):
        try:
            if not is_two_toned(read_image(file).pixels):
                return file
        except InputError:
            unreadable = unreadable or file  # Extraction then lists the row with its cause.
    return unreadable
