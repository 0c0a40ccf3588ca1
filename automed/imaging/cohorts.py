"""Manifests of folders of images, and of the public cohorts as they are downloaded.

A folder has one sub-folder per class or, to predict, only images. The cohorts have a row for each
of these:

- BreaKHis breast pathology: an image. Everything is read from the file names, so the folders around
  them may be of any layout.
- CBIS-DDSM mammography: a lesion's crop.
- DDTI thyroid ultrasound: an outline.

References
----------
Spanhol et al., IEEE TBME 63(7), 2016 (BreaKHis).
Lee et al., Scientific Data 4:170177, 2017 (CBIS-DDSM).
Pedraza et al., Proc. SPIE 9287, 2015 (DDTI).
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePath
from xml.etree import ElementTree

import pandas as pd

from automed.errors import InputError
from automed.imaging.io.masks import is_two_toned
from automed.imaging.io.pixels import read_image
from automed.imaging.manifest import Manifest, left_out, numbered
from automed.tables.reading import read_table

_DOCUMENTS = {".csv", ".tsv", ".xls", ".xlsx", ".txt", ".md", ".json", ".xml", ".pdf", ".html"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "dicomdir", "__macosx"}
_NOT_CLASSES = {"train", "training", "test", "testing", "val", "validation", "images", "masks"}
_SUFFIX = re.compile(r"(\.nii\.gz|\.seg\.nrrd|\.[^./]+)$", re.IGNORECASE)
_MASK = re.compile(r"_mask(_\d+)?$", re.IGNORECASE)

_BREAKHIS_CLASSES = {"B": "benign", "M": "malignant"}
_SUBTYPES = {
    "A": "adenosis",
    "F": "fibroadenoma",
    "PT": "phyllodes tumour",
    "TA": "tubular adenoma",
    "DC": "ductal carcinoma",
    "LC": "lobular carcinoma",
    "MC": "mucinous carcinoma",
    "PC": "papillary carcinoma",
}
_NAME = re.compile(
    rf"SOB_(?P<class>[BM])_(?P<subtype>{'|'.join(_SUBTYPES)})[-_]"
    r"(?P<slide>(?P<patient>\d+-\d+)[A-Z]*)-(?P<magnification>40|100|200|400)-\d+"
)
_PATIENTS = (
    "Slides whose ids differ only in their letters (14-22549AB, 14-22549CD), or only in their "
    "subtype, count as one patient."
)

_CROP_PATH = "cropped image file path"
_CBIS_CLASSES = {"MALIGNANT": "malignant", "BENIGN": "benign", "BENIGN_WITHOUT_CALLBACK": "benign"}

_DDTI_CLASSES = dict.fromkeys(["2", "3"], "benign") | dict.fromkeys(
    ["4a", "4b", "4c", "5"], "suspicious"
)
_READINGS = ["age", "sex", "composition", "echogenicity", "margins", "calcifications", "tirads"]


def class_folders(root: Path) -> Manifest:
    files = visible_files(root)
    masks = {_bare(file): file for file in files if _MASK.search(_bare(file))}
    images = [f for f in files if f.suffix.lower() not in _DOCUMENTS and not _MASK.search(_bare(f))]
    classes = {image.parts[0] for image in images if len(image.parts) > 1}
    _check_classes(root, classes)
    if classes:
        images = [image for image in images if len(image.parts) > 1]
    if not images:
        raise InputError(f"{root} holds no images. Put them in one sub-folder for each class.")

    by_name = {path.lower(): file.as_posix() for path, file in masks.items()}
    table = numbered([{"image": image.as_posix()} for image in images])
    if masks:
        table["mask"] = [by_name.get(f"{_bare(i)}_mask".lower()) for i in images]
    used = set(table.to_numpy().ravel())
    unused = [file.as_posix() for file in files if file.as_posix() not in used]
    notes = left_out("files that are neither a class's image nor its mask", unused)
    if classes:
        table["class"] = [image.parts[0] for image in images]
    if nested := any(len(image.parts) > 2 for image in images):
        # Without the class in the name, a patient filed under two classes stays one group.
        table["folder"] = [i.parts[1] if len(i.parts) > 2 else i.as_posix() for i in images]
        notes += ("Each folder inside a class is taken as one patient.",)
    return Manifest(
        root.resolve().name,
        table,
        root,
        target="class" if classes else None,
        group="folder" if nested else None,
        id="image",
        notes=notes,
    )


def _bare(file: PurePath) -> str:
    """
    >>> _bare(Path("ill/a.1.nii.gz")), _bare(Path("a_mask.seg.nrrd"))
    ('ill/a.1', 'a_mask')
    """
    return _SUFFIX.sub("", file.as_posix())


def has_named_masks(files: Sequence[PurePath]) -> bool:
    """Whether some NAME_mask file lies beside its NAME, as in a folder of classes."""
    names = {_bare(file).lower() for file in files}
    return any(f"{name}_mask" in names for name in names)


def visible_files(root: Path) -> list[Path]:
    files = []
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if not _is_hidden(name)]
        place = Path(folder).relative_to(root)
        files += [place / name for name in names if not _is_hidden(name)]
    return sorted(files, key=Path.as_posix)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def _check_classes(root: Path, classes: set[str]) -> None:
    if wrong := sorted(name for name in classes if name.lower() in _NOT_CLASSES):
        raise InputError(
            f"The sub-folders of {root} would be the classes, but {wrong[0]!r} is not a diagnosis. "
            "Give the folder that holds one sub-folder for each class, or write a manifest."
        )


def slides(root: Path, magnification: str | None = None) -> Manifest:
    rows: dict[str, dict[str, str | None]] = {}
    others, repeats = [], []
    for path in sorted(root.rglob("*.[pP][nN][gG]")):
        name = path.stem.upper()
        found = _NAME.fullmatch(name)
        if found is None:
            if not name.startswith("."):
                others += [path.name]
        elif name in rows:
            repeats.append(path.name)
        elif magnification in (None, found["magnification"]):
            rows[name] = {"name": name, "image": path.relative_to(root).as_posix()}
            rows[name] |= found.groupdict()
            rows[name] |= {
                "class": _BREAKHIS_CLASSES[found["class"]],
                "subtype": _SUBTYPES[found["subtype"]],
            }
    if not rows:
        raise InputError(
            f"{root} holds no BreaKHis image{f' at {magnification}X' if magnification else ''}. "
            "Give --data the unpacked download, with files such as SOB_M_DC-14-2523-40-010.png."
        )
    notes = (
        _PATIENTS,
        *left_out("images that are not named as in BreaKHis", others),
        *left_out("second copies of an image", repeats),
    )
    title = "breakhis"
    if magnification:
        title = f"breakhis-{magnification}x"
    table = numbered([rows[name] for name in sorted(rows)])
    return Manifest(title, table, root, "class", "malignant", "patient", "name", None, notes)


at_40x, at_100x, at_200x, at_400x = (
    partial(slides, magnification=each) for each in ("40", "100", "200", "400")
)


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
    table["class"] = table["pathology"].map(_CBIS_CLASSES)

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


def nodules(root: Path) -> Manifest:
    images = {path.stem: path.relative_to(root).as_posix() for path in sorted(root.rglob("*.jpg"))}
    files = {path.stem: path for path in sorted(root.rglob("*.xml")) if path.stem.isdecimal()}
    rows: list[dict[str, str | None]] = []
    damaged = []
    ungraded = []
    unmarked = []
    for number in sorted(files, key=int):
        try:
            case = ElementTree.parse(files[number]).getroot()
        except ElementTree.ParseError:
            damaged.append(files[number].name)
            continue
        readings = {name: case.findtext(name, "").strip() or None for name in _READINGS}
        label = _DDTI_CLASSES.get(readings["tirads"] or "")
        if label is None:
            ungraded.append(number)
            continue
        for mark in case.findall("mark") or [ElementTree.Element("mark")]:
            name = f"{number}_{mark.findtext('image', '1').strip()}"
            outlines = _outlines(mark.findtext("svg", ""))
            if not outlines:
                unmarked.append(name)
            for count, outline in enumerate(outlines, 1):
                image = images.get(name, f"{name}.jpg")  # If absent, extraction lists the row.
                row = {"nodule": f"{name}_{count}", "case": number, "image": image, "mask": outline}
                rows.append({**row, **readings, "class": label})
    if not rows:
        raise InputError(
            f"{root} holds no graded DDTI case. Give --data the unpacked download, "
            "with files such as 10.xml and 10_1.jpg."
        )
    notes = (
        "The classes are radiologists' TI-RADS grades (2-3 against 4a-5), not pathology.",
        *left_out("cases whose file is damaged", damaged),
        *left_out("cases with no TI-RADS grade", ungraded),
        *left_out("images with no readable outline", unmarked),
    )
    return Manifest(
        "ddti", numbered(rows), root, "class", "suspicious", "case", "nodule", None, notes
    )


def _outlines(text: str) -> list[str]:
    try:
        shapes = [[[point["x"], point["y"]] for point in s["points"]] for s in json.loads(text)]
    except (ValueError, KeyError, TypeError):
        return []
    return [json.dumps(shape, separators=(",", ":")) for shape in shapes]
