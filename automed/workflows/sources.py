"""From what ``--dataset`` names, a table or images, to the cohort that is searched."""

import fnmatch
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from automed.assessment.description import check_presentation
from automed.assessment.readings import Comparator
from automed.assessment.searching import check_are_features
from automed.data.audit.copies import image_groups
from automed.data.audit.record import families
from automed.data.audit.roles import PATH
from automed.data.dataset import COHORT, Dataset, Retests, repeated_rows
from automed.data.extracted import EXTRACTION, doubted_rows
from automed.data.intake import TestTables, find_target
from automed.data.loading import BUILT_IN, TARGET, Cohort, load_cohort
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.files import write_bytes
from automed.imaging.derived import VOLUME_CHANGES
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import backbone_source
from automed.imaging.manifest import COHORTS, Manifest, is_whole_cohort, open_manifest
from automed.imaging.rows import ManifestRow, finds_images, manifest_rows
from automed.observer import Observer
from automed.options import CohortOptions, SearchOptions
from automed.options.groups import PERTURB
from automed.results.folder import ResultsFolder
from automed.statistics.agreement import icc
from automed.statistics.splits import TEST
from automed.tables.joining import join_files
from automed.tables.names import counted, listing, match_names
from automed.tables.reading import as_table, reader
from automed.tuning.space import Space
from automed.workflows.extract import FEATURE_CACHE, extractor_for, measure
from automed.workflows.manifest import check_join, finding_for

Source: TypeAlias = str | Path | pd.DataFrame


def write_config(folder: ResultsFolder, options: CohortOptions) -> None:
    folder.update_presentation(options)
    path = folder.path / "config.yaml"
    if not path.exists():
        write_bytes(path, options.as_config(folder.path, is_named(options)).encode("utf-8"))


def is_named(options: CohortOptions) -> bool:
    """Whether the data set is built in or public, and so no path."""
    return options.dataset in (*BUILT_IN, *COHORTS)


def open_cohort(
    source: Source,
    options: CohortOptions,
    observer: Observer,
    reasons: dict[str, str] | None = None,
) -> Cohort:
    """Read and audit the data, and say what was found.

    ``reasons`` says why some of the dropped columns are left out.
    """
    name = ""
    if not isinstance(source, pd.DataFrame):
        name = str(source)
    if name in BUILT_IN and options.features:
        raise InputError(f"{name} is a table, with no images to measure. Give a manifest.")
    lists_images = options.features or name in COHORTS or (name and Path(name).is_dir())
    if lists_images and name not in BUILT_IN:
        cohort = open_images(source, options, observer)
    else:
        cohort = _open_table(source, options, observer)
        if name in BUILT_IN and cohort.audit.target == TARGET:
            cohort = replace(cohort, public=name)
    check_presentation(options, cohort.train)
    left_out = cohort.audit.left_out
    reasons = reasons or {}
    for given, column in match_names(list(reasons), left_out).items():
        left_out[column] = reasons[given]
    for line in cohort.audit.lines():
        observer.say(line)
    return cohort


def _open_table(source: Source, options: CohortOptions, observer: Observer) -> Cohort:
    cohort = load_cohort(source, options)
    carried = pd.DataFrame(cohort.train.carried)
    if EXTRACTION in carried:  # The table is from automed extract.
        return _with_extractor(cohort, Extractor.from_json(carried[EXTRACTION].dropna().iloc[0]))
    if PATH in cohort.audit.left_out.values():
        observer.warn("No image is read. To learn from the images, add --features radiomics.")
    return cohort


def open_images(source: Source, options: CohortOptions, observer: Observer) -> Cohort:
    """Measure the images of a manifest and of its test cohorts, and audit the features."""
    if isinstance(source, pd.DataFrame):
        name = "table"
        manifest = Manifest(name, as_table(source), options.data or Path())
    else:
        name = str(source)
        manifest = open_manifest(
            name, options.data, options.sheet, finding=finding_for(options, observer)
        )
    has_usual_target = options.target in (None, manifest.target)
    options = _with_columns_of(manifest, options, has_usual_target)
    # A wrong target or join shows before the images are read.
    check_join(manifest, options)
    joined = join_files(
        manifest.table, options.join, options.on, manifest.name, reader(options.frames)
    )
    find_target(joined.table, options.target, manifest.name)

    extraction = measure(manifest, extractor_for(options), options.n_jobs, observer)
    table = extraction.table
    failures = list(extraction.failures)
    roots = [manifest.root]
    tests = {}
    for path in options.test:
        external = _located(_manifest(path, options, observer), extraction.extractor, options.data)
        measured = measure(external, extraction.extractor, options.n_jobs, observer)
        tests[path] = measured.table
        failures += measured.failures
        roots.append(external.root)
    test: TestTables = tests or None
    if manifest.test is not None and not (tests or options.test_site or options.test_where):
        is_test = manifest.test[table.index]
        if is_test.any():
            test = table[is_test]
        table = table[~is_test]

    cohort = load_cohort(table, options, test, manifest.name)
    cohort.audit.unmeasured_rows = len(failures)
    roots += [manifest.root] * (len(cohort.audit.test_cohorts) - len(tests))
    cohort = replace(cohort, failures=tuple(failures), roots=tuple(roots))
    if has_usual_target and is_whole_cohort(name, len(extraction.table)):
        cohort = replace(cohort, public=name)
    return _with_extractor(cohort, extraction.extractor)


