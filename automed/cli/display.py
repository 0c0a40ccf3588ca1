"""Messages and progress bars."""

from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from automed.cli.shell import command_line
from automed.observer import Observer

if TYPE_CHECKING:
    from automed.results.folder import ResultsFolder

console = Console(markup=False, highlight=False, emoji=False)


class Display(Observer):
    """Draws one bar at a time, for as long as its ``with`` block lasts."""

    def __init__(self) -> None:
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(20),
            TimeRemainingColumn(),
            TextColumn("left  {task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._stage: tuple[str, TaskID] | None = None

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.live.stop()

    def say(self, line: str) -> None:
        console.print(line, soft_wrap=True)

    def warn(self, line: str) -> None:
        console.print(line, style="yellow", soft_wrap=True)

    def advance(self, stage: str, done: float, total: float, note: str = "") -> None:
        if not console.is_terminal:
            super().advance(stage, done, total, note)
        if self._stage is None or self._stage[0] != stage:
            if self._stage:
                self._bars.remove_task(self._stage[1])
            self._stage = stage, self._bars.add_task(stage, note=note)
        self._bars.update(self._stage[1], completed=done, total=total, note=note)


def show_result(folder: "ResultsFolder") -> None:
    from automed.reporting.terminal import search_screen, verdict_screen

    console.print(search_screen(folder))
    console.print(f"Report: {folder.report_path}", soft_wrap=True)
    suggest(
        ["report", folder.path], ["predict", folder.path, "new.csv", "--out", "predictions.csv"]
    )
    console.print(verdict_screen(folder))


def suggest(*commands: list[object]) -> None:
    """Print commands to run next."""
    for command in commands:
        console.print(f"Next: {command_line(command)}", soft_wrap=True)
