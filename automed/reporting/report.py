"""``report.html``: one file that needs no network and holds no patient's id."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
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
    performance,
    ratios,
    signature,
    training,
    verdict,
)
from automed.reporting.sections.checklists import checklists
from automed.reporting.sections.methods import methods
from automed.reporting.sections.references import references
from automed.reporting.sections.results import results
from automed.results.record import REPORT, Record

Section = Callable[[Record], Iterator[Block]]
Sections = dict[str, list[Block]]

# In the report's order. A section that has nothing to show is left out.
FRONT: dict[str, Section] = {
    "Verdict": verdict.verdict,
    "Reproduction of the paper": verdict.reproduction,
}
MAIN: dict[str, Section] = {
    "Cohort": cohort.cohort,
    "Clinical predictors": ratios.clinical_ratios,
    "The signature": signature.signature,
    "Performance": performance.held_out,
    "External test": performance.external_test,
    "External cohorts": performance.external_cohorts,
    "Comparisons": comparisons.other_models,
    "Subgroups": comparisons.subgroups,
}
SUPPLEMENT: dict[str, Section] = {
    "All estimates": verdict.overview,
    "Each external cohort": performance.each_cohort,
    "Permutation test": comparisons.permutations,
    "Which method is best": method_comparison.which_method,
    "The model of each view": signature.view_models,
    "Training": training.learning_curves,
    "What matters in the data": features.features,
    "Reproducibility of the features": features.reproducibility,
    "Harmonisation": features.harmonisation,
    "The augmentation policy": training.policy,
    "The course of the search": features.search,
    "Checks of the data": cohort.checks,
}
_FOR_A_MANUSCRIPT = (
    "automed report FOLDER writes manuscript.docx, saves each figure as SVG and 300 dpi PNG and "
    "each table as CSV, and adds SHAP values and the reporting checklists."
)
_IN_A_NOTEBOOK = (verdict.verdict, signature.signature, performance.held_out)
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Document:
    """What the page and the manuscript both show. Each part has its sections by title."""

    title: str
    about: str
    front: Sections
    main: Sections
    supplement: Sections

    @property
    def sections(self) -> Sections:
        every = self.front | self.main | self.supplement
        return {title: blocks for title, blocks in every.items() if blocks}

    @property
    def blocks(self) -> list[Block]:
        return [block for blocks in self.sections.values() for block in blocks]


def document_of(record: Record) -> Document:
    front, shown, supplement = (
        {title: list(section(record)) for title, section in part.items()}
        for part in (FRONT, MAIN, SUPPLEMENT)
    )
    minor = [block for blocks in shown.values() for block in blocks if _is_minor(block)]
    shown = {title: [b for b in blocks if not _is_minor(b)] for title, blocks in shown.items()}
    shown = _numbered(shown, "")
    supplement = _numbered({"Further results": minor} | supplement, "S")
    labels: dict[str, list[str]] = {}
    for blocks in (shown | supplement).values():
        for block in blocks:
            if isinstance(block, Figure | Table) and block.label:
                labels.setdefault(block.name, []).append(block.label)
    main = {"Methods": list(methods(record)), "Results": list(results(record, labels))} | shown
    main["References"] = list(references((main | supplement).values()))
    if record.complete:
        supplement["Reporting checklists"] = list(checklists(record, front | main | supplement))

    summary = record.summary
    size = f"{summary.rows:,} rows, {summary.features:,} features"
    if summary.command == "finetune":
        size = f"{summary.rows:,} images"
    started = record.header.started
    about = f"{summary.groups:,} patients, {size}; {summary.validation}; {started:%Y-%m-%d}."
    return Document(summary.dataset, about, front, main, supplement)


def _is_minor(block: Block) -> bool:
    return isinstance(block, Figure | Table) and block.minor


def _numbered(sections: Sections, prefix: str) -> Sections:
    """A table that is only a file gets no number."""
    counts: Counter[str] = Counter()

    def with_label(block: Block) -> Block:
        if isinstance(block, Figure) or (isinstance(block, Table) and block.shown != 0):
            kind = type(block).__name__
            counts[kind] += 1
            return replace(block, label=f"{kind} {prefix}{counts[kind]}")
        return block

    return {title: list(map(with_label, blocks)) for title, blocks in sections.items()}


def write_report(record: Record) -> Document:
    document = document_of(record)
    write_page(record.path / REPORT, document, _FOR_A_MANUSCRIPT)
    return document


def write_page(path: Path, document: Document, footer: str) -> None:
    page = TEMPLATES.get_template("report.html").render(
        title=document.title,
        about=f"{document.about} {DISCLAIMER}",
        sections=document.sections,
        supplement=next((title for title, blocks in document.supplement.items() if blocks), None),
        footer=footer,
        half=HALF,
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
            picture, has_fonts = block.chart.png
            write_bytes(path, picture)
            if not has_fonts:
                lacking.append(path.name)
    return lacking


def notebook_summary(record: Record) -> str:
    """The verdict and the estimates, as a piece of HTML."""
    every = (block for section in _IN_A_NOTEBOOK for block in section(record))
    blocks: list[Block] = [block for block in every if not isinstance(block, Figure)]
    blocks += [f"The report is {record.path / REPORT}.", DISCLAIMER]
    return TEMPLATES.get_template("blocks.html").render(blocks=blocks)
