"""From the options of ``reproduce`` to the paper, the data set and its two classes."""

from dataclasses import replace
from pathlib import Path

from automed.data.extracted import EXTRACTION
from automed.data.loading import BUILT_IN, Cohort, outcome_fields
from automed.errors import InputError
from automed.imaging.manifest import COHORTS, open_manifest
from automed.options import ReproduceOptions, Training
from automed.outcomes.classes import Classes
from automed.papers.paper import Paper
from automed.tables.names import listing, match_names

_NORMAL = ("normal", "control", "healthy")
_LIKE_A_PATH = r"[/\\]|\.[A-Za-z]{2,4}$"


def adjusted(paper: Paper, options: ReproduceOptions) -> Paper:
    """The paper with the user's numbers of splits and settings."""
    main, *others = paper.protocols
    if options.splits and main.test_share is None:
        raise InputError(f"The protocol of {paper.name} is not a random split. Leave out --splits.")
    if options.grid and paper.grid == 1:
        raise InputError(f"{paper.name} searches no grid of settings. Leave out --grid.")
    for_networks = options.model_dump(include=set(Training.model_fields), exclude_unset=True)
    if paper.space and for_networks:
        raise InputError(f"{paper.name} trains no network. Leave out --{min(for_networks)}.")
    main = main.model_copy(update={"splits": options.splits or main.splits})
    changed = {"protocols": [main, *others], "grid": options.grid or paper.grid}
    return paper.model_copy(update=changed)


def resolved(paper: Paper, options: ReproduceOptions) -> ReproduceOptions:
    """The options for ``search``, with ``dataset`` filled in, and ``features`` for images."""
    dataset, data = options.dataset, options.data
    if dataset is None and data is not None:
        cohort = _cohort_in(data)
        dataset, data = cohort or str(data), data if cohort else None
    if dataset is None and paper.dataset not in BUILT_IN:
        download = f"the folder of the {paper.dataset} download, or " if paper.dataset else ""
        other = "table or manifest, such as wdbc," if paper.space else "manifest of images"
        raise InputError(
            f"{paper.name} needs --data, as its data ({paper.studied}) are not shipped. "
            f"Give {download}any {other} as a stand-in."
        )
    options = options.model_copy(update={"dataset": dataset or paper.dataset, "data": data})
    if paper.space is None and not _holds_images(options):
        raise InputError(
            f"{paper.name} trains networks, and {options.dataset} lists no images. Give a manifest "
            "(with --image COLUMN), a folder of images, or the breakhis download."
        )
    if options.features is None and _holds_images(options):
        return options.model_copy(update={"features": paper.features})
    return options


def _cohort_in(folder: Path) -> str | None:
    """The public cohort that the folder is a download of."""
    marks = {
        "cbis-ddsm": "calc_case_description_*.csv",
        "ddti": "[0-9]*.xml",
        "breakhis": "SOB_*.png",
    }
    for name, pattern in marks.items():
        if folder.is_dir() and any(folder.rglob(pattern)):
            return name
    return None


def _holds_images(options: ReproduceOptions) -> bool:
    source = str(options.dataset)
    if source in BUILT_IN:
        return False
    if source in COHORTS or Path(source).is_dir() or options.image or options.data:
        return True
    manifest = open_manifest(source, None, options.sheet)
    column = match_names(["image"], manifest.table.columns).get("image")
    if EXTRACTION in manifest.table or not column:
        return False
    # A table of features may name its rows in a column "image", without any such files.
    return bool(manifest.table[column].str.contains(_LIKE_A_PATH, na=False).any())


def normal_against_rest(cohort: Cohort, normal: str | None) -> Cohort:
    """The cohort with two classes. The last note of its audit says which is normal."""
    names = [str(name) for name in cohort.train.classes]
    found = [name for name in names if name.lower() in ([normal.lower()] if normal else _NORMAL)]
    if len(found) != 1 or cohort.test is not None:
        raise InputError(
            f"The papers compare two classes. Name one of {listing(names)} with --normal, "
            "and the others count as abnormal."
        )
    labels = (cohort.train.labels != names.index(found[0])).astype(int)
    train = replace(cohort.train, labels=labels, outcome=Classes(["normal", "abnormal"]))
    note = f"'{found[0]}' counts as normal, and every other class as abnormal."
    changed = outcome_fields(train, cohort.audit.target) | {"notes": [*cohort.audit.notes, note]}
    return replace(
        cohort,
        train=train,
        public=None,
        audit=cohort.audit.model_copy(update=changed),
    )
