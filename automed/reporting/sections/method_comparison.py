"""Which method is best on these data: the components of the space, crossed at fixed settings."""

from collections.abc import Iterator
from statistics import median

import pandas as pd

from automed.facts.estimates import Interval
from automed.facts.methods import (
    CLASSIFIER,
    META,
    RESAMPLER,
    SELECTOR,
    MethodComparison,
    Ranking,
)
from automed.outcomes.metric import Pooling
from automed.papers.published import published_on
from automed.reporting.blocks import Block, Callout, Figure, Hint, Table
from automed.reporting.charts import heat_map
from automed.reporting.findings import step_finding
from automed.results.record import Record
from automed.tables.names import counted, listing

_FEATURES_NAMED = 5


def which_method(record: Record) -> Iterator[Block]:
    comparison = record.summary.methods
    if comparison is None:
        return
    yield from _introduction(record, comparison)
    yield _firsts(record, comparison)
    yield from _heat_map(record, comparison)
    for step, ranking in comparison.rankings.items():
        yield from _standings(record, step, ranking)
    yield from _selected_features(comparison)
    yield from _named(record, comparison)
    yield _settings(comparison)


def _introduction(record: Record, comparison: MethodComparison) -> Iterator[Block]:
    cells = len(comparison.cells)
    title = record.metric.title
    yield (
        f"Each of {cells:,} methods was fitted at fixed settings, and scored on the patients that "
        "the search held out. At other settings, a method may do better or worse."
    )
    yield Hint("comparison.csv has them all.")
    if comparison.rows < record.summary.rows:
        yield f"The table is large, so a random sample of {comparison.rows:,} rows took part."
    for cause, methods in comparison.left_out.items():
        yield f"Left out ({cause}): {listing(methods, 3)}."
    if (preparation := record.details.preparation) and preparation.forced:
        yield f"Every method had {listing(preparation.forced, 10)}. Selectors chose among the rest."
    if record.details.held_out.is_within_sites and record.metric.pooling is Pooling.SITES:
        yield f"The {title} compares only patients of the same site."
    if record.metric.needs_threshold:
        yield "The predicted class is the most likely one: these methods have no threshold."
    caution = (
        f"The best of {cells:,} figures is partly luck, and will probably be worse in new "
        "patients. Do not report it as a model's performance."
    )
    if nested := record.summary.estimate.get(comparison.metric):
        caution += f" Report the nested estimate: {title} {nested}."
    yield Callout(caution)


def _firsts(record: Record, comparison: MethodComparison) -> Table:
    title = f"Mean {record.metric.title}"
    cells = pd.DataFrame(
        {
            "Step": record.outcome.step_title(step),
            "First": ranking.first.title,
            title: ranking.first.estimate[comparison.metric],
            "Is it the best?": step_finding(ranking),
        }
        for step, ranking in comparison.rankings.items()
    )
    caption = "A choice is called the best only if it is ahead of every other by more than noise."
    return Table("best-methods", caption, cells, heading="The first choice of each step")


def _heat_map(record: Record, comparison: MethodComparison) -> Iterator[Figure]:
    """Rows and columns are in the order of their rankings."""
    if not {SELECTOR, CLASSIFIER} <= comparison.rankings.keys():
        return
    selectors = comparison.rankings[SELECTOR].standings
    classifiers = comparison.rankings[CLASSIFIER].standings
    figures = {
        (cell.steps[CLASSIFIER], cell.steps[SELECTOR]): cell.estimate[comparison.metric]
        for cell in comparison.cells
        if cell.crossing == SELECTOR
    }
    chart = heat_map(
        [[figures[row.choice, column.choice] for column in selectors] for row in classifiers],
        [each.title for each in classifiers],
        [each.title for each in selectors],
        record.metric.higher_is_better,
    )
    caption = (
        f"Held-out {record.metric.title} of each {record.outcome.learner_title} after each "
        "selector, with its 95% interval. Darker is better. The intervals allow for the most that "
        "cross-validation can vary, so they may be wider than that of the same model in another "
        "table."
    )
    yield Figure("methods-heat-map", caption, chart)


