"""The settings of an extraction, as a table and a model remember them, and in words."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

from automed.errors import InputError
from automed.imaging.feature_set import FeatureSet, backbone_source, feature_set, usual_name
from automed.imaging.settings import USUAL_BINS, RadiomicsSettings
from automed.tables.names import listing

READING = 2  # Raised when the readers give other values for some files; see notes.CORRECTIONS.

_SOURCES = {
    "mammography": "the 3,356 features of automed's mammography set",
    "thyroid": "the 77 features of automed's thyroid set",
    "cranial": "automed's indices and descriptors of the cranial vault",
    "cranial-paper": "nine indices of the cranial vault",
}
_INTERPOLATIONS = {"nearest": "nearest-neighbour", "linear": "linear", "cubic": "cubic spline"}
_FAMILIES = {
    "morph": "shape",
    "stat": "intensity statistics",
    "ih": "the intensity histogram",
    "ivh": "the intensity-volume histogram",
    "loc": "intensity peaks",
    "cm": "GLCM",
    "rlm": "GLRLM",
    "szm": "GLSZM",
    "dzm": "GLDZM",
    "ngl": "NGLDM",
    "ngt": "NGTDM",
}
_OF_VOLUMES = ("ivh", "loc", "dzm")


@dataclass(frozen=True)
class Extractor:
    """Feature sets and the manifest columns that they read. It holds no paths and no ids."""

    sets: tuple[tuple[str, int], ...]  # Names with their versions.
    image: str = "image"
    mask: str | None = None  # None takes the column "mask" if there is one; "" takes no masks.
    spacing: str | None = None
    up: str | None = None
    front: str | None = None
    region: str | None = None  # A label, a name, or a column of them, as the user gave it.
    # The defaults below are how a model stored by automed 0.1, which lacks them, measures.
    region_column: str | None = ""  # None looks for one; "" is none.
    reading: int = 1
    corrected: bool = False  # Whether reading 1 would have measured some row differently.
    revisions: tuple[tuple[str, str], ...] = ()  # The hub's commit of each downloaded backbone.
    settings: str = ""  # What --settings changed, as JSON.
    sequences: tuple[str, ...] = ()  # Their names, if ``image`` lists several columns.
    volumes: bool | None = False  # None until the first files have been read.
    suv: bool = False  # Whether some row was DICOM PET.
    in_pixels: bool = False  # For a model that learned sizes in pixels. It is not stored.

    @classmethod
    def create(
        cls,
        features: str,
        image: str | None = None,
        mask: str | None = None,
        spacing: str | None = None,
        up: str | None = None,
        front: str | None = None,
        region: str | None = None,
        settings: RadiomicsSettings | None = None,
        label: str | None = None,
    ) -> Self:
        """``features`` names one set, or several with commas between them. So may ``image`` and
        ``mask`` name several columns, for the sequences of one examination. ``label`` is the region
        if neither ``region`` nor a column gives one."""
        names = dict.fromkeys(map(usual_name, features.split(",")))
        found = {name: feature_set(name) for name in names}
        if settings and not any(each.takes_settings for each in found.values()):
            raise InputError(
                f"--settings is for radiomics and radiomics-filtered, not for {features}."
            )
        return cls(
            tuple((name, each.version) for name, each in found.items()),
            *(image or "image", mask, spacing, up, front, region or label),
            region_column="" if region else None,
            reading=READING,
            revisions=tuple((name, each.revision) for name, each in found.items() if each.revision),
            settings=settings.to_text() if settings else "",
            volumes=None,
        )

    @property
    def images(self) -> list[str]:
        """The manifest's column for each sequence."""
        if self.sequences:
            return self.image.split(",")
        return [self.image]

    @property
    def masks(self) -> list[str]:
        """One column for all sequences, one for each, or none."""
        if not self.mask:
            return []
        if self.sequences:
            return self.mask.split(",")
        return [self.mask]

    def for_sequence(self, number: int) -> Self:
        mask = self.mask
        if mask:
            mask = self.masks[number % len(self.masks)]
        return replace(self, image=self.images[number], mask=mask, sequences=())

    def accepts(self, other: "Extractor") -> bool:
        """Whether the features that ``other`` extracted are those that this one would."""
        reads_alike = self.reading == other.reading or not (self.corrected or other.corrected)
        measures_alike = (self.settings, self.volumes) == (other.settings, other.volumes)
        return reads_alike and measures_alike and set(self.sets) <= set(other.sets)

    def to_json(self) -> str:
        settings = {field.name: getattr(self, field.name) for field in fields(Extractor)}
        del settings["in_pixels"]
        return json.dumps(settings | {"sets": dict(self.sets)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            settings = json.loads(text)
            settings["revisions"] = tuple(map(tuple, settings.get("revisions", ())))
            settings["sequences"] = tuple(settings.get("sequences", ()))
            return cls(**settings | {"sets": tuple(settings["sets"].items())})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(
                "The column automed_extraction was edited or comes from another version of "
                "automed. Run automed extract again."
            ) from None

    def feature_sets(self) -> list[FeatureSet]:
        """The sets, provided that they are still defined as they were."""
        sets = [self._feature_set(name) for name, _ in self.sets]
        for (name, version), current in zip(self.sets, sets, strict=True):
            if current.version != version:
                raise InputError(
                    f"The model was trained on version {version} of the {name} features, and this "
                    f"automed computes version {current.version}. Extract and search again, or "
                    f"install the {'weights and ' if current.batches else ''}automed that made the "
                    "model."
                )
        return sets

    def _feature_set(self, name: str) -> FeatureSet:
        found = feature_set(name, dict(self.revisions).get(name, ""))
        if not (self.settings and found.takes_settings):
            return found
        bound = partial(found.features, settings=RadiomicsSettings.from_text(self.settings))
        return replace(found, features=bound, settings=self.settings)


def extraction_methods(extractor: Extractor) -> Iterator[str]:
    """Every setting that a reader needs to repeat the extraction, the defaults included."""
    if extractor.sequences:
        yield f"Each row had the images {listing(extractor.sequences, 20)}, measured separately."
    if extractor.region:
        yield f"Region {extractor.region} of each mask was measured."
    if extractor.suv:
        yield "PET values were converted to standardised uptake values (SUV) by body weight."
    names = [name for name, _ in extractor.sets]
    for name in names:
        if source := backbone_source(name):
            yield f"Image features were the activations of the frozen network {source}."
        elif name in _SOURCES:
            yield f"We extracted {_SOURCES[name]}."
    if {"radiomics", "radiomics-filtered"} & set(names):
        settings = RadiomicsSettings.from_text(extractor.settings)
        if "radiomics-filtered" in names:
            settings = settings.with_filters()
        yield from _features(settings, bool(extractor.volumes), bool(extractor.mask))
        yield from _preparation(settings, bool(extractor.volumes))
        yield from _filters(settings)


def _features(settings: RadiomicsSettings, volumes: bool, masked: bool) -> Iterator[str]:
    families = [
        title
        for tag, title in _FAMILIES.items()
        if settings.wants(tag)
        and (volumes or tag not in _OF_VOLUMES)
        and (masked or tag != "morph")
    ]
    some = ""
    if any("_" in name for name in settings.features or ()):
        some = "a chosen part of "
    region = "the whole image"
    if masked:
        region = "each mask"
    dimensions = 2
    if volumes:
        dimensions = 3
    directions = (3**dimensions - 1) // 2
    yield (
        f"Radiomic features of {region} were computed in "
        f"{dimensions}D as the Image Biomarker Standardisation Initiative (IBSI) "
        f"defines them (Zwanenburg et al., 2020): {some}"
        f"{', '.join(families) or 'none of its families'}. GLCM and GLRLM "
        f"features were averaged over {directions} directions at distance 1."
    )
    if masked and settings.wants("margin", "ring", "outline", "posterior"):
        own = "outline, margin and surroundings"
        if volumes:
            own = "margin and surroundings"
        yield f"Features of the {own} were computed too; IBSI does not define these."


def _preparation(settings: RadiomicsSettings, volumes: bool) -> Iterator[str]:
    if settings.normalise:
        sentence = f"Each whole image was normalised to mean 0 and SD {settings.normalise_scale:g}"
        if settings.normalise_clip:
            sentence += f", clipped at {settings.normalise_clip:g} SD"
        yield f"{sentence}."
    yield _resampling(settings, volumes)
    kept = []
    if settings.range:
        kept.append(f"with values {_span(settings.range, '{:g}')}")
    if settings.relative_range:
        kept.append(f"{_span(settings.relative_range, '{:.0%}')} of the region's maximum")
    if settings.outliers:
        kept.append(f"within {settings.outliers:g} SD of the mean")
    if kept:
        shape = "except for shape"
        if settings.resegment_shape:
            shape = "for shape too"
        yield f"Resegmentation kept the voxels {' and '.join(kept)}, {shape}."
    if not (settings.normalise or kept):
        yield "Values were neither normalised nor resegmented."
    if settings.bin_width:
        low = None
        if settings.range and settings.bin_start == "range":
            low = settings.range[0]
        start = "a multiple of that width"
        if low is not None:
            start = f"{low:g}"
        yield f"Grey levels were bins of width {settings.bin_width:g}, starting at {start}."
    else:
        yield f"Grey levels were {settings.bins or USUAL_BINS} bins between the region's extremes."
    if volumes and settings.wants("ivh"):
        width = settings.ivh_bin_width
        if width:
            bins = f"bins of width {width:g}"
        else:
            bins = f"{settings.ivh_bins:,} bins"
        yield f"The intensity-volume histogram had {bins}."
    if settings.energy_shift:
        yield f"Values were raised by {settings.energy_shift:g} for energy and root mean square."


def _resampling(settings: RadiomicsSettings, volumes: bool) -> str:
    method = f"{_INTERPOLATIONS[settings.interpolation]} interpolation"
    if settings.round:
        method += ", rounded to whole numbers"
    method += f"; masks {_INTERPOLATIONS[settings.mask_interpolation]}"
    if settings.mask_interpolation == "linear":
        method += ", cut at 0.5"
    if isinstance(settings.spacing, tuple):
        sides = " x ".join(f"{side:g}" if side else "unchanged" for side in settings.spacing)
        return f"Images were resampled to a spacing of {sides} mm ({method})."
    if settings.spacing == "none" or not volumes:
        return "Images were not resampled."
    return (
        "Texture, the intensity histogram and any filters were computed on cubes of 1 mm, or of "
        f"2 mm if no side of a voxel was under 1.5 mm ({method}). IBSI's other features used the "
        "scan's own voxels."
    )


def _filters(settings: RadiomicsSettings) -> Iterator[str]:
    filters = []
    if settings.log_sigmas:
        sigmas = ", ".join(f"{sigma:g}" for sigma in settings.log_sigmas)
        filters.append(f"Laplacian of Gaussian filters (sigma {sigmas} mm, cut at 4 sigma)")
    if settings.wavelet:
        pooled = ""
        if settings.rotation_invariant:
            pooled = ", averaged over rotations"
        filters.append(
            f"an undecimated {settings.wavelet} wavelet (up to level "
            f"{settings.wavelet_levels}{pooled})"
        )
    if filters:
        yield (
            f"Statistics and texture were also computed after {' and '.join(filters)}, with the "
            "image mirrored at its border."
        )


def _span(limits: tuple[float | None, float | None], form: str) -> str:
    low, high = (None if limit is None else form.format(limit) for limit in limits)
    if low and high:
        return f"from {low} to {high}"
    if low:
        return f"from {low} up"
    return f"up to {high}"
