"""BreaKHis breast pathology (Spanhol et al., IEEE TBME 63(7), 2016): a row for each image.

Everything is read from the file names, so the folders around them may be of any layout.
"""

import re
from functools import partial
from pathlib import Path

from automed.errors import InputError
from automed.imaging.manifest import Manifest, left_out, numbered

_CLASSES = {"B": "benign", "M": "malignant"}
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


def slides(root: Path, magnification: str | None = None) -> Manifest:
    rows: dict[str, dict[str, str | None]] = {}
    others, repeats = [], []
    for path in sorted(root.rglob("*.[pP][nN][gG]")):
        name = path.stem.upper()
        found = _NAME.fullmatch(name)
        if found is None:
            others += [] if name.startswith(".") else [path.name]
        elif name in rows:
            repeats.append(path.name)
        elif magnification in (None, found["magnification"]):
            rows[name] = {"name": name, "image": path.relative_to(root).as_posix()}
            rows[name] |= found.groupdict()
            rows[name] |= {
                "class": _CLASSES[found["class"]],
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
    title = f"breakhis-{magnification}x" if magnification else "breakhis"
    table = numbered([rows[name] for name in sorted(rows)])
    return Manifest(title, table, root, "class", "malignant", "patient", "name", None, notes)


at_40x, at_100x, at_200x, at_400x = (
    partial(slides, magnification=each) for each in ("40", "100", "200", "400")
)
