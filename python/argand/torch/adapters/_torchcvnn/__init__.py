"""The layers of torchcvnn. Its transformers are made of these and of `torch.nn.Linear`, so they need no adapters."""

from . import activations, attention, dropout, norms, spatial  # noqa: F401
