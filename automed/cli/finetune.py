"""``finetune``."""

from time import time as now
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from automed.options import FinetuneOptions


def finetune(options: "FinetuneOptions") -> None:
    """Fine-tune a pretrained network on images, and test it on patients that it has not seen."""
    started = now()
    from automed.cli.display import Display, show_result
    from automed.workflows.finetune import finetune_dataset
    from automed.workflows.result import SearchResult

    with Display() as display:
        result = finetune_dataset(options.source, options, display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)
