"""From a user's table to the data sets that are searched and tested, by way of the audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from automed.data.audit.follow_up import is_named_time
from automed.data.audit.record import Audit, families, strongest
from automed.data.dataset import Dataset, Harmonisation
from automed.data.extracted import Failure
from automed.data.intake import Intake, TestTables, divide_cohorts, wanted_columns
from automed.data.kinds import is_demographic, machine_features
from automed.data.reference import Reference
from automed.data.samples import UNKNOWN_SITE
from automed.data.schema import Schema
from automed.errors import InputError
from automed.options import TableOptions
from automed.questions import OpenQuestions, Question, ask, numbered
from automed.tables.names import expand
from automed.tables.reading import Reader, as_table, read_table, reader, stem

BUILT_IN = {
    "wdbc": "Wisconsin Diagnostic Breast Cancer: 569 patients, 30 measurements of cell nuclei",
}
TARGET = "diagnosis"


@dataclass(frozen=True)
class Cohort:
    """The data sets of one command, with how they were read.

    Attributes
    ----------
    public
        The name of a public data set, if its rows and target are unchanged.
    extractor
        As JSON, how the features were measured from images.
    failures
        The images that could not be measured.
    roots
        Where the images' paths start: in training, and then in each test cohort.
    """

    train: Dataset
    test: Dataset | None
    schema: Schema
    audit: Audit
    public: str | None = None
    extractor: str | None = None
    failures: tuple[Failure, ...] = ()
    roots: tuple[Path, ...] = ()

    def with_site_column(self) -> Self:
        """With the site as one more column, for a step that needs it.

        So an exported model asks for each new row's site, as it does for any other column.
        """
        site = self.audit.site_column
        if site is None or self.train.site_column:
            return self

        def with_site(data: Dataset) -> Dataset:
            sites = pd.Series(data.sites, data.features.index, dtype="str")
            sites = sites.mask(sites == UNKNOWN_SITE)  # As an empty cell will be at prediction.
            return replace(data, features=data.features.assign(**{site: sites}), site_column=site)

        train = with_site(self.train)
        schema = Schema.learn(train.features, self.schema.styles, self.schema.missing)
        return replace(self, train=train, test=self.test and with_site(self.test), schema=schema)

    def harmonised(
        self, preserve: Sequence[str], adjust: Sequence[str] = (), force: Sequence[str] = ()
    ) -> Self:
        """With the columns that ``--harmonise`` adjusts, and those whose effect it preserves.

        Patients really differ between hospitals, so a clinical or forced column is adjusted only if
        ``adjust`` names it.
        """
        train = self.train
        if train.sites is None or len(set(train.sites)) < 2:
            raise InputError("--harmonise needs two or more training sites. Name them with --site.")
        columns = train.predictors
        preserved = expand(preserve, columns, "--preserve", "the feature table")
        measured = expand(adjust, columns, "--adjust", "the feature table")
        if not adjust:
            forced = expand(force, columns, "--force", "the feature table")
            measured = set(machine_features(train))
            if preserve and not measured:  # The user has named the clinical columns.
                measured = {name for name in columns if not is_demographic(name)}
            measured -= forced
        measured -= preserved
        adjusted = [name for name in columns if name in measured and name in self.schema.ranges]
        if not adjusted:
            raise InputError(
                "--harmonise found no image features to adjust, and never changes a clinical or "
                "forced column unasked. Name the columns that depend on the scanner: --adjust "
                "'a,b,texture_*'."
            )
        plan = Harmonisation(adjusted, [name for name in columns if name in preserved])
        return replace(self, train=replace(train, harmonisation=plan)).with_site_column()


def load_cohort(
    source: str | Path | pd.DataFrame,
    options: TableOptions,
    test: TestTables = None,
    name: str | None = None,
) -> Cohort:
    """Read a built-in data set, a file or a DataFrame. ``test`` replaces the files of --test.

    >>> load_cohort("wdbc", TableOptions()).train.classes
    ['benign', 'malignant']
    """
    if isinstance(source, pd.DataFrame):
        table = as_table(source)
        shown = name or "the table"
        name = name or "table"
    elif isinstance(source, str) and source in BUILT_IN:
        table = built_in_table(source)
        shown = source
        name = name or source
        options = options.model_copy(update={"target": options.target or TARGET})
    else:
        path = Path(source).expanduser()
        table = read_table(path, options.sheet, wanted_columns(options))
        shown = path.name
        name = name or stem(path)
    attempt = partial(_audited, table, name, shown, test, reader(options.frames))
    return asking_once(attempt, _with_index_as_id(table, options))


def asking_once(attempt: Callable[[TableOptions], Cohort], options: TableOptions) -> Cohort:
    """The result, or one stop with every question.

    A question can hide the next, as a code for missing values hides a leak. So each is given its
    suggested answer, and the attempt is repeated until it succeeds.
    """
    questions: list[Question] = []
    while True:
        try:
            cohort = attempt(options)
        except OpenQuestions as stop:
            answered = options.answered(stop.answers)
            if dict(answered) == dict(options):  # The user has overruled that answer.
                raise InputError(numbered([*questions, *stop.questions])) from None
            questions += stop.questions
            options = answered
        except InputError as error:
            if not questions:
                raise
            raise InputError(f"{numbered(questions)}\n\nAfter that: {error}") from None
        else:
            ask(questions)
            return cohort


def _with_index_as_id(table: pd.DataFrame, options: TableOptions) -> TableOptions:
    """A DataFrame's index names its rows. Of several levels, the finest does."""
    taken = [*wanted_columns(options), options.site, *options.keep, *options.predictors]
    levels = [name for name in table.attrs.get("index", []) if name not in taken]
    if options.id or not levels:
        return options
    return options.model_copy(update={"id": table[levels].nunique().idxmax()})


