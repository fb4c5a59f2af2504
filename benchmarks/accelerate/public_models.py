"""Eight models from five public packages. Each entry of MODELS makes a model and its input."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from packages import package

Subject = tuple[nn.Module, Tensor]


def _noise(*shape: int) -> Tensor:
    return torch.randn(*shape, dtype=torch.cfloat)


def _torchcvnn(activation: str, *widths: int) -> nn.Module:
    layers, model = package("torchcvnn.nn"), nn.Sequential()
    for inputs, outputs in pairwise(widths):
        model.append(nn.Conv2d(inputs, outputs, 3, padding=1, dtype=torch.cfloat))
        model.append(layers.BatchNorm2d(outputs)).append(getattr(layers, activation)())
    return model


def _vit() -> Subject:
    model = package("complextorch.models").ViT(32, 4, 1, 10, dim=96, depth=2, heads=3, mlp_dim=384)
    return model, _noise(8, 1, 32, 32)


def _s4d() -> Subject:
    return nn.Sequential(*[package("complextorch.nn").S4DBlock(64, 32) for _ in range(2)]), _noise(8, 256, 64)


def _complexpytorch() -> Subject:
    layers = package("complexPyTorch.complexLayers")
    model = nn.Sequential(
        *(layers.ComplexConv2d(1, 10, 5), layers.ComplexReLU(), layers.ComplexMaxPool2d(2)),
        layers.ComplexBatchNorm2d(10),
        *(layers.ComplexConv2d(10, 20, 5), layers.ComplexReLU(), layers.ComplexMaxPool2d(2)),
        *(nn.Flatten(), layers.ComplexLinear(320, 500), layers.ComplexReLU(), layers.ComplexLinear(500, 10)),
    )
    return model, _noise(64, 1, 28, 28)


def _dcunet() -> Subject:
    stft = {"stft_n_filters": 512, "stft_kernel_size": 512, "stft_stride": 256}
    return package("asteroid.models").DCUNet("DCUNet-10", **stft, fix_length_mode="pad"), torch.randn(1, 8704)


MODELS: dict[str, Callable[[], Subject]] = {
    "torchcvnn modReLU": lambda: (_torchcvnn("modReLU", 3, 16, 16, 32, 32, 16), _noise(4, 3, 48, 48)),
    "torchcvnn Cardioid": lambda: (_torchcvnn("Cardioid", 1, 16, 16, 32, 32), _noise(16, 1, 28, 28)),
    "complextorch CDS": lambda: (package("complextorch.models").CDSInvariant(), _noise(16, 2, 32, 32)),
    "complextorch ViT": _vit,
    "complextorch S4D": _s4d,
    "complexPyTorch": _complexpytorch,
    "asteroid DCUNet": _dcunet,
    "neuraloperator FNO": lambda: (package("neuralop.models").FNO((12, 12), 1, 1, 32), torch.randn(4, 1, 48, 48)),
}
