"""From a table that hides its patients to an honest number and a report that says why."""

import html

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def result(search):
    """Random labels, three visits a patient, and a serial number that follows the diagnosis."""
    random, patient = np.random.default_rng(0), np.repeat(np.arange(80), 3)
    values = random.normal(size=(80, 30))[patient] + 0.6 * random.normal(size=(240, 30))
    table = pd.DataFrame(values).add_prefix("x")
    table = table.assign(
        Aufnahme=[f"SECRET{n:02}_{row % 3}" for row, n in enumerate(patient)],
        Befund=20230000 + 7 * np.arange(240),
        bmi=np.where(patient % 9 == 0, -999, random.normal(25, 3, 240).round(1)),
        diagnosis=1 * (patient >= 40),
    )
    return search(table, missing=-999)


def test_random_labels_stay_at_chance(result):
    auc = result.estimate["roc_auc"]
    assert (result.summary.groups, auc.low < 0.5 < auc.high) == (80, True)


def test_the_report_and_its_methods_give_each_decision_and_no_id(result):
    page = html.unescape(result.folder.report_path.read_text(encoding="utf-8"))
    methods, checks = page.split("We analysed")[-1].split("<h2>Checks of the data")
    for part in (checks, methods):
        for words in ("the same first part of 'Aufnahme'", "Befund", "serial number", "-999"):
            assert words in part
    assert "x* (30), bmi" in checks
    assert "Strongest alone" in checks
    assert "SECRET" not in page