def _audited(
    table: pd.DataFrame,
    name: str,
    shown: str,
    test: TestTables,
    read: Reader,
    options: TableOptions,
) -> Cohort:
    intake = Intake()
    train, site, external = divide_cohorts(table, shown, test, options, intake, read)
    reference = Reference.audited(train, name, shown, site, options, intake)
    tests = {
        cohort: reference.external(rows, cohort, its_source, intake)
        for cohort, its_source, rows in external
    }
    for earlier, later in combinations(tests.values(), 2):
        intake.notes += reference.check_apart(earlier, later)
    audit = _audit(reference, intake)
    joined = None
    if tests:
        joined = Dataset.join([each.data for each in tests.values()])
        audit.test_rows = len(joined)
        audit.test_patients = joined.n_groups
        audit.test_cohorts = {cohort: len(each.data) for cohort, each in tests.items()}
    return Cohort(reference.data, joined, reference.schema, audit)


def outcome_fields(data: Dataset, target: str) -> dict[str, Any]:
    """The audit's fields that describe the outcome of these training rows."""
    outcome = data.outcome
    counts = np.bincount(data.categories, minlength=len(data.classes)).tolist()
    return {
        "class_counts": dict(zip(map(str, data.classes), counts, strict=True)),
        "positive": outcome.positive,
        "positive_guessed": outcome.is_guessed,
        "outcome_lines": outcome.definition(target, data.labels),
        "known_when": outcome.known_when,
    }


def _audit(reference: Reference, intake: Intake) -> Audit:
    data = reference.data
    patients = reference.patients
    columns = reference.columns
    hints = [data.outcome.follow_up_hint(name) for name in columns.dropped if is_named_time(name)]
    notes = [*hints[:1], *intake.notes, *columns.features.notes, *patients.notes]
    audit = Audit(
        source=reference.source,
        rows=len(data),
        patients=data.n_groups,
        features=data.features.shape[1],
        categorical=data.features.select_dtypes(exclude="floating").shape[1],
        target=reference.target,
        **outcome_fields(data, reference.target),
        id_column=columns.id,
        patient_columns=patients.columns,
        site_column=reference.site,
        left_out=columns.left_out,
        used=families(columns.used),
        strongest=strongest(data),
        strongest_by=data.outcome.headline_metric.title,
        kept=[name for name in reference.options.keep if name in columns.used],
        missing_codes=list(reference.options.missing),
        unlabelled_rows=intake.unlabelled,
        unmeasured_rows=0,
        excluded_rows=intake.excluded,
        blanked=intake.blanked,
        gaps={name: count for name, count in data.features.isna().sum().items() if count},
        test_where=reference.options.test_where,
        featureless_rows=intake.featureless,
        copies=patients.copies,
        look_alikes=patients.look_alikes,
        unmatched_ids=intake.unmatched_ids,
        notes=[note for note in dict.fromkeys(notes) if note],
        columns=list(reference.table.columns),
    )
    ids = [rule for rule in patients.columns if rule.column not in data.features]
    if ids:
        audit.group_column = ids[-1].column
    if rules := ids or patients.columns:
        audit.largest_groups = rules[-1].largest_groups(reference.table, data.groups)
    return audit


def built_in_table(name: str) -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = {"wdbc": load_breast_cancer}[name]()
    rows = np.arange(1, len(data.target) + 1)
    table = pd.DataFrame(data.data, columns=data.feature_names.tolist(), index=rows)
    return table.assign(**{TARGET: data.target_names[data.target]})
