"""A pretrained image model, from 8-bit pixels to one vector an image, on the best device."""

import inspect
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn.functional import interpolate, layer_norm

from automed.errors import InputError, brief
from automed.files import write_json
from automed.imaging.networks.crops import SIDE, Preprocessing
from automed.imaging.networks.hub import PREPROCESSING


def best_device() -> torch.device:
    # Apple's GPU crashes under several threads, and gets channels-last gradients wrong.
    if sys.platform == "darwin" or os.environ.get("AUTOMED_DEVICE", "").lower() == "cpu":
        return torch.device("cpu")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(map(capabilities.get, ("avx512_bf16", "amx_bf16")))


@contextmanager
def running(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "The GPU has too little memory. Use fewer --jobs or a smaller backbone, or set "
            "AUTOMED_DEVICE=cpu."
        ) from None
    finally:
        torch.set_num_threads(before)


transformers.logging.set_verbosity_error()  # Otherwise each load warns of the unused classifier.
transformers.logging.disable_progress_bar()


class Backbone(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _pretrained(folder)
        self._preprocessing = wanted = Preprocessing.read(folder)
        self._mean = 255 * torch.tensor(wanted.mean)
        self._spread = 255 * torch.tensor(wanted.std)
        takes = inspect.signature(_image_part(self.model).forward).parameters
        self._any_size = {name: True for name in ["interpolate_pos_encoding"] if name in takes}
        self.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._check(folder)

    def forward(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> torch.Tensor:
        """The pooled last layer. ``with_middle`` adds the middle layer, which describes texture."""
        device = self.model.device
        pixels = torch.from_numpy(np.stack(crops)).to(device)
        images = self._scaled(pixels[..., :3]).to(self.model.dtype)
        found = _image_part(self.model)(images, output_hidden_states=with_middle, **self._any_size)
        layers = [found.last_hidden_state]
        if with_middle:
            middle = found.hidden_states[len(found.hidden_states) // 2]
            # A transformer normalises only its last layer. Elsewhere a few tokens are very large.
            layers.append(layer_norm(middle, middle.shape[2:]) if middle.ndim == 3 else middle)
        outline = None
        if pixels.shape[3] == 4:
            outline = pixels[:, None, :, :, 3] / 255
        return torch.cat([part for each in layers for part in _pooled(each.float(), outline)], 1)

    def save(self, folder: Path) -> None:
        """Save in Hugging Face's layout, which later versions of transformers can read."""
        self.model.save_pretrained(folder)
        write_json(folder / PREPROCESSING, self._preprocessing.settings())

    def _scaled(self, pixels: torch.Tensor) -> torch.Tensor:
        device = pixels.device
        side = self._preprocessing.side
        scaled = pixels.float().sub_(self._mean.to(device)).div_(self._spread.to(device))
        images = scaled.permute(0, 3, 1, 2)
        if side not in (SIDE, images.shape[-1]):  # Fine-tuning keeps its crops at one size.
            images = interpolate(images, (side, side), mode="bicubic", antialias=True)
        if getattr(_image_part(self.model).config, "num_channels", 3) == 1:
            return images.mean(dim=1, keepdim=True)
        if self._preprocessing.reversed_channels:
            return images.flip(1)
        return images

    @torch.no_grad()
    def _check(self, folder: Path) -> None:
        """Refuse a model that fails on every image, or gives different features each time."""
        crops = np.random.default_rng(0).integers(256, size=(1, SIDE, SIDE, 4), dtype=np.uint8)
        try:
            first, second = (self(list(crops), with_middle=True) for _ in range(2))
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Each architecture fails in its own way.
            raise InputError(
                f"The model in {folder} cannot turn an image into features ({brief(error)}). "
                "Choose another, such as hf:microsoft/resnet-18."
            ) from None
        if not torch.allclose(first, second, rtol=1e-3, atol=1e-4):
            raise InputError(
                f"The model in {folder} gives different features each time for the same image, as "
                "a masked autoencoder does. Choose another, such as hf:facebook/dinov2-small."
            )


class FrozenBackbone:
    """A backbone for prediction only, optimised for speed."""

    def __init__(self, folder: Path) -> None:
        self._backbone = Backbone(folder).eval()
        _fold_batch_norms(self._backbone)
        device = best_device()
        if device.type == "cpu" and has_bfloat16(device):
            _to_bfloat16(self._backbone.model)
        self._backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def embed(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> np.ndarray:
        # One thread for each batch, so that no value depends on the number of cores.
        with running(1), torch.inference_mode():
            return self._backbone(crops, with_middle).cpu().numpy()


def _pooled(states: torch.Tensor, outline: torch.Tensor | None) -> list[torch.Tensor]:
    """The class token, if any, and the spatial mean. A mask gives two means: inside and outside."""
    token = []
    if states.ndim == 4:
        side = states.shape[2]
        places = states.flatten(2).mT
    else:  # Any tokens that are not patches come first.
        side = math.isqrt(states.shape[1])
        if states.shape[1] > side**2:
            token = [states[:, 0]]
        places = states[:, -(side**2) :]
    if outline is None:
        return [*token, places.mean(dim=1)]
    inside = interpolate(outline, (side, side), mode="area").flatten(2)
    shares = torch.cat([inside, 1 - inside], dim=1) + 1e-6
    return [*token, (shares @ places / shares.sum(dim=2, keepdim=True)).flatten(1)]


def _pretrained(folder: Path) -> transformers.PreTrainedModel:
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
            use_safetensors=True,
        )
    except Exception as error:  # A damaged file or an unknown architecture raises nearly any type.
        raise InputError(
            f"The model in {folder} does not load ({brief(error)}). Download it again, or choose "
            "another."
        ) from None
    untrained = [name for name in loading["missing_keys"] if "pooler" not in name]
    if untrained or _image_part(model).main_input_name != "pixel_values":
        raise InputError(
            f"{folder} holds no whole image model. Choose one, such as hf:microsoft/resnet-18."
        )
    return model


def _image_part(model: transformers.PreTrainedModel) -> transformers.PreTrainedModel:
    return getattr(model, "vision_model", model)


def _to_bfloat16(model: Any) -> None:
    if getattr(model.config, "layer_type", None) != "bottleneck":
        model.bfloat16()
        return
    # Rounding in the stem and first stage moves ResNet-50's embedding by a tenth of its spread.
    rest = model.encoder.stages[1:].bfloat16()
    rest[0].register_forward_pre_hook(lambda _, inputs: (inputs[0].bfloat16(),))


def _fold_batch_norms(network: nn.Module) -> None:
    for layer in list(network.modules()):
        convolution, norm = (getattr(layer, n, None) for n in ("convolution", "normalization"))
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            layer.convolution = nn.utils.fuse_conv_bn_eval(convolution, norm)
            layer.normalization = nn.Identity()