def _standings(record: Record, step: str, ranking: Ranking) -> Iterator[Table]:
    metrics = record.outcome.metrics
    title = record.outcome.step_title(step)
    cells = pd.DataFrame(
        {title: each.title}
        | {metrics[name].title: figure for name, figure in each.estimate.items()}
        | {"Behind the first by": each.behind, "Tied": "yes" if each.tied else "no"}
        for each in ranking.standings
    )
    partners = ", ".join(ranking.partners)
    caption = f"Each is a mean over the same partners: {partners}."
    if step == META:
        caption = f"Each combines the same members: {partners}."
    if ranking.unranked:
        caption += f" Not ranked, for lack of some of these: {', '.join(ranking.unranked)}."
    caption += (
        " The 95% intervals of the paired differences allow for the number of choices. A choice "
        "is tied with the first if its interval includes zero."
    )
    ranked = cells[[title, record.metric.title, "Behind the first by", "Tied"]]
    yield Table(f"ranking-{step}", caption, ranked, heading=f"{title}s, best first")

    if step == RESAMPLER and record.outcome.balance_metrics:
        caption = (
            "Means over the same classifiers, with 95% intervals. Probabilities are as the "
            "classifiers gave them, and the predicted class is the most likely one. The search's "
            "own model is calibrated afterwards."
        )
        effects = cells[[title, *(metrics[name].title for name in record.outcome.balance_metrics)]]
        yield Table("resampler-effects", caption, effects, heading="What the resamplers change")


def _selected_features(comparison: MethodComparison) -> Iterator[Table]:
    if not comparison.features:
        return
    rows = []
    for each in comparison.features.values():
        leading = dict(list(each.folds_by_feature.items())[:_FEATURES_NAMED])
        pairs = leading.items()
        rows.append(
            {
                "Selector": each.title,
                "Kept, median": round(median(each.sizes)),
                "Ever kept": len(each.folds_by_feature),
                "Stability": each.stability,
                "Most often kept (folds)": ", ".join(f"{name} ({folds})" for name, folds in pairs),
            }
        )
    caption = (
        f"In {counted(comparison.folds, 'outer fold')}. Stability is 1 if all folds keep the same "
        "features, and about 0, or below, if they agree only by chance (Nogueira et al., 2018). "
        "The folds share most of their patients, so new patients would change the choice more."
    )
    yield Table("selectors", caption, pd.DataFrame(rows), heading="What each selector kept")

    by_selector = {each.title: each.folds_by_feature for each in comparison.features.values()}
    folds = pd.DataFrame(by_selector).fillna(0).astype(int)
    folds = folds.loc[folds.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    caption = f"In how many of the {comparison.folds} folds each selector kept each feature."
    cells = folds.reset_index(names="Feature")
    yield Table("features-by-selector", caption, cells, 10, heading="The features most often kept")


def _named(record: Record, comparison: MethodComparison) -> Iterator[Table]:
    if not comparison.named:
        return
    papers = published_on(record.header)
    rows: list[tuple[str | None, str, dict[str, Interval | float | None]]] = []
    for cell in comparison.named:
        rows.append((cell.name, cell.description, dict(cell.estimate)))
        for paper in papers:
            if paper.method == cell.name:
                rows.append((paper.name, f"As published: {paper.protocol}", dict(paper.figures)))
    metrics = record.outcome.metrics
    cells = pd.DataFrame(
        {"Method": name, "How": how}
        | {metrics[metric].title: figures.get(metric) for metric in record.outcome.board_metrics}
        for name, how, figures in rows
    )
    caption = (
        "At fixed settings, with every step inside the fold. The predicted class is the most "
        "likely one, and not that at the search's threshold. With 95% intervals."
    )
    yield Table("named-methods", caption, cells, heading="Named methods")


def _settings(comparison: MethodComparison) -> Table:
    cells = pd.DataFrame(
        [
            (title, ", ".join(f"{name} = {value}" for name, value in settings.items()))
            for title, settings in comparison.settings.items()
        ],
        columns=["Component", "Settings"],
    )
    caption = f"Other settings are the defaults. The crossed pipelines had {comparison.scaler}."
    return Table("fixed-settings", caption, cells, heading="The fixed settings")
