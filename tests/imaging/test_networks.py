import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import ImageInput, feature_set
from automed.imaging.manifest import open_manifest
from automed.imaging.measuring import measure_input, sample_features
from automed.imaging.networks import hub
from automed.imaging.networks.backbone import best_device
from automed.imaging.networks.crops import SIDE, crop, outlined_crop
from automed.imaging.region import Region

pytestmark = pytest.mark.slow

BOX = "[[12, 10], [40, 10], [40, 30], [12, 30]]"


@pytest.fixture
def slides(tmp_path, make_slides):
    path = make_slides(tmp_path, patients=6)
    pd.read_csv(path).assign(mask=BOX).to_csv(path, index=False)
    return path


def smooth_picture():
    coarse = np.random.default_rng(0).integers(0, 256, (14, 14, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def test_the_crop_is_a_square_with_a_margin_and_black_beyond_the_image():
    mask = np.zeros((100, 200), bool)
    mask[:20, 80:160] = True
    pixels = outlined_crop(Region.of(200.0 + mask, mask))
    inside = pixels[..., 3] > 127
    assert inside.any(axis=0).mean() == pytest.approx(80 / 120, abs=0.01)
    assert inside.any(axis=1).mean() == pytest.approx(20 / 120, abs=0.01)
    assert pixels[:85, :, :3].max() == 0
    assert pixels[100:, :, :3].min() == 200
    with pytest.raises(InputError, match="blank"):
        crop(Region.of(np.zeros((50, 50))))


def test_deep_images_are_windowed_and_eight_bit_ones_are_left_alone():
    ramp = np.tile(np.linspace(100, 150, SIDE).round(), (SIDE, 1))
    assert np.array_equal(crop(Region.of(ramp))[..., 0], ramp)
    deep = crop(Region.of(ramp * 200))
    assert (deep.min(), deep.max()) == (0, 255)
    assert np.array_equal(deep, crop(Region.of(ramp * 200 - 21000)))


@pytest.mark.parametrize(
    ("name", "source"), [("resnet18", "microsoft/resnet-18"), ("dinov2", "facebook/dinov2-small")]
)
def test_a_pretrained_embedding_matches_plain_transformers(name, source):
    import torch
    from transformers import AutoModel

    pixels = smooth_picture()
    ours = sample_features(feature_set(name), Region.of(pixels.mean(axis=2), colour=pixels))
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        images = torch.tensor(scaled).float().permute(2, 0, 1)[None]
        theirs = AutoModel.from_pretrained(source)(images).pooler_output.flatten().numpy()
    first = np.array(list(ours.values()))[: len(theirs)]
    assert np.linalg.norm(first - theirs) < 0.05 * np.linalg.norm(theirs)


def test_an_outline_gives_a_mean_inside_and_one_around(tiny_backbone):
    features, mask = feature_set(f"hf:{tiny_backbone}"), np.zeros((300, 300), bool)
    mask[50:250, 50:250] = True

    def halves(inside, around):
        lesion = Region.of(np.where(mask, inside, around).astype(float), mask)
        return np.reshape(list(sample_features(features, lesion).values())[:32], (2, 16))

    inside, around = np.abs(halves(250, 100) - halves(10, 100)).sum(axis=1)
    assert inside > 3 * around


def test_sets_combine_and_a_row_gets_the_same_values_alone_in_a_batch_or_from_the_cache(
    slides, tiny_backbone, tmp_path
):
    (slides.parent / "PT-003x.png").write_bytes(b"\x89PNG\r\n\x1a\n broken")
    extractor = Extractor.create(f"HF:{tiny_backbone}, thyroid")
    first = extract(open_manifest(str(slides)), extractor, cache=tmp_path / "cache")
    assert [(failure.row, failure.file) for failure in first.failures] == [(5, "PT-003x.png")]
    assert first.table.filter(like="Tiny.").shape == (11, 48)
    assert first.table.filter(like="thyroid.").shape == (11, 77)

    case = ImageInput((slides.parent / "PT-009x.png").read_bytes(), BOX)
    digest, _, alone = measure_input(first.extractor, case)
    assert first.table.loc[11, "automed_image_digest"] == digest
    assert first.table.loc[11, list(alone)].tolist() == pytest.approx(list(alone.values()), 1e-5)
    for settings in ({"cache": tmp_path / "cache"}, {"jobs": 2}):
        again = extract(open_manifest(str(slides)), extractor, **settings)
        pd.testing.assert_frame_equal(again.table, first.table)


def test_other_weights_never_feed_an_old_model(tiny_backbone, tmp_path):
    folder = shutil.copytree(tiny_backbone, tmp_path / "own")
    extractor = Extractor.create(f"hf:{folder}")
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"\x01")
    hub.weights_number.cache_clear()
    with pytest.raises(InputError, match="install the weights"):
        extractor.feature_sets()


def test_a_backbone_beside_the_work_moves_with_it(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(tiny_backbone, tmp_path / "here" / "my net").parent)
    extractor = Extractor.create("hf:my net")
    assert extractor.sets[0][0] == "hf:./my net"
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="my net holds no model"):
        extractor.feature_sets()
    shutil.copytree(tiny_backbone, "my net")
    assert extractor.feature_sets()[0].version == extractor.sets[0][1]


