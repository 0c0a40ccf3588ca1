import numpy as np

from automed.papers.notes import choices, place_in_spread
from automed.papers.paper import MAIN, load_paper
from automed.papers.run import PaperResults, RunResult
from automed.papers.table import Reproduction, TableLine
from automed.tracking.writer import table_metrics

LINE = TableLine(
    model="SFS-SVM", metric="accuracy", label=MAIN, reported=0.9735, own=[0.95, 110 / 113, 0.99]
)


def test_a_split_that_rounds_to_the_reported_figure_reaches_it():
    (sentence,) = place_in_spread(load_paper("sfs-svm"), [LINE])
    assert "Accuracy 0.9735 in 2 of 3" in sentence
    assert LINE.cells() == ["SFS-SVM", "Accuracy", "0.9735", "0.971 [0.950-0.990]", "-", "-"]


def test_the_papers_features_are_counted():
    paper = load_paper("sfs-svm")
    runs = [RunResult(9, selected=np.array(at)) for at in ([0, 1, 2], [0, 1, 2, 3], [1, 3])]
    *_, sentence = choices(paper, PaperResults([runs], runs), [*paper.chose, "other"])
    assert "exact choice in 1 of 3 splits, and all were chosen in 2" in sentence
    assert "worst radius in 2, worst texture in 3" in sentence


def test_leaky_and_stand_in_figures_are_labelled_and_not_set_beside_the_papers():
    about = dict.fromkeys(["fingerprint", "paper", "title", "method"], "x")
    table = Reproduction(**about, comparable=False, leaky=True, lines=[LINE], notes=[])
    assert list(table_metrics(table)) == ["stand_in.leaky_protocol.SFS-SVM.accuracy"]
    assert "not comparable" in table.table().columns[2]
    assert "leaky" in table.table().columns[3]
