"""Every option, declared once: a field is a flag, a Python keyword and a key of ``--config``.

This package imports no numerical library, so that a command's ``--help`` is quick.
"""

from automed.options.base import Options
from automed.options.commands import (
    CohortOptions,
    EvaluateOptions,
    ExtractOptions,
    FinetuneOptions,
    ImageOptions,
    ManifestOptions,
    PredictOptions,
    ReproduceOptions,
    SearchOptions,
    UpdateOptions,
)
from automed.options.groups import (
    Presentation,
    ReportOptions,
    Settings,
    TableOptions,
    Training,
    View,
)

__all__ = [
    "CohortOptions",
    "EvaluateOptions",
    "ExtractOptions",
    "FinetuneOptions",
    "ImageOptions",
    "ManifestOptions",
    "Options",
    "PredictOptions",
    "Presentation",
    "ReportOptions",
    "ReproduceOptions",
    "SearchOptions",
    "Settings",
    "TableOptions",
    "Training",
    "UpdateOptions",
    "View",
]
