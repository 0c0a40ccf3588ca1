import re

from rich.console import Console

from automed.facts.estimates import Interval
from automed.reporting.leaderboard import Entry
from automed.reporting.terminal import ranking

FIGURES = dict.fromkeys(["roc_auc", "accuracy"], Interval(value=0.8, low=0.7, high=0.9))


def test_each_row_of_a_ranking_is_one_line_of_80_columns():
    names = ["results/" + "a-long-name-" * 6 + "1a2b", "甲状腺" * 12, "Best single pipeline"]
    entries = [Entry("search", name, "one random split; " * 5, FIGURES) for name in names]
    console = Console(width=80)
    with console.capture() as captured:
        console.print(ranking("Compared with", entries))
    _, _, *rows = captured.get().splitlines()
    assert all(re.search(r"\[1\] +(0.800 \(0.700-0.900\) *){2}$", row) for row in rows[:3])
    assert rows[3].startswith("[1] one random split")
    assert names[0] in "".join(row.strip() for row in rows[3:])
