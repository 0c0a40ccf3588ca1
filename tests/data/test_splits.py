import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from automed.statistics.splits import assign_folds, patients_per_class

patients = st.lists(st.integers(1, 9), min_size=2, max_size=25)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(patients, min_size=2, max_size=4), st.integers(0, 100))
def test_each_fold_has_every_class_and_whole_patients(sizes_by_class, seed):
    sizes = np.concatenate(sizes_by_class)
    classes = np.repeat(np.arange(len(sizes_by_class)), [len(each) for each in sizes_by_class])
    groups, labels = np.repeat(np.arange(len(sizes)), sizes), np.repeat(classes, sizes)
    folds = assign_folds(labels, groups, 5, seed)
    assert folds.max() + 1 == min(5, *map(len, sizes_by_class))
    assert all(len(set(folds[groups == patient])) == 1 for patient in groups)
    assert all(set(labels[folds == fold]) == set(labels) for fold in set(folds))


def test_a_patient_with_mixed_labels_counts_in_both_classes():
    assert patients_per_class(np.array([0, 1, 1, 1]), np.array([0, 0, 1, 1])).tolist() == [1, 2]


def test_seeds_give_other_folds_even_when_all_patients_differ_in_size():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    assert len({tuple(assign_folds(groups % 2, groups, 5, seed)) for seed in range(5)}) == 5
