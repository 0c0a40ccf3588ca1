"""DDTI thyroid ultrasound (Pedraza et al., Proc. SPIE 9287, 2015): a row for each outline."""

import json
from pathlib import Path
from xml.etree import ElementTree

from automed.errors import InputError
from automed.imaging.manifest import Manifest, left_out, numbered

_CLASSES = dict.fromkeys(["2", "3"], "benign") | dict.fromkeys(
    ["4a", "4b", "4c", "5"], "suspicious"
)
_READINGS = ["age", "sex", "composition", "echogenicity", "margins", "calcifications", "tirads"]


def nodules(root: Path) -> Manifest:
    images = {path.stem: path.relative_to(root).as_posix() for path in sorted(root.rglob("*.jpg"))}
    files = {path.stem: path for path in sorted(root.rglob("*.xml")) if path.stem.isdecimal()}
    rows: list[dict[str, str | None]] = []
    damaged, ungraded, unmarked = [], [], []
    for number in sorted(files, key=int):
        try:
            case = ElementTree.parse(files[number]).getroot()
        except ElementTree.ParseError:
            damaged.append(files[number].name)
            continue
        readings = {name: case.findtext(name, "").strip() or None for name in _READINGS}
        label = _CLASSES.get(readings["tirads"] or "")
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
