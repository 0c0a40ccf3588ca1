import numpy as np
import pandas as pd
from rich.console import Console

from automed.reporting.terminal import search_screen, verdict_screen


def hospitals(share_ill):
    """The scanners differ, and within a hospital nothing tells the diagnosis."""
    random, site = np.random.default_rng(0), np.arange(160) % 2
    table = pd.DataFrame(random.normal(size=(160, 4)) + 1.5 * site[:, None], columns=list("abcd"))
    ill = random.random(160) < np.array(share_ill)[site]
    return table.assign(diagnosis=1 * ill, hospital=np.array(["north", "south"])[site])


def texts(result):
    console = Console(width=1000, record=True)
    console.print(search_screen(result.folder), verdict_screen(result.folder))
    return console.export_text(), result.folder.report_path.read_text(encoding="utf-8")


def test_the_headline_is_within_sites_with_the_pooled_auc_beside_it(search):
    result = search(hospitals([0.15, 0.85]), site="hospital", subgroup="a")
    summary = result.folder.summary
    assert summary.estimate["roc_auc"].low < 0.5 < 0.7 < summary.site_effect.pooled.value
    assert summary.baseline["roc_auc"].low < 0.5
    assert max(leader.selection_score for leader in summary.leaders) < 0.7
    terminal, report = texts(result)
    for text in (terminal, report):
        assert "not shown to be better than chance" in text
    assert f"the site alone gives {summary.site_effect.site_alone}" in report
    assert "Trials were ranked in the same way" in report
    assert "within sites or cohorts, so is that of a subgroup" in report


def test_sites_of_one_class_each_cannot_be_told_from_the_outcome(search):
    result = search(hospitals([0, 1]), site="hospital", trials=1)
    assert not result.folder.summary.site_effect.within_sites
    assert all("cannot be told apart" in text for text in texts(result))
