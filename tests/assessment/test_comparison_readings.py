from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, permutation_test

from automed.assessment.readings import Readings, mcnemar
from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes, class_predictions
from automed.outcomes.threshold import ThresholdRule


def read(cells, given="score", labels=None, classes=("benign", "malignant")):
    rows = np.arange(len(cells))
    labels = rows % len(classes) if labels is None else np.array(labels)
    carried = pd.DataFrame({"score": cells}, dtype="str")
    data = Dataset(
        "t", pd.DataFrame(index=rows), labels, Classes([*classes]), rows, rows, carried=carried
    )
    return Readings.of(given, data, None), data


@pytest.mark.parametrize(
    ("given", "rising"),
    [
        ("score", ["2", "3", "4a", "4B", "4c", "5"]),
        ("score", ["BI-RADS 3", "BI-RADS 4a", "4b", "BI-RADS 5"]),
        ("score", ["TR2", "TR5", "TR10"]),
        ("score", ["3类", "4a类", "4b类"]),
        ("score", ["-3", "-1", "0.5", "9", "10"]),
        ("score", ["0,5", "1,25", "10"]),
        ("score", ["Benign", "malignant"]),
        ("Score=no, unsure, yes", ["no", "Unsure", "yes"]),
        ("score=3,2,1", ["3", "2", "1"]),
    ],
)
def test_readings_are_put_in_order(given, rising):
    risks = read([*rising, None], given)[0].train[:, 1]
    assert (np.diff(risks[:-1]) > 0).all()
    assert np.isnan(risks[-1])


@pytest.mark.parametrize(
    ("given", "cells", "message"),
    [
        ("score", ["low", "high"], "least to most suspicious"),
        ("score", ["T1", "N2"], "least to most suspicious"),
        ("score=low,high", ["low", "high", "mid"], "List them all"),
        ("score", ["3", None], "readings in every class"),
        ("score", [None, None], "readings in every class"),
    ],
)
def test_unusable_readings_are_refused(given, cells, message):
    with pytest.raises(InputError, match=message):
        read(cells, given)


def test_of_several_classes_a_reading_names_one():
    readings, _ = read(["a", "c", "c"], classes="abc")
    assert readings.train.argmax(axis=1).tolist() == [0, 2, 2]
    with pytest.raises(InputError, match="must name one"):
        read(["1", "2", "3"], classes="abc")


def test_the_cut_off_comes_from_training_rows():
    readings, data = read([*"1234", *"1234"], labels=[0, 1, 1, 1, 0, 0, 0, 1])
    held = readings.held_out(data, [np.arange(4), np.arange(4, 8)], ThresholdRule())
    assert held.rows.tolist() == [4, 5, 6, 7, 0, 1, 2, 3]
    assert held.predictions.predicted_classes.tolist() == [0, 1, 1, 1, 0, 0, 0, 1]


def test_a_readers_own_call_is_kept_under_any_rule():
    readings, data = read(["benign", "benign", "benign", "malignant"] * 2)
    held = readings.held_out(data, [np.arange(4)], ThresholdRule(sensitivity=0.95))
    assert held.predictions.predicted_classes.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("given", "cells", "calls"),
    [
        ("score>=4a", ["3", "4A", "4b", "5"], [0, 1, 1, 1]),
        ("score ≥ 4a", ["BI-RADS 2", "BI-RADS 3", "BI-RADS 4c", "BI-RADS 5"], [0, 0, 1, 1]),
        ("score>=4", ["3", "4", "4b", "5"], [0, 1, 1, 1]),
        ("score>2.5", ["1", "2.5", "3", "10"], [0, 0, 1, 1]),
        ("score<=1,1", ["0,9", "1,1", "1,2", "2"], [1, 1, 0, 0]),
        ("score=no,unsure,yes>=unsure", ["no", "yes", "no", "yes"], [0, 1, 0, 1]),
    ],
)
def test_a_given_cut_off_is_used_whatever_the_labels(given, cells, calls):
    readings, data = read(cells * 2, given)
    held = readings.held_out(data, [np.arange(4)], ThresholdRule(sensitivity=1))
    assert held.predictions.predicted_classes.tolist() == calls
    assert readings.cut_off_text(data, [], ThresholdRule()).endswith("as given")


@pytest.mark.parametrize(
    ("given", "cells", "message"),
    [
        ("score>=high", ["3", "5"], "not on the scale"),
        ("score>=6", ["3", "5"], "makes no reading positive"),
        ("score>=4a", ["3", "4", "4b", "5"], "'4' could lie on either side"),
        ("score>4", ["3", "4a", "4b", "5"], "'4a' could lie on either side"),
    ],
)
def test_an_unusable_cut_off_is_refused(given, cells, message):
    with pytest.raises(InputError, match=message):
        read(cells, given)


def test_a_chosen_cut_off_is_stated():
    readings, data = read(["3", "4a", "4b", "5"] * 2, labels=[0, 0, 1, 1, 0, 1, 1, 1])
    first, second, rule = np.arange(4), np.arange(4, 8), ThresholdRule()
    assert readings.cut_off_text(data, [first], rule) == "score >= 4b, chosen on training rows"
    assert "from >= 4a to >= 4b" in readings.cut_off_text(data, [first, second], rule)


def called(labels, calls, groups):
    rows, calls = np.arange(len(labels)), np.array(calls)
    return HeldOut(
        Classes([0, 1]),
        rows,
        rows * 0 + 1,
        groups,
        class_predictions(labels, np.c_[1 - calls, calls]),
    )


def test_mcnemar_is_the_binomial_test_of_the_discordant_pairs():
    labels, ours, theirs = 1 * (np.random.default_rng(0).random((3, 300)) < [[0.4], [0.5], [0.7]])
    model, reader = (called(labels, calls, np.arange(300)) for calls in (ours, theirs))
    found = mcnemar(model, reader.take(np.arange(20, 300)[::-1]))
    for name, label in (("sensitivity", 1), ("specificity", 0)):
        among = (labels == label) & (np.arange(300) >= 20)
        only = [np.sum(among & (ours != theirs) & (calls == label)) for calls in (ours, theirs)]
        assert [found[name].only_model, found[name].only_comparator] == only
        assert found[name].p == pytest.approx(binomtest(only[0], sum(only)).pvalue)
    repeated = (
        HeldOut.join([each, replace(each, folds=each.folds + 1)]) for each in (model, reader)
    )
    for name, again in mcnemar(*repeated).items():
        assert dict(again) == pytest.approx(dict(mcnemar(model, reader)[name]))


def test_mcnemar_takes_a_patients_rows_as_one_unit():
    leads = np.array([3, 2, 2, -1, 1, 3, -2, 1])
    groups, wins = np.repeat(np.arange(8), abs(leads)), np.repeat(1 * (leads > 0), abs(leads))
    model, reader = (called(wins * 0 + 1, calls, groups) for calls in (wins, 1 - wins))
    flips = permutation_test([leads], np.sum, permutation_type="samples")
    assert mcnemar(model, reader)["sensitivity"].p == pytest.approx(flips.pvalue)
