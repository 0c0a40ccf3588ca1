"""An uploaded image: shown for outlining, and measured as ``automed predict`` measures a file."""

import io
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from PIL import Image

from automed.data.extracted import PIXEL_SIZE
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import IN_PIXELS, ImageInput
from automed.imaging.io.picture import Picture
from automed.imaging.io.pixels import check_pixels, read_image
from automed.imaging.measuring import measure_input
from automed.imaging.rows import row_faults
from automed.model.predictor import Predictor
from automed.processes import WorkerProcess

_TOP = 2**16 - 1

MOST_PIXELS = 40_000_000  # The largest mammograms have about 30 million.
_MOST_SECONDS = 600
_SIDE = 64


class DisplayImage(NamedTuple):
    """``window`` has the levels for black and white. ``aspect`` is a pixel's height / width."""

    levels: np.ndarray
    window: tuple[float, float]
    aspect: float
    spacing: tuple[float, float] | None

    @classmethod
    def of(cls, picture: Picture) -> Self:
        if picture.pixels.ndim == 2:
            pixels = picture.pixels
        else:
            pixels = picture.pixels[..., :3]
        least = float(pixels.min())
        scale = _TOP / (float(pixels.max()) - least or 1)
        usual = None
        if pixels.dtype == np.uint8:
            usual = (0, 255)
        low, high = picture.window or usual or np.percentile(pixels[::2, ::2], [0.1, 99.9])
        window = float(low - least) * scale, float(high - least or 1) * scale
        levels = ((pixels.astype(np.float32) - least) * scale).round().clip(0, _TOP).astype("<u2")
        return cls(levels, window, picture.aspect, picture.spacing)

    def png(self) -> bytes:
        brightness = np.interp(np.arange(_TOP + 1), self.window, (0, 255)).round().astype(np.uint8)
        Image.fromarray(brightness[self.levels]).save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()


def takes_images(model: Predictor) -> bool:
    """Whether this model reads one 2D image, on which the page can draw an outline."""
    extractor = model.extractor
    if extractor is None or extractor.volumes or not extractor.is_single:
        return False
    return not any(name.startswith("cranial") for name, _ in extractor.sets)


class Needs(NamedTuple):
    """The model's ``columns`` that are measured from an image, and whether it needs a pixel size.

    ``spacing`` is ``typed`` for a model trained with ``--spacing``, whose unit need not be a DICOM
    header's, and ``millimetres`` if it is typed only for a file that does not state it.
    """

    columns: set[str]
    spacing: Literal["typed", "millimetres"] | None


class Measured(NamedTuple):
    """What tells an upload's copies, and its features with its pixel size, as in a table."""

    digest: str
    signature: str | None
    values: dict[str, float]


class Isolated:
    """Calls a measurer in another process, since a damaged file can abort a decoder."""

    def __init__(self, make_measurer: Callable[[], Any]) -> None:
        self._worker = WorkerProcess(make_measurer)
        self._turn = threading.Lock()  # One upload at a time, which also limits the memory.

    def close(self) -> None:
        self._worker.stop()

    def _call(self, method: str, *arguments: object) -> Any:
        with self._turn:
            try:
                return self._worker.run(methodcaller(method, *arguments), _MOST_SECONDS)
            except (BrokenExecutor, TimeoutError):
                raise InputError(
                    "Its decoder crashed or hung, so the file is probably damaged. Export it again."
                ) from None


class Uploads(Isolated):
    """Shows and measures 2D images."""

    def __init__(self, model: Predictor) -> None:
        assert model.extractor is not None
        self._extractor = model.extractor
        self.outlined = bool(model.extractor.mask)
        super().__init__(partial(_Measurer, model.measuring, set(model.schema.columns)))
        self.columns, self.spacing = self._call("needs")

    def display(self, content: bytes) -> DisplayImage:
        """The image for the page, from the same pixels that are measured."""
        with naming_the_image():
            return self._call("display", content)

    def measure(self, content: bytes, outline: str | None, spacing: float | None) -> Measured:
        if self.outlined and not outline:
            raise InputError("The outline is empty. Draw around the lesion, with 3 points or more.")
        if self.spacing == "typed" and not spacing:
            raise InputError(
                "This model needs the size of a pixel, in the unit of its training column "
                f"'{self._extractor.spacing}'."
            )
        with naming_the_image():
            measured = self._call(
                "measure",
                content,
                outline if self.outlined else None,
                self.spacing and spacing,
            )
        if self.columns - set(measured.values):
            raise InputError("The file does not state the size of a pixel. Give it in millimetres.")
        return measured


@contextmanager
def naming_the_image() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        cause = str(error).replace(", or remove the row", "")
        raise InputError(f"This image cannot be used. {cause}") from None


class _Measurer:
    """The part of ``Uploads`` that runs in the worker process."""

    def __init__(self, extractor: Extractor, needed: set[str]) -> None:
        self._extractor = extractor
        # Measuring once also compiles the kernels or loads the network.
        scaled, plain = (self._columns_of_a_sample(spacing) for spacing in (0.1, None))
        self._columns = needed & (scaled | plain)
        self._in_millimetres = bool(self._columns - plain)

    def needs(self) -> Needs:
        if self._extractor.spacing:
            return Needs(self._columns, "typed")
        return Needs(self._columns, "millimetres" if self._in_millimetres else None)

    def display(self, content: bytes) -> DisplayImage:
        with row_faults():
            check_pixels(content, MOST_PIXELS)
            return DisplayImage.of(read_image(content))

    def measure(self, content: bytes, outline: str | None, spacing: float | None) -> Measured:
        with row_faults():
            check_pixels(content, MOST_PIXELS)
            if self._extractor.in_pixels:
                spacing = IN_PIXELS
            digest, details, values = measure_input(
                self._extractor, ImageInput(content, outline, spacing)
            )
        values[self._extractor.spacing or PIXEL_SIZE] = details.pixel_size or np.nan
        return Measured(digest, details.signature or None, values)

    def _columns_of_a_sample(self, spacing: float | None) -> set[str]:
        noise = np.random.default_rng(0).integers(256, size=(_SIDE, _SIDE), dtype=np.uint8)
        outline = None
        if self._extractor.mask:
            outline = json.dumps([[16, 20], [44, 16], [48, 44], [20, 48]])
        Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
        sample = ImageInput(file.getvalue(), outline, spacing)
        return set(measure_input(self._extractor, sample).values)
