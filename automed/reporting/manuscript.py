"""``manuscript.docx``: the report's blocks as a Word document."""

import io
import re
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.section import WD_SECTION
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Mm, Pt, RGBColor

from automed.reporting.blocks import (
    LETTERS_ACROSS,
    Block,
    Callout,
    Figure,
    Heading,
    Listing,
    Panel,
    Table,
)
from automed.reporting.findings import DISCLAIMER
from automed.reporting.report import Document, Sections

_TEXT_WIDTH, _MOST_HEIGHT = 6.7, 8.0  # Inches, on A4.
_MOST_LETTERS_OF_WORDS = 50
_MOST_ROWS_ON_ONE_PAGE = 30
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_docx(document: Document) -> bytes:
    word = _blank()
    word.add_paragraph(_clean(document.title), "Title")
    word.add_paragraph(_clean(f"{document.about} {DISCLAIMER}"), "Note")
    _add_sections(word, document.front)
    _add_sections(word, document.main)
    word.add_section(WD_SECTION.NEW_PAGE)
    word.add_paragraph("Supplement", "Title")
    _add_sections(word, document.supplement)
    word.save(file := io.BytesIO())
    return file.getvalue()


def _blank() -> Any:
    word: Any = docx.Document()
    properties = word.core_properties
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    page.footer.paragraphs[0]._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))

    styles = word.styles
    styles["Normal"].font.name = "Times New Roman"
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        styles[name].font.color.rgb = RGBColor(0, 0, 0)
    styles["Caption"].font.bold = False
    for name, font, size, after in (
        ("Note", "Times New Roman", 9, 10),
        ("Cell", "Arial", 7, 1),
        ("Formula", "Courier New", 8, 8),
    ):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name = font
        style.font.size = Pt(size)
        style.paragraph_format.space_before = Pt(2)
        style.paragraph_format.space_after = Pt(after)
        style.paragraph_format.line_spacing = 1
    cell = styles["Cell"].paragraph_format
    cell.left_indent = cell.right_indent = Pt(-4)  # Into the cell's wide margins.
    return word


def _add_sections(word: Any, sections: Sections) -> None:
    for title, blocks in sections.items():
        if blocks:
            word.add_heading(title, 1)
        for block in blocks:
            _add_block(word, block)


def _add_block(word: Any, block: Block) -> None:
    """A hint, and a table that is only a file, are left out."""
    if isinstance(block, str):
        word.add_paragraph(_clean(block))
    elif isinstance(block, Heading):
        word.add_heading(block.title, 2)
    elif isinstance(block, Callout):
        word.add_paragraph().add_run(_clean(block.text), "Strong")
    elif isinstance(block, Listing):
        word.add_paragraph(_clean("\n".join(block.lines)), "Formula")
    elif isinstance(block, Figure):
        _add_figure(word, block)
    elif isinstance(block, Table) and block.shown != 0:
        _add_table(word, block)


def _add_figure(word: Any, figure: Figure) -> None:
    chart = figure.chart
    width = min(chart.width, _TEXT_WIDTH, chart.width * _MOST_HEIGHT / chart.height)
    paragraph = word.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    paragraph.add_run().add_picture(io.BytesIO(chart.png[0]), Inches(width))
    _add_caption(word, figure.label, figure.caption)


def _add_caption(word: Any, label: str, text: str) -> Any:
    caption = word.add_paragraph(style="Caption")
    caption.paragraph_format.keep_together = True
    if label:
        caption.add_run(f"{label}. ", "Strong")
    caption.add_run(_clean(text))
    return caption


def _add_table(word: Any, table: Table) -> None:
    if table.heading:
        _add_caption(word, table.label, table.heading).paragraph_format.keep_with_next = True
    for number, panel in enumerate(table.panels()):
        if number:
            word.add_paragraph(style="Cell")  # Word joins two tables that touch.
        _add_panel(word, panel)
    word.add_paragraph(_clean(table.caption), "Note")


def _add_panel(word: Any, panel: Panel) -> None:
    """With rules above and below, as journals set a table."""
    lines = [panel.names, *([cell.text for cell in row] for row in panel.rows)]
    grid = word.add_table(len(lines), len(panel.names))
    grid.autofit = False
    widths = _column_widths(panel)
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    style = word.styles["Cell"].style_id
    for number, (row, texts) in enumerate(zip(grid.rows, lines, strict=True)):
        settings = row._tr.get_or_add_trPr()
        settings.append(OxmlElement("w:cantSplit"))
        rules = []
        if number == 0:
            settings.append(OxmlElement("w:tblHeader"))
            rules = ["top", "bottom"]
        elif number == len(lines) - 1:
            rules = ["bottom"]
        for cell, text, width in zip(row.cells, texts, widths, strict=True):
            cell.width = width
            _add_rules(cell, rules)
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # Finding a style by its name is slow, in each cell.
            paragraph.paragraph_format.keep_with_next = len(lines) <= _MOST_ROWS_ON_ONE_PAGE
            paragraph.add_run(_clean(text)).bold = number == 0


def _column_widths(panel: Panel) -> list[Inches]:
    """Each column gets what it needs. Most of any spare room goes to those whose words wrap."""
    longest = [
        min(max([len(name), *(len(row[at].text) for row in panel.rows)]), _MOST_LETTERS_OF_WORDS)
        for at, name in enumerate(panel.names)
    ]
    wanted = [max(most + 2 - least, 3) for most, least in zip(longest, panel.widths, strict=True)]
    spare = max(LETTERS_ACROSS - sum(panel.widths), 0)
    letters = [
        least + spare * more / sum(wanted) for least, more in zip(panel.widths, wanted, strict=True)
    ]
    return [Inches(_TEXT_WIDTH * each / sum(letters)) for each in letters]


def _add_rules(cell: Any, sides: list[str]) -> None:
    if sides:
        borders = OxmlElement("w:tcBorders")
        for side in sides:
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
        cell._tc.get_or_add_tcPr().append(borders)


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub("", text)
