"""How an image is prepared and measured for radiomics: ``--settings``, or a PyRadiomics file."""

import csv
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from automed.errors import InputError, brief

SECTIONS = {"setting", "imageType", "featureClass", "voxelSetting"}

_NAMES = Path(__file__).with_name("feature_names.csv")  # Ours, IBSI's and PyRadiomics'.

_USUAL_CLASSES = ("shape", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
_RENAMED = {
    "normalize": "normalise",
    "normalizeScale": "normalise_scale",
    "removeOutliers": "normalise_clip",
    "resampledPixelSpacing": "spacing",
    "resegmentShape": "resegment_shape",
    "binWidth": "bin_width",
    "binCount": "bins",
    "voxelArrayShift": "energy_shift",
    "force2D": "only_2d",
    "minimumROISize": "more_voxels_than",
}
_INTERPOLATORS = {"sitkNearestNeighbor": "nearest", "sitkLinear": "linear", "sitkBSpline": "cubic"}
# We always match the mask to the image and filter with all the margin needed.
_WITHOUT_EFFECT = {
    *("correctMask", "geometryTolerance", "padDistance", "preCrop"),
    *("additionalInfo", "force2Ddimension"),
}
_ONLY_VALUES: dict[str, Any] = {
    "distances": [[1]],
    "symmetricalGLCM": [True],
    "gldm_a": [0],
    "label_channel": [0],
    "start_level": [0],
    "weightingNorm": ["no_weighting"],
    "minimumROIDimensions": [1, 2],
}

MOST_LEVELS = 1024
USUAL_BINS = 32
USUAL_FILTERS = {"log_sigmas": (2.0, 3.0, 4.0, 5.0), "wavelet": "coif1"}

_Positive = Annotated[float, Field(gt=0)]
_Limits = tuple[float | None, float | None]

_INTERPOLATORS |= {str(code): name for code, name in enumerate(_INTERPOLATORS.values(), 1)}


@cache
def feature_tags(feature_class: str) -> dict[str, str]:
    """Our tag for each feature of a PyRadiomics class that we have.

    >>> feature_tags("firstorder")["Entropy"]
    'ih_entropy'
    """
    with _NAMES.open(encoding="utf-8") as file:
        return {
            name.partition("_")[2]: row["automed"]
            for row in csv.DictReader(file)
            for name in row["pyradiomics"].split()
            if name.startswith(f"{feature_class}_")
        }


def translated(content: dict, path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Our settings, with PyRadiomics' defaults for what the file leaves out, and its label."""
    refused = [str(key) for key in content if key not in SECTIONS]
    try:
        given = {k: v for k, v in (content.get("setting") or {}).items() if v is not None}
        label = given.pop("label", None)
        settings = _filters(content.get("imageType") or {"Original": {}}, given, refused)
        settings |= _processing(given, refused)
        settings["features"] = _features(content.get("featureClass") or {}, refused)
    except (AttributeError, TypeError, IndexError):
        raise InputError(
            f"{path} is not laid out as a PyRadiomics parameter file. Check its indentation."
        ) from None
    if refused:
        raise InputError(
            f"{path} asks for what automed cannot do: {', '.join(refused)}. Remove "
            f"{'that' if len(refused) == 1 else 'those'} from the file."
        )
    if label is None:
        return settings, {"default_region": "1"}
    return settings, {"label": str(label)}


def _filters(types: dict, given: dict, refused: list[str]) -> dict[str, Any]:
    """A filter's keys stand under its name or, taken from ``given``, among the general ones."""
    general = {key: given.pop(key) for key in ("sigma", "wavelet", "level") if key in given}
    settings: dict[str, Any] = {}
    for name, section in types.items():
        own = dict(section or {})
        if name == "LoG":
            settings["log_sigmas"] = own.pop("sigma", general.get("sigma", ()))
        elif name == "Wavelet":
            settings["wavelet"] = own.pop("wavelet", general.get("wavelet", "coif1"))
            settings["wavelet_levels"] = own.pop("level", general.get("level", 1))
        elif name != "Original":
            refused.append(f"imageType {name}")
            continue
        refused += [f"{name} {key}" for key, value in own.items() if not _is_met(key, value)]
    if "Original" not in types:
        refused.append("imageType without Original")
    return settings


def _processing(given: dict, refused: list[str]) -> dict[str, Any]:
    settings = {"spacing": "none", "bin_width": 25, "bin_start": "multiple"}
    settings |= {ours: given.pop(theirs) for theirs, ours in _RENAMED.items() if theirs in given}
    if "bins" in settings:
        del settings["bin_width"]
    if isinstance(sides := settings["spacing"], list) and len(set(sides)) > 1:
        settings["spacing_axes"] = "file"
    interpolator = str(given.pop("interpolator", "sitkBSpline"))
    if interpolator not in _INTERPOLATORS:
        refused.append(f"interpolator {interpolator}")
    settings |= {"interpolation": _INTERPOLATORS.get(interpolator), "mask_interpolation": "nearest"}
    mode = given.pop("resegmentMode", "absolute")
    limits = given.pop("resegmentRange", None)
    if mode not in ("absolute", "relative", "sigma"):
        refused.append(f"resegmentMode {mode}")
    elif limits and mode == "sigma":
        settings["outliers"] = max(limits)
        if sum(limits) != 0:
            refused.append(f"resegmentRange {limits} in sigmas, unless like [-3, 3]")
    elif limits:
        settings["range" if mode == "absolute" else "relative_range"] = [*sorted(limits), None][:2]
    refused += [f"{key}: {value}" for key, value in given.items() if not _is_met(key, value)]
    return settings


def _is_met(key: str, value: Any) -> bool:
    return value is None or key in _WITHOUT_EFFECT or value in _ONLY_VALUES.get(key, [])


def _features(classes: dict, refused: list[str]) -> list[str]:
    tags: list[str] = []
    for name, listed in (classes or dict.fromkeys(_USUAL_CLASSES)).items():
        if not (known := feature_tags(name)):
            refused.append(f"featureClass {name}")
            continue
        tags += [known[each] for each in listed or known if each in known]
        refused += [f"{name} {each}" for each in listed or () if each not in known]
    return list(dict.fromkeys(tags))


class RadiomicsSettings(BaseModel):
    """The steps between a scan and its features, in IBSI's order.

    Attributes
    ----------
    normalise : bool
        Scale the whole image to mean 0 and standard deviation ``normalise_scale``, after clipping
        it at ``normalise_clip`` standard deviations.
    spacing : "auto", "none" or tuple of float
        Millimetres along x, y and z to resample to; one number is for all, and 0 keeps an axis.
        "auto" resamples a volume to cubes for texture only, and leaves a 2D image as it is.
    spacing_axes : "patient" or "file"
        Whether x, y and z run left, back and up, or as the file stores them.
    only_2d, more_voxels_than
        Refuse a volume, and a region of no more voxels than this.
    round : bool
        Round resampled values to whole numbers, as Hounsfield units are.
    range, relative_range, outliers
        Keep only the voxels within these values, within these shares of the region's maximum, and
        within this many standard deviations of its mean. ``resegment_shape`` applies it to shape.
    bins, bin_width, bin_start
        A number of bins between the region's extremes, or their width. Those start at the lower
        end of ``range``, or else at a multiple of the width.
    ivh_bins, ivh_bin_width
        The same for the intensity-volume histogram.
    energy_shift : float
        Added to the values for ``stat_energy`` and ``stat_rms``.
    log_sigmas, wavelet, wavelet_levels, rotation_invariant
        The filters.
    features : tuple of str, optional
        Families, such as ``cm``, and single features. By default, all.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    normalise: bool = False
    normalise_scale: _Positive = 1
    normalise_clip: _Positive | None = None
    spacing: Literal["auto", "none"] | tuple[Annotated[float, Field(ge=0)], ...] = "auto"
    interpolation: Literal["nearest", "linear", "cubic"] = "linear"
    mask_interpolation: Literal["nearest", "linear"] = "linear"
    spacing_axes: Literal["patient", "file"] = "patient"
    only_2d: bool = False
    more_voxels_than: Annotated[int, Field(ge=0)] = 0
    round: bool = False
    range: _Limits | None = None
    relative_range: _Limits | None = None
    outliers: _Positive | None = None
    resegment_shape: bool = False
    bins: Annotated[int, Field(ge=2, le=MOST_LEVELS)] | None = None
    bin_width: _Positive | None = None
    bin_start: Literal["range", "multiple"] = "range"
    ivh_bins: Annotated[int, Field(ge=2, le=30_000)] = 1000
    ivh_bin_width: _Positive | None = None
    energy_shift: float = 0
    log_sigmas: tuple[Annotated[float, Field(gt=0, le=50)], ...] = ()
    wavelet: str | None = None
    wavelet_levels: Annotated[int, Field(ge=1, le=4)] = 1
    rotation_invariant: bool = False
    features: Annotated[tuple[str, ...], Field(min_length=1)] | None = None

    @field_validator("log_sigmas", "features", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, int | float | str):
            return [value]
        return value

    @field_validator("spacing", mode="wrap")
    @classmethod
    def _spacing(cls, value: Any, validated: Callable[[Any], Any]) -> Any:
        word = str(value or "none").lower()
        try:
            return validated(word if word in ("auto", "none") else cls._listed(value))
        except ValidationError:
            raise ValueError("write auto, none, a number such as 1.5, or [x, y, z]") from None

    @field_validator("interpolation", "mask_interpolation", "bin_start", "wavelet", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        if isinstance(value, str):
            return value.lower()
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bins and self.bin_width:
            raise ValueError("give bins or bin_width, not both")
        if isinstance(self.spacing, tuple) and len(self.spacing) > 3:
            raise ValueError("give spacing as one number, or as [x, y, z]")
        for low, high in filter(None, (self.range, self.relative_range)):
            if low is not None and high is not None and low >= high:
                raise ValueError("give a range as [lowest, highest]")
        if self.wavelet is not None:
            import pywt

            if self.wavelet not in pywt.wavelist(kind="discrete"):
                raise ValueError(f"there is no wavelet {self.wavelet!r}; try coif1, db3 or haar")
        return self

    @property
    def has_filters(self) -> bool:
        return bool(self.log_sigmas or self.wavelet)

    def with_filters(self) -> Self:
        """With the usual filters, unless it names its own."""
        if self.has_filters:
            return self
        return self.model_copy(update=USUAL_FILTERS)

    def wants(self, *names: str) -> bool:
        """Whether any of these features, or any feature of these families, is asked for."""
        return self.features is None or any(
            asked == name or asked.startswith(f"{name}_") or name.partition("_")[0] == asked
            for asked in self.features
            for name in names
        )

    def to_text(self) -> str:
        """What differs from the defaults, as JSON; "" if nothing does."""
        return self.model_dump_json(exclude_defaults=True).replace("{}", "")

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls.model_validate_json(text or "{}")


class _EachKeyOnce(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        for key, count in Counter(str(key.value) for key, _ in node.value).items():
            if count > 1:
                raise InputError(f"--settings gives {key!r} twice. Keep one.")
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> tuple[RadiomicsSettings, dict[str, str]]:
    """Read a settings file of ours or of PyRadiomics, and what it adds to ``Extractor.create``."""
    try:
        content = yaml.load(path.read_bytes(), _EachKeyOnce)
    except OSError as error:
        raise InputError(f"--settings {path} cannot be read ({error.strerror}).") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark:
            where = f"line {mark.line + 1}"
        else:
            where = brief(error)
        raise InputError(
            f"{path} is not valid YAML ({where}). Write lines like 'bins: 32'."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. Write lines like 'bins: 32'.")
    label: dict[str, str] = {}
    if SECTIONS & content.keys():
        content, label = translated(content, path)
    content = {_usual_key(str(key)): value for key, value in content.items()}
    if unknown := [key for key in content if key not in RadiomicsSettings.model_fields]:
        known = ", ".join(RadiomicsSettings.model_fields)
        raise InputError(f"{path} has the unknown key {unknown[0]!r}. Choose from {known}.")
    try:
        return RadiomicsSettings.model_validate(content), label
    except ValidationError as error:
        raise InputError.from_validation(path, error) from None


def _usual_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_").replace("normalize", "normalise")
