"""An image as the page shows it: 16-bit levels, and the window that turns them into brightness."""

import io
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from automed.imaging.io.picture import Picture

_TOP = 2**16 - 1


class DisplayImage(NamedTuple):
    """``window`` has the levels for black and white. ``aspect`` is a pixel's height / width."""

    levels: np.ndarray
    window: tuple[float, float]
    aspect: float
    spacing: tuple[float, float] | None

    @classmethod
    def of(cls, picture: Picture) -> Self:
        pixels = picture.pixels if picture.pixels.ndim == 2 else picture.pixels[..., :3]
        least = float(pixels.min())
        scale = _TOP / (float(pixels.max()) - least or 1)
        usual = (0, 255) if pixels.dtype == np.uint8 else None
        low, high = picture.window or usual or np.percentile(pixels[::2, ::2], [0.1, 99.9])
        window = float(low - least) * scale, float(high - least or 1) * scale
        levels = ((pixels.astype(np.float32) - least) * scale).round().clip(0, _TOP).astype("<u2")
        return cls(levels, window, picture.aspect, picture.spacing)

    def png(self) -> bytes:
        brightness = np.interp(np.arange(_TOP + 1), self.window, (0, 255)).round().astype(np.uint8)
        Image.fromarray(brightness[self.levels]).save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()
