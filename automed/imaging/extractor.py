"""The settings of an extraction, as a table and a model remember them, and in words."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple, Self

from automed.errors import InputError
from automed.imaging.feature_set import FeatureSet, backbone_source, feature_set, usual_name
from automed.imaging.settings import USUAL_BINS, RadiomicsSettings
from automed.tables.names import joined, listing

READING = 3  # Raised when the readers give other values for some files; see CORRECTED_IN.

LESION = "lesion"  # What the one region is called beside its rings.

_NETWORK_PAPERS = {
    "resnet18": "He et al., 2016",
    "resnet50": "He et al., 2016",
    "dinov2": "Oquab et al., 2024",
}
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
    corrected: int = 0  # The latest reading that changed some row. Reading 2 stored True.
    revisions: tuple[tuple[str, str], ...] = ()  # The hub's commit of each downloaded backbone.
    settings: str = ""  # What --settings changed, as JSON.
    sequences: tuple[str, ...] = ()  # Their names, if ``image`` lists several columns.
    volumes: bool | None = False  # None until the first files have been read.
    suv: bool = False  # Whether some row was DICOM PET.
    default_region: str | None = None  # Without ``region``, the one to take of a mask's several.
    regions: tuple[str, ...] = ()  # Their names, if ``region`` or else ``mask`` lists several.
    rings: tuple[float, ...] = ()  # Their widths in mm.
    series: str | None = None  # The names by which a folder's series were chosen.
    window: tuple[float, float] | None = None
    # These two are not stored.
    in_pixels: bool = False  # For a model that learned sizes in pixels.
    perturbation: int = 0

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
        **more: Any,
    ) -> Self:
        """An extractor that has not met a manifest yet.

        ``features`` names one set, or several with commas between them. So may ``image``, ``mask``
        and ``region``. ``label`` is the region if neither ``region`` nor a column gives one, and
        ``more`` has further fields.
        """
        names = dict.fromkeys(map(usual_name, features.split(",")))
        found = {name: feature_set(name) for name in names}
        if settings and not any(each.takes_settings for each in found.values()):
            raise InputError(
                f"--settings is for radiomics and radiomics-filtered, not for {features}."
            )
        if more.get("rings") and not all(each.has_regions for each in found.values()):
            raise InputError(f"--ring is for sets that measure an outlined region, not {features}.")
        if more.get("window") and not any(each.batches for each in found.values()):
            raise InputError("--window is for networks, such as --features dinov2.")
        return cls(
            tuple((name, each.version) for name, each in found.items()),
            *(image or "image", mask, spacing, up, front, region or label),
            region_column="" if region else None,
            reading=READING,
            revisions=tuple((name, each.revision) for name, each in found.items() if each.revision),
            settings=settings.to_text() if settings else "",
            volumes=None,
            **more,
        )

    @property
    def images(self) -> list[str]:
        """The manifest's column for each sequence."""
        if self.sequences:
            return self.image.split(",")
        return [self.image]

    @property
    def masks(self) -> list[str]:
        """One column for all sequences, one for each, one for each region, or none."""
        if not self.mask:
            return []
        if self.sequences or self.regions:
            return self.mask.split(",")
        return [self.mask]

    @property
    def is_single(self) -> bool:
        """Whether a row has one image, and one region of it."""
        return not (self.sequences or self.regions or self.rings)

    def parts(self) -> Iterator["Part"]:
        """Each region and each of its rings, in each sequence."""
        plain = replace(self, sequences=(), regions=(), rings=())
        for at, sequence in enumerate(self.sequences or [""]):
            for name, masks, region in self._regions():
                mask = masks[at % len(masks)]
                one = replace(plain, image=self.images[at], mask=mask, region=region)
                yield Part(one, name, sequence, shares_mask=len(masks) < len(self.images))
                for ring in self.rings:
                    width = f"ring{ring:g}mm".replace(".", "p")
                    yield Part(one, name * bool(self.regions) + width, sequence, ring=ring)

    def _regions(self) -> Iterator[tuple[str, list[str], str | None]]:
        """Each one's name, its mask columns, and its name or label within those masks."""
        labels = (self.region or "").split(",")
        if not self.regions:
            yield LESION * bool(self.rings), self.masks or [""], self.region
        elif len(labels) > 1:
            for name, label in zip(self.regions, labels, strict=True):
                yield name, self.masks, label
        else:
            for name, mask in zip(self.regions, self.masks, strict=True):
                yield name, [mask], self.region

    @property
    def views(self) -> dict[str, str]:
        """By region or ring, the pattern of its columns."""
        return {part.region: f"*.{part.region}_*" for part in self.parts() if part.region}

    def accepts(self, other: "Extractor") -> bool:
        """Whether the features that ``other`` extracted are those that this one would."""
        corrections = [max(each.corrected, 2) for each in (self, other) if each.corrected]
        reads_alike = min(self.reading, other.reading) >= max(corrections, default=0)
        measures_alike = all(
            getattr(self, name) == getattr(other, name)
            for name in ("settings", "volumes", "window")
        )
        return reads_alike and measures_alike and set(self.sets) <= set(other.sets)

    def to_json(self) -> str:
        settings = {field.name: getattr(self, field.name) for field in fields(Extractor)}
        del settings["in_pixels"], settings["perturbation"]
        return json.dumps(settings | {"sets": dict(self.sets)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            settings = json.loads(text)
            settings["revisions"] = tuple(map(tuple, settings.get("revisions", ())))
            for name in ("sequences", "regions", "rings"):
                settings[name] = tuple(settings.get(name, ()))
            settings["window"] = settings.get("window") and tuple(settings["window"])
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


class Part(NamedTuple):
    """One region in one image. Its features' names begin with ``region`` and ``sequence``."""

    extractor: Extractor
    region: str = ""
    sequence: str = ""
    shares_mask: bool = False  # With the other sequences.
    ring: float = 0


def extraction_methods(extractor: Extractor) -> Iterator[str]:
    """Every setting that a reader needs to repeat the extraction, the defaults included."""
    if extractor.sequences:
        yield f"Each row had the images {listing(extractor.sequences, 20)}, measured separately."
    if extractor.regions:
        yield f"The regions {joined(extractor.regions)} were measured separately."
    elif extractor.region:
        yield f"Region {extractor.region.replace('|', ' or ')} of each mask was measured."
    elif extractor.default_region and extractor.mask and not extractor.region_column:
        yield f"Of a mask with several labels, label {extractor.default_region} was measured."
    if extractor.rings:
        widths = joined([f"{ring:g}" for ring in extractor.rings])
        yield (
            f"The tissue within {widths} mm around each region was measured too, without the "
            "region itself and without features of its own shape or margin."
        )
    if extractor.suv:
        yield "PET values were converted to standardised uptake values (SUV) by body weight."
    names = [name for name, _ in extractor.sets]
    for name in names:
        if source := backbone_source(name):
            yield from _network(extractor, name, source)
        elif name in _SOURCES:
            yield f"We extracted {_SOURCES[name]}."
    if {"radiomics", "radiomics-filtered"} & set(names):
        settings = RadiomicsSettings.from_text(extractor.settings)
        if "radiomics-filtered" in names:
            settings = settings.with_filters()
        yield from _features(settings, bool(extractor.volumes), bool(extractor.mask))
        yield from _preparation(settings, bool(extractor.volumes))
        yield from _filters(settings)


def _network(extractor: Extractor, name: str, source: str) -> Iterator[str]:
    if revision := dict(extractor.revisions).get(name):
        source += f", revision {revision[:7]}"
    if paper := _NETWORK_PAPERS.get(name):
        source += f" ({paper})"
    yield f"Image features were the activations of the frozen network {source}."
    shown, means = "the whole image", "their means over the image"
    if extractor.mask:
        shown = "a square around the region, 1.5 times as wide as its longer side"
        means = "their means inside and outside the region"
    yield (
        f"Its input was {shown}, resized. Of its last and middle layers, we took {means}, and any "
        "class token."
    )
    window = "from the 0.5th to the 99.5th percentile of the values shown"
    if extractor.window:
        window = "from {:g} to {:g}".format(*extractor.window)
    if extractor.volumes:
        yield (
            "It was shown the region's largest axial, coronal and sagittal slice, in one window "
            f"{window}, and its three results were averaged."
        )
    elif extractor.window:
        yield f"It was shown each image in a window {window}."
    else:
        yield f"An image that was not on a scale of 0 to 255 was shown in a window {window}."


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
        axes = ""
        if settings.spacing_axes == "file":
            axes = " along each file's own axes"
        return f"Images were resampled to a spacing of {sides} mm{axes} ({method})."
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