def _with_columns_of(
    manifest: Manifest, options: CohortOptions, has_usual_target: bool
) -> CohortOptions:
    """A public cohort knows its own columns. What the user gave comes first."""
    usual = {"target": manifest.target, "id": manifest.id}
    if has_usual_target:
        usual["positive"] = manifest.positive
    if not options.no_group:
        usual["group"] = manifest.group
    lacking = {name: value for name, value in usual.items() if not getattr(options, name)}
    return options.model_copy(update=lacking)


def _manifest(path: Path, options: CohortOptions, observer: Observer) -> Manifest:
    if path in options.frames:
        return Manifest(path.name, as_table(options.frames[path]), Path())
    return open_manifest(str(path), finding=finding_for(options, observer))


def _located(manifest: Manifest, extractor: Extractor, data: Path | None) -> Manifest:
    """A further manifest's images are beside it, or else in the folder of ``--data``."""
    if data and not finds_images(manifest, extractor):
        return replace(manifest, root=data)
    return manifest


def _with_extractor(cohort: Cohort, extractor: Extractor) -> Cohort:
    for data in filter(None, [cohort.train, cohort.test]):
        check_unseen_by_backbones(extractor, data)
    for doubt, rows in doubted_rows(pd.DataFrame(cohort.train.carried)).items():
        cohort.audit.notes.append(f"{doubt}, in {counted(len(rows), 'training row')}.")
    return replace(cohort, extractor=extractor.to_json())


def with_region_views(options: SearchOptions, cohort: Cohort) -> SearchOptions:
    """Each region and ring gets a search of its own, beside that of them all."""
    if cohort.extractor is None:
        return options
    given = {view.name for view in options.views}
    columns = cohort.train.features.columns
    views = [
        f"{name}={pattern}"
        for name, pattern in Extractor.from_json(cohort.extractor).views.items()
        if name not in given and 0 < len(fnmatch.filter(columns, pattern)) < len(columns)
    ]
    if not views:
        return options
    return options.model_copy(update={"view": (*options.view, *views)})


def image_rows(cohort: Cohort) -> list[ManifestRow]:
    """The manifest row behind each training row, and then behind each test row."""
    assert cohort.extractor is not None
    extractor = Extractor.from_json(cohort.extractor)
    tables = [cohort.train.carried]
    if cohort.test is not None and cohort.test.carried is not None:
        tables += [table for _, table in cohort.test.carried.groupby(COHORT, sort=False)]
    return [
        row
        for table, root in zip(tables, cohort.roots, strict=True)
        for row in manifest_rows(Manifest(cohort.train.name, table, root), extractor)
    ]


def open_without_comparators(source: Source, options: SearchOptions, observer: Observer) -> Cohort:
    """Load the cohort with each comparator as a carried column, never as a feature."""
    columns = [Comparator.parse(given).column for given in options.readings]
    dropping = options.model_copy(update={"drop": (*options.drop, *columns)})
    try:
        return open_cohort(
            source, dropping, observer, dict.fromkeys(columns, "a comparator, never a feature")
        )
    except InputError as error:
        if not any(f"'{column}' (--drop)" in str(error) for column in columns):
            raise
        raise InputError(str(error).replace("(--drop)", "(--comparator)")) from None


def check_unseen_by_backbones(extractor: Extractor, data: Dataset) -> None:
    """A backbone that automed fine-tuned must not be used on its own training images, or copies."""
    for source in filter(None, (backbone_source(name) for name, _ in extractor.sets)):
        path = Path(source).resolve()
        folder = ResultsFolder(path.parent.parent)
        if path != folder.network_path or (outputs := folder.outputs.table("outputs")) is None:
            continue
        learned = folder.inputs.data().take(outputs.index[outputs["part"] != TEST].to_numpy())
        groups = image_groups(pd.concat([learned.carried, data.carried]))
        before, now = np.split(groups, [len(learned)])
        if shared := np.isin(now, before[before >= 0]).sum():
            raise InputError(
                f"The backbone {source} was fine-tuned on {shared:,} of these images, so it knows "
                "their diagnoses and the estimate would be too high. Use another backbone, or "
                "only other patients."
            )


