"""The default set, in 2D or 3D: the IBSI families, margin and surroundings, and filtered images."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from automed.errors import InputError
from automed.imaging.loading import region_set
from automed.imaging.radiomics import intensity
from automed.imaging.radiomics.intensity import Features, prefixed
from automed.imaging.radiomics.matrices import Lattice, Levels
from automed.imaging.radiomics.preparation import (
    asked_spacing,
    grey_levels,
    laplacian_of_gaussian,
    log_reach,
    normalised,
    prepared,
    resegmented,
    texture_spacing,
    wavelet_bands,
    wavelet_reach,
)
from automed.imaging.radiomics.shape import (
    centre_shift,
    main_axes,
    mesh_features,
    outline_features,
    pose_features,
    trace,
)
from automed.imaging.radiomics.solid import (
    PEAK_RADIUS_MM,
    autocorrelation_features,
    peak_features,
    solid_features,
)
from automed.imaging.radiomics.surroundings import surroundings_features
from automed.imaging.radiomics.texture import texture_features, zone_depth_features
from automed.imaging.region import Region, check_working_size
from automed.imaging.settings import RadiomicsSettings, feature_tags

_TEXTURES = ("cm", "rlm", "szm", "ngl", "ngt")
_UNITLESS = {"sphericity", "area_dens_conv_hull", "pca_elongation"}

DEFAULTS = RadiomicsSettings()

# Equal to another feature, or constant, by definition. A volume's own values keep them, so that
# the IBSI set is whole.
_REDUNDANT = {"cm_dissimilarity", "cm_clust_tend", "cm_sum_avg", "ngl_dc_perc"}


class Families:
    """Each method gives those of its features that the settings may ask for.

    As in IBSI, shape is that of the outline, and all else uses what resegmentation keeps.
    """

    def __init__(self, region: Region, settings: RadiomicsSettings) -> None:
        self.region = region
        self._settings = settings
        self._boxed = region.values[region.box]
        if region.is_volume:
            check_working_size(region.values.shape)
        inside = np.ascontiguousarray(region.inside[region.box])
        self._kept = resegmented(self._boxed, inside, settings)
        if settings.resegment_shape:
            self._shape = self._kept
        else:
            self._shape = inside
        self._outline = Lattice(self._shape)
        is_whole = self._kept is self._shape
        if is_whole:
            self._lattice = self._outline
        else:
            self._lattice = Lattice(self._kept, self._outline)

    def intensity(self) -> Features:
        settings = self._settings
        features = self._statistics(self._stored)
        if self.region.is_volume and settings.wants("ivh"):
            histogram = intensity.volume_histogram_features(
                self._values,
                settings.ivh_bins,
                settings.ivh_bin_width,
                settings.range or (None, None),
            )
            features |= prefixed("ivh", histogram)
        if self.region.is_volume and settings.wants("loc"):
            kept = np.zeros(self.region.values.shape, dtype=bool)
            kept[self.region.box] = self._kept
            features |= prefixed("loc", peak_features(self.region.values, kept, self.region.sides))
        return features

    def histogram_and_texture(self) -> Features:
        levels = Levels.on(self._lattice, *grey_levels(self._values, self._settings))
        features = self._of_levels(levels)
        if self.region.is_volume and self._settings.wants("ih"):
            features |= prefixed("ih", intensity.level_statistics(levels.counts()))
        return features

    def of_filtered(self, response: np.ndarray) -> Features:
        """Statistics and texture of a filtered image of the box around the mask."""
        values = response[self._kept]
        levels = Levels.on(self._lattice, *grey_levels(values, self._settings, is_filtered=True))
        return self._statistics(values) | self._of_levels(levels)

    def shape(self) -> Features:
        if self.region.mask is None or not self._settings.wants("morph"):
            return {}
        sides = self.region.sides
        axes, centre = main_axes(self._outline, sides)
        size = self._outline.size * np.prod(sides)
        features = {
            "vol_approx" if self.region.is_volume else "size_approx": size,
            "pca_maj_axis": axes[0],
            "pca_min_axis": axes[1],
            "pca_elongation": axes[1] / axes[0],
            "com": centre_shift(self._values, self._lattice, sides, centre),
        }
        if self.region.is_volume:
            return prefixed("morph", features | self._solid(axes))
        features = mesh_features(self._shape, sides) | features
        # Sizes in pixels get names of their own, so that no model takes them for millimetres.
        unit = "_px"
        if self.region.spacing:
            unit = ""
        return {f"morph_{k}{'' if k in _UNITLESS else unit}": v for k, v in features.items()}

    def _solid(self, axes: np.ndarray) -> Features:
        features = {"pca_least_axis": axes[2], "pca_flatness": axes[2] / axes[0]}
        features |= solid_features(self._outline.padded, self.region.sides, axes)
        features["integ_int"] = features["volume"] * self._values.mean()
        if self._settings.wants("morph_moran_i", "morph_geary_c"):
            features |= autocorrelation_features(self._boxed, self._kept, self.region.sides)
        return features

    @cached_property
    def _stored(self) -> np.ndarray:
        """The values in their own type, in which they sort fastest."""
        return self._boxed[self._kept]

    @cached_property
    def _values(self) -> np.ndarray:
        return self._stored.astype(float, copy=False)

    def _statistics(self, values: np.ndarray) -> Features:
        features = intensity.statistics(values)
        if shift := self._settings.energy_shift:
            square = features["var"] + (features["mean"] + shift) ** 2
            features |= {"energy": len(values) * square, "rms": np.sqrt(square)}
        return prefixed("stat", features)

    def _of_levels(self, levels: Levels) -> Features:
        features = prefixed("ih", intensity.histogram_features(levels.histogram()))
        if self._settings.wants(*_TEXTURES):
            features |= texture_features(levels)
        if self.region.is_volume and self._settings.wants("dzm"):
            features |= prefixed("dzm", zone_depth_features(levels))
        return features


def radiomics_features(region: Region, settings: RadiomicsSettings = DEFAULTS) -> Features:
    """All features of a region that the settings ask for.

    Parameters
    ----------
    region : Region
    settings : RadiomicsSettings

    Returns
    -------
    dict
        By IBSI tag. Those of a filtered image start with its name, as in ``wavelet_LLH_stat_mean``.
    """
    _check_region(region, settings)
    values, texture = _grids(region, settings)
    features = values.intensity() | texture.histogram_and_texture()
    if region.mask is not None and not region.is_ring:
        features |= values.shape()
        if not region.is_volume and settings.wants("outline"):
            points = trace(region.window(1).inside, region.spacing)
            features |= prefixed("outline", outline_features(points) | pose_features(points))
        if settings.wants("margin", "ring", "posterior"):
            features |= surroundings_features(region)
    if settings.features and not region.is_ring:
        _check_names(features, settings.features)
    features = _asked_for(features, settings, keeps_redundant=region.is_volume)
    names: list[str] | None = None
    for name, response in _filtered_images(texture.region, settings):
        found = texture.of_filtered(response)
        names = names or list(_asked_for(found, settings, keeps_redundant=False))
        features |= {f"{name}_{tag}": found[tag] for tag in names}
    return features


def filtered_features(region: Region, settings: RadiomicsSettings = DEFAULTS) -> Features:
    return radiomics_features(region, settings.with_filters())


def _check_region(region: Region, settings: RadiomicsSettings) -> None:
    if settings.only_2d and region.is_volume:
        raise InputError(
            "It is a volume, which automed measures only in 3D. Remove force2D from --settings."
        )
    if region.count <= settings.more_voxels_than:
        raise InputError(
            f"Its region has {region.count:,} voxels, and --settings asks for more than "
            f"{settings.more_voxels_than:,}."
        )


def _grids(region: Region, settings: RadiomicsSettings) -> tuple[Families, Families]:
    """The region on two grids: one for intensity and shape, and one for texture.

    By default only texture needs cubes. Resampling would lower a PET's maximum.
    """
    if region.is_volume and settings.spacing == "auto":
        cubes = (texture_spacing(region.sides),) * 3
        if cubic := prepared(region, settings, cubes, _filter_margin(cubes, settings)):
            own = normalised(region.window(_peak_margin(region.sides)), region.image, settings)
            return Families(own, settings), Families(cubic, settings)
    spacing = asked_spacing(region, settings) or region.sides
    margin = _filter_margin(spacing, settings)
    if region.is_volume and settings.wants("loc"):
        margin = list(map(max, margin, _peak_margin(spacing)))
    if not (both := prepared(region, settings, spacing, margin)):
        raise InputError("Resampling leaves too few of its voxels. Give a finer spacing.")
    return (Families(both, settings),) * 2


def _peak_margin(spacing: tuple[float, ...]) -> list[int]:
    return [int(PEAK_RADIUS_MM / side) for side in spacing]


def _filter_margin(spacing: tuple[float, ...], settings: RadiomicsSettings) -> list[int]:
    wavelet, levels = settings.wavelet, settings.wavelet_levels
    least = 0
    if wavelet:
        least = wavelet_reach(wavelet, levels)
    widest = max(settings.log_sigmas, default=0)
    return [max(least, log_reach(widest, side)) for side in spacing]


def _filtered_images(
    region: Region, settings: RadiomicsSettings
) -> Iterator[tuple[str, np.ndarray]]:
    """One at a time, within the box around the mask."""
    unit = "px"
    if region.spacing:
        unit = "mm"
    for sigma in settings.log_sigmas:
        name = f"log_{sigma:g}{unit}".replace(".", "p")
        yield name, laplacian_of_gaussian(region.values, region.sides, sigma, region.box)
    if settings.wavelet:
        for level in range(1, settings.wavelet_levels + 1):
            bands = wavelet_bands(
                region.values, settings.wavelet, level, region.box, settings.rotation_invariant
            )
            for band, response in bands:
                if (
                    "H" in band or level == settings.wavelet_levels
                ):  # Otherwise the next level splits it.
                    yield f"wavelet{level if level > 1 else ''}_{band}", response


def _check_names(features: Features, asked: tuple[str, ...]) -> None:
    """A PyRadiomics file may ask for the shape of both 2D and 3D, of which one must be absent."""
    known = {part for name in features for part in (name.removesuffix("_px"), name.split("_")[0])}
    missing = [name for name in asked if name not in known]
    if 0 < len(missing) < len(asked):
        either_shape = {*feature_tags("shape").values(), *feature_tags("shape2D").values()}
        missing = [name for name in missing if name not in either_shape]
    if missing:
        raise InputError(f"It has no feature or family {missing[0]!r}. Check --settings.")


def _asked_for(features: Features, settings: RadiomicsSettings, keeps_redundant: bool) -> Features:
    if settings.features is None:
        return {k: v for k, v in features.items() if keeps_redundant or k not in _REDUNDANT}
    asked = set(settings.features)
    return {
        name: value
        for name, value in features.items()
        if name.removesuffix("_px") in asked or name.partition("_")[0] in asked
    }


RADIOMICS = region_set("radiomics", 1, radiomics_features, takes_settings=True)
RADIOMICS_FILTERED = region_set("radiomics-filtered", 1, filtered_features, takes_settings=True)
