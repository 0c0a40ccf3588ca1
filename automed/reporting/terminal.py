"""Results on a terminal. Users' text goes in as ``Text``, never as markup."""

import math
import re
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from automed.facts.estimates import Contrast, Estimate, Subgroups, Uses, p_text
from automed.facts.methods import MethodComparison
from automed.outcomes.base import Outcome
from automed.outcomes.class_metrics import TITLES
from automed.papers.table import Reproduction
from automed.reporting.blocks import as_shown
from automed.reporting.findings import (
    cohort_cautions,
    evaluation_notes,
    figure_text,
    has_several_tests,
    rows_text,
    step_finding,
    subgroup_name,
    subgroup_sets,
    uses_text,
)
from automed.reporting.leaderboard import Entry, beside_papers
from automed.reporting.verdict import verdict_of
from automed.results.folder import ResultsFolder
from automed.results.record import Summary
from automed.results.working_folder import uses_now
from automed.tables.names import counted, joined

_LINES_OF_A_FORMULA = 9
_LIST_OF_MEMBERS = re.compile(r"(?<=pipelines) \(.*\)$")
_NAME_WIDTH = 38  # It fits in 80 columns, beside two intervals.


def search_screen(folder: ResultsFolder) -> RenderableType:
    """What comes before the verdict."""
    return Group(*_search_parts(folder))


def verdict_screen(folder: ResultsFolder) -> RenderableType:
    summary = folder.summary
    verdict = verdict_of(summary, folder.names, uses_now(folder.header, summary))
    table = plain_table(*verdict.table.cells.columns)
    for column in table.columns[1:]:
        column.no_wrap = True
    for row in verdict.table.cells.itertuples(index=False):
        table.add_row(*(Text(as_shown(cell)) for cell in row))
    headline = Text(verdict.headline, "bold yellow" if verdict.is_warning else "bold")
    warnings = (Text(each, "yellow") for each in verdict.warnings)
    return Group("", table, Text(" ").join([headline, *map(Text, verdict.sentences), *warnings]))


def evaluation_screen(folder: ResultsFolder, name: str) -> RenderableType:
    summary = folder.summary
    cohort = summary.cohorts[name]
    columns = {name: cohort.estimate, "Training, held out": summary.estimate}
    table = figures_table(summary.outcome, columns)
    parts: list[RenderableType] = [*map(Text, evaluation_notes(cohort)), "", table]
    if cohort.subgroups:
        parts += ["", _subgroups(summary, f"on {name}", cohort.subgroups)]
    return Group(
        *parts, *(Text(line, "yellow") for line in cohort_cautions(summary, folder.names, name))
    )


def figures_table(outcome: Outcome, columns: dict[str, Estimate]) -> Table:
    """A row for each metric of the first column."""
    table = plain_table("Metric", *columns)
    for metric in next(iter(columns.values())):
        figures = (figure_text(each.get(metric)) for each in columns.values())
        table.add_row(outcome.metrics[metric].title, *figures)
    return table


def ranking(title: str, rows: list[Entry]) -> RenderableType:
    """A ranking. Protocols and long names go into notes, so that each row is one line."""
    outcome = rows[0].outcome
    titles = [outcome.metrics[name].title for name in outcome.board_metrics]
    table = plain_table(_shortened(title, _NAME_WIDTH), *titles)
    protocols = list(dict.fromkeys(row.protocol for row in rows))
    notes = [f"[{number}] {protocol}" for number, protocol in enumerate(protocols, 1)]
    for row in rows:
        mark = f" [{protocols.index(row.protocol) + 1}]"
        name = _shortened(row.name, _NAME_WIDTH - len(mark))
        if name != row.name:
            notes += [f"{name} is {row.name}"]
        figures = [figure_text(row.figures.get(metric)) for metric in outcome.board_metrics]
        table.add_row(Text(name + mark), *figures, style="bold" if row.kind == "search" else None)
    if uses := [row.uses for row in rows if row.uses]:
        most = Uses(rows=max(each.rows for each in uses), test=max(each.test for each in uses))
        notes.append(uses_text(most))
    return Group(table, *(Text(note, "italic") for note in notes if note))


