"""The kinds of chart in the report, and their SVG and PNG. None shows a single patient's values.

matplotlib is slow to load, so it loads when first needed.
"""

import io
import logging
import math
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.cells import cell_len, chop_cells

from automed.facts.estimates import Interval
from automed.quiet import ignoring, raising

# Okabe and Ito's colours, which are safe for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
GREY = "#777777"
HALF, FULL = 3.5, 7.2  # Inches: one and two columns of a journal's page.
LINE = 0.16  # Inches, of a line of text.
_MOST_LINES = 4  # Of a name.
_ROW_NAME = 58  # Letters on a line, beside a row of a full-width chart.
_MISSING_GLYPH = "Glyph .* missing from"

_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
    "png": {"pil_kwargs": {"compress_level": 3}},  # The default is slower, and gains little.
}
_LINE_STYLES = ("-", "--", "-.")
_STYLE: dict[str, Any] = {
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8.5,
    "text.parse_math": False,  # A dollar sign in a column's name does not start a formula.
    "svg.fonttype": "none",
    "svg.hashsalt": "automed",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "lines.linewidth": 1.4,
}


@dataclass(frozen=True)
class Chart:
    """``draw`` takes matplotlib's axes."""

    draw: Callable[[Any], None]
    width: float = HALF
    height: float = 3.2
    _figures: dict = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def svg(self) -> str:
        """Text stays text, so the reader's own fonts show any script."""
        text = self._draft
        if self._fonts:  # The layout needs their widths.
            text = self._rendered("svg", self._fonts).decode("utf-8")
        return re.sub(r"[\x00-\x08\x0b-\x1f]", "", text[text.index("<svg") :])

    @cached_property
    def png(self) -> tuple[bytes, bool]:
        """The picture, and whether some installed font had each of its characters."""
        try:
            return self._rendered("png", self._fonts, raising(UserWarning, _MISSING_GLYPH)), True
        except UserWarning:
            return self._rendered("png", self._fonts), False

    @cached_property
    def _draft(self) -> str:
        return self._rendered("svg", ()).decode("utf-8")

    @cached_property
    def _fonts(self) -> tuple[str, ...]:
        return _fonts_for(frozenset(char for char in self._draft if not char.isascii()))

    def figure(self) -> Any:
        """A new Matplotlib figure, which a notebook shows as a picture."""
        with _styled(self._fonts):
            figure = self._drawn()
        figure._repr_png_ = partial(_picture, figure)
        return figure

    def _drawn(self) -> Any:
        from matplotlib.figure import Figure

        figure = Figure((self.width, self.height), layout="constrained")
        self.draw(figure.add_subplot())
        return figure

    def _laid_out(self, fonts: tuple[str, ...]) -> Any:
        """One figure serves both formats."""
        if fonts not in self._figures:
            with _styled(fonts), ignoring(UserWarning):
                figure = self._figures[fonts] = self._drawn()
                # Saving with a layout engine would draw everything twice.
                figure.get_layout_engine().execute(figure)
                figure.set_layout_engine(None)
        return self._figures[fonts]

    def _rendered(
        self, format: str, fonts: tuple[str, ...], glyphs: AbstractContextManager | None = None
    ) -> bytes:
        """``glyphs`` handles the warning that no font has a character."""
        figure = self._laid_out(fonts)
        file = io.BytesIO()
        with _styled(fonts), glyphs or ignoring(UserWarning):
            figure.savefig(file, format=format, dpi=300, **_SAVING[format])
        return file.getvalue()


def _styled(fonts: tuple[str, ...]) -> AbstractContextManager[None]:
    from matplotlib import style

    return style.context(["default", _STYLE, {"font.family": ["sans-serif", *fonts]}])


