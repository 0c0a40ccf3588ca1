import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from automed.papers.selectors import LeaveOneOutAccuracy, PaperLasso


@pytest.mark.parametrize("patients", [60, 17])
def test_closed_form_equals_refitting_without_each_patient(patients, random):
    groups = random.permutation(60) % patients
    X = random.normal(size=(60, 5)) + random.normal(size=(patients, 5))[groups]
    labels, scorer = groups % 2, LeaveOneOutAccuracy(X, groups % 2, groups)
    for subset in ([0], [1, 3], [0, 1, 2, 3, 4]):
        kernel, model = rbf_kernel(X[:, subset]) + 1, KernelRidge(kernel="precomputed")
        margins = cross_val_predict(
            model, kernel, 2 * labels - 1, groups=groups, cv=LeaveOneGroupOut()
        )
        assert scorer.score(np.array(subset)) == np.mean((margins > 0) == labels)


def test_the_papers_penalty_is_among_those_tried(random):
    labels = np.arange(40) % 2
    selector = PaperLasso().fit(random.normal(size=(40, 3)) + labels[:, None], labels)
    assert np.isclose(selector.lasso_.alphas_, 0.016768329368110076).any()