def _shortened(text: str, width: int) -> str:
    """Without its middle if it is too wide, since paths differ most at the end."""
    if cell_len(text) <= width:
        return text
    start = set_cell_size(text, width // 3).rstrip()
    end = set_cell_size(text[::-1], width - width // 3 - 3).rstrip()[::-1]
    return f"{start}...{end}"


def plain_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.caption_justify = "left"
    for heading in headings:
        is_figure = heading in TITLES.values()
        table.add_column(Text(heading), overflow="fold", no_wrap=is_figure)
    return table


def contrast_screen(names: tuple[str, str], contrast: Contrast) -> RenderableType:
    where = "held-out rows"
    if contrast.external:
        where = "the shared test set"
    table = plain_table("", "First", "Second", "First minus second (95% interval)")
    for metric, values in contrast.values.items():
        figures = (figure_text(None if math.isnan(value) else value) for value in values)
        table.add_row(contrast.titles[metric], *figures, str(contrast.differences[metric] or "-"))
    headline = next(iter(contrast.values))
    lead = contrast.differences[headline]
    title_of_headline = contrast.titles[headline]
    verdict = f"Neither is shown to have the higher {title_of_headline}"
    if lead and lead.sign:
        if lead.sign > 0:
            higher = names[0]
        else:
            higher = names[1]
        verdict = f"{higher} has the higher {title_of_headline}"
    test = "paired bootstrap of patients"
    if contrast.by_delong:
        test = "DeLong's test"
    title = Text(f"\nOn {where} of {contrast.patients:,} patients", "bold")
    ending = "There are too few patients to compare."
    if lead:
        ending = f"{verdict} ({test})."
    return Group(title, table, Text(ending))


def _search_parts(folder: ResultsFolder) -> Iterator[RenderableType]:
    summary = folder.summary
    trials = counted(summary.trials, "trial")
    if summary.failed_trials:
        trials += f" ({summary.failed_trials:,} failed)"
    yield Text(f"\n{summary.dataset}: {summary.validation}, {trials} in {summary.seconds:.0f} s.")
    yield Text(f"Model: {_LIST_OF_MEMBERS.sub('', summary.winner)}.")
    if summary.rows_held:
        yield Text(rows_text(summary.rows_held), "yellow")
    if summary.signature:
        lines = summary.signature.lines(folder.names)
        if len(lines) > _LINES_OF_A_FORMULA or len("".join(lines)) > 70 * _LINES_OF_A_FORMULA:
            columns = list(dict.fromkeys(term.column for term in summary.signature.terms))
            lines = [f"Its formula, in the report and signature.csv, has {joined(columns)}."]
        yield from map(Text, lines)
    elif summary.threshold is not None:
        cut = summary.outcome.threshold_text(summary.threshold)
        yield Text(f"{cut}, chosen without the held-out rows.")
    if entries := beside_papers(folder):
        yield from ("", ranking("Beside the papers", entries))
    elif len(summary.outcome.key_metrics) > 1:
        yield from ("", _metrics(summary))
    for where, analyses in subgroup_sets(summary).items():
        yield from ("", _subgroups(summary, where, analyses))
    if summary.methods:
        yield from ("", _first_choices(summary.methods, summary.outcome, folder.metric.title))


def _metrics(summary: Summary) -> Table:
    """The key metrics but the headline one, which is the verdict's."""
    outcome = summary.outcome
    columns = {"Internal": summary.estimate}
    if summary.patient_level and summary.groups < summary.rows:
        columns["Internal, per patient"] = summary.patient_level
    if summary.test and not has_several_tests(summary):  # These metrics would pool the cohorts.
        columns["External"] = summary.test.estimate
    shown = [name for name in outcome.key_metrics if name != outcome.headline]
    figures = {title: {name: each.get(name) for name in shown} for title, each in columns.items()}
    return figures_table(outcome, figures)


def _subgroups(summary: Summary, where: str, analyses: dict[str, Subgroups]) -> Table:
    headline = summary.outcome.headline
    heading = f"Subgroups {where}"
    title = summary.outcome.metrics[headline].title
    table = plain_table(heading, "Patients", title, "Difference")
    if analyses is summary.subgroups and summary.command == "search":  # Only these have folds.
        table.caption = "Pooled over folds and so not exactly comparable with the estimate."
    for given, analysis in analyses.items():
        for at, (level, each) in enumerate(analysis.levels.items()):
            if at:
                test = ""
            elif analysis.p is None:
                test = "no test"
            else:
                test = p_text(analysis.p)
            name = Text(subgroup_name(given, level))
            table.add_row(name, f"{each.patients:,}", figure_text(each.estimate[headline]), test)
    return table


def _first_choices(comparison: MethodComparison, outcome: Outcome, metric: str) -> Table:
    table = plain_table("Step", "First", "Mean", "Is it the best?")
    table.caption = f"Mean held-out {metric} at fixed settings; see comparison.csv."
    if comparison.left_out:
        planned = comparison.n_left_out + len(comparison.cells)
        cause = max(comparison.left_out, key=lambda each: len(comparison.left_out[each]))
        table.caption += f" Left out: {comparison.n_left_out} of {planned} methods ({cause})."
    table.caption = Text(str(table.caption), "italic")
    for step, ranking in comparison.rankings.items():
        figure = ranking.first.estimate[comparison.metric]
        mean = figure_text(figure.value if figure else None)
        table.add_row(
            outcome.step_title(step), Text(ranking.first.title), mean, step_finding(ranking)
        )
    return table


def reproduction_screen(reproduction: Reproduction) -> RenderableType:
    cells = reproduction.table()
    # A model's name gets a row of its own, which leaves the figures room on 80 columns.
    table = plain_table("", *cells.columns[2:])
    for model, lines in cells.groupby("Model", sort=False):
        if len(lines) > 1:
            table.add_row(Text(str(model), "bold"))
        for _, metric, *figures in lines.itertuples(index=False):
            name = Text(f"{model}:" if len(lines) == 1 else "", "bold")
            table.add_row(Text.assemble(name, f" {metric}"), *map(Text, figures))
    notes = [Text(f"- {note}") for note in reproduction.notes]
    return Group(Text(f"\n{reproduction.title}", "bold"), table, "", *notes)
