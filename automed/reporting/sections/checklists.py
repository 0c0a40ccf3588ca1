"""TRIPOD+AI, CLEAR and METRICS: what this report answers, and what is left for the author."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from automed.reporting.blocks import Block, Figure, Table
from automed.results.record import Record

_FILE = Path(__file__).parents[1] / "checklists.yaml"
_TEXTURE = re.compile("glcm|glrlm|glszm|ngtdm|firstorder", re.IGNORECASE)


def checklists(record: Record, sections: dict[str, list[Block]]) -> Iterator[Table]:
    """``sections`` has the rest of the report, by title."""
    places = _places(record, sections)
    facts = _facts(record)
    for name, checklist in yaml.safe_load(_FILE.read_bytes()).items():
        if checklist.get("needs", "any") not in facts:
            continue
        rows = []
        for number, (topic, sources, rest) in checklist["items"].items():
            wanted = (source.partition(" if ") for source in sources)
            found = [
                places[key] for key, _, fact in wanted if key in places and (fact or "any") in facts
            ]
            where = ", ".join(dict.fromkeys(found))
            if not found:
                rows.append([str(number), topic, "Author", "", ""])
            elif rest:
                rows.append([str(number), topic, "Both", where, rest])
            else:
                rows.append([str(number), topic, "Report", where, ""])
        cells = pd.DataFrame(rows, columns=["Item", "Topic", "From", "In this report", "You add"])
        note = f"Numbered as in {checklist['source']}. Topics are abridged: check the original."
        yield Table(f"checklist-{name}", note, cells, heading=checklist["title"])


def _places(record: Record, sections: dict[str, list[Block]]) -> dict[str, str]:
    """The section that holds each section, figure and table that was written, and the files."""
    places = {title: title for title, blocks in sections.items() if blocks}
    for title, blocks in sections.items():
        places |= {each.name: title for each in blocks if isinstance(each, Figure | Table)}
    files = ("model.pkl", "config.yaml")
    return places | {name: name for name in files if (record.path / name).is_file()}


def _facts(record: Record) -> set[str]:
    stored = record.header.extractor
    features = record.details.features
    facts = {
        "any": True,
        "search": record.header.command == "search",
        "images": stored,
        "ibsi": any(name.startswith("radiomics") for name in record.details.image_sets),
        "radiomics": stored or (features and any(map(_TEXTURE.search, features.leading))),
        "sites": len(record.summary.sites) > 1,
        "views": record.header.settings.view,
    }
    return {name for name, holds in facts.items() if holds}
