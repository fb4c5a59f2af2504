"""Layers such as another package might have, their adapters, and a small network of them."""

import torch
from torch import nn

import argand.torch.functional as AF
from argand.torch.adapters import accuracy_of, register


def has_our_gradient(y):
    """Whether one of Argand's kernels is anywhere in its history."""
    nodes, seen = [y.grad_fn], {None}
    while nodes:
        if (node := nodes.pop()) not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return any(getattr(node, "_forward_cls", type).__module__.startswith("argand") for node in seen)


class Pair(nn.Module):
    """A complex convolution from two real ones."""

    def __init__(self, channels):
        super().__init__()
        self.real, self.imaginary = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))

    def forward(self, z):
        a, b = z.real, z.imag
        return torch.complex(self.real(a) - self.imaginary(b), self.real(b) + self.imaginary(a))


@register(Pair, samples=lambda layer: [torch.randn(2, layer.real.in_channels, 3, 4, dtype=torch.cfloat)])
def run_pair(layer, z):
    weight = torch.complex(layer.real.weight, layer.imaginary.weight)
    return AF.conv2d(z, weight, padding=1, accuracy=accuracy_of(layer))


class Gate(nn.Module):
    """modReLU with one threshold. Its result lies in memory channel by channel."""

    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, z):
        z = z.transpose(0, 1).contiguous().transpose(0, 1)
        return torch.relu(z.abs() + self.bias) * (z / z.abs())


@register(Gate, samples=lambda layer: [torch.randn(2, 3, 4, dtype=torch.cfloat)])
def run_gate(layer, z):
    return AF.modrelu(z, layer.bias)


class Network(nn.Module):
    """From complex [N, 2, 4, 4] to real [N, 3], through each kind of swap."""

    def __init__(self):
        super().__init__()
        self.conv, self.gate = nn.Conv2d(2, 4, 3, padding=1, dtype=torch.cfloat), Gate()
        self.tail = nn.Sequential(Pair(4), nn.Tanh(), nn.ConvTranspose2d(4, 2, 1, dtype=torch.cfloat))
        self.linear = nn.Linear(32, 3, dtype=torch.cfloat)
        nn.init.constant_(self.gate.bias, -0.1)

    def forward(self, z):
        z = self.gate(self.conv(z))
        z = self.tail(z)
        return self.linear(z.view(z.size(0), -1)).real
