"""A generated CBIS-DDSM download with the real one's layout and traps. Its pixels are noise."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydicom import Dataset, uid
from scipy.ndimage import gaussian_filter

_PATHOLOGIES = ["MALIGNANT", "BENIGN", "BENIGN_WITHOUT_CALLBACK"]


def write_download(root: Path, train: int = 1546, test: int = 326, side: int = 64) -> None:
    """Two views of each patient. Crops are ``side`` to twice ``side`` pixels wide, and the
    malignant ones are grainier."""
    root.mkdir(parents=True, exist_ok=True)
    splits = [("train", "Training", range(train)), ("test", "Test", range(train, train + test))]
    for split, word, numbers in splits:
        table = pd.DataFrame([_lesion(root, word, number, side) for number in numbers])
        table.to_csv(root / f"calc_case_description_{split}_set.csv", index=False)


def _lesion(root: Path, split: str, number: int, side: int) -> dict[str, str]:
    random = np.random.default_rng(number)
    patient, view = f"P_{number // 2:05}", ["CC", "MLO"][number % 2]
    pathology = _PATHOLOGIES[number // 2 % 3]
    subject = f"Calc-{split}_{patient}_LEFT_{view}_1"
    blur = random.normal(1.6 if pathology == "MALIGNANT" else 2, 0.2)
    noise = gaussian_filter(random.normal(size=random.integers(side, 2 * side, 2)), blur)
    crop = np.interp(noise, (noise.min(), noise.max()), (20000, 65535)).astype(np.uint16)
    mask = np.pad(np.full(crop.shape, 255, np.uint8), side)
    series = (
        root / "manifest-1" / "CBIS-DDSM" / subject / "DDSM-NA-1" / "1.000000-ROI mask images-1"
    )
    series.mkdir(parents=True)
    for name, pixels in zip(random.permutation(["1-1.dcm", "1-2.dcm"]), (crop, mask), strict=True):
        dataset = Dataset()
        dataset.SOPClassUID, dataset.PatientID = uid.SecondaryCaptureImageStorage, subject
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
        dataset.save_as(series / name, enforce_file_format=True)
    return {
        "patient_id": patient,
        "image view": view,
        "pathology": pathology,
        "cropped image file path": f"{subject}/1.2.{number}/1.3.{number}/000001.dcm\n",
    }
