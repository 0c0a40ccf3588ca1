"""``reproduce``."""

from time import time as now
from typing import TYPE_CHECKING, Annotated

from typer import Argument

if TYPE_CHECKING:
    from automed.options import ReproduceOptions

_PAPERS = "sfs-svm, smote-lasso-rf, bpso-svm, skull-stacking or resnet-autoaugment."


def reproduce(paper: Annotated[str, Argument(help=_PAPERS)], options: "ReproduceOptions") -> None:
    """Run a paper's method under its own protocol and leak-free, beside automed's search."""
    started = now()
    from automed.cli.display import Display, console
    from automed.reporting.terminal import reproduction_screen
    from automed.workflows.reproduce import reproduce_paper

    with Display() as display:
        folder, reproduction = reproduce_paper(paper, options, display, started)
    console.print(reproduction_screen(reproduction))
    console.print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)
