"""``report.html``: one file that needs no network and holds no patient's id."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from automed.files import write_bytes, write_csv
from automed.reporting.blocks import Block, Figure, Table, as_numbers
from automed.reporting.charts import HALF
from automed.reporting.findings import DISCLAIMER
from automed.reporting.sections import (
    cohort,
    comparisons,
    features,
    method_comparison,
    methods,
    performance,
    signature,
    training,
    verdict,
)
from automed.reporting.sections.checklists import checklists
from automed.reporting.sections.features import search
from automed.results.record import REPORT, Record

Section = Callable[[Record], Iterator[Block]]

# In the report's order. A section that has nothing to show is left out.
SECTIONS: dict[str, Section] = {
    "Verdict": verdict.verdict,
    "Reproduction of the paper": verdict.reproduction,
    "The signature": signature.signature,
    "Performance": performance.held_out,
    "External test": performance.external_test,
    "External cohorts": performance.external_cohorts,
    "Permutation test": comparisons.permutations,
    "Subgroups": comparisons.subgroups,
    "Comparisons": comparisons.other_models,
    "Which method is best": method_comparison.which_method,
    "The model of each view": signature.view_models,
    "Training": training.learning_curves,
    "What matters in the data": features.features,
    "Reproducibility of the features": features.reproducibility,
    "Harmonisation": features.harmonisation,
    "The augmentation policy": training.policy,
    "The course of the search": search,
    "Checks of the data": cohort.checks,
    "Cohort": cohort.cohort,
    "Methods": methods.methods,
}
_FOR_A_MANUSCRIPT = (
    "For a manuscript, automed report FOLDER saves each figure as SVG and 300 dpi PNG, and each "
    "table as CSV, and adds SHAP values and the reporting checklists."
)
_IN_A_NOTEBOOK = ("Verdict", "The signature", "Performance")
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def written_sections(record: Record) -> dict[str, list[Block]]:
    sections = {title: list(section(record)) for title, section in SECTIONS.items()}
    if record.complete:
        sections["Reporting checklists"] = list(checklists(record, sections))
    return {title: blocks for title, blocks in sections.items() if blocks}


def write_report(record: Record) -> list[Block]:
    """Write the page, and return its blocks."""
    sections = written_sections(record)
    summary = record.summary
    size = f"{summary.rows:,} rows, {summary.features:,} features"
    if summary.command == "finetune":
        size = f"{summary.rows:,} images"
    started = record.header.started
    about = f"{summary.groups:,} patients, {size}; {summary.validation}; {started:%Y-%m-%d}."
    write_page(record.path / REPORT, summary.dataset, about, sections, _FOR_A_MANUSCRIPT)
    return [block for blocks in sections.values() for block in blocks]


def write_page(
    path: Path, title: str, about: str, sections: dict[str, list[Block]], footer: str
) -> None:
    page = TEMPLATES.get_template("report.html").render(
        title=title, about=f"{about} {DISCLAIMER}", sections=sections, footer=footer, half=HALF
    )
    write_bytes(path, page.encode("utf-8"))


def write_blocks(blocks: Iterable[Block], figures: Path, tables: Path) -> list[str]:
    """Save figures and tables in these folders. Return the PNGs that lack a font."""
    lacking = []
    for block in blocks:
        if isinstance(block, Table):
            write_csv(tables / f"{block.name}.csv", as_numbers(block.cells))
        elif isinstance(block, Figure):
            path = figures / f"{block.name}.png"
            write_bytes(path.with_suffix(".svg"), block.chart.svg.encode("utf-8"))
            try:
                write_bytes(path, block.chart.render("png"))
            except UserWarning:
                write_bytes(path, block.chart.render("png", missing_glyphs="ignore"))
                lacking.append(path.name)
    return lacking


def notebook_summary(record: Record) -> str:
    """The verdict and the estimates, as a piece of HTML."""
    every = (block for title in _IN_A_NOTEBOOK for block in SECTIONS[title](record))
    blocks: list[Block] = [block for block in every if not isinstance(block, Figure)]
    blocks += [f"The report is {record.path / REPORT}.", DISCLAIMER]
    return TEMPLATES.get_template("blocks.html").render(blocks=blocks)
