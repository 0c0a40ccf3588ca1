"""The kinds of chart in the report, and their SVG and PNG. None shows a single patient's values.

matplotlib is slow to load, so it loads when first needed.
"""

import io
import re
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from automed.facts.estimates import Interval
from automed.quiet import ignoring, raising

# Okabe and Ito's colours, which are safe for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
GREY = "#777777"
HALF, FULL = 3.5, 7.2  # Inches: one and two columns of a journal's page.
_CJK_FONTS = (
    *("Microsoft YaHei", "SimHei", "PingFang SC", "Hiragino Sans GB", "Heiti TC"),
    *("Arial Unicode MS", "Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei"),
)
_MISSING_GLYPH = "Glyph .* missing from"

_LINE_STYLES = ("-", "--", "-.")


@dataclass(frozen=True)
class Chart:
    """``draw`` takes matplotlib's axes."""

    draw: Callable[[Any], None]
    width: float = HALF
    height: float = 3.2

    @cached_property
    def svg(self) -> str:
        """Text stays text, so the reader's own fonts show any script."""
        text = self.render("svg", missing_glyphs="ignore").decode("utf-8")
        return re.sub(r"[\x00-\x08\x0b-\x1f]", "", text[text.index("<svg") :])

    def render(self, format: str, missing_glyphs: str = "error") -> bytes:
        """The chart as a file. By default, raise ``UserWarning`` if no font has a character."""
        from matplotlib import style
        from matplotlib.figure import Figure

        metadata = {}
        if format == "svg":
            metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        is_strict = missing_glyphs == "error"
        if is_strict:
            glyphs = raising(UserWarning, _MISSING_GLYPH)
        else:
            glyphs = ignoring(UserWarning)
        with style.context(["default", _style()]), glyphs:
            figure = Figure((self.width, self.height), layout="constrained")
            file = io.BytesIO()
            self.draw(figure.add_subplot())
            # Saving with a layout engine would draw everything twice.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            figure.savefig(file, format=format, dpi=300, metadata=metadata)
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
def _style() -> dict[str, Any]:
    from matplotlib.font_manager import get_font_names

    return {
        "font.family": ["sans-serif", *[n for n in _CJK_FONTS if n in get_font_names()][:1]],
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


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def short(name: object, most: int = 44) -> str:
    """Shorten a name in the middle, since radiomic names differ at the end.

    >>> short("wavelet_LLH_glszm_SmallAreaEmphasis", 20)
    'wavele…lAreaEmphasis'
    """
    text = str(name)
    if not text.isascii():
        most = most * 2 // 3
    if len(text) <= most:
        return text
    return f"{text[: most // 3]}…{text[most // 3 - most + 1 :]}"


def short_names(names: Sequence[object], most: int = 44) -> list[str]:
    """Shorten names, keeping different names different. Shared words are removed first.

    >>> short_names([f"Invasive {kind} carcinoma, grade 1" for kind in ("ductal", "lobular")], 16)
    ['…ductal…', '…lobular…']
    """
    full = [str(name) for name in names]
    shown = [short(name, most) for name in full]
    for clash in {each for each in shown if shown.count(each) > 1}:
        places = [at for at, each in enumerate(shown) if each == clash]
        words = [re.split(r"(?<=[\W_])", full[at]) for at in places]
        if len({full[at] for at in places}) == 1:
            continue
        start = _shared(words)
        end = _shared([each[start:][::-1] for each in words])
        for at, each in zip(places, words, strict=True):
            middle = "".join(each[start : len(each) - end]).strip(" _.,")
            if middle:
                shown[at] = _with_ellipses(middle, start > 0, end > 0)
            else:
                shown[at] = full[at]
    if len(set(shown)) == len(set(full)):
        return shown
    return full


def _with_ellipses(text: str, before: bool, after: bool) -> str:
    if before:
        text = f"…{text}"
    if after:
        text = f"{text}…"
    return text


def _shared(names: list[list[str]]) -> int:
    """How many words all of the names begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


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
        below = sum(bool(line.name) for line in drawn)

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
        name_rows(ax, [mark.name for mark in marks], x)
        for place, mark in enumerate(marks):
            ax.text(1.02, place, mark.note, transform=ax.get_yaxis_transform(), va="center")

    return Chart(draw, FULL, _height(len(marks), 0.24))


def spreads(values: Mapping[str, np.ndarray], x: str, **axes: Any) -> Chart:
    """A bar at each row's mean, and a dot for each of its values."""

    def draw(ax: Any) -> None:
        ax.barh(range(len(values)), [v.mean() for v in values.values()], 0.65, color="#a9d0ea")
        places = np.repeat(range(len(values)), [len(each) for each in values.values()])
        ax.plot(np.concatenate(list(values.values())), places, ".", ms=4, color=COLOURS[0])
        name_rows(ax, list(values), x)
        ax.set(**axes)

    return Chart(draw, FULL, _height(len(values), 0.19))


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
        name_rows(ax, rows, x)
        for row in range(0, len(rows), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=0)
        ax.figure.legend(
            handles,
            [textwrap.fill(name, 26) for name in short_names(list(quantiles), 52)],
            loc="outside right upper",
        )

    return Chart(draw, FULL, min(9, _height(len(rows), 0.09 + 0.07 * count)))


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
        labels = _wrapped(names)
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
        ax.set_xticks(np.arange(len(columns)) + 0.5, short_names(columns, 16))
        ax.set_yticks(np.arange(len(rows)) + 0.5, short_names(rows))
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.set(ylim=(len(rows), 0))
        ax.spines[:].set_visible(False)

    return Chart(draw, FULL, 0.35 + 0.3 * len(rows))


def _wrapped(names: Sequence[object]) -> list[str]:
    """Two or three names have room for several lines."""
    if len(names) > 3:
        return short_names(names, 24)
    return [textwrap.fill(name, 14) for name in short_names(names, 52)]


def name_rows(ax: Any, names: Sequence[str], x: str, longest: int = 44) -> None:
    ax.set_yticks(range(len(names)), short_names(names, longest))
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=x, ylim=(len(names) - 0.4, -0.6))
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)


def _height(rows: int, each: float) -> float:
    return 0.65 + each * max(rows, 2)
