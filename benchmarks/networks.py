"""Speed and memory of networks, against a plain float32 PyTorch loop on the same cores.

python -m benchmarks.networks speed BREAST_ULTRASOUND_FOLDER
python -m benchmarks.networks speed-float32 BREAST_ULTRASOUND_FOLDER
python -m benchmarks.networks precision BREAST_ULTRASOUND_FOLDER
python -m benchmarks.networks memory
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from transformers import AutoModel, AutoModelForImageClassification

from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import BACKBONES
from automed.imaging.manifest import Manifest, open_manifest
from automed.imaging.networks import backbone, embedding
from automed.imaging.networks.hub import backbone_folder
from automed.imaging.rows import manifest_rows
from automed.options import Training
from automed.processes import process_count
from automed.statistics.splits import TRAIN, assign_folds, splits_of, three_parts
from automed.training import loop
from automed.training.finetuning import Finetuning
from automed.training.loop import Network
from automed.training.task import BATCH, CropFile, TrainingTask, batches, linear_probe
from benchmarks.ledger import Ledger
from benchmarks.usage import usage

IMAGE, MASK, TARGET = "Image_filename", "Mask_tumor_filename", "Classification"
TIMED_ROWS, TURNS = 48, 3


def lesions(folder: str) -> Manifest:
    manifest = open_manifest(str(next(Path(folder).glob("*.xlsx"))))
    return Manifest(manifest.name, manifest.table.dropna(subset=MASK), manifest.root)


def use_bfloat16(wanted: bool, real: Callable = backbone.has_bfloat16) -> None:
    backbone.has_bfloat16 = loop.has_bfloat16 = lambda device: wanted and real(device)
    embedding.frozen.cache_clear()


def plain_batches(cases: list) -> list:
    """What a tutorial does: open, crop, resize and normalise each image as it is needed."""
    mean, spread = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def load(case) -> torch.Tensor:
        box = Image.open(case.mask).convert("L").getbbox()
        image = Image.open(case.image).convert("RGB").crop(box).resize((224, 224))
        return ((torch.tensor(np.array(image)) / 255 - mean) / spread).permute(2, 0, 1)

    for start in range(0, len(cases), BATCH):
        yield torch.stack([load(case) for case in cases[start : start + BATCH]])


def race(plain: Callable, ours: Callable) -> dict[str, float]:
    """Images a second, in turns, after a turn to warm up."""
    seconds = np.zeros((TURNS + 1, 2))
    for turn, at in np.ndindex(seconds.shape):
        started = time.perf_counter()
        (plain, ours)[at]()
        seconds[turn, at] = time.perf_counter() - started
    theirs, own = TIMED_ROWS / np.median(seconds[1:], axis=0)
    return {"plain": theirs, "automed": own, "ratio": own / theirs}


def speed(whole: Manifest, name: str, job: str, bfloat16: bool, cores: int) -> dict[str, float]:
    use_bfloat16(bfloat16)
    torch.set_num_threads(cores)
    manifest = Manifest(whole.name, whole.table[:TIMED_ROWS], whole.root)
    extractor = Extractor.create(name, IMAGE, MASK)
    rows = manifest_rows(manifest, extractor)
    cases = [row.image_input() for row in rows]
    if job == "embedding":
        model = AutoModel.from_pretrained(BACKBONES[name]).eval()
        plain = torch.no_grad()(lambda: [model(images) for images in plain_batches(cases)])
        return race(plain, lambda: extract(manifest, extractor, cores))

    model = AutoModelForImageClassification.from_pretrained(BACKBONES[name]).train()
    optimiser, labels = torch.optim.AdamW(model.parameters(), 1e-4), np.arange(TIMED_ROWS) % 2

    def plain() -> None:
        for images in plain_batches(cases):
            optimiser.zero_grad()
            model(images, labels=torch.tensor(labels[: len(images)])).loss.backward()
            optimiser.step()

    with tempfile.TemporaryDirectory() as folder:
        crops = CropFile(Path(folder) / "crops")
        list(crops.write(rows, cores))
        ours = Network(backbone_folder(BACKBONES[name]), 2, 1e-4)
        order = batches(np.arange(TIMED_ROWS), BATCH)
        return race(
            plain, lambda: list(ours.learn(([crops[r] for r in b], labels[b]) for b in order))
        )


def embedding_auc(manifest: Manifest, name: str, bfloat16: bool) -> dict[str, float]:
    use_bfloat16(bfloat16)
    table = extract(manifest, Extractor.create(name, IMAGE, MASK), jobs=-1).table
    X, labels = (
        table.filter(like=f"{name}.").to_numpy(),
        1 * (table[TARGET] == "malignant").to_numpy(),
    )
    aucs = [
        roc_auc_score(
            labels[test], linear_probe(X[train], labels[train]).decision_function(X[test])
        )
        for seed in range(5)
        for train, test in splits_of(assign_folds(labels, np.arange(len(X)), 5, seed))
    ]
    return {"auc": np.mean(aucs)}


def training_auc(manifest: Manifest, seed: int, bfloat16: bool) -> dict[str, float]:
    """The mean over epochs, on two fifths of the patients: one early-stopped test is too noisy."""
    use_bfloat16(bfloat16)
    labels, cores = 1 * (manifest.table[TARGET] == "malignant").to_numpy(), process_count(-1)
    trains = three_parts(labels, np.arange(len(labels)), seed) == TRAIN
    with tempfile.TemporaryDirectory() as folder:
        crops = CropFile(Path(folder) / "crops")
        list(crops.write(manifest_rows(manifest, Extractor.create("resnet18", IMAGE, MASK)), cores))
        rows = np.flatnonzero(trains), np.flatnonzero(~trains)
        task = TrainingTask(crops, labels, *rows, "roc_auc", seed, cores)
        trained = Finetuning(task, Training(epochs=7), Path(folder), [], lambda *_: None).run()
    return {"auc": np.mean([epoch.validation_score for epoch in trained.epochs[2:]])}


def memory(command: str, images: int) -> dict[str, float]:
    """Generated images of BreaKHis's size."""
    with tempfile.TemporaryDirectory() as folder:
        random, names = np.random.default_rng(0), [f"{n}.jpg" for n in range(images)]
        for name in names:
            coarse = Image.fromarray(random.integers(0, 256, (23, 35, 3), dtype=np.uint8))
            coarse.resize((700, 460)).save(Path(folder) / name)
        table = pd.DataFrame({"image": names, "ill": np.arange(images) % 2})
        table.to_csv(Path(folder) / "list.csv", index=False)
        arguments = {
            "extract": "extract list.csv --features resnet18 --out table.csv",
            "finetune": "finetune --dataset list.csv --target ill --epochs 1",
        }[command]
        return usage([sys.executable, "-m", "automed", *arguments.split()], folder)


def main(part: str, folder: str = "") -> None:
    ledger, cores = Ledger(f"networks-{part}"), process_count(-1)
    if part == "memory":
        for command in ("extract", "finetune"):
            for images in (200, 2000, 6000):
                ledger.once(memory, command=command, images=images)
        return
    manifest, bfloat16 = lesions(folder), part == "speed"
    if part == "precision":
        for seed, wanted in product(range(8), (True, False)):
            ledger.once(partial(training_auc, manifest), seed=seed, bfloat16=wanted)
        return
    for name, job in [*((name, "embedding") for name in BACKBONES), ("resnet18", "training")]:
        ledger.once(partial(speed, manifest), name=name, job=job, bfloat16=bfloat16, cores=cores)
    for name, wanted in ((n, w) for n in BACKBONES for w in (True, False) if bfloat16):
        Ledger("networks-auc").once(partial(embedding_auc, manifest), name=name, bfloat16=wanted)


if __name__ == "__main__":
    main(*sys.argv[1:])