def _picture(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    return file.getvalue()


@contextmanager
def warm_up() -> Iterator[None]:
    """Load matplotlib while the block waits for other processes."""

    def load() -> None:
        import matplotlib.style  # noqa: F401

    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    yield
    thread.join()


@cache
def _fonts_for(characters: frozenset[str]) -> tuple[str, ...]:
    """Installed fonts for the characters that the usual one lacks."""
    from matplotlib import font_manager

    def shown_by(path: str) -> set[str]:
        font = font_manager.get_font(path)
        return {char for char in characters if font.get_char_index(ord(char))}

    usual = font_manager.findfont(font_manager.FontProperties(family=_STYLE["font.sans-serif"]))
    lacking = characters - shown_by(usual)
    if not lacking:
        return ()
    # Such a font may have no bold, which matplotlib would report for each text.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    # matplotlib's own list lacks any font that was installed after its first use.
    shown = {}
    for path in [font_manager.findfont("DejaVu Sans"), *sorted(font_manager.findSystemFonts())]:
        with suppress(OSError, RuntimeError):  # A damaged font, or one of bitmaps.
            if "lastresort" not in Path(path).name.lower() and (found := shown_by(path) & lacking):
                font_manager.fontManager.addfont(path)
                shown[font_manager.get_font(path).family_name] = found
    names = []
    for name in sorted(shown, key=lambda name: -len(shown[name])):
        if shown[name] & lacking:
            names.append(name)
            lacking -= shown[name]
    return tuple(names)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def wrapped(name: object, width: int = _ROW_NAME) -> str:
    """A name on as many lines as it needs. It breaks between words, where it has any.

    >>> wrapped("wavelet_LLH_glszm_SmallAreaEmphasis", 20).splitlines()
    ['wavelet_LLH_glszm_', 'SmallAreaEmphasis']
    """
    text = " ".join(str(name).split())
    width = max(width, math.ceil(cell_len(text) / _MOST_LINES))
    lines = [""]
    for word in re.split(r"(?<=[ _/])|(?<=[.-])(?!\d)|(?<=[\u2e80-\u9fff])", text):
        for part in chop_cells(word, 2 * width):
            if lines[-1] and cell_len((lines[-1] + part).rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)


def wrapped_names(names: Iterable[object], width: int = _ROW_NAME) -> list[str]:
    return [wrapped(name, width) for name in names]


def lines_in(names: Iterable[object], width: int = _ROW_NAME) -> int:
    """The most lines that any of these names takes."""
    return max((len(wrapped(name, width).splitlines()) for name in names), default=1)


@dataclass(frozen=True)
class Line:
    """A line of a chart. A ``guide`` is grey."""

    name: str
    x: Any
    y: Any
    guide: str | None = None


def lines(drawn: Sequence[Line], x: str, y: str, width: float = HALF, **axes: Any) -> Chart:
    """The legend goes below the axes or, if the chart is wide, beside them."""
    below = 0
    if width == HALF:
        below = sum(len(line.name.splitlines()) for line in drawn)

    def draw(ax: Any) -> None:
        handles = []
        data = [line for line in drawn if not line.guide]
        for number, line in enumerate(data):
            style = {"color": colour(number), "zorder": 3 + len(data) - number}
            dashes = _LINE_STYLES[number // len(COLOURS) % len(_LINE_STYLES)]
            handles += ax.plot(line.x, line.y, ls=dashes, **style)
        guides = [line for line in drawn if line.guide]
        for line in guides:
            handles += ax.plot(line.x, line.y, color=GREY, ls=line.guide, lw=0.9)
        if data and all(np.asarray(line.x).dtype.kind == "i" for line in data):
            ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel=x, ylabel=y, **axes)
        pairs = [(h, e.name) for h, e in zip(handles, data + guides, strict=True) if e.name]
        if pairs:
            place = "outside right upper"
            if below:
                place = "outside lower center"
            ax.figure.legend(*zip(*pairs, strict=True), loc=place)

    return Chart(draw, width, 3.2 + 0.16 * below)


@dataclass(frozen=True)
class Mark:
    name: str
    value: float
    low: float
    high: float
    note: str
    colour: str = COLOURS[0]


def forest(marks: Sequence[Mark], x: str, guide: float | None = None) -> Chart:
    def draw(ax: Any) -> None:
        places = np.arange(len(marks))
        colours = [mark.colour for mark in marks]
        ax.hlines(places, [m.low for m in marks], [m.high for m in marks], colours)
        ax.scatter([mark.value for mark in marks], places, 22, colours, marker="s", zorder=3)
        if guide is not None:
            ax.axvline(guide, color=GREY, ls=":", lw=0.9)
        name_rows(ax, [mark.name for mark in marks], x, 44)
        for place, mark in enumerate(marks):
            ax.text(1.02, place, mark.note, transform=ax.get_yaxis_transform(), va="center")

    return Chart(draw, FULL, _height([mark.name for mark in marks], 0.24, 44))


def spreads(values: Mapping[str, np.ndarray], x: str, **axes: Any) -> Chart:
    """A bar at each row's mean, and a dot for each of its values."""

    def draw(ax: Any) -> None:
        ax.barh(range(len(values)), [v.mean() for v in values.values()], 0.65, color="#a9d0ea")
        places = np.repeat(range(len(values)), [len(each) for each in values.values()])
        ax.plot(np.concatenate(list(values.values())), places, ".", ms=4, color=COLOURS[0])
        name_rows(ax, list(values), x)
        ax.set(**axes)

    return Chart(draw, FULL, _height(list(values), 0.19))


def ranges(rows: Sequence[str], quantiles: Mapping[str, np.ndarray], x: str) -> Chart:
    """``quantiles`` has, for each series, five rising quantiles by row."""
    count = len(quantiles)

    def draw(ax: Any) -> None:
        handles = []
        for number, (lowest, low, middle, high, highest) in enumerate(quantiles.values()):
            places = np.arange(len(rows)) + (number - (count - 1) / 2) * 0.75 / count
            ax.hlines(places, lowest, highest, colour(number), lw=0.7)
            handles.append(ax.hlines(places, low, high, colour(number), lw=3.5))
            ax.plot(middle, places, "o", ms=3.5, mfc="white", color=colour(number))
        name_rows(ax, rows, x, 40)
        for row in range(0, len(rows), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=0)
        ax.figure.legend(
            handles,
            wrapped_names(quantiles, 26),
            loc="outside right upper",
        )

    return Chart(draw, FULL, min(9, _height(rows, 0.09 + 0.07 * count, 40)))


def matrix(counts: np.ndarray, names: Sequence[object]) -> Chart:
    """Shaded by each cell's share of its row."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)

    def draw(ax: Any) -> None:
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15)
        for (row, column), count in np.ndenumerate(counts):
            if count or len(names) <= 8:
                ink = "black"
                if shares[row, column] > 0.6:
                    ink = "white"
                text = f"{count:,.1f}".removesuffix(".0")
                ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink)
        centres = np.arange(len(names)) + 0.5
        labels = wrapped_names(names, 24 if len(names) > 3 else 14)
        turned = {}
        if len(names) > 3 and len("".join(labels)) > 30:
            turned = {"rotation": 40, "ha": "right"}
        ax.set_xticks(centres, labels, **turned)
        ax.set_yticks(centres, labels)
        ax.set(xlabel="Predicted", ylabel="Observed", ylim=(len(names), 0))
        ax.spines[:].set_visible(False)

    if len(names) <= 8:
        return Chart(draw)
    return Chart(draw, FULL, 6)


def heat_map(
    figures: Sequence[Sequence[Interval | None]],
    rows: Sequence[str],
    columns: Sequence[str],
    higher_is_better: bool,
) -> Chart:
    """The shades span at least a usual interval's width, so that noise does not look like more."""
    cells = {
        (row, column): figure
        for row, line in enumerate(figures)
        for column, figure in enumerate(line)
        if figure
    }
    merits = np.full((len(rows), len(columns)), np.nan)
    for place, figure in cells.items():
        merits[place] = figure.value if higher_is_better else -figure.value
    usual_width = np.median([figure.high - figure.low for figure in cells.values()])
    shortfalls = np.nanmax(merits) - merits
    shades = 1 - shortfalls / max(np.nanquantile(shortfalls, 0.9), usual_width, 1e-9)

    def draw(ax: Any) -> None:
        ax.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1.3, edgecolors="white", lw=0.5)
        for (row, column), figure in cells.items():
            text = f"{figure.value:.3f}\n{figure.low:.3f}-{figure.high:.3f}"
            ink = "white" if shades[row, column] > 0.8 else "black"
            style = {"ha": "center", "va": "center", "size": 7, "color": ink, "in_layout": False}
            ax.text(column + 0.5, row + 0.5, text, **style)
        ax.set_xticks(np.arange(len(columns)) + 0.5, wrapped_names(columns, 12))
        ax.set_yticks(np.arange(len(rows)) + 0.5, wrapped_names(rows))
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.set(ylim=(len(rows), 0))
        ax.spines[:].set_visible(False)

    return Chart(draw, FULL, 0.35 + 0.3 * len(rows))


def name_rows(ax: Any, names: Sequence[str], x: str, width: int = _ROW_NAME) -> None:
    ax.set_yticks(range(len(names)), wrapped_names(names, width))
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=x, ylim=(len(names) - 0.4, -0.6))
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)


def _height(names: Sequence[str], each: float, width: int = _ROW_NAME) -> float:
    return 0.65 + max(each, LINE * lines_in(names, width)) * max(len(names), 2)
