"""Sends each call of the package through the simulated device.

PyTorch cannot use that device, so its tensors stay on the CPU, and are copied where the package exchanges them.
"""

from types import SimpleNamespace

import torch

from argand.torch import _bridge, _cuda, _exchange
from argand.torch._operators import kernels, plain
from argand.torch.functional import _arrange

from .graph import Graph
from .stream import CPU, tensor_in


class Detour:
    def __init__(self, stream, monkeypatch):
        self.stream = stream
        # Whether each call is captured into a graph of its own, which is then replayed once.
        self.captures = False
        self.graph = None
        monkeypatch.setattr(_exchange, "to_dlpack", self.to_dlpack)
        monkeypatch.setattr(_exchange, "from_dlpack", self.from_dlpack)
        monkeypatch.setattr(_exchange, "_moved_to", lambda storage, tensor: tensor)
        monkeypatch.setattr(kernels, "_settings", self.settings)
        monkeypatch.setattr(plain, "_calls", SimpleNamespace(run=lambda *call: None))
        monkeypatch.setattr(_arrange, "run", self.run)

    @staticmethod
    def run(operation, *operands):
        """As a number, the seed of `randperm` stays on the CPU, where that function draws."""
        return _bridge.run(operation, *(map(int, operands) if operation[0] == "randperm" else operands))

    def to_dlpack(self, tensor):
        self.replay()
        return self.stream.upload(tensor)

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
        # A call without tensors, such as one for a window, runs on the CPU.
        return torch.from_dlpack(capsule) if tensor_in(capsule).device_type == CPU else self.stream.download(capsule)
