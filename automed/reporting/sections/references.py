"""The list of the works that a report cites."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from automed.reporting.blocks import Block, Figure, Table

_FILE = Path(__file__).parents[1] / "references.yaml"


def references(sections: Iterable[list[Block]]) -> Iterator[str]:
    """A work is cited as "(Cox, 1972)" or as "Cox (1972)"."""
    texts = []
    for block in (block for blocks in sections for block in blocks):
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block, Figure | Table):
            texts.append(block.caption)
    cited = " ".join(texts).replace(" (", ", ")
    works = yaml.safe_load(_FILE.read_bytes())
    yield from sorted(reference for key, reference in works.items() if key in cited)
