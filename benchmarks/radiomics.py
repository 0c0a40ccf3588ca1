"""Speed, agreement and memory of the 2D feature sets, in CPU seconds on one core.

python -m benchmarks.radiomics pyradiomics BREAST_ULTRASOUND_FOLDER
python -m benchmarks.radiomics gabor CBIS_DDSM_FOLDER
python -m benchmarks.radiomics mammogram
python -m benchmarks.radiomics download [SHORTEST_CROP_SIDE]
"""

import json
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import ImageInput, feature_set
from automed.imaging.loading import load_region
from automed.imaging.manifest import open_manifest
from automed.imaging.radiomics.general import radiomics_features
from automed.imaging.radiomics.papers import mammography_features
from automed.imaging.region import Region
from automed.imaging.rows import manifest_rows
from automed.imaging.settings import RadiomicsSettings
from benchmarks.cbis_download import write_download
from benchmarks.radiomics_peers import STANDARD, direct_gabor_features, pyradiomics


def timed(function: Callable, *arguments: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def against_pyradiomics(folder: str) -> dict[str, Any]:
    """Both tools start from the same decoded image and mask, and take turns."""
    manifest = open_manifest(str(next(Path(folder).glob("*.xlsx"))))
    settings = Extractor.create("radiomics", "Image_filename", "Mask_tumor_filename", "Pixel_size")
    cases = [
        row.image_input() for row in manifest_rows(manifest, settings) if row.cells[settings.mask]
    ]
    same = partial(radiomics_features, settings=RadiomicsSettings(features=STANDARD))
    tools = {"pyradiomics": pyradiomics(), "same": same, "all": radiomics_features}
    for tool in tools.values():
        tool(load_region(cases[0]))
    seconds, gaps = Counter(), {}
    for case in cases:
        spent, lesion = timed(load_region, case)
        seconds["reading"] += spent
        values = {}
        for name, tool in tools.items():
            spent, values[name] = timed(tool, lesion)
            seconds[name] += spent
        for name, theirs in values["pyradiomics"].items():
            gap = abs(values["same"][name] - theirs) / max(abs(theirs), 1e-9)
            gaps[name] = max(gaps.get(name, 0), gap)
    return {
        "images": len(cases),
        "shared features": len(gaps),
        "ms an image": {name: 1000 * total / len(cases) for name, total in seconds.items()},
        "speed-up": seconds["pyradiomics"] / seconds["same"],
        "largest relative gaps": Counter(gaps).most_common(3),
    }


def against_scikit_image(folder: str) -> dict[str, Any]:
    """All 3,356 features of ours against only the 3,040 Gabor features of the direct version."""
    crops = [load_region(ImageInput(path)) for path in sorted(Path(folder).rglob("*.dcm"))]
    image = next(c.image for c in crops if min(c.image.shape) >= 256)[:256, :256].astype(float)
    ours = np.median([timed(mammography_features, Region.of(image))[0] for _ in range(5)])
    direct, _ = timed(direct_gabor_features, image)
    return {
        "seconds at 256 px": {"ours": ours, "direct": direct},
        "speed-up": direct / ours,
        "real crops": len(crops),
        "seconds a real crop": np.mean([timed(mammography_features, c)[0] for c in crops]),
    }


def mammogram() -> dict[str, Any]:
    """A generated 3,000 x 5,000 image, with a lesion 800 pixels wide and with no mask."""
    image = np.random.default_rng(0).integers(0, 2**16, (5000, 3000)).astype(np.float32)
    rows, columns = np.ogrid[:5000, :3000]
    masks = {"lesion": np.hypot(rows - 2000, columns - 1500) < 400, "whole": None}
    results = {}
    for name, region in [(n, r) for n in ("radiomics", "mammography") for r in masks]:
        features = feature_set(name).features
        features(Region.of(image[:32, :32]))
        seconds, _ = timed(features, Region.of(image, masks[region]))
        tracemalloc.start()
        features(Region.of(image, masks[region]))
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        results[f"{name}, {region}"] = {"seconds": seconds, "peak MB": peak}
    return results


def download(side: str = "64") -> dict[str, Any]:
    """The loader, extraction and cache on as many generated lesions as the real download has."""
    memory = {}

    def note_memory(done: int, total: int) -> None:
        if done in (100, 1000, total):
            memory[done] = psutil.Process().memory_info().rss / 1e6

    with tempfile.TemporaryDirectory() as name:
        root, extractor = Path(name), Extractor.create("mammography")
        write_download(root / "download", side=int(side))
        opening, manifest = timed(open_manifest, "cbis-ddsm", root / "download")
        first, result = timed(extract, manifest, extractor, 1, root / "cache", note_memory)
        again, _ = timed(extract, manifest, extractor, 1, root / "cache")
        cache_size = sum(file.stat().st_size for file in (root / "cache").rglob("*.gz"))
    return {
        "table": result.table.shape,
        "failures": len(result.failures),
        "test rows": int(manifest.test.sum()),
        "seconds": {"opening": opening, "extracting": first, "from the cache": again},
        "MB after rows": memory,
        "cache MB": cache_size / 1e6,
    }


if __name__ == "__main__":
    parts = {
        "pyradiomics": against_pyradiomics,
        "gabor": against_scikit_image,
        "mammogram": mammogram,
        "download": download,
    }
    with threadpool_limits(1):
        print(json.dumps(parts[sys.argv[1]](*sys.argv[2:]), indent=1))
