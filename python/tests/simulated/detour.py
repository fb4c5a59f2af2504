"""Sends each call of the package through the simulated device.

PyTorch cannot use that device, so its tensors stay on the CPU, and are copied where the package exchanges them.
"""

import ctypes

import torch

from argand.torch import _bridge, _cuda, _exchange
from argand.torch.functional import _arguments, _arrange, _dropout, _sequence
from argand.torch.nn import _attention

from .graph import Graph
from .stream import CPU, tensor_in


class Detour:
    def __init__(self, stream, monkeypatch):
        self.stream = stream
        self.lent = []
        # Whether each call is captured into a graph of its own, which is then replayed once.
        self.captures = False
        self.graph = None
        monkeypatch.setattr(_exchange, "to_dlpack", self.to_dlpack)
        monkeypatch.setattr(_exchange, "from_dlpack", self.from_dlpack)
        monkeypatch.setattr(_exchange, "_moved_to", lambda storage, tensor: tensor)
        monkeypatch.setattr(_bridge, "_settings", self.settings)
        for module in (_arrange, _attention, _dropout, _sequence):
            monkeypatch.setattr(module, "seed_for", self.seed_for)

    def seed_for(self, probability, input):
        self.replay()
        return self.stream.upload(torch.tensor(_arguments.seed_for(probability, input))) if probability else 0

    def to_dlpack(self, tensor):
        self.replay()
        capsule = self.stream.upload(tensor)
        self.lent.append((tensor, tensor_in(capsule).data, tensor_in(capsule).extent()))
        return capsule

    def settings(self, op, operands):
        """The package asks for them after it has lent the operands."""
        self.replay()
        if self.captures:
            self.graph = Graph(self.stream).__enter__()
        return self.stream.settings(tf32=_cuda.allows_tf32(op, operands))

    def replay(self):
        if graph := self.graph:
            self.graph = None
            graph.__exit__()
            graph.replay()
            graph.destroy()

    def from_dlpack(self, capsule):
        self.replay()
        # Some operands are written to, such as the running statistics of a norm.
        while self.lent:
            tensor, address, size = self.lent.pop()
            afterwards = self.stream.read(address or 0, size)
            ctypes.memmove(tensor.data_ptr(), afterwards.data_ptr(), size)
        # A call without tensors, such as one for a window, runs on the CPU.
        return torch.from_dlpack(capsule) if tensor_in(capsule).device_type == CPU else self.stream.download(capsule)