def test_a_folder_without_a_whole_model_is_refused_once(slides, tiny_backbone, tmp_path):
    with pytest.raises(InputError, match="holds no model"):
        Extractor.create(f"hf:{tmp_path}")
    folder = shutil.copytree(tiny_backbone, tmp_path / "cut")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"^The model in .* does not load"):
        extract(open_manifest(str(slides)), Extractor.create(f"hf:{folder}"))


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({"do_normalize": False, "image_mean": [9, 9, 9]}, lambda x: x / 255),
        ({"do_rescale": False, "image_mean": 100, "image_std": [50]}, lambda x: (x - 100) / 50),
        (
            {"rescale_factor": 2 / 255, "rescale_offset": True, "do_normalize": False},
            lambda x: x / 127.5 - 1,
        ),
        ({"do_normalize": False, "do_flip_channel_order": True}, lambda x: x[..., ::-1] / 255),
        ({"do_normalize": False, "size": 256, "crop_size": {"height": 96}}, lambda x: x / 255),
    ],
)
def test_a_backbone_gets_pixels_as_its_preprocessor_says(
    tiny_backbone, tmp_path, settings, expected
):
    import torch
    from transformers import AutoModel

    folder = shutil.copytree(tiny_backbone, tmp_path / "own")
    (folder / hub.PREPROCESSING).write_text(json.dumps(settings), encoding="utf-8")
    side = 96 if "crop_size" in settings else SIDE
    pixels, features = smooth_picture()[:side, :side], feature_set(f"hf:{folder}")
    ours = sample_features(features, Region.of(pixels.mean(axis=2), colour=pixels))
    images = torch.tensor(expected(pixels * 1.0)).float().permute(2, 0, 1)[None]
    theirs = AutoModel.from_pretrained(folder)(images).pooler_output.flatten().detach().numpy()
    assert np.linalg.norm(list(ours.values())[:16] - theirs) < 0.02 * np.linalg.norm(theirs)
    released = Extractor(((f"hf:{folder}", 10**10 + hub.weights_number(folder)),))
    with pytest.raises(InputError, match="Extract and search again"):
        released.feature_sets()  # Release 0.1 gave it other pixels.


@pytest.mark.parametrize(
    "kind, settings, cause",
    [("ViTMAE", {}, "different features each time"), ("ViT", {"num_channels": 5}, "cannot turn")],
)
def test_a_random_or_failing_backbone_is_refused_once(slides, tmp_path, kind, settings, cause):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = getattr(transformers, f"{kind}Config")(intermediate_size=8, **sizes, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "net")
    with pytest.raises(InputError, match=f"^The model in .*{cause}"):
        extract(open_manifest(str(slides)), Extractor.create(f"hf:{tmp_path / 'net'}"))


