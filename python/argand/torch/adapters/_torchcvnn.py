"""The layers of torchcvnn."""
