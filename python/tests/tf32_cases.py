"""Calls that PyTorch's TF32 flags govern, for the simulated device and for a GPU."""

import pytest
import torch

import argand.torch.functional as AF

backends = torch.backends
HAS_FP32_PRECISION = torch.__version__ >= "2.9"
needs_fp32_precision = pytest.mark.skipif(not HAS_FP32_PRECISION, reason="fp32_precision came with PyTorch 2.9")
FLAGS = {}
if HAS_FP32_PRECISION:
    # In some releases, the first recurrent layer on a GPU imports a module that takes the name cudnn.rnn.
    FLAGS = {"conv": backends.cudnn.conv, "rnn": backends.cudnn.rnn, "matmul": backends.cuda.matmul}


def gru(x, *weights):
    return AF.gru(x, None, weights, False, 1, 0.0, False, False, False)[0]


def lstm(x, *weights):
    return AF.lstm(x, None, weights, False, 1, 0.0, False, False, False)[0]


# Each is a function, the shapes of its operands, their dtype, and the flag that it follows.
CASES = {
    "real convolution": (AF.conv1d, [(2, 16, 12), (16, 16, 3)], torch.float32, "conv"),
    "complex convolution": (AF.conv1d, [(2, 16, 12), (16, 16, 3)], torch.complex64, "conv"),
    "transposed convolution": (AF.conv_transpose1d, [(2, 16, 12), (16, 16, 3)], torch.complex64, "conv"),
    "linear": (AF.linear, [(16, 16), (16, 16)], torch.complex64, "matmul"),
    "matmul": (AF.matmul, [(16, 16), (16, 16)], torch.float32, "matmul"),
    "bilinear": (AF.bilinear, [(16, 8), (16, 8), (8, 8, 8)], torch.float32, "matmul"),
    "spectral convolution": (AF.spectral_conv1d, [(4, 8, 16), (8, 8, 4)], torch.complex64, "matmul"),
    "attention": (AF.scaled_dot_product_attention, [(1, 16, 16)] * 3, torch.float32, "matmul"),
    "real GRU": (gru, [(3, 8, 8), (24, 8), (24, 8)], torch.float32, "rnn"),
    "real LSTM": (lstm, [(3, 8, 8), (32, 8), (32, 8)], torch.float32, "rnn"),
    "complex GRU": (gru, [(3, 8, 8), (24, 8), (24, 8)], torch.complex64, "matmul"),
}


def allow_only(flag):
    for name, owner in FLAGS.items():
        owner.fp32_precision = "tf32" if name == flag else "ieee"


def rounded(function, shapes, dtype, device="cpu", between=lambda: None):
    """Whether the result has lost the digits that TF32 loses, and whether the last operand's gradient has."""
    generator = torch.Generator().manual_seed(0)
    operands = [0.3 * torch.randn(shape, dtype=dtype, generator=generator) for shape in shapes]
    found = []
    for precision in (torch.promote_types(dtype, torch.float64), dtype):
        inputs = [x.to(device, precision).requires_grad_() for x in operands]
        y = function(*inputs)
        if precision == dtype:
            between()
        cotangent = torch.randn(y.shape, dtype=dtype, generator=generator.manual_seed(1)).to(y)
        found.append((y.detach(), *torch.autograd.grad(y, inputs[-1], cotangent)))
    return [bool((ours - exact).norm() > 2e-5 * exact.norm()) for exact, ours in zip(*found, strict=True)]