def test_a_model_keeps_its_backbones_revision(tiny_backbone, tmp_path, monkeypatch):
    def publish(commit):
        folder = shutil.copytree(tiny_backbone, stored / "snapshots" / commit)
        (folder / hub.PREPROCESSING).write_text(json.dumps({"by": commit}), "utf-8")
        (stored / "refs" / "main").write_text(commit, "utf-8")
        hub._from_hub.cache_clear()

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    stored = tmp_path / "models--own--net"
    (stored / "refs").mkdir(parents=True)
    publish("a" * 40)
    kept = Extractor.from_json(Extractor.create("hf:own/net").to_json())
    publish("b" * 40)
    assert kept.feature_sets()[0].revision == "a" * 40
    assert Extractor.create(f"hf:own/net@{'a' * 40}").sets[0][1] == kept.sets[0][1]
    with pytest.raises(InputError, match="install the weights"):
        replace(kept, revisions=()).feature_sets()


MAC = """
import sys, numpy as np
from pathlib import Path
from unittest.mock import Mock
from automed.imaging.networks import hub
hub.sys = Mock(platform="darwin", modules=sys.modules)
from automed.options import Training
from automed.training.finetuning import Finetuning
from automed.training.task import CropFile, TrainingTask

np.random.default_rng(0).integers(256, size=8 * 224 * 224 * 3, dtype=np.uint8).tofile("crops")
rows = np.arange(8)
task = TrainingTask(CropFile(Path("crops")), rows % 2, rows[:4], rows[4:], "brier", 0, 1)
training = Training(backbone=sys.argv[1], augment="auto", policies=2, epochs=1)
log, stages = [], set()
trained = Finetuning(task, training, Path(), log, lambda stage, *_: stages.add(stage)).run()
print(len(log), sorted(stages), task.outputs(trained.network, task.train).shape)
assert "torch" not in sys.modules
"""


def test_on_a_mac_torch_stays_in_workers_and_on_the_cpu(tiny_backbone, tmp_path, monkeypatch):
    command = [sys.executable, "-c", MAC, f"hf:{tiny_backbone}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 ['Searching policies', 'Training'] (4, 3)\n", done.stderr
    assert done.returncode == 0
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda **_: "mps")
    monkeypatch.setattr("automed.imaging.networks.backbone.sys", Mock(platform="darwin"))
    assert best_device().type == "cpu"


class _EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("closed", "could not be downloaded"),
        ("silent", "could not be downloaded"),
        ("empty", "neither a folder nor a model"),
    ],
)
def test_no_hub_or_no_such_model_gives_a_clear_error(state, message, run, slides, tmp_path):
    with HTTPServer(("127.0.0.1", 0), _EmptyHub) as server:
        if state == "empty":
            threading.Thread(target=server.serve_forever, daemon=True).start()
        elif state == "closed":
            server.server_close()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        env["HF_HUB_CACHE"] = str(tmp_path / "hub")
        arguments = "extract", slides, "--features", "resnet50", "--out", "table.csv"
        done = run(tmp_path, *arguments, status=2, env=env)
        if state == "empty":
            server.shutdown()
    assert "microsoft/resnet-50" in done.stderr
    assert message in done.stderr


def test_the_core_runs_without_torch_and_names_the_extra(slides, tmp_path):
    script = (
        "import sys, automed.workflows.export, automed.workflows.reproduce\n"
        "assert 'torch' not in sys.modules\n"
        "sys.modules['transformers'] = None\n"
        "from automed.cli import main; main()"
    )
    arguments = ["finetune", "--dataset", str(slides), "--target", "diagnosis"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert 'pip install ".[deep]"' in done.stderr
