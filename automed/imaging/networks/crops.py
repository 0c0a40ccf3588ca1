"""The crop of an image that a network is given, in the form that its backbone expects."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from scipy import ndimage

from automed.errors import InputError
from automed.files import read_json
from automed.imaging.networks.hub import CONFIG, PREPROCESSING
from automed.imaging.region import Image as Scan
from automed.imaging.region import Region, bounding_box

SIDE = 224
_MARGIN = 0.25  # Of the lesion's longer side, on every side.
_WINDOW = (0.5, 99.5)

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def crop(region: Region, side: int = SIDE) -> np.ndarray:
    """8-bit RGB: a square around the lesion, black beyond the image, or else the whole image."""
    region.check_2d()
    height, width = region.values.shape
    if region.mask is None:
        top = 0
        left = 0
        bottom = height
        right = width
    else:
        top, left, bottom, right = _square(region.mask)
    if region.image.colour is None:
        pixels = region.values
    else:
        pixels = region.image.colour
    inside = pixels[max(top, 0) : bottom, max(left, 0) : right]
    if (inside == inside[0, 0]).all():
        raise InputError("The crop for the network is blank. Check the image and its mask.")
    is_8_bit = pixels.dtype == np.uint8 or (pixels.min() >= 0 and 1 < pixels.max() <= 255)
    if region.window_values or not is_8_bit:
        low, high = region.window_values or np.percentile(inside, _WINDOW)
        inside = (inside - low) * (255 / max(high - low, 1e-12))
    if inside.dtype != np.uint8:
        inside = inside.clip(0, 255).round().astype(np.uint8)
    square = Image.new("RGB", (right - left, bottom - top))
    square.paste(Image.fromarray(inside), (max(-left, 0), max(-top, 0)))
    return np.asarray(square.resize((side, side), Image.Resampling.BICUBIC))


def outlined_crop(region: Region, side: int = SIDE) -> np.ndarray:
    """The crop with, if there is a mask, the lesion's share of each pixel as a fourth channel."""
    region.check_2d()
    if region.mask is None:
        return crop(region, side)
    top, left, bottom, right = _square(region.mask)
    mask = Image.fromarray(region.mask).crop((left, top, right, bottom)).convert("L")
    return np.dstack(
        [crop(region, side), np.asarray(mask.resize((side, side), Image.Resampling.BILINEAR))]
    )


def outlined_crops(region: Region, side: int = SIDE) -> np.ndarray:
    """One for a 2D image. For a volume, its largest slice in each of three planes."""
    if not region.is_volume:
        return outlined_crop(region, side)[None]
    planes = [_in_square_pixels(plane) for plane in region.largest_slices(_MARGIN)]
    shown = np.concatenate([plane.values.ravel() for plane in planes])
    low, high = region.window_values or np.percentile(shown, _WINDOW)
    return np.stack(
        [outlined_crop(replace(each, window_values=(low, high)), side) for each in planes]
    )


def _in_square_pixels(plane: Region) -> Region:
    zoom = np.array(plane.sides) / min(plane.sides)
    values, shares = (
        ndimage.zoom(each.astype(np.float32), zoom, order=1, mode="nearest", grid_mode=True)
        for each in (plane.values, plane.inside)
    )
    mask = None
    if plane.mask is not None:
        mask = shares >= min(0.5, shares.max())
    return Region(Scan(values), mask)


def _square(mask: np.ndarray) -> tuple[int, int, int, int]:
    spans = bounding_box(mask)
    side = round(max(span.stop - span.start for span in spans) * (1 + 2 * _MARGIN))
    top, left = (int(span.start + span.stop - side) // 2 for span in spans)
    return top, left, top + side, left + side


@dataclass(frozen=True)
class Preprocessing:
    """A network is given ``(pixels / 255 - mean) / std``, in a square of ``side`` pixels."""

    mean: list[float]
    std: list[float]
    side: int = SIDE
    reversed_channels: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stated = _stated(folder)
            mean, std = _scaling(stated)
            flips = bool(stated.get("do_flip_channel_order"))
            return cls(mean.tolist(), std.tolist(), _side(stated), flips)
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"{folder / PREPROCESSING} is not understood. Download the model again, or choose "
                "another."
            ) from None

    def settings(self) -> dict[str, Any]:
        """The settings in the form that ``read`` expects."""
        named = {"image_mean": self.mean, "image_std": self.std, "size": self.side}
        return named | {"do_flip_channel_order": self.reversed_channels}


def needs_more_than_mean_and_std(folder: Path) -> bool:
    """Whether the input differs from that of automed 0.1, which read only the mean and SD."""
    stated = _stated(folder)
    found = Preprocessing.read(folder)
    mean, std = (np.resize(stated.get(key) or usual, 3) for key, usual in _IMAGENET.items())
    same_scaling = np.allclose([found.mean, found.std], [mean, std])
    return not same_scaling or found.side != SIDE or found.reversed_channels


def _stated(folder: Path) -> dict[str, Any]:
    stated = {}
    if (folder / PREPROCESSING).is_file():
        stated = read_json(folder / PREPROCESSING)
    # MobileViT's processor has these defaults in its code, and old files leave them out.
    if str(read_json(folder / CONFIG).get("model_type")).startswith("mobilevit"):
        return {"do_normalize": "image_mean" in stated, "do_flip_channel_order": True} | stated
    return stated


def _scaling(stated: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Rescaling, offset and normalisation, combined into one mean and one SD."""
    mean, std = (np.resize(stated.get(key) or usual, 3) * 1.0 for key, usual in _IMAGENET.items())
    if stated.get("do_normalize") is False:
        mean, std = np.zeros(3), np.ones(3)
    if stated.get("include_top"):  # EfficientNet divides by the deviation once more.
        std = std * np.resize(stated["image_std"], 3)
    if stated.get("do_rescale") is False:
        return mean / 255, std / 255
    if stated.get("rescale_offset"):
        mean = mean + 1
    factor = round(255 * (stated.get("rescale_factor") or 1 / 255), 9)
    return mean / factor, std / factor


def _side(stated: dict[str, Any]) -> int:
    """The side that reaches the network. The crop around the lesion replaces a centre crop."""
    size = stated.get("do_center_crop") is not False and stated.get("crop_size")
    size = size or stated.get("size") or SIDE
    if isinstance(size, dict):
        size = size.get("shortest_edge") or size.get("height") or SIDE
    return int(np.min(size))
