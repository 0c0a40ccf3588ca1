"""From what ``--dataset`` names, a table or images, to the cohort that is searched."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from automed.assessment.readings import Comparator
from automed.data.audit.roles import PATH
from automed.data.builtin import BUILT_IN, TARGET
from automed.data.extracted import EXTRACTION
from automed.data.loading import Cohort, load_cohort
from automed.data.parts import TestTables, find_target
from automed.data.reference import COHORT
from automed.data.tables.names import match_names
from automed.data.tables.reading import as_table
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import COHORTS, Manifest, is_whole_cohort, open_manifest
from automed.imaging.measuring import Failure
from automed.imaging.rows import ManifestRow, finds_images, manifest_rows
from automed.observer import Observer
from automed.options import CohortOptions, SearchOptions
from automed.results.presentation import check_presentation
from automed.results.pretraining import check_unseen_by_backbones
from automed.sources.images import extractor_for, measure

Source: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class LoadedData:
    """A loaded cohort. ``public`` names a public data set, if its rows and target are unchanged."""

    cohort: Cohort
    public: str | None
    extractor: Extractor | None
    failures: list[Failure] = field(default_factory=list)
    roots: tuple[Path, ...] = ()  # Where the paths start: in training, then in each test cohort.

    def image_rows(self) -> list[ManifestRow]:
        """The manifest row behind each training row, and then behind each test row."""
        assert self.extractor is not None
        train, test = self.cohort.train, self.cohort.test
        tables = [train.carried]
        if test is not None and test.carried is not None:
            tables += [table for _, table in test.carried.groupby(COHORT, sort=False)]
        return [
            row
            for table, root in zip(tables, self.roots, strict=True)
            for row in manifest_rows(Manifest(train.name, table, root), self.extractor)
        ]


def open_cohort(
    source: Source,
    options: CohortOptions,
    observer: Observer,
    reasons: dict[str, str] | None = None,
) -> LoadedData:
    """``reasons`` says why some of the dropped columns are left out."""
    name = None if isinstance(source, pd.DataFrame) else str(source)
    lists_images = options.features or name in COHORTS or (name and Path(name).is_dir())
    if lists_images and name not in BUILT_IN:
        loaded = open_images(source, options, observer)
    elif options.features:
        raise InputError(f"{name} is a table, with no images to measure. Give a manifest.")
    else:
        cohort = load_cohort(source, options)
        is_public = name in BUILT_IN and cohort.audit.target == TARGET
        loaded = LoadedData(cohort, name if is_public else None, _remembered_extractor(cohort))
        _check_backbones(loaded)
        if not loaded.extractor and PATH in cohort.audit.left_out.values():
            observer.warn("No image is read. To learn from the images, add --features radiomics.")
    check_presentation(options, loaded.cohort.train)
    left_out, reasons = loaded.cohort.audit.left_out, reasons or {}
    for given, column in match_names(list(reasons), left_out).items():
        left_out[column] = reasons[given]
    for line in loaded.cohort.audit.lines():
        observer.say(line)
    return loaded


def open_images(source: Source, options: CohortOptions, observer: Observer) -> LoadedData:
    name = "table" if isinstance(source, pd.DataFrame) else str(source)
    if isinstance(source, pd.DataFrame):
        manifest = Manifest(name, as_table(source), options.data or Path())
    else:
        manifest = open_manifest(name, options.data, options.sheet)
    is_usual = options.target in (None, manifest.target)
    known = {"target": manifest.target, "id": manifest.id}
    known |= {"positive": manifest.positive} if is_usual else {}
    known |= {} if options.no_group else {"group": manifest.group}
    options = options.model_copy(update={n: v for n, v in known.items() if not getattr(options, n)})
    if options.target is None or not options.join:  # Found out before the images are read.
        find_target(manifest.table, options.target, manifest.name)

    extraction = measure(manifest, extractor_for(options), options.n_jobs, observer)
    table, failures, roots = extraction.table, extraction.failures, [manifest.root]
    tests = {}
    for path in options.test:
        external = open_manifest(str(path))
        if options.data and not finds_images(external, extraction.extractor):
            external = replace(external, root=options.data)
        measured = measure(external, extraction.extractor, options.n_jobs, observer)
        tests[path], failures = measured.table, failures + measured.failures
        roots.append(external.root)
    test: TestTables = tests or None
    if manifest.test is not None and not (tests or options.test_site):
        is_test = manifest.test[table.index]
        table, test = table[~is_test], table[is_test] if is_test.any() else None
    cohort = load_cohort(table, options, test, manifest.name)
    roots += [manifest.root] * (len(cohort.audit.test_cohorts) - len(tests))
    is_public = is_usual and is_whole_cohort(name, len(extraction.table))
    loaded = LoadedData(
        cohort, name if is_public else None, extraction.extractor, failures, tuple(roots)
    )
    _check_backbones(loaded)
    return loaded


def _check_backbones(loaded: LoadedData) -> None:
    for data in (loaded.cohort.train, loaded.cohort.test):
        if loaded.extractor and data:
            check_unseen_by_backbones(loaded.extractor, data)


def _remembered_extractor(cohort: Cohort) -> Extractor | None:
    carried = cohort.train.carried
    if carried is None or EXTRACTION not in carried:
        return None
    return Extractor.from_json(carried[EXTRACTION].dropna().iloc[0])


def open_without_comparators(
    source: Source, options: SearchOptions, observer: Observer
) -> LoadedData:
    """Load the cohort with each comparator as a carried column, never as a feature."""
    columns = [Comparator.parse(given).column for given in options.comparator]
    dropping = options.model_copy(update={"drop": (*options.drop, *columns)})
    try:
        return open_cohort(
            source, dropping, observer, dict.fromkeys(columns, "a comparator, never a feature")
        )
    except InputError as error:
        if not any(f"'{column}' (--drop)" in str(error) for column in columns):
            raise
        raise InputError(str(error).replace("(--drop)", "(--comparator)")) from None
