"""Speed and memory of 3D radiomics. Times are CPU seconds on one core.

python -m benchmarks.volumes pictologics VOLUMES_FOLDER PYTHON_WITH_PICTOLOGICS
python -m benchmarks.volumes pyradiomics VOLUMES_FOLDER
python -m benchmarks.volumes nodules VOLUMES_FOLDER
python -m benchmarks.volumes compile VOLUMES_FOLDER
python -m benchmarks.volumes memory [DIAMETER_IN_MM]
python -m benchmarks.volumes filtered VOLUMES_FOLDER
python -m benchmarks.volumes headers VOLUMES_FOLDER [SLICES]
"""

import io
import json
import logging
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pydicom
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from automed.imaging.feature_set import ImageInput
from automed.imaging.loading import load_region
from automed.imaging.radiomics.general import filtered_features, radiomics_features
from automed.imaging.region import Region
from automed.imaging.settings import USUAL_FILTERS, RadiomicsSettings, feature_tags, read_settings
from benchmarks.radiomics import timed
from benchmarks.radiomics_peers import CLASSES

SCANS = {"CT phantom": "ibsi/ct-phantom", "large tumour": "large-tumour"}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
ONE_THREAD["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"


def scans(folder: str) -> dict[str, ImageInput]:
    return {
        name: ImageInput(Path(folder, path, "image.nii.gz"), Path(folder, path, "mask.nii.gz"))
        for name, path in SCANS.items()
    }


def in_turns(
    ours: Callable[[], float], theirs: Callable[[], float], turns: int
) -> dict[str, float]:
    """Median seconds of tools that take turns, so that a busy machine slows both alike."""
    mine, other = np.median([(ours(), theirs()) for _ in range(turns)], axis=0)
    return {"ours": mine, "theirs": other, "speed-up": other / mine}


def against_pictologics(folder: str, python: str) -> dict[str, Any]:
    """From decoded arrays: shape, statistics and six texture families, at 32 levels.

    pictologics needs another Python, so it answers over a pipe.
    """
    script = Path(__file__).with_name("pictologics_peer.py")
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    results = {}
    with subprocess.Popen([python, "-I", script], env=os.environ | ONE_THREAD, **pipes) as peer:

        def theirs(case: ImageInput, is_filtered: bool) -> dict[str, Any]:
            print(
                json.dumps([str(case.image), str(case.mask), is_filtered]),
                file=peer.stdin,
                flush=True,
            )
            return json.loads(peer.stdout.readline())

        for name, case in scans(folder).items():
            region = load_region(case)
            shape = [tag for tag in radiomics_features(region) if tag.startswith("morph_")]
            shape = [tag for tag in shape if tag not in ("morph_moran_i", "morph_geary_c")]
            families = ("stat", "cm", "rlm", "szm", "dzm", "ngl", "ngt")
            settings = RadiomicsSettings(spacing="none", features=(*shape, *families))
            for kind, features in (("plain", radiomics_features), ("filtered", filtered_features)):

                def ours(features=features, region=region, settings=settings):
                    return timed(features, Region(region.image, region.mask), settings)

                run = partial(theirs, case, kind == "filtered")
                mine, other = ours()[1], run()["values"]
                results[f"{name}, {kind}"] = {
                    "features": [len(mine), len(other)],
                    "without an equal value of theirs": _unmatched(mine, other)
                    if kind == "plain"
                    else None,
                    **in_turns(
                        lambda f=ours: f()[0],
                        lambda f=run: f()["seconds"],
                        15 if kind == "plain" else 5,
                    ),
                }
    return results


def _unmatched(ours: dict[str, float], theirs: list[float]) -> list[str]:
    """That both do the same work: our features whose value is not among theirs, within 0.5%."""
    return [name for name, value in ours.items() if not np.isclose(theirs, value, 0.005).any()]


def against_pyradiomics(folder: str) -> dict[str, Any]:
    """From files, with one parameter file for both: the features that both have, bin width 25."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    deprecated = {"Compactness1", "Compactness2", "SphericalDisproportion"}
    classes = {name: sorted(set(feature_tags(name)) - deprecated) for name in ("shape", *CLASSES)}
    filters = {"LoG": {"sigma": list(USUAL_FILTERS["log_sigmas"])}, "Wavelet": {}}
    results = {}
    for kind, types in (("plain", {}), ("filtered", filters)):
        parameters = {"imageType": {"Original": {}} | types, "featureClass": classes}
        parameters["setting"] = {"additionalInfo": False}
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "parameters.yaml")
            path.write_text(json.dumps(parameters), encoding="utf-8")
            settings, peer = read_settings(path)[0], RadiomicsFeatureExtractor(str(path))
        for name, case in scans(folder).items():
            ours = partial(
                timed, lambda c, s: radiomics_features(load_region(c), s), case, settings
            )
            theirs = partial(timed, peer.execute, str(case.image), str(case.mask))
            results[f"{name}, {kind}"] = {
                "features": [len(ours()[1]), len(theirs()[1])],
                **in_turns(lambda f=ours: f()[0], lambda f=theirs: f()[0], 3),
            }
    return results


def command(folder: Path, *arguments: object, **environment: str) -> dict[str, float]:
    """``automed extract`` in one process, in a folder with no cache unless it has been run."""
    words = [sys.executable, "-m", "automed", "extract", *map(str, arguments), "--jobs", "1"]
    started, peak = time.perf_counter(), 0
    own = os.environ | ONE_THREAD | environment
    process = psutil.Popen([*words, "--out", "table.csv"], cwd=folder, env=own, stdout=sys.stderr)
    while process.poll() is None:
        try:
            peak, seconds = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            break
        time.sleep(0.005)
    assert process.wait() == 0
    return {"CPU s": seconds, "wall s": time.perf_counter() - started, "peak MB": peak / 1e6}


def nodules(folder: str) -> dict[str, Any]:
    """The 593 LIDC nodules through the command line, start and files included."""
    manifest = Path(folder, "lidc", "nodules.csv").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        run = partial(command, Path(scratch), manifest)
        return {
            "radiomics": run(),
            "again, from the cache": run(),
            "radiomics-filtered": run("--features", "radiomics-filtered"),
        }


def compilation(folder: str) -> dict[str, Any]:
    """The first run after installing, against the second, on the CT phantom."""
    case = scans(str(Path(folder).resolve()))["CT phantom"]
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for run in ("first", "second"):
            (own := Path(scratch, run)).mkdir()
            (own / "m.csv").write_text(f"image,mask\n{case.image},{case.mask}\n", encoding="utf-8")
            arguments = "m.csv", "--features", "radiomics-filtered"
            results[run] = command(own, *arguments, NUMBA_CACHE_DIR=str(Path(scratch, "numba")))
    return results


def memory(diameter: str = "100") -> dict[str, Any]:
    """A generated scan of 512 x 512 x 600 with a ball-shaped region, as each kind of file."""
    from tests.imaging.volumes.conftest import SPACING, write, write_series

    plane = np.random.default_rng(0).integers(-200, 200, (512, 512), dtype=np.int16)
    scan = np.stack([np.roll(plane, number, axis=1) for number in range(600)])
    z, y, x = (
        offsets * side
        for offsets, side in zip(np.ogrid[-300:300, -256:256, -256:256], SPACING, strict=True)
    )
    mask = np.stack(
        [level**2 + y[0] ** 2 + x[0] ** 2 < float(diameter) ** 2 / 4 for level in z.ravel()]
    )
    kinds = {
        "16-bit NIfTI": ("a.nii", np.int16, np.uint8),
        "32-bit NIfTI, 32-bit mask": ("a.nii", np.float32, np.float32),
        "64-bit NIfTI, 64-bit mask": ("a.nii", np.float64, np.float64),
        "32-bit NRRD": ("a.nrrd", np.float32, np.uint8),
        "DICOM": ("series", np.int16, np.uint8),
    }
    results = {}
    for kind, (name, scan_type, mask_type) in kinds.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (write_series if kind == "DICOM" else write)(folder / name, scan.astype(scan_type))
            write(folder / "mask.nii", mask.astype(mask_type))
            (folder / "m.csv").write_text(f"image,mask\n{name},mask.nii\n", encoding="utf-8")
            results[kind] = command(folder, "m.csv", "--features", "radiomics-filtered")
    return results


def filtered(folder: str) -> dict[str, Any]:
    """The default filtered set from arrays, on its cubes of 1 mm."""
    results = {}
    for name, case in scans(folder).items():
        region = load_region(case)
        runs = [timed(filtered_features, Region(region.image, region.mask))[0] for _ in range(8)]
        results[name] = np.median(runs[1:])
    return results


def headers(folder: str, slices: str = "100000") -> dict[str, Any]:
    """``automed manifest`` on copies of a real CT header, beside pydicom's plain reading of it."""
    with tarfile.open(Path(folder, "ibsi/ct-phantom/dicom.tar.xz")) as archive:
        members = (each for each in archive if each.isfile())
        files = (pydicom.dcmread(archive.extractfile(each)) for each in members)
        file = next(each for each in files if each.Modality == "CT")
    file.PixelData = bytes(64)  # No pixel is read, and they would fill the disk.
    file.PatientID, file.SeriesInstanceUID = "P00000", "1.2.3.100000"
    file.SOPInstanceUID, file.ImagePositionPatient = "1.2.4.100000.1000", ["0", "0", "1000.5"]
    file.save_as(content := io.BytesIO())
    with tempfile.TemporaryDirectory() as scratch:
        for patient, level in product(range(int(slices) // 200), range(1000, 1200)):
            path = Path(scratch, "export", str(patient), f"{level}.dcm")
            path.parent.mkdir(parents=True, exist_ok=True)
            own = content.getvalue().replace(b"P00000", b"P%05d" % patient)
            own = own.replace(b"100000.1000", b"1%05d.%d" % (patient, level))
            own = own.replace(b"3.100000", b"3.1%05d" % patient)
            path.write_bytes(own.replace(b"1000.5", b"%d.5" % level))
        started = time.perf_counter()
        words = [sys.executable, "-m", "automed", "manifest", "export"]
        subprocess.run(words, cwd=scratch, check=True, stdout=sys.stderr)
        ours, started = time.perf_counter() - started, time.perf_counter()
        for path in Path(scratch).rglob("*.dcm"):
            pydicom.dcmread(path, stop_before_pixels=True)
        return {"wall s": ours, "pydicom, one core": time.perf_counter() - started}


if __name__ == "__main__":
    parts = {
        "pictologics": against_pictologics,
        "pyradiomics": against_pyradiomics,
        "nodules": nodules,
        "compile": compilation,
        "memory": memory,
        "filtered": filtered,
        "headers": headers,
    }
    with threadpool_limits(1):
        print(json.dumps(parts[sys.argv[1]](*sys.argv[2:]), indent=1))
