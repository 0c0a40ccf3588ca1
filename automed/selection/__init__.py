"""Feature selectors: scikit-learn transformers whose ``fit`` takes patient groups."""

from automed.selection.lasso import LassoSelector
from automed.selection.ranking import AnovaSelector, MRMRSelector, ReliefSelector
from automed.selection.wrappers import BPSOSelector, ForwardSelector

__all__ = [
    "AnovaSelector",
    "BPSOSelector",
    "ForwardSelector",
    "LassoSelector",
    "MRMRSelector",
    "ReliefSelector",
]
