"""Who was studied: the checks of the data, the flow of rows, Table 1 and the sample size."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from automed.facts.cohort import CohortSize, TableOne
from automed.reporting.blocks import Block, Figure, Hint, Shown, Table
from automed.reporting.charts import FULL, Chart
from automed.results.record import Record
from automed.tables.names import counted, listing

_ROWS_SHOWN = 30

_CELLS = "Median [quartiles], or rows (% of those with a value)."
_SMD = "SMD is the absolute standardised difference of the means or shares"
_ACROSS = 4  # Cohorts in one row of the diagram.
_LINE, _GAP = 0.15, 0.3  # Inches.


def checks(record: Record) -> Iterator[Block]:
    audit = record.header.audit
    yield " ".join([*audit.row_decisions(), *_unmatched(record)])
    if record.header.learns_from_columns:
        rows = []
        if audit.used:  # Format 1 did not record them.
            rows.append(("Used", audit.used_text(most=len(audit.used)), audit.features))
        if audit.kept:
            rows.append(("Used because of --keep", ", ".join(audit.kept), len(audit.kept)))
        for reason, names in audit.left_out_by_reason().items():
            rows.append((f"Left out: {reason}", listing(names, _ROWS_SHOWN), len(names)))
        if rows:
            cells = pd.DataFrame(rows, columns=["Decision", "Columns", "Count"])
            yield Table(
                "columns",
                "A * stands for all columns that begin in that way.",
                cells,
                heading="The table's columns",
            )
        yield from audit.missing_cells(with_texts=False)
        yield from filter(None, [audit.strongest_line()])
    yield from audit.notes


def _unmatched(record: Record) -> Iterator[str]:
    """Counts only: the report names no patient."""
    audit = record.header.audit
    for file, ids in audit.unmatched_ids.items():
        yield f"Ids only in {file}, and so not joined: {len(ids):,}."
    if audit.missing_codes:
        yield f"Read as missing: {', '.join(audit.missing_codes)}."


def cohort(record: Record) -> Iterator[Block]:
    yield from _flow(record)
    yield from _table_one(record)
    if record.patients.sample_sizes:
        yield _sample_sizes(record)


def _flow(record: Record) -> Iterator[Block]:
    flow = record.patients.flow
    if not (flow.excluded or len(flow.cohorts) > 1 or record.complete):
        return
    side = [f"{reason}: {rows:,}" for reason, rows in flow.excluded.items()]
    if side:
        side.insert(0, f"Excluded: {counted(flow.read - flow.analysed, 'row')}")
    boxes = [_box(size, record.names.titles, len(flow.cohorts)) for size in flow.cohorts]
    caption = "The flow of rows. Exclusions made before the files were read are not shown."
    yield Figure("flow", caption, _diagram([f"Read: {counted(flow.read, 'row')}"], side, boxes))
    steps = [("Read", flow.read)]
    steps += [(f"Excluded: {reason}", rows) for reason, rows in flow.excluded.items()]
    steps += [(size.name, size.rows) for size in flow.cohorts]
    yield Table("flow", "", pd.DataFrame(steps, columns=["Step", "Rows"]), 0, heading="Flow")


def _box(size: CohortSize, titles: list[str], n_cohorts: int) -> list[str]:
    width = 96 // min(max(n_cohorts, 2), _ACROSS)
    texts = [size.name, f"{counted(size.rows, 'row')}, {counted(size.patients, 'patient')}"]
    for title, count in zip(titles, size.categories, strict=True):
        texts.append(f"{title} (n\xa0=\xa0{count:,})")
    return [part for text in texts for part in textwrap.wrap(text, width)]


def _diagram(top: list[str], side: list[str], cohorts: list[list[str]]) -> Chart:
    """Each box is a list of lines. Places are in inches, from the top left."""
    across = min(len(cohorts), _ACROSS)
    step = _height(max(cohorts, key=len)) + 2 * _GAP
    fork = _height(top) + (_height(side) + _GAP if side else _GAP)
    rows = [cohorts[at : at + across] for at in range(0, len(cohorts), across)]
    height = fork + len(rows) * step - _GAP + 0.1
    width = min(3.2, (FULL - 0.3) / across - 0.12)

    def draw(ax: Any) -> None:
        from matplotlib.patches import Rectangle

        def box(lines: list[str], x: float, y: float, wide: float, tall: float = 0) -> None:
            style: Any = {"fc": "#f3f7fa", "ec": "black", "lw": 0.7, "zorder": 2}
            ax.add_patch(Rectangle((x - wide / 2, y), wide, tall or _height(lines), **style))
            for at, line in enumerate(lines):
                weight = "bold"
                if at:
                    weight = "normal"
                ax.text(
                    x, y + (at + 1) * _LINE, line, ha="center", va="center", weight=weight, size=8
                )

        def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
            style = {"arrowstyle": "-|>", "color": "black", "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", end, start, arrowprops=style)

        middle = FULL / 2
        box(top, middle, 0, 2.4)
        ax.plot([middle] * 2, [0, fork + (len(rows) - 1) * step], "k", lw=0.7, zorder=1)
        if side:
            y = _height(top) + _GAP / 2
            box(side, middle + 1.95, y, 2.9)
            arrow((middle, y + _height(side) / 2), (middle + 0.5, y + _height(side) / 2))
        for number, row in enumerate(rows):
            y = fork + number * step
            places = np.arange(len(row)) - (len(row) - 1) / 2
            ax.plot(middle + places * (width + 0.12), [y] * len(row), "k", lw=0.7)
            for lines, x in zip(row, middle + places * (width + 0.12), strict=True):
                arrow((x, y), (x, y + _GAP))
                box(lines, x, y + _GAP, width, step - 2 * _GAP)
        ax.set(xlim=(0, FULL), ylim=(height, -0.05))
        ax.set_axis_off()

    return Chart(draw, FULL, height + 0.15)


def _height(lines: list[str]) -> float:
    return (len(lines) + 1) * _LINE


def _table_one(record: Record) -> Iterator[Block]:
    facts = record.patients
    hint = ""
    if facts.has_more_features:
        hint = " Only the leading features are shown."
    if table := facts.by_cohort:
        note = f"{_CELLS} {_SMD}, against the training cohort.{hint}"
        yield Table("cohorts", note, _characteristics(table), table.n_chosen, heading="The cohorts")
    table = facts.training_by_outcome
    if hint:
        hint += " They were picked on the training rows, which exaggerates their differences there."
    note = _CELLS + hint
    if table.compared:
        note = f"{_CELLS} {_SMD}.{hint}"
    heading = f"The training rows by {record.names.outcome}"
    yield Table(
        "cohort",
        note,
        _characteristics(table),
        table.n_chosen,
        heading=heading,
        minor=facts.by_cohort is not None,
    )
    if facts.has_more_features:
        yield Hint("--describe chooses the columns of this table.")
    if table := facts.test_by_outcome:
        heading = f"The test rows by {record.names.outcome}"
        yield Table("test-cohort", note, _characteristics(table), 0, heading=heading)


def _characteristics(table: TableOne) -> pd.DataFrame:
    rows = []
    for line in table.lines:
        differences: list[object] = [""] * len(table.compared)
        for at, size in enumerate(line.differences):
            if size is None:
                differences[at] = None
            else:
                differences[at] = Shown(size, f"{size:.2f}")
        rows.append([line.name, *line.cells, *differences])
    return pd.DataFrame(rows, columns=["Characteristic", *table.groups, *table.compared])


def _sample_sizes(record: Record) -> Table:
    rows = []
    for size in record.patients.sample_sizes:
        each = size.events / size.parameters
        rows.append(
            {
                "Model": size.model,
                "Parameters": size.parameters,
                "Events": size.events,
                "Events per parameter": Shown(each, f"{each:.3g}"),
                "Patients": size.patients,
            }
            | {f"Needed at R² {nagelkerke:g}": needed for nagelkerke, needed in size.needed.items()}
        )
    caption = (
        f"Events are patients {record.outcome.counted_events}. The "
        "patients needed follow Riley et al. (2020), for an unpenalised regression with that "
        "Nagelkerke R²: 0.15 is their value when nothing is known, and 0.5 is for strong "
        "predictors. Features that were tried count, even if they were not kept. A smaller study "
        "gives a less stable model; the intervals show how precise its estimate is."
    )
    return Table("sample-size", caption, pd.DataFrame(rows), heading="Sample size", minor=True)