def with_step_inputs(
    cohort: Cohort, options: SearchOptions, space: Space, observer: Observer
) -> Cohort:
    """Add what the steps inside the folds need: the retests, and each row's site."""
    for flag in ("preserve", "adjust"):
        if getattr(options, flag) and not options.harmonise:
            raise InputError(f"--{flag} needs --harmonise combat.")
    if "min_icc" in options.model_fields_set and not options.retest:
        raise InputError("--min-icc needs --retest FILE, with second measurements of some rows.")
    if options.retest == PERTURB:
        cohort = _perturbed(cohort, options, observer)
    elif options.retest:
        cohort = _read_retests(cohort, Path(options.retest).expanduser(), options, observer)
    if options.harmonise:
        check_are_features(options.force, cohort, "--force")
        cohort = cohort.harmonised(options.preserve, options.adjust, options.force)
        observer.say(_adjusted_text(cohort.train))
    if space.needs_sites:
        if cohort.train.sites is None:
            raise InputError(
                "One of your own steps needs each row's site. Name that column with --site or, if "
                "the step does not use it, set needs_sites = False on its class."
            )
        cohort = cohort.with_site_column()
    return cohort


def _adjusted_text(data: Dataset) -> str:
    assert data.harmonisation is not None
    adjusted = set(data.harmonisation.columns)
    text = f"ComBat adjusts {listing(families(data.harmonisation.columns), 8)}."
    if others := [name for name in data.predictors if name not in adjusted]:
        text += f" Left as measured: {listing(others, 8)}. --adjust chooses others."
    return text


def _read_retests(cohort: Cohort, path: Path, options: SearchOptions, observer: Observer) -> Cohort:
    """The file is a table of features, or a manifest of the images to measure again."""
    table = reader(options.frames)(path, ())
    ids = _ids(cohort, table, path.name)
    if cohort.extractor and not _has_image_features(table, cohort):
        extractor = Extractor.from_json(cohort.extractor)
        manifest = _manifest(path, options, observer)
        wanted = repeated_rows(manifest.table, path.name, ids) >= 0
        if not wanted.any():
            raise InputError(f"No '{ids.name}' of {path.name} (--retest) is in training.")
        manifest = _located(
            replace(manifest, table=manifest.table[wanted]), extractor, options.data
        )
        measured = measure(manifest, extractor, options.n_jobs, observer)
        table = measured.table
        cohort = replace(cohort, failures=(*cohort.failures, *measured.failures))
    retests = Retests.read(
        table, path.name, ids, cohort.train.features, cohort.schema, options.min_icc
    )
    return _with_retests(cohort, retests, path.name, observer)


def _perturbed(cohort: Cohort, options: SearchOptions, observer: Observer) -> Cohort:
    """Measure each training row again, with noise and with its mask moved, shrunk and grown."""
    extractor = cohort.extractor and Extractor.from_json(cohort.extractor)
    if not (extractor and all(each.has_regions for each in extractor.feature_sets())):
        raise InputError(
            f"--retest {PERTURB} measures outlined images again. Give --dataset a manifest or a "
            "folder, with --features."
        )
    data = cohort.train
    root = next(iter(cohort.roots), options.data or Path(str(options.dataset)).parent)
    manifest = Manifest(data.name, pd.DataFrame(data.carried).set_axis(range(len(data))), root)
    tables = []
    for number in range(1, len(VOLUME_CHANGES) + 1):
        progress = partial(observer.advance, f"Perturbing, {number} of {len(VOLUME_CHANGES)}")
        again = replace(extractor, perturbation=number)
        tables.append(extract(manifest, again, options.n_jobs, FEATURE_CACHE, progress).table)
    table = pd.concat(tables)
    names = [name for columns in data.feature_sets.values() for name in columns]
    values = table[data.features.columns.intersection(names)].reset_index(drop=True)
    retests = Retests(table.index.to_numpy(), values, options.min_icc)
    return _with_retests(cohort, retests, f"--retest {PERTURB}", observer)


def _has_image_features(table: pd.DataFrame, cohort: Cohort) -> bool:
    names = [name for columns in cohort.train.feature_sets.values() for name in columns]
    return bool(match_names(names, table.columns))


def _ids(cohort: Cohort, table: pd.DataFrame, source: str) -> pd.Series:
    """The column that matches retests to training rows: the row id, or else the patient."""
    carried = pd.DataFrame(cohort.train.carried)
    names = [name for name in (cohort.audit.id_column, cohort.audit.group_column) if name]
    names = list(match_names(names, table.columns)) or names
    if not names or names[0] not in carried:
        raise InputError(
            f"--retest needs --id, a column that names each row and is in {source} too."
        )
    return carried[names[0]]


def _with_retests(cohort: Cohort, retests: Retests, source: str, observer: Observer) -> Cohort:
    data = cohort.train
    min_icc = retests.min_icc
    measured = data.features[retests.values.columns]
    found = icc(Encoder.of(measured).transform(measured), retests.array(measured))
    if np.all(found < min_icc) and len(found) == data.features.shape[1]:
        raise InputError(
            f"No feature reaches an ICC of {min_icc:g} in {source}; the best has "
            f"{found.max():.2f}. Check that its ids name the same rows, or lower --min-icc."
        )
    observer.say(
        f"{source} measures {len(np.unique(retests.rows)):,} training rows again. Of its "
        f"{len(found):,} features, {np.sum(found < min_icc):,} have an ICC below {min_icc:g}; "
        "each fold drops those that fail on its own rows."
    )
    return replace(cohort, train=replace(data, retests=retests))
