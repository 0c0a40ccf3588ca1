"""What a report is made of. A plain string is a paragraph; all text is escaped when shown."""

from dataclasses import dataclass

import pandas as pd

from automed.reporting.drawing import Chart


@dataclass(frozen=True)
class Figure:
    """``name`` is that of its files."""

    name: str
    caption: str
    chart: Chart


@dataclass(frozen=True)
class Table:
    """The page shows the first ``shown`` rows, and the CSV file has them all."""

    name: str
    caption: str
    cells: pd.DataFrame
    shown: int | None = None
    narrow: bool = False


@dataclass(frozen=True)
class Callout:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Listing:
    lines: list[str]


Block = str | Figure | Table | Callout | Listing
