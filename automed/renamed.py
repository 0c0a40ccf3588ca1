"""Opening pickles whose classes have moved since a release stored them."""

import io
import pickle
from typing import Any

# Where a name that a released model or space pickled is now. A key is "module" or "module:Class",
# as is its value. When you move one of them, add a line here, and leave no forwarding module.
RENAMED: dict[str, str] = {
    "automed.assessment.signature": "automed.steps.models",
    "automed.assessment.signature:CoxSignature": "automed.steps.models:Signature",
    "automed.imaging.networks.preprocessing": "automed.imaging.networks.crops",
    "automed.imaging.networks.tuned": "automed.imaging.networks.embedding",
    "automed.outcomes.calibration": "automed.outcomes.class_models",
    "automed.outcomes.calibration:CalibratedColumns": "automed.steps.models:CalibratedColumns",
    "automed.outcomes.classifier": "automed.outcomes.class_models",
    "automed.outcomes.links": "automed.outcomes.class_models",
    "automed.outcomes.survival.risks": "automed.outcomes.survival_models",
    "automed.outcomes.survival.scores": "automed.outcomes.survival_models",
    "automed.selection.anova": "automed.selection.ranking",
    "automed.selection.bpso": "automed.selection.wrappers",
    "automed.selection.forward": "automed.selection.wrappers",
    "automed.selection.lasso_cox": "automed.selection.lasso",
    "automed.selection.mrmr": "automed.selection.ranking",
    "automed.selection.relief": "automed.selection.ranking",
    "automed.selection.wrapper": "automed.selection.wrappers",
    "automed.steps.boosters": "automed.steps.trees",
    "automed.steps.calibration": "automed.outcomes.class_models",
    "automed.steps.calibration:CalibratedColumns": "automed.steps.models:CalibratedColumns",
    "automed.steps.classifiers:KernelRidge": "automed.steps.kernels:KernelRidge",
    "automed.steps.pipeline:Classifier": "automed.outcomes.class_models:Classifier",
    "automed.steps.preparation:Encoder": "automed.data.samples:Encoder",
    "automed.steps.preparation:Imputation": "automed.steps.imputation:Imputation",
    "automed.steps.preparation:Preparation": "automed.steps.imputation:Imputation",
    "automed.steps.stacking": "automed.steps.models",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        now = RENAMED.get(f"{module}:{name}") or f"{RENAMED.get(module, module)}:{name}"
        return super().find_class(*now.split(":"))


def unpickled(content: bytes) -> Any:
    """``pickle.loads``, with each class taken from where it is now."""
    return _Unpickler(io.BytesIO(content)).load()
